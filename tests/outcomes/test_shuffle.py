"""The null for rows with their own choices: fair to a lens that reads, and not fooled by priors."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from synthetic_kinds import COLOURS, rows_of

from benchmarks.calibration import THRESHOLDS
from brewlens.analysis.baselines import commonest
from brewlens.analysis.findings.evidence import Evidence
from brewlens.analysis.findings.table import findings_tables
from brewlens.analysis.nulls import AnswerNull
from brewlens.analysis.statistics import summarise
from brewlens.analysis.tallies import Resampling
from brewlens.core.task import Task
from brewlens.outcomes import priors
from brewlens.outcomes.shuffle import AnswerShuffle
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import Trajectories

TASK = Task("task", "Task", (), kind="choices", most_choices=4)
N = 400


def lists_of(kind, rng):
    if kind == "letters":
        return [list("ABCD")] * N
    if kind == "colours":
        return [rng.permutation(COLOURS)[: rng.integers(3, 5)].tolist() for _ in range(N)]
    return [
        [f"{row}w{k}{'x' * int(size)}" for k, size in enumerate(rng.permutation(9)[:4])]
        for row in range(N)
    ]


RULES = {
    "first": lambda own: 0,
    "last": lambda own: len(own) - 1,
    "longest": lambda own: max(range(len(own)), key=lambda k: len(own[k])),
    "commonest": lambda own: min(range(len(own)), key=lambda k: COLOURS.index(own[k])),
}


def traced_of(rows, picks, task=TASK):
    """Every lens and the output always give `picks`. There is no probe."""
    lens = np.eye(4, dtype=np.float32)[picks][:, None].repeat(4, axis=1)
    samples = rows.with_columns(output=pl.Series(task.texts_of(rows, np.array(picks))))
    return Trajectories(
        "m",
        task,
        samples,
        lens * np.nan,
        lens,
        lens,
        lens[..., 0],
        no_probe="none",
        single_tokens=False,
    )


def judged(traced):
    rows, half = traced.samples, np.arange(N) < N // 2
    majority = [
        text
        for held in (half, ~half)
        for text in commonest(traced.task, rows, np.zeros(N, int), ~held, held)
    ]
    controls = pl.DataFrame({"fold": np.arange(N) % 5, "seen": False, "majority": majority})
    evidence = Evidence(traced, controls, rows["answer"].unique_counts().to_numpy())
    found = findings_tables([[evidence]], Criteria(), THRESHOLDS)
    return found["findings"].rows_by_key("claim", named=True, unique=True)


def shares(traced):
    found = summarise(iter([([traced], None)]), Criteria(), Resampling(200, 100))
    return found.filter(model="m", task="task")


@pytest.mark.parametrize(
    ("kind", "rule", "strength"),
    [
        ("letters", "first", 1),
        ("unique", "first", 1),
        ("unique", "last", 0.6),
        ("unique", "longest", 0.6),
        ("colours", "first", 0.6),
        ("colours", "commonest", 0.6),
    ],
)
def test_a_lens_that_follows_the_datas_prior_finds_nothing(kind, rule, strength):
    rng = np.random.default_rng(0)
    lists = lists_of(kind, rng)
    picks = [RULES[rule](own) for own in lists]
    answers = np.where(rng.random(N) < strength, picks, rng.integers([len(own) for own in lists]))
    traced = traced_of(rows_of(lists, answers), picks)
    (resolved,) = shares(traced).filter(metric="resolved_pct").to_dicts()
    assert resolved["value"] > 60
    assert abs(resolved["excess"]) < 3
    assert not resolved["distinguishable"]
    found = judged(traced)
    assert "supported" not in {row["verdict"] for row in found.values()}
    if strength == 1:
        assert (found["decodable"]["degenerate"], found["decodable"]["verdict"]) == (
            "guessable",
            "cannot_tell",
        )


@pytest.mark.parametrize(
    ("kind", "shown"), [("letters", True), ("colours", True), ("unique", True), ("unique", False)]
)
def test_a_lens_that_reads_beats_the_null_even_if_a_hidden_list_puts_the_answer_first(kind, shown):
    rng = np.random.default_rng(1)
    lists = lists_of(kind, rng)
    answers = rng.integers([len(own) for own in lists]) * shown
    traced = traced_of(rows_of(lists, answers, shown), answers)
    (resolved,) = shares(traced).filter(metric="resolved_pct").to_dicts()
    assert resolved["null_mean"] == pytest.approx(100 * TASK.chance(traced.samples), abs=5)
    assert resolved["distinguishable"]
    found = judged(traced)
    assert found["solves"]["verdict"] == found["decodable"]["verdict"] == "supported"


def test_one_list_in_any_hidden_order_gives_the_numbers_of_fixed_answers():
    rng = np.random.default_rng(2)
    rows = rows_of([list("ABCD")] * N, rng.choice(4, N, p=[0.4, 0.3, 0.2, 0.1]), shown=False)
    fixed = Task("task", "Task", tuple("ABCD"))
    picks = np.where(rng.random(N) < 0.5, fixed.labels_of(rows), rng.integers(4, size=N))
    answer_first = [sorted("ABCD", key=answer.__ne__) for answer in rows["answer"]]
    own = rows.with_columns(
        choices=pl.Series(answer_first), pick=pl.Series(fixed.texts_of(rows, picks))
    )
    ours, theirs = (
        shares(traced_of(own, TASK.labels_of(own, "pick"))),
        shares(traced_of(rows, picks, fixed)),
    )
    assert ours.drop("null_groups").equals(theirs.drop("null_groups"))
    assert set(ours["null_groups"]) == {"configuration, among each row's choices"}


def test_deals_stay_among_a_rows_choices_and_average_to_the_exact_mean():
    rng = np.random.default_rng(3)
    lists = [*lists_of("colours", rng)[:40], *[["yes", "no"]] * 10]
    rows = rows_of(lists, [*rng.integers(3, size=40), *[0] * 7, *[1] * 3])
    shuffle = AnswerShuffle.of(TASK, rows, np.zeros(50, np.int64))
    draws = shuffle.draws(50, rng)
    assert TASK.offered(rows)[np.arange(50), draws].all()
    assert set(draws[:, 40:].sum(axis=1)) == {3}
    null, possible = AnswerNull(shuffle, rows["program"], 4000, rng), rng.random((50, 4, 3))
    assert null.sums(possible).mean(axis=0) == pytest.approx(
        null.expected(possible).sum(axis=0), abs=0.1
    )


def test_a_choices_place_is_that_of_its_first_mention_as_a_word():
    rows = rows_of([["Ann", "Bo"], ["Ann", "Bo"], ["猫", "犬"]], [0, 1, 0]).with_columns(
        prompt=pl.Series(["Anna saw Bo and Ann, and Bo left", "Nobody", "犬と猫"])
    )
    task = replace(TASK, most_choices=2)
    assert priors.places(task, rows).tolist() == [[1, 0], [-1, -1], [1, 0]]
