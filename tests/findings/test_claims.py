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
from brewlens.analysis.findings.next_steps import Supply
from brewlens.analysis.findings.table import findings_tables
from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.readouts import readout_table
from brewlens.causal.budget import Coverage
from brewlens.causal.handover.following import ONE_CAUSE, follow_test
from brewlens.outcomes.causes import causes, described
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import LENSES

LENS_CLAIMS = ["solves", "probe_beats_text", "decodable", "brewing", "overprocessing", "erasure"]
#: Of a simulated study with ten answers and no repeated program.
SEED = next(s for s in range(99) if (x := Study(STRONG, s)).size == 300 and len(x.overall) == 10)


def judged(evidence, **changes):
    """The tables of this evidence, with some of its trajectories or sample columns replaced."""
    names = "output", "program", "prompt", "counterfactual_answer"
    columns = {name: changes.pop(name) for name in names if name in changes}
    traced = evidence.traced
    traced = replace(traced, samples=traced.samples.with_columns(**columns), **changes)
    tables = findings_tables([[replace(evidence, traced=traced)]], Criteria(), THRESHOLDS)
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
    assert "matches the text" not in found["brewing"]["sentence"]

    samples = strong.traced.samples
    right = (samples["output"] == samples["answer"]).mean()
    guess = samples["answer"].unique_counts().max() / samples.height
    assert found["solves"]["effect"] == pytest.approx(100 * (right - guess))
    assert f"{right:.1%}, against {guess:.1%}" in found["solves"]["sentence"]

    curve = (strong.traced.csd.argmax(axis=2) == strong.traced.labels[:, None]).mean(axis=0)
    (csd,) = tables["lens_onsets"].filter(lens="csd").to_dicts()
    assert (csd["onset"], csd["loss"]) == pytest.approx((10, curve.max() - curve[-1]))
    assert tables["lens_bands"].filter(lens="csd")["accuracy"].to_numpy() == pytest.approx(curve)


def test_an_early_probe_that_only_matches_the_text_is_no_brewing():
    found, _ = judged(Study(replace(STRONG, text=STRONG.probe), SEED).evidence[0])
    assert found["brewing"]["verdict"] != "supported"
    assert "from layer 4, but before CSD's onset it at best matches" in found["brewing"]["sentence"]


def test_an_answer_that_a_prior_outvotes_is_missed_but_not_erased():
    found, _ = judged(Study(replace(STRONG, lost=0, n=1200), SEED).evidence[0])
    verdicts = found["overprocessing"]["verdict"], found["erasure"]["verdict"]
    assert verdicts == ("supported", "not_supported")
    assert "lost" not in found["overprocessing"]["sentence"]


def test_a_peak_that_is_only_the_best_of_many_lucky_layers_is_no_erasure(strong):
    rng, labels, leads = np.random.default_rng(0), strong.traced.labels[:, None], []
    for _ in range(12):
        said = np.where(rng.random((300, 16)) < 0.5, labels, (labels + 1) % 10)
        found, _ = judged(replace(strong, pairs=None), csd=np.eye(10, dtype="f4")[said])
        leads.append(found["erasure"]["effect"])
    assert abs(np.mean(leads)) < 2.5  # The best of 16 layers leads the last by 5 points.


def test_copying_a_number_is_told_from_doing_the_task_at_the_same_accuracy(strong):
    study = Study(replace(STRONG, output=1, copies=True), SEED)
    copier = study.evidence[0]
    found, _ = judged(copier)
    assert found["solves"]["verdict"] == "not_supported"
    assert found["decodable"]["verdict"] != "supported"
    assert found["solves"]["control"] == "copying the prompt's last answer"
    # CSD is best where it knows nothing, so the sentence must say why it quotes such a layer.
    assert found["decodable"]["layer"] < 10
    assert "from layer 10 [10, 10], but may be copying there" in found["decodable"]["sentence"]
    assert "may be copying" not in judged(strong)[0]["decodable"]["sentence"]

    # As often right, on rows that have nothing to do with where the answer stands.
    answers, rng = copier.traced.labels, np.random.default_rng(0)
    outputs = np.where(rng.random(300) < 0.45, answers, rng.integers(10, size=300))
    found, _ = judged(copier, output=pl.Series(outputs).cast(pl.String))
    assert found["solves"]["verdict"] == "supported"


@pytest.mark.parametrize(("right", "solves"), [(0.5, False), (0.8, True)])
def test_a_coin_toss_between_two_branches_does_not_do_the_task(strong, right, solves):
    answers, rng = strong.traced.labels, np.random.default_rng(0)
    other, first, last = ((answers + step) % 10 for step in (1, 2, 3))
    prompts = [
        "if x < {}: return {} else: return {}; x = {}".format(*digits)
        for digits in zip(first, answers, other, last, strict=True)
    ]
    outputs = pl.Series(np.where(rng.random(300) < right, answers, other)).cast(pl.String)
    columns = {"prompt": pl.Series(prompts), "output": outputs}
    assert judged(strong, **columns)[0]["solves"]["verdict"] == "supported"
    twins = pl.Series(other).cast(pl.String).scatter(0, None)
    found = judged(strong, counterfactual_answer=twins, **columns)[0]["solves"]
    assert (found["verdict"] == "supported") == solves
    assert found["control"] == "copying the prompt's counterfactual answer"
    assert found["rate"] == pytest.approx(100 * (outputs.cast(int) == answers)[1:].mean())


@pytest.mark.parametrize(
    ("prompt", "note"),
    [
        ("x = " + pl.col("answer"), "does not rule out copying the prompt's first or last"),
        (pl.lit("One of 0 1 2 3 4 5 6 7 8 9:"), "since the answers are listed"),
    ],
)
def test_where_copying_cannot_be_a_control_the_finding_says_so(strong, prompt, note):
    found, _ = judged(strong, prompt=prompt)
    assert found["solves"]["verdict"] == "supported"
    assert note in found["solves"]["sentence"]


def test_ten_pairs_that_are_all_followed_decide_the_hand_over(strong):
    pairs = strong.pairs.group_by("kind", maintain_order=True).head(10)
    row = judged(replace(strong, pairs=pairs))[0]["handover"]
    own = [
        follow_test(pairs.filter(k), strong.traced.task.answers).p for k in (ONE_CAUSE, ~ONE_CAUSE)
    ]
    assert (row["verdict"], row["p"], row["effect_high"]) == ("supported", max(own), 50)
    assert row["effect_low"] > 0


@pytest.mark.parametrize(
    ("supply", "step"),
    [
        (Supply(300, 10), "Raise `benchmark.samples_per_config` from 10 to"),
        (Supply(300), "The data are too few"),
        (Supply(300, 10, {"patching": Coverage(9000, 20, "causal.x")}), "Raise `causal.x` to"),
        (Supply(300, 10, {"patching": Coverage(21, 20, "causal.x")}), "that alone will not do"),
    ],
)
def test_an_open_claim_names_what_holds_its_samples_down(supply, step):
    evidence = Study(replace(STRONG, patching=(0.3, 0.1)), SEED).evidence[0]
    rows = evidence.interventions["patching"].group_by("sham", "false_answer").head(20)
    found, _ = judged(replace(evidence, interventions={"patching": rows}, supply=supply))
    assert step in found["patching"]["next_step"]
    assert all((r["next_step"] is None) == (r["verdict"] != "cannot_tell") for r in found.values())


@pytest.mark.parametrize("seed", range(6))
def test_an_interval_and_its_verdict_agree(seed):
    rng = np.random.default_rng(seed)
    shares = dict(zip(("text", "probe", "csd", "base"), rng.random(4), strict=True))
    plan = replace(STRONG, n=int(rng.choice([120, 600])), lost=0.1, pairs="barely", **shares)
    found = findings_tables([Study(plan, seed).evidence], Criteria(), THRESHOLDS)["findings"]
    for row in found.filter(pl.col("degenerate").is_null()).drop_nulls("effect").to_dicts():
        low, high, smallest = (
            row["effect_low"],
            row["effect_high"],
            1 if row["unit"] == "layers" else 5,
        )
        assert low <= row["effect"] <= high, row
        if row["claim"].endswith("_vs_base"):
            low, high = max(low, -high), max(high, -low)
        by_interval = (
            "not_supported" if high < smallest else "supported" if low > 0 else "cannot_tell"
        )
        assert row["verdict"] == by_interval, row


def test_neither_another_model_nor_a_base_changes_a_models_verdicts():
    model, base = Study(replace(STRONG, base=0.3), SEED).evidence
    alone = findings_tables([[replace(model, base=None)]], Criteria(), THRESHOLDS)["findings"]
    beside = findings_tables([[model, base]], Criteria(), THRESHOLDS)["findings"]
    assert beside.head(alone.height).equals(alone)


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
    assert "group_by_program" in found["brewing"]["next_step"]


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
    assert "1 of 3 classes are too small for the folds" in found["probe_beats_text"]["sentence"]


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
        *["cannot_tell"] * 4,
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
        found = findings_tables([study.evidence], Criteria(), THRESHOLDS)["findings"]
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
    assert described(found)[0].endswith("2 erased (median layer 2.5).")


def test_results_of_format_1_get_findings_readouts_and_causes(caplog):
    study = brewlens.open_study(Path(__file__).parents[1] / "fixtures" / "format-1")
    own = study.outcomes.filter(model="first", task="loop")
    assert "no lenses of first on loop_unrolled, second on loop" in caplog.text
    assert study.findings["claim"].to_list()[:7] == [*LENS_CLAIMS, "patching"]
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
        ("strong", claim) for claim in ("solves", "decodable", "overprocessing", "erasure")
    ]
