"""A quick, seeded part of benchmarks/calibration.py."""

import pytest

from benchmarks import calibration
from benchmarks.simulated_studies import Plan
from brewlens.analysis.findings import table


@pytest.mark.parametrize("name", calibration.NO_SIGNAL)
def test_studies_without_signal_support_nothing(name):
    assert calibration.false_support(name, *calibration.NO_SIGNAL[name], 30)["wrong"] <= 2


@pytest.mark.parametrize("name", calibration.ONE_FALSE)
def test_a_claim_is_not_supported_where_it_alone_is_false(name):
    found = calibration.false_support(name, *calibration.ONE_FALSE[name], 10)
    assert found["wrong"] == 0
    assert found["degenerate"] <= 5


def test_without_the_correction_false_claims_are_supported(monkeypatch):
    monkeypatch.setattr(table, "critical_value", lambda largest: 1.96)
    assert calibration.false_support("any", Plan(output=0.5), "^[^s]", 30)["wrong"] > 2


def test_planted_signals_are_found_and_covered():
    plan = calibration.PLANTED["strong, n = 1,200"]
    found = calibration.power_and_coverage("planted", plan, 8)
    assert {key for key, share in list(found.items())[2:] if share < 0.85} == set()
