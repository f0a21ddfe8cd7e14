"""One model that fails must not cost the others, and the run must say what to do."""

import shlex

import hub
import pytest
from checkout import tiny_config

from brewlens import BrewlensError
from brewlens.workflow.config_files import without_excluded
from brewlens.workflow.failures import FailedJob, explain

CONFIG = {
    "models": [{"name": "coder", "base": "plain"}, {"name": "plain", "base": None}],
    "anchor": "coder",
    "causal": {"models": ["coder", "plain"], "rewrite": {"models": "all"}},
    "cruxeval": {"extra_models": [{"name": "extra"}]},
    "exclude_models": [],
}


def test_a_gated_model_ends_the_run_with_its_cause_and_a_way_on(rerun, tmp_path):
    models = [*tiny_config("first", "second")["models"], {"name": "locked", "id": "gated/model"}]
    rerun.configure(models=models)
    with hub.serve({"gated/model": {"main": {"config.json": b"{}"}}}, tmp_path) as env:
        output = rerun.snakemake("--cores", "1", succeeds=False, env=env)
    ending = "\n".join(output.splitlines()[-10:])
    assert "gated/model is gated" in ending
    assert "Traceback" not in output
    advice = ending.split("To finish without locked, add: ")[1].splitlines()[0]
    assert {job.rule for job in rerun.plan(*shlex.split(advice))} == {"report", "all"}


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("INFO: loaded\nbrewlens: Row 3 is bad.\n", "  Row 3 is bad.\n"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 1\n", "  KeyError: 1\n"),
        ("INFO: loaded\n", "killed"),
    ],
)
def test_the_cause_is_taken_from_the_log(tmp_path, log, cause):
    (tmp_path / "log").write_text(log)
    assert cause in explain([[FailedJob("capture", "plain", [tmp_path / "log"])]], CONFIG)


def test_the_advice_keeps_earlier_exclusions_and_moves_a_failed_anchor():
    failed = [[FailedJob("capture", "coder", [])]]
    message = explain(failed, CONFIG | {"exclude_models": ["extra"]})
    assert message.endswith("""--config 'exclude_models=["coder", "extra"]' anchor=plain""")


def test_an_excluded_model_leaves_no_reference_behind():
    assert without_excluded(CONFIG | {"exclude_models": ["plain", "extra"]}) == CONFIG | {
        "models": [{"name": "coder", "base": None}],
        "causal": {"models": ["coder"], "rewrite": {"models": "all"}},
        "cruxeval": {"extra_models": []},
    }


@pytest.mark.parametrize(
    ("names", "message"),
    [(["codr"], "codr is not among"), (["coder"], "anchor"), (["coder", "plain"], "no model")],
)
def test_a_bad_exclusion_is_refused(names, message):
    with pytest.raises(BrewlensError, match=message):
        without_excluded(CONFIG | {"exclude_models": names})
