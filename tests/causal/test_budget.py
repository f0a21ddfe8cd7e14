"""Who gets the primary condition, who gets the grid, and what the tables make of unequal sizes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from causal_cases import ANSWER_LAYER, WRONG, planned, run_all, settings, wired_model
from polars.testing import assert_frame_equal
from scipy import stats

from brewlens.analysis.causal import rescue
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal import scoring
from brewlens.causal.budget import SAMPLES, Budget, Coverage
from brewlens.causal.catalogue import ABLATIONS, INJECTIONS, INTERVENTIONS
from brewlens.causal.injections.paper import PATCHING
from brewlens.causal.intervention import SHAM_TITLES
from brewlens.causal.samples import Sample
from brewlens.core.errors import BrewlensError
from brewlens.core.task import NEUTRAL_TARGET, Task
from brewlens.outcomes.chance import beats_chance

TASK = Task("copy", "Copy", neutral_target=NEUTRAL_TARGET)
EVERYTHING = {"max_samples": None, "max_controls": None, "patching": {"max_samples": None}}
KEYS = ["id", "target", "mode", "alpha", "arm"]


@pytest.fixture(scope="module")
def model():
    return wired_model(5, "attention")


@pytest.fixture(scope="module")
def samples():
    """24 of each of three outcomes, and each again with a false answer of the next outcome."""
    outcomes, true, false = ["overprocessed", "resolved", "unresolved"], [], []
    for i in range(72):
        digit, mark = str(i % 8 + 1), "!?"[i % 2] if i % 3 == 0 else ""
        prompt = f"{'abcdefghi'[i // 8]} = {digit}{mark}\n{NEUTRAL_TARGET}"
        read = WRONG.get(mark, digit), outcomes[i % 3], 1, None if i % 3 == 2 else ANSWER_LAYER
        true.append(Sample(f"s{i}", prompt, digit, f"p{i}", *read, NEUTRAL_TARGET))
        onsets = {"outcome": outcomes[(i + 1) % 3], "fjc": None if i % 3 == 1 else ANSWER_LAYER}
        false.append(replace(true[-1], answer=str(int(digit) % 8 + 1), original=true[-1], **onsets))
    return true + false


@pytest.fixture(scope="module")
def automatic(model, samples, tmp_path_factory):
    return run_all(model, TASK, samples, tmp_path_factory.mktemp("automatic"))


@pytest.mark.parametrize(
    ("causal", "solved", "taken", "grid", "cap"),
    [
        ({}, True, 100, 20, None),
        ({}, False, 5, 5, None),
        ({"all_eligible": False}, True, 20, 20, 20),
        ({"all_eligible": False}, False, 20, 20, 20),
        ({"max_samples": 20}, True, 20, 20, 20),
        ({"max_samples": 50}, False, 50, 50, 50),
        ({"max_samples": None}, False, 100, 100, None),
    ],
)
def test_a_cap_that_is_set_binds_and_auto_follows_the_task(causal, solved, taken, grid, cap):
    chosen = Budget({"causal": settings(**causal)}, solved).choose(SAMPLES, range(100))
    assert (chosen.taken, chosen.grid) == (range(taken), range(grid))
    assert chosen.coverage == Coverage(100, taken, "causal.max_samples", cap)
    assert chosen.coverage.capped == (taken < 100)


def test_a_cap_from_the_command_line_is_a_number_and_another_word_is_refused():
    assert settings(max_samples="7", max_controls="null")["max_samples"] == 7
    for wrong in ("all", 0):
        with pytest.raises(BrewlensError, match=r"causal\.max_samples"):
            settings(max_samples=wrong)


def test_a_claim_has_the_rows_of_an_uncapped_run_and_a_grid_those_of_a_capped_one(
    model, samples, automatic, tmp_path
):
    uncapped = run_all(model, TASK, samples, tmp_path, **EVERYTHING)
    capped = run_all(model, TASK, samples, tmp_path, all_eligible=False)

    def same(ours, theirs):
        ours, theirs = (r.drop("grid", "culprit", strict=False).sort(KEYS) for r in (ours, theirs))
        assert_frame_equal(ours, theirs, abs_tol=1e-3)

    for each in (*INJECTIONS, *ABLATIONS):
        rows = automatic[each.experiment]
        primary = each.primary(settings(), set(rows["target"]))
        where = {"target": primary.target, "mode": primary.mode, "alpha": primary.alpha}
        claimed = each.claimed(rows).filter(**where)
        assert claimed.filter(arm="treatment").height == (48 if each is PATCHING else 24)
        assert set(claimed["arm"]) >= set(each.shams)
        same(claimed, each.claimed(uncapped[each.experiment]).filter(**where))
        same(rows.filter("grid"), capped[each.experiment])
        assert rows.filter(grid=False).equals(rows.filter(grid=False, **where))
    assert automatic["rewrite"].height == 20


def test_caps_apply_to_each_class_and_the_coverage_says_which_bound(model, samples, tmp_path):
    experiments = planned(model, TASK, samples, tmp_path, max_samples=3, max_controls=2)
    final = experiments.run(experiments.pending)["skipping"].filter(target="final")
    assert Counter(final.filter(arm="treatment")["outcome"]) == {"overprocessed": 3, "resolved": 2}
    assert final.filter(arm="selection").height == 3
    covered = experiments.coverage
    assert covered["skipping"] == covered["mlp_ablation"] == (24, 3, "causal.max_samples", 3)
    assert covered["patching"] == (48, 48, "causal.patching.max_samples", None)


def test_a_task_at_chance_still_fills_every_condition(model, samples, automatic, tmp_path):
    few = run_all(model, TASK, samples, tmp_path, beats_chance=False)
    for name in (*(each.name for each in INJECTIONS), "ablation"):
        assert set(few[name].select(KEYS[1:]).rows()) == set(
            automatic[name].select(KEYS[1:]).rows()
        )
        assert few[name].height < automatic[name].height / 2


def test_extra_samples_of_an_easy_task_make_no_jump_out_of_flat_rates():
    """Patching always works in one task and never in the other, whatever the offset."""
    chosen = settings(patching={"offsets": [-2, 0]})
    rows = pl.DataFrame(
        {"task": task, "id": f"{task}{i}", "program": f"p{i}", "outcome": "resolved"}
        | {"target": f"FJC{offset:+d}", "mode": "replace", "alpha": 1.0, "arm": "treatment"}
        | dict.fromkeys(["correct_answers", "correct_vocabulary"], task == "easy")
        | {"grid": i < 10}
        for task, n in (("easy", 90), ("hard", 10))
        for i in range(n)
        for offset in ([-2, 0] if i < 10 else [0])
    )
    rows = pl.concat([scoring.SCHEMA.to_frame(), rows], how="diagonal")
    given = rows, ["easy", "hard"], chosen, Bootstrap(20)
    flips = rescue.rescue_table(PATCHING, *given).filter(outcome="all", decoding="vocabulary")
    assert flips.filter(task="easy")["n"].to_list() == [10, 90]
    assert flips.filter(task="all").select("n", "rate").rows() == [(20, 0.5)] * 2
    jump = rescue.patching_jump(*given).filter(decoding="vocabulary")
    assert jump.select("n", "jump").rows() == [(10, 0), (10, 0), (20, 0)]


def test_outputs_that_ignore_the_prompt_seldom_beat_chance_and_a_weak_model_mostly_does():
    rng, skew = np.random.default_rng(0), [0.6, 0.2, 0.1, 0.1]

    def rate(knows):
        found = []
        for _ in range(200):
            answers, guesses = rng.choice(4, (2, 150), p=skew)
            outputs = np.where(rng.random(150) < knows, answers, guesses)
            found.append(beats_chance(answers, outputs, np.arange(150)))
        return np.mean(found)

    assert rate(0) <= stats.binom.ppf(0.99, 200, 0.025) / 200
    assert rate(0.3) > 0.9


def test_copies_of_a_few_programs_and_constant_outputs_do_not_beat_chance():
    answers, outputs = np.array([[0, 1, 0, 1], [0, 1, 0, 0]]).repeat(50, axis=1)
    assert beats_chance(answers, outputs, np.arange(200))
    assert not beats_chance(answers, outputs, np.arange(4).repeat(50))
    assert not beats_chance(answers, 0 * outputs, np.arange(200))
    assert not beats_chance(answers[:0], outputs[:0], answers[:0])


def test_every_sham_has_a_title():
    assert {sham for each in INTERVENTIONS for sham in each.shams} == set(SHAM_TITLES)
