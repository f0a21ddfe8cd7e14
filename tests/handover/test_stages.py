"""From programs to tables, on a model wired to copy every digit and on models that do nothing."""

import copy

import numpy as np
import polars as pl
import pytest
import torch
from causal_cases import ANSWER_LAYER, wired_model
from handover_cases import PICK, QUESTION, picking_examples, run_stages
from legibility import assert_printable
from tiny import tiny_module, tiny_tokenizer

from benchmarks.label_changes import handover_changes
from brewlens.analysis.handover import summary
from brewlens.analysis.handover.summary import twin_onsets
from brewlens.causal.handover.heads import head_sets
from brewlens.causal.handover.redrawn import both_twins
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.figures import theme
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.presenting.figures import figure
from brewlens.storage import layout, parquet

ALL = {"max_samples": None, "map": {"max_tokens": None}, "heads": {"max_pairs": None}}


@pytest.fixture(scope="module")
def copier():
    return wired_model(5, "mlp")


@pytest.fixture(scope="module")
def copied(copier, tmp_path_factory):
    return run_stages(tmp_path_factory.mktemp("copied"), copier, picking_examples(), **ALL)


def texts(drawn):
    drawn.draw_without_rendering()
    return " ".join(text.get_text().replace("\n", " ") for a in drawn.axes for text in a.texts)


def test_a_copier_follows_literals_at_its_layer_and_is_caught_by_the_swaps(copied):
    literal, swap = copied[0].table("handover_summary").to_dicts()
    assert (literal["n"], literal["follows"], literal["followed"]) == (30, 1, True)
    assert (literal["n_handover"], literal["handover"]) == (30, ANSWER_LAYER)
    assert (literal["n_redrawn"], literal["handover_moves"]) == (4, 0)
    assert literal["note"] == summary.MAY_COPY
    assert (swap["n"], swap["follows"], swap["followed"]) == (30, 0.5, False)
    assert (swap["n_handover"], swap["handover"], swap["note"]) == (0, None, summary.NOT_FOLLOWED)


def test_each_handover_stands_beside_its_own_samples_onsets(copied):
    rows = copied[0].table("handover_samples").filter(kind="literal").sort("id")
    labels = copied[0].read(layout.LABELS, model="m", task="pick").sort("id")
    assert rows.select("id", "fpcl", "fjc").equals(labels.select("id", "fpcl", "fjc"))


def test_a_twin_that_is_a_sample_gets_that_samples_onsets(copier, copied):
    results, _ = copied
    pairs = results.read(layout.COUNTERFACTUALS, task="pick").join(
        results.read(layout.HANDOVER, model="m"), on=["id", "kind"]
    )
    # With the two sides exchanged, the first twin is the sample itself.
    exchanged = pairs.filter(kind="literal").with_columns(
        prompt="counterfactual",
        counterfactual="prompt",
        answer="counterfactual_answer",
        counterfactual_answer="answer",
    )
    names = {"model": "m", "task": "pick"}
    probes = results.read(layout.FOLDS, **names), results.read(layout.PROBE_WEIGHTS, **names)
    twins = both_twins(copier, PICK, exchanged, dict.fromkeys(pairs["id"], QUESTION))
    found = twin_onsets(twins, *probes, PICK, Criteria(), False)
    columns, labels = ["id", "fpcl", "fjc"], results.read(layout.LABELS, **names)
    assert found.filter(twin="first").select(columns).sort("id").equals(labels.select(columns))
    assert labels["fjc"].count()


def test_the_map_shows_the_value_leave_its_literal_for_the_last_token(copied):
    table = copied[0].table("handover_map")
    before = pl.col("layer") < ANSWER_LAYER
    holds = pl.col("position") == pl.when(before).then(pl.lit("change")).otherwise(pl.lit("last"))
    assert table["effect"].to_numpy() == pytest.approx(
        table.select(holds)[:, 0].cast(float).to_numpy(), abs=1e-3
    )
    assert (table["position"].n_unique(), set(table["n"])) == (8, {2})


def test_the_copying_heads_are_found_and_their_controls_do_nothing(copied):
    first, second, *rest = copied[0].table("handover_heads").to_dicts()
    # The digits' axes lie in the slices of these two heads.
    assert [(row["layer"], row["head"]) for row in (first, second)] == [(2, 0), (2, 1)]
    assert (second["n_chosen"], second["n"], len(rest), rest[-1]["n"]) == (15, 15, 30, 0)
    assert 0.5 < first["top_restored"] < 0.95
    for measure in ("restored", "lost"):
        assert second[f"top_{measure}"] == pytest.approx(1, abs=1e-3)
        for control in ("random", "same_layer"):
            assert second[f"{control}_{measure}"] == pytest.approx(0, abs=1e-3)


def test_the_figure_has_a_row_for_the_task_that_is_followed(copied):
    drawn = figure(*copied, "handover", "m")
    assert texts(drawn) == ""
    assert sum(len(axes.images) for axes in drawn.axes) == 2
    assert {image.cmap.name for axes in drawn.axes for image in axes.images} == {theme.EFFECTS}
    assert_printable(lambda width: theme.at_width(width, figure, *copied, "handover", "m"))


def test_no_program_both_chooses_and_reports(copier, tmp_path):
    examples = picking_examples().with_columns(program=pl.col("answer"))
    results, _ = run_stages(tmp_path, copier, examples, **ALL)
    rows = results.read(layout.HANDOVER_FILES["heads"], model="m")
    chose, reported = (set(rows.filter(arm=arm)["program"]) for arm in ("chosen", "top"))
    assert len(chose) == len(reported) == 5
    assert not chose & reported


@pytest.mark.parametrize(
    ("dtype", "engine"), [(torch.bfloat16, "fast"), (torch.float32, "nnsight")]
)
def test_another_dtype_or_engine_finds_the_same_layer_and_heads(copier, tmp_path, dtype, engine):
    model = Model(copy.deepcopy(copier.module).to(dtype), copier.tokenizer, engine)
    results, _ = run_stages(tmp_path, model, picking_examples(12), heads={"top": 2})
    assert results.table("handover_summary")["handover"][0] == ANSWER_LAYER
    assert results.table("handover_heads")["top_restored"][1] == pytest.approx(1, abs=0.05)


def test_every_pair_gets_its_shift_and_only_the_grid_its_layers(copier, copied, tmp_path):
    results, _ = run_stages(tmp_path, copier, picking_examples(60))
    literal = results.table("handover_summary").row(0, named=True)
    assert [literal[name] for name in ("n", "n_grid", "n_handover")] == [60, 10, 10]
    rows = results.read(layout.HANDOVER, model="m")
    assert rows.filter(~pl.col("grid")).select("handover", "inert_shift").count().row(0) == (0, 0)
    both = rows.join(copied[0].read(layout.HANDOVER, model="m"), on=["id", "kind"])
    assert both["shift"].to_numpy() == pytest.approx(both["shift_right"].to_numpy(), abs=1e-4)
    covered = results.provenance(layout.HANDOVER, model="m")["coverage"]["pick"]
    assert covered["handover"][:2] == [60, 60]


def test_controls_are_as_many_heads_from_outside_the_top():
    order = np.random.default_rng(0).permutation(40)
    arms = head_sets(order, 4, 8, np.random.default_rng(0))
    for drawn in arms["random"] + arms["same_layer"]:
        assert [len(set(heads) - set(order[:4])) for heads in drawn] == [1, 2, 3, 4]
    assert all((drawn[-1] // 8 == order[:4] // 8).all() for drawn in arms["same_layer"])


def test_a_random_model_gets_blanks_and_the_reason(tmp_path):
    model = Model(tiny_module(tie_word_embeddings=False), tiny_tokenizer())
    results, settings = run_stages(tmp_path, model, picking_examples(), **ALL)
    table = results.table("handover_summary")
    assert (
        table.select("n", "followed", "n_handover", "handover").rows() == [(30, False, 0, None)] * 2
    )
    for name in ("handover_map", "handover_heads"):
        assert results.table(name).select("n", "note").rows() == [(0, summary.NOT_FOLLOWED)]
    assert "No task is followed" in texts(figure(results, settings, "handover", "m"))


def test_a_task_without_twins_gets_blanks_and_the_reason(copier, tmp_path):
    results, settings = run_stages(tmp_path, copier, picking_examples(), execute=False)
    table = results.table("handover_summary").select("without_twin", "n", "follows", "p", "note")
    assert set(table.rows()) == {(30, 0, None, None, summary.NO_TWINS)}
    assert results.table("handover_heads").select("n", "note").rows() == [(0, summary.NO_TWINS)]
    assert texts(figure(results, settings, "handover", "m")) == summary.NO_TWINS


def test_given_pairs_of_unequal_length_are_counted_and_left_out_of_the_map_only(copier, tmp_path):
    other = ((pl.col("answer").cast(pl.Int64) + 1) % 10).cast(pl.String)
    examples = picking_examples().with_columns(
        counterfactual=pl.format("a = ({})", other) + pl.col("prompt").str.slice(5),
        counterfactual_answer=other,
    )
    results, settings = run_stages(tmp_path, copier, examples, execute=False, max_samples=10)
    table = results.table("handover_summary").select("kind", "unequal_length", "n", "handover")
    assert table.rows() == [("given", 30, 10, ANSWER_LAYER)]
    assert results.table("handover_heads")["layer"][0] == ANSWER_LAYER
    assert "equal lengths" in texts(figure(results, settings, "handover", "m"))


def test_answers_get_their_prefix(tmp_path):
    task = Task("pick", "Pick", tuple("AB"), " ")
    examples = picking_examples().with_columns(
        answer=pl.Series(list("AB" * 15)),
        counterfactual=pl.col("prompt").str.replace("b", "c"),
        counterfactual_answer=pl.Series(list("BA" * 15)),
    )
    model = Model(tiny_module(), tiny_tokenizer())
    results, _ = run_stages(tmp_path, model, examples, task, execute=False, max_samples=None)
    row = results.read(layout.HANDOVER, model="m").filter(id="s00").row(0, named=True)
    both = examples.select("prompt", "counterfactual").row(0)
    (a, b), (c, d) = model.capture(both, [" A", " B"]).output.logits
    assert row["shift"] == pytest.approx((a - b) - (c - d), abs=1e-4)


def test_two_runs_are_compared_pair_by_pair(copied, tmp_path):
    first = copied[0].file(layout.HANDOVER, model="m")
    rows = parquet.read(first).sort("kind", "id").reverse()
    moved = pl.col("id").replace_strict({"s00": 5, "s01": None}, default=pl.col("handover"))
    parquet.write(rows.with_columns(handover=moved).filter(kind="literal"), tmp_path / "b", {})
    assert handover_changes(first, tmp_path / "b").rows() == [(PICK.name, 30, 2)]
