"""The findings of stored results: planted, degenerate, without CSD, and of format 1."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from synthetic import write_results

import brewlens
from benchmarks.calibration import STRONG, THRESHOLDS
from benchmarks.simulated_studies import Study
from brewlens.analysis.findings.evidence import Evidence
from brewlens.analysis.findings.table import findings_tables
from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.readouts import readout_table
from brewlens.outcomes.causes import causes, described
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import LENSES

LENS_CLAIMS = ["solves", "probe_beats_text", "decodable", "brewing", "overprocessing"]
#: Of a simulated study with ten answers and no repeated program.
SEED = next(s for s in range(99) if (x := Study(STRONG, s)).size == 300 and len(x.overall) == 10)


def judged(evidence, **changes):
    """The tables of this evidence, with some of its trajectories or sample columns replaced."""
    columns = {name: changes.pop(name) for name in ("output", "program") if name in changes}
    traced = evidence.traced
    traced = replace(traced, samples=traced.samples.with_columns(**columns), **changes)
    task = traced.samples["program"], [replace(evidence, traced=traced)]
    tables = findings_tables([task], Criteria(), THRESHOLDS, 0)
    return tables["findings"].rows_by_key("claim", named=True, unique=True), tables


@pytest.fixture(scope="module")
def strong():
    return Study(replace(STRONG, patching=(0.7, 0), pairs="follows"), SEED).evidence[0]


def test_planted_claims_are_supported_with_their_layers_and_numbers(strong):
    found, tables = judged(strong)
    assert {row["verdict"] for row in found.values()} == {"supported"}
    assert [found["brewing"][key] for key in ("effect", "effect_low", "effect_high")] == [6, 6, 6]
    assert "from layer 10 [10, 10]" in found["decodable"]["sentence"]
    assert "median hand-over is at layer 10" in found["handover"]["sentence"]
    assert "text baseline" not in found["brewing"]["sentence"]

    samples = strong.traced.samples
    right = (samples["output"] == samples["answer"]).mean()
    guess = samples["answer"].unique_counts().max() / samples.height
    assert found["solves"]["effect"] == pytest.approx(100 * (right - guess))
    assert f"{right:.1%}, against {guess:.1%}" in found["solves"]["sentence"]

    curve = (strong.traced.csd.argmax(axis=2) == strong.traced.labels[:, None]).mean(axis=0)
    (csd,) = tables["lens_onsets"].filter(lens="csd").to_dicts()
    assert (csd["onset"], csd["loss"]) == pytest.approx((10, curve.max() - curve[-1]))
    assert tables["lens_bands"].filter(lens="csd")["accuracy"].to_numpy() == pytest.approx(curve)


def test_an_early_probe_that_only_matches_the_text_is_said_to():
    found, _ = judged(Study(replace(STRONG, text=STRONG.probe), SEED).evidence[0])
    assert found["brewing"]["verdict"] == "supported"
    assert "at best matches the text baseline" in found["brewing"]["sentence"]
    assert found["brewing"]["control"].endswith("no better than the text")


def test_equal_onsets_are_no_brewing_and_csd_may_come_first():
    for onset, gap in ((10, 0), (12, -2)):
        found, _ = judged(Study(replace(STRONG, probe_onset=onset), SEED).evidence[0])
        assert (found["brewing"]["verdict"], found["brewing"]["effect"]) == ("not_supported", gap)


def test_a_probe_that_remembers_copies_has_no_early_onset(strong):
    copies = np.arange(300) < 150
    program = pl.when(pl.Series(copies)).then("copy of " + pl.col("answer")).otherwise("program")
    probe = strong.traced.probe.copy()
    probe[copies] = np.eye(10)[strong.traced.labels[copies], None]
    seen = replace(strong, controls=strong.controls.with_columns(seen=copies), interventions={})
    seen = replace(seen, pairs=None)
    found, tables = judged(seen, program=program, probe=probe)
    assert tables["lens_onsets"].filter(lens="probe").select("n", "onset").row(0) == (150, 4)
    assert "without the 150 samples whose program" in found["probe_beats_text"]["sentence"]

    found, _ = judged(replace(seen, controls=seen.controls.with_columns(seen=True)))
    assert found["brewing"]["verdict"] == "cannot_tell"
    assert "group_by_program" in found["brewing"]["sentence"]


@pytest.mark.parametrize(
    ("kind", "output", "sizes"),
    [
        ("constant_output", pl.lit("3"), None),
        (
            "outside_answers",
            pl.when(pl.row_index() % 5 < 2).then("answer").otherwise("program"),
            None,
        ),
        ("at_chance", pl.col("answer").reverse(), None),
        ("small_classes", pl.col("output"), [297, 3]),
    ],
)
def test_a_degenerate_study_is_named_and_supports_nothing(strong, kind, output, sizes):
    evidence = replace(strong, class_sizes=np.array(sizes)) if sizes else strong
    found, _ = judged(evidence, output=output)
    assert {row["degenerate"] for row in found.values()} == {kind}
    assert "supported" not in {row["verdict"] for row in found.values()}
    assert all("degenerate" in row["sentence"] for row in found.values())


def test_one_rare_class_is_mentioned_and_spoils_nothing(strong):
    found, _ = judged(replace(strong, class_sizes=np.array([150, 148, 2])))
    assert found["probe_beats_text"]["verdict"] == "supported"
    assert "1 of 3 classes too small for the folds" in found["probe_beats_text"]["sentence"]


@pytest.mark.parametrize(
    ("n", "layers", "program"), [(1, 3, "program"), (6, 1, "config"), (40, 2, pl.lit("one"))]
)
def test_the_smallest_studies_get_finite_numbers_and_support_nothing(strong, n, layers, program):
    traced = strong.traced
    arrays = {name: getattr(traced, name)[:n, -layers:] for name in (*LENSES, "non_answer_mass")}
    samples = traced.samples[:n].with_columns(program=program)
    traced = replace(traced, samples=samples, **arrays)
    found, tables = judged(Evidence(traced, strong.controls[:n], strong.class_sizes))
    assert "supported" not in {row["verdict"] for row in found.values()}
    tables["readouts"] = readout_table(traced, Bootstrap(20), seed=0)
    for table in tables.values():
        assert np.isfinite(table.select(cs.float()).fill_null(0).to_numpy()).all()


def test_samples_without_csd_are_left_out_and_with_none_the_reason_is_given(strong):
    csd = strong.traced.csd.copy()
    csd[:100] = np.nan
    found, _ = judged(strong, csd=csd)
    assert (found["decodable"]["n"], found["solves"]["n"]) == (200, 300)

    found, tables = judged(replace(strong, csd_note="Give a `question`."), csd=csd * np.nan)
    assert [found[claim]["verdict"] for claim in LENS_CLAIMS] == [
        *["supported"] * 2,
        *["cannot_tell"] * 3,
    ]
    assert found["brewing"]["sentence"].endswith("Give a `question`.")
    assert "csd" not in tables["lens_onsets"]["lens"]


def test_an_intervention_without_one_of_its_shams_is_not_judged(strong):
    rows = strong.interventions["patching"].filter(pl.col("sham") != "selection")
    found, _ = judged(replace(strong, interventions={"patching": rows}))
    assert found["patching"]["verdict"] == "cannot_tell"
    assert "`selection`" in found["patching"]["sentence"]


def test_a_model_differs_from_its_base_in_either_direction():
    for base, sign in ((0, 1), (0.95, -1)):
        study = Study(replace(STRONG, base=base), SEED)
        task = study.evidence[0].traced.samples["program"], study.evidence
        found = findings_tables([task], Criteria(), THRESHOLDS, 0)["findings"]
        (row,) = found.filter(claim="accuracy_vs_base").to_dicts()
        assert (row["model"], row["verdict"], np.sign(row["effect"])) == (
            "model",
            "supported",
            sign,
        )


def test_each_cause_is_the_first_that_fits(strong):
    cases = [
        ("0100", "x", "lucky_layer", None),
        ("0111", "x", "outside_answers", None),
        ("0101", "1", "outvoted", None),
        ("0110", "1", "erased", 3),
        ("1100", "1", "erased", 2),
        ("0111", "0", None, None),
        ("0000", "1", None, None),
    ]
    right = np.array([list(map(int, layers)) for layers, *_ in cases])
    csd = np.eye(10, dtype=np.float32)[1 - right]
    samples = pl.DataFrame({"answer": "0", "output": [case[1] for case in cases]})
    probe = np.eye(10, dtype=np.float32)[0 * right]
    found = causes(replace(strong.traced, samples=samples, probe=probe, csd=csd), Criteria())
    assert found.rows() == [case[2:] for case in cases]
    assert described(found).endswith("2 erased (median layer 2.5)")


def test_results_of_format_1_get_findings_readouts_and_causes(caplog):
    study = brewlens.open_study(Path(__file__).parents[1] / "fixtures" / "format-1")
    own = study.outcomes.filter(model="first", task="loop")
    assert "no lenses of first on loop_unrolled, second on loop" in caplog.text
    assert study.findings["claim"].to_list()[:6] == [*LENS_CLAIMS, "patching"]
    assert "supported" not in study.findings["verdict"]
    assert study.table("readouts")["accuracy"][0] == pytest.approx(own["correct"].mean())
    lost = own["outcome"] == "overprocessed"
    assert lost.any()
    assert own["cause"].is_not_null().equals(lost)


def test_stored_lenses_with_signal_are_told_from_those_without(tmp_path):
    models = {"strong": {"skill": 0.95}, "noise": {"skill": 0}}
    found = brewlens.open_study(write_results(tmp_path, models, ["computing"], 30)).findings
    # The simulated programs are sums, which n-grams do about as well as the probe.
    assert found.filter(verdict="supported").select("model", "claim").rows() == [
        ("strong", claim) for claim in LENS_CLAIMS if claim != "probe_beats_text"
    ]
