"""Matching a run to the published values."""

import polars as pl
import pytest

from brewlens.figures import published as figures
from brewlens.report.paper import counterparts
from brewlens.report.paper.published import OurRun, against_paper, published_context

SIX = ["value_tracking", "computing", "conditional", "function_call", "loop", "loop_unrolled"]
ANCHOR = "Qwen/Qwen2.5-Coder-7B"


def everything_at_50(published, *models):
    places = published.select("task", "dimension", "level", "metric").unique()
    rows = pl.DataFrame({"model": [*models, "all"]}).join(places, how="cross")
    rows = rows.with_columns(value=50.0, ci_low=45.0, ci_high=55.0)
    return pl.concat([pl.DataFrame(schema=counterparts.SCHEMA), rows], how="diagonal")


def one(frame, **where):
    (row,) = frame.filter(**where).to_dicts()
    return row


def test_a_covered_model_gets_differences_and_another_only_context(published):
    ours = everything_at_50(published, "mine", "other")
    run = OurRun({"mine": ANCHOR.lower(), "other": f"{ANCHOR}-Instruct"}, {}, SIX, SIX)
    own, context = against_paper(published, ours, run), published_context(published, ours, run)
    assert own.height == published.filter(id=ANCHOR).height
    assert set(own["model"]) == {"mine"}
    row = one(own, table="Table 44", level="3", metric="resolved_pct")
    assert (row["published"], row["difference"]) == (2.5, 47.5)

    assert set(context["model"]) == {"other"}
    assert "difference" not in context.columns
    row = one(context, task="all", metric="resolved_pct")
    assert (row["published_min"], row["published_max"]) == (18.9, 50.3)
    assert row["published_for"] == "16 models"
    assert one(context, level="mu")["published_for"] == "16 models pooled"
    assert one(context, metric="rho_auc")["published_for"] == "16 models"
    for figure, words in (
        (figures.against_paper(own, "mine"), "minus published"),
        (figures.published_context(context, "other"), "not in the paper"),
    ):
        figure.draw_without_rendering()
        assert words in figure.get_suptitle()


def test_the_papers_study_is_compared_with_every_published_value(published):
    lensed = {id_: id_ for id_ in published.filter(table="Table 12")["id"]}
    extra = {id_: id_ for id_ in published.filter(table="Table 59")["id"] if id_ not in lensed}
    ours, run = everything_at_50(published, *lensed, *extra), OurRun(lensed, extra, SIX, SIX)
    assert against_paper(published, ours, run)["difference"].count() == published.height == 1468
    assert published_context(published, ours, run).is_empty()


def test_pools_of_other_tasks_or_models_get_a_note_in_place_of_a_difference(published):
    ours = everything_at_50(published, "mine").filter(pl.col("metric") != "fpcl_median")
    # This run's `computing` is a user's own file of that name.
    run = OurRun({"mine": ANCHOR}, {}, ["loop"], ["loop", "computing"])
    own = against_paper(published, ours, run)
    assert set(own["task"]) == {"loop", "all"}
    assert "other tasks" in one(own, table="Table 12", metric="resolved_pct")["note"]
    assert "1 of the paper's 16" in one(own, table="Table 6", metric="fjc_norm")["note"]
    assert "no such value" in one(own, metric="fpcl_median")["note"]
    assert one(own, table="Table 59")["difference"] == -0.5
    assert (own["difference"].is_null() == own["note"].is_not_null()).all()


def test_a_run_on_a_users_own_task_has_nothing_to_compare(published):
    run = OurRun({"mine": "me/mine"}, {}, [], ["quiz"])
    ours = everything_at_50(published, "mine").filter(pl.col("metric") != "cruxeval_o_accuracy_pct")
    assert published_context(published, ours, run).is_empty()
    figure = figures.against_paper(against_paper(published, ours, run), "mine")
    assert "no value" in figure.axes[0].texts[0].get_text()


def test_rescue_rates_take_the_papers_condition_and_units():
    rows = pl.DataFrame({"mode": ["blend", "blend", "replace"], "alpha": [0.3, 0.5, 1.0]})
    for column in (
        {"outcome": ["overprocessed", "unresolved", "resolved"]},
        {"offset": [2, -4, -3, None]},
        {"decoding": ["answers", "vocabulary"]},
    ):
        rows = rows.join(pl.DataFrame(column), how="cross")
    rows = rows.with_columns(rate=pl.int_range(pl.len()) / 100, n=7, n_correct=3)
    rows = rows.with_columns(rate_low=0.0, rate_high=1.0, random_donor_rate=0.25)
    paper = {"mode": "blend", "decoding": "answers"}

    skipped = one(counterparts.from_skipping_rescue(rows), metric="op_rescue_pct", level="2")
    source = one(rows, **paper, alpha=0.3, outcome="overprocessed", offset=2)
    assert (skipped["value"], skipped["control"]) == pytest.approx((100 * source["rate"], 25))

    injected = counterparts.from_reinjection_rescue(rows).filter(metric="ur_rescue_pct")
    assert injected["level"].to_list() == ["alpha_blend_0.3", "alpha_blend_0.5", "replace"]
    source = one(rows, **paper, alpha=0.5, outcome="unresolved", offset=-4)
    assert injected["value"][1] == pytest.approx(100 * source["rate"])


def test_cruxeval_accuracy_is_compared_in_percent(published):
    scores = {"model": "big", "n": 200, "accuracy": 0.5, "ci_low": 0.43, "ci_high": 0.57}
    ours = counterparts.from_cruxeval_accuracy(pl.DataFrame(scores))
    run = OurRun({"small": "me/small"}, {"big": "Qwen/Qwen2.5-14B"}, ["loop"], ["loop"])
    row = one(against_paper(published, ours, run), model="big")
    assert (row["value"], row["published"], row["difference"]) == (50, 51, -1)
