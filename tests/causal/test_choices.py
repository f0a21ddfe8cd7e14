"""Samples, donors, layers and sparsity: the parts that need no model."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from causal_cases import settings
from tiny import tiny_tokenizer

from brewlens.causal import twins
from brewlens.causal.ablation import AblationTrials
from brewlens.causal.budget import Budget
from brewlens.causal.experiments import Experiments
from brewlens.causal.injections.paper import REINJECTION, SKIPPING
from brewlens.causal.rewrite import crossover
from brewlens.causal.samples import (
    Sample,
    chunks,
    donor_pool,
    labelled_samples,
    pick_donor,
    shuffled,
)
from brewlens.causal.selection import false_answers
from brewlens.causal.trials import SampleStates, layer_at, merged_arms
from brewlens.core.task import Task
from brewlens.engine.text.task_texts import targets_of
from brewlens.engine.text.tokens import Tokens
from brewlens.stages.sparsity import hoyer


def samples(answers, **fields):
    return [Sample(f"s{i}", f"p{i}", answer, f"p{i}", **fields) for i, answer in enumerate(answers)]


def test_default_depths_are_the_papers_layers_in_its_anchor():
    assert layer_at(settings()["late_depth"], 28) == 22
    assert list(twins.conditions(settings()["twins"], 28).values()) == [[25, 26], [26]]
    assert [28 + each.offset for each in REINJECTION.conditions(settings())[::4]] == [24, 25, 26]


def test_depths_stay_inside_a_shallow_model():
    assert layer_at(settings()["late_depth"], 2) == 1
    assert list(twins.conditions(settings()["twins"], 2).values()) == [[1]]


def test_the_order_that_caps_take_from_depends_on_the_seed_alone():
    pool = samples("0123456789" * 10)
    assert shuffled(pool, seed=0)[:5] == shuffled(reversed(pool), seed=0)[:5] != pool[:5]
    assert shuffled(pool, seed=0) != shuffled(pool, seed=1)
    assert set(shuffled(pool, seed=0)) == set(pool)


def test_a_donor_is_found_even_if_one_sample_alone_has_another_answer():
    pool = donor_pool(samples("0" * 500 + "1"), seed=0, size=4)
    assert len(pool) == 5
    assert pool[pick_donor(pool[0], pool, seed=0)].answer == "1"
    assert pick_donor(pool[0], pool[:4], seed=0) is None


@pytest.mark.parametrize("seed", range(20))
def test_false_answers_are_their_groups_answers_and_as_many_as_can_be(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(6, size=50)
    answers = rng.choice(4, 50, p=rng.dirichlet(np.ones(4))) + 4 * groups
    false = false_answers(answers, groups, rng)
    assert not (false == answers).any()
    for group in set(groups):
        true, drawn = Counter(answers[groups == group]), Counter(false[groups == group])
        assert drawn.pop(-1, 0) == max(0, 2 * max(true.values()) - true.total())
        assert drawn <= true


def test_an_ablations_donor_shares_no_token_with_the_treatment_if_it_can():
    def donors(*mistakes):
        pool = [Sample(each, "", each[0], "", output=each[1]) for each in mistakes]
        made = (AblationTrials(None, Task("t", "T"), pool, seed) for seed in range(20))
        return {getattr(each._donor(pool[0]), "id", None) for each in made}

    assert donors("12", "32", "21", "13", "31", "34") == {"34"}
    assert donors("12", "32", "21", "13", "31") == {"31"}
    assert donors("12", "32", "21") == {None}


def test_samples_without_an_outcome_are_left_out():
    examples = pl.DataFrame(dict.fromkeys(("id", "prompt", "answer", "program", "question"), "a"))
    labels = pl.DataFrame({"id": "a", "output": "x", "outcome": None, "fpcl": 0, "fjc": None})
    assert labelled_samples(examples, labels, ["a"], ["a"]) == []
    nothing = Experiments(
        None,
        Task("t", "T"),
        [],
        SimpleNamespace(take=list),
        settings(),
        Budget({"causal": settings()}, True),
    )
    assert {len(rows) for rows in nothing.run(nothing.pending).values()} == {0}


@pytest.mark.parametrize("count", [0, 1, 64, 65, 200])
def test_chunks_keep_everything_and_leave_no_scrap(count):
    parts = list(chunks(range(count), 64))
    assert [item for part in parts for item in part] == list(range(count))
    assert all(min(count, 32) <= len(part) <= 64 for part in parts)


def test_patching_falls_back_on_the_samples_own_question():
    examples = pl.DataFrame({name: ["a", "b"] for name in ("id", "prompt", "answer", "program")})
    examples = examples.with_columns(question=pl.Series(["Why?", "How?"]))
    labels = pl.DataFrame({"id": "b", "output": "x", "outcome": "resolved", "fpcl": 0, "fjc": 1})
    for target, expected in ((None, "How?"), ("x is", "x is")):
        neutral = targets_of(Tokens(tiny_tokenizer(), None), Task("t", "T"), examples, target)
        (sample,) = labelled_samples(examples, labels, ["a", "b"], neutral)
        assert (sample.id, sample.neutral_prompt) == ("b", expected)


def test_a_prompt_and_its_clean_pass_reach_the_engine_once():
    own, donor = (
        SampleStates(one, np.ones((12, 4), np.float32)) for one in samples("12", fpcl=0, fjc=1)
    )
    trials = [
        t
        for grid in (SKIPPING, REINJECTION)
        for t in grid.trials(own, donor, grid.conditions(settings()))
    ]
    prompts, (arms,), rows = merged_arms(trials)
    assert prompts == ["p0"]
    assert len(arms) == 1 + (3 * 7 + 2) + 3 * 10
    assert all(
        arms[row] is trial.edits or not arms[row] for row, trial in zip(rows, trials, strict=True)
    )
    assert [row == 0 for row in rows] == [trial.arm == "none" for trial in trials]


def test_the_crossover_is_the_last_one():
    gaps = [[-1, 1, -1, 1], [-1, -1, 1, 1], [0, 1, 1, 1], [1, 1, 1, 1], [-1, 1, 1, -1]]
    assert crossover(np.array(gaps, np.float32)).tolist() == [3, 2, 1, -1, -1]


def test_hoyer_by_hand():
    vectors = np.array([[0, -5, 0, 0], [2, -2, 2, 2], [3, 4, 0, 0], [3e30, 4e30, 0, 0], [0] * 4])
    np.testing.assert_allclose(hoyer(vectors.astype(np.float32)), [1, 0, 0.6, 0.6, np.nan], 1e-6)
