"""Tables and figures of tasks with their own choices, open answers and several tokens."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from synthetic import write_results
from synthetic_kinds import KINDS, add_kinds

import brewlens
from brewlens.analysis.statistics import summarise
from brewlens.analysis.tallies import Resampling
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import layout
from brewlens.storage.results import Results

WITHOUT_PROBES = ["facts", "quiz", "sums"]


def opened(folder):
    study = brewlens.open_study(folder)
    study._results.settings["statistics"] |= {"resamples": 50, "permutations": 20}
    return study


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return add_kinds(
        write_results(
            tmp_path_factory.mktemp("kinds"), tasks=["loop"], samples_per_config=2, layers=8
        )
    )


@pytest.fixture(scope="module")
def study(folder):
    return opened(folder)


def texts(figure):
    return " ".join(text.get_text() for axes in figure.axes for text in axes.texts)


def test_a_mixed_run_has_every_table(study):
    empty = {name for name in study.tables if study.table(name).is_empty()}
    assert empty <= {"against_paper", "base_differences", "no_brewing_scaling"}
    assert "Probes cannot apply to facts, quiz, sums" in repr(study)


def test_without_probes_csd_decides_the_outcome_and_the_rest_is_blank(study, folder):
    labels = study.outcomes.filter(task="quiz")
    traced = read_trajectories(folder, "tiny", "quiz")
    for row, csd, choices in zip(
        labels.to_dicts(), traced.csd, traced.samples["choices"], strict=True
    ):
        if row["answer"] in {choices[int(top)] for top in csd.argmax(axis=1)}:
            assert row["outcome"] == (
                "resolved" if row["output"] == row["answer"] else "overprocessed"
            )
        else:
            assert row["outcome"] == (
                "misresolved" if csd[6:].mean(axis=0).max() >= 0.5 else "unresolved"
            )
    assert labels["outcome"].n_unique() >= 3
    assert labels["fpcl"].count() == labels["fjc"].count() == 0
    assert sorted(set(study.outcomes.drop_nulls("note")["task"])) == WITHOUT_PROBES
    blank = study.table("outcome_shares").filter(task="quiz", metric="no_brewing_pct")
    assert blank.select("n", "value", "note").rows() == [(0, None, labels["note"][0])]
    configured = study.table("threshold_sweeps").filter(model="tiny", task="quiz", configured=True)
    assert set(configured["no_brewing_pct"]) == {None}
    assert configured["resolved_pct"][0] == pytest.approx(
        100 * (labels["outcome"] == "resolved").mean()
    )


def test_claims_that_need_a_probe_say_why_they_cannot_be_told(study):
    found = study.findings.filter(pl.col("task").is_in(list(KINDS)))
    assert set(found.filter(claim="decodable")["verdict"]) == {"supported"}
    for row in found.filter(claim="probe_beats_text").to_dicts():
        blank = row["task"] in WITHOUT_PROBES
        assert row["verdict"] == ("cannot_tell" if blank else "supported")
        assert ("probes cannot apply" in row["sentence"]) == blank


def test_noise_supports_nothing(tmp_path):
    assert "supported" not in set(
        opened(add_kinds(tmp_path, ["colours", "quiz", "facts"], skill=0, layers=4)).findings[
            "verdict"
        ]
    )


def test_first_tokens_ranks_and_the_tuned_lens_stand_beside_the_whole_answer(study, folder):
    accuracy, results = study.table("lens_accuracy"), Results(folder)
    quiz, facts = (accuracy.filter(task=task) for task in ("quiz", "facts"))
    traced = read_trajectories(folder, "tiny", "quiz")
    stored = results.read(layout.CSD, model="tiny", task="quiz").filter(layer=3)["first_probs"]
    first = np.mean(
        [own[int(k)] == own.max() for own, k in zip(stored, traced.labels, strict=True)]
    )
    assert quiz["csd_first_token"][3] == pytest.approx(first)
    assert first > quiz["csd"][3]
    assert quiz["chance"][0] == pytest.approx((1 / traced.samples["choices"].list.len()).mean())
    assert quiz["tuned_lens"][:-1].to_list() == quiz["logit_lens"][1:].to_list()
    onsets = dict(study.table("lens_onsets").filter(task="sums")["lens", "onset"].rows())
    assert [onsets[name] for name in ("csd", "csd_first_token", "tuned_lens")] == [5, 5, 5]
    assert onsets["logit_lens"] == 6
    stored = (
        results.read(layout.CSD, model="tiny", task="facts").filter(layer=2).drop_nans("log_prob")
    )
    assert facts["csd_rank"][2] == stored["rank"].median()
    assert facts["csd_log_prob"][2] == pytest.approx(stored["log_prob"].mean())
    assert accuracy.filter(task="loop")["tuned_lens"].count() == facts["chance"].count() == 0
    figure = study.figure("lens_accuracy")
    legend = {text.get_text() for text in figure.legends[0].get_texts()}
    assert {"Tuned lens", "CSD, first token"} <= legend
    assert [axes.get_yscale() for axes in figure.axes[:6]] == ["linear", "log", "linear"] * 2


def test_an_open_answers_choices_reach_no_read_out_and_no_detector(study):
    rows = study.table("readouts").filter(task="cities")
    assert set(rows.filter(n=0).drop_nulls("note")["readout"]) == {
        "calibrated",
        "routed",
        "stacked",
    }
    assert rows.filter(readout="majority")["accuracy"].item() < 0.25
    assert set(study.table("detection_auc").drop_nulls("score")["task"]) == {
        "all",
        "colours",
        "loop",
    }


def test_a_task_without_probes_alone_has_every_table_and_says_why_figures_are_blank(tmp_path):
    alone = opened(add_kinds(tmp_path, ["facts"], n=30, layers=4))
    for name in alone.tables:
        alone.table(name)
    for name in ("probe_reliability", "brewing_by_model"):
        assert "Probes cannot apply" in texts(alone.figure(name))
    assert "known without the answer" in texts(alone.figure("discriminants"))
    assert "CSD onset" in " ".join(
        axes.get_title("left") for axes in alone.figure("trajectories").axes
    )


def test_the_statistics_of_many_answers_take_memory_in_proportion_to_the_lenses(folder):
    traced = read_trajectories(folder, "tiny", "sums")
    arrays = {
        name: np.tile(getattr(traced, name), (12, 4, 1)) for name in ("probe", "csd", "logit_lens")
    }
    large = type(traced)(
        "tiny", traced.task, pl.concat([traced.samples] * 12), non_answer_mass=None, **arrays
    )
    tracemalloc.start()
    summarise(iter([([large], None)]), Criteria(), Resampling(50, 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * sum(array.nbytes for array in arrays.values())
