"""Figures at a width, their colours, and tables as LaTeX."""

from functools import partial

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from legibility import assert_printable, faults
from matplotlib.colors import to_hex
from matplotlib.text import Text
from synthetic import write_results
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.figures import circuits, patch_maps, theme
from brewlens.figures.causal.interventions import interventions_figure
from brewlens.stages.presenting.figures import FIGURES
from brewlens.storage import parquet

#: These need other results than a small study has, and have tests of their own.
CHECKED_APART = {"circuits", "variable_curves"}
NAMES = sorted(set(FIGURES) - CHECKED_APART)
#: The figures that show outcomes, and so may use their colours.
OF_OUTCOMES = {
    *("trajectories", "outcome_flows", "outcome_controls", "difficulty_scaling", "layer_signals"),
    *("sparsity", "threshold_curves", "outcomes_by_model", "outcomes_by_size"),
}
OF_LENSES = {
    *("lens_accuracy", "probe_reliability", "probe_training", "trajectories", "handover"),
    "leave_one_lens_out",
}


@pytest.fixture(scope="module")
def study():
    names = "a-family-0.5b", "a-family-14b-instruct"
    models = {
        name: brewlens.load(tiny_module(seed=seed), tokenizer=tiny_tokenizer())
        for seed, name in enumerate(names)
    }
    return brewlens.study(
        models,
        models=[
            {"name": names[0], "family": "A family", "size": 0.5},
            {"name": names[1], "family": "A family", "size": 14, "base": names[0]},
        ],
        tasks=["loop", "loop_unrolled"],
        benchmark={"samples_per_config": 2},
        statistics={"resamples": 50, "permutations": 10},
        convergence={"epochs": 2},
        causal={"models": "anchor", "max_samples": 4, "patching": {"max_samples": 4}},
        counterfactuals={"models": "anchor"},
    ).intervene()


@pytest.mark.parametrize("name", NAMES)
def test_a_studys_figure_fits_a_column_and_a_page_and_borrows_no_colour(study, name):
    drawn = assert_printable(partial(study.figure, name))
    used = {to_hex(line.get_color()) for axes in drawn.axes for line in axes.lines}
    used |= {to_hex(bar.get_facecolor()) for axes in drawn.axes for bar in axes.patches}
    for colours, shown_in in (
        (theme.OUTCOME_COLOURS, OF_OUTCOMES),
        (theme.LENS_COLOURS, OF_LENSES),
    ):
        own = {colour.lower() for colour in colours.values()} - {"#000000"}
        assert name in shown_in or not used & own


def test_the_check_sees_each_fault():
    figure = theme.canvas(3, 2)
    for x, text, size in ((0.1, "tiny", 5), (0.5, "one", 9), (0.52, "two", 9), (0.98, "edge", 9)):
        figure.text(x, 0.5, text, size=size)
    assert faults(figure) == ["small: tiny", "cut off: edge", "overlap: one and two"]


def test_panels_reflow_and_the_users_style_stays(study):
    before = dict(mpl.rcParams)
    shapes = [study.figure("layer_signals", width=w).axes[0].get_gridspec().ncols for w in (3.3, 7)]
    assert shapes == [2, 3]
    assert dict(mpl.rcParams) == before
    assert study.figure("layer_signals").get_figwidth() > 10


@pytest.mark.parametrize("width", [0, 2, 600, "3.3", float("nan")])
def test_a_bad_width_is_refused(study, width):
    with pytest.raises(BrewlensError, match="Give inches"):
        study.figure(width=width)


def test_a_pooled_row_that_leaves_samples_out_says_so(study):
    def said(flips):
        tables = map(study.table, ("skipping_rescue", "reinjection_rescue"))
        whole = (own.with_columns(n=counts(2)) for own in tables)
        drawn = interventions_figure("m", flips, *whole)
        return " ".join(text.get_text() for text in drawn.findobj(Text))

    def counts(pooled):
        return pl.when(pl.col("task") == "all").then(pooled).otherwise(1)

    flips = study.table("patching_flips")
    assert "All tasks" in said(flips.with_columns(n=counts(2)))
    fewer = said(flips.with_columns(n=counts(1)))
    assert "All tasks" not in fewer
    assert "Pooled subset*" in fewer
    assert "* Only the samples that got every edit" in fewer


def test_a_finished_runs_variables_are_among_its_figures(tmp_path):
    folder = write_results(tmp_path, ["first", "second"], ["loop"], 2, layers=3)
    assert "variable_curves" not in brewlens.open_study(folder).figures
    named = {"model": "second", "task": "loop", "label": "total"}
    roles = pl.DataFrame([named | {"role": role} for role in ("start", "step", "last")])
    rates = dict.fromkeys(("accuracy", "low", "high", "text", "patched"), 0.5)
    rates |= {"patched_low": 0.1, "patched_high": 0.9}
    tables = {
        "variables": pl.DataFrame([rates | {"layer": layer} for layer in range(3)]),
        "variable_findings": pl.DataFrame({"claim": "readable", "verdict": "cannot_tell"}),
    }
    for name, rows in tables.items():
        parquet.write(roles.join(rows, how="cross"), folder / f"tables/{name}.parquet", {})
    drawn = assert_printable(partial(brewlens.open_study(folder).figure, "variable_curves"))
    assert len(drawn.axes) == 6


def test_a_crowded_circuit_and_a_long_prompt_fit():
    heads = [f"a10.h{head}" for head in range(12)]
    rows = [(a, b, 1.0) for head in heads for a, b in (("input", f"{head}<q>"), (head, "logits"))]
    edges = pl.DataFrame(rows, ["sender", "receiver", "score"], orient="row")
    assert_printable(lambda width: theme.at_width(width, circuits.graph_figure, edges))
    drawn = np.eye(80), [f"token{n}" for n in range(80)], "Head 0.0"
    assert_printable(lambda width: theme.at_width(width, patch_maps.attention_map, *drawn))


def cells(table, **options):
    lines = [line for line in brewlens.to_latex(table, **options).splitlines() if line[0] == " "]
    return [[cell.strip() for cell in line.removesuffix(r"\\").split(" & ")] for line in lines]


def test_each_interval_stands_beside_its_own_estimate():
    row = {"n": 3, "value": 1.0, "ci_low": -0.5, "ci_high": 2.0}
    row |= {"program_ci_low": 0.0, "program_ci_high": 3.0, "null_mean": 4.0}
    row |= {"null_low": 3.0, "null_high": 5.0, "gain": 6.0, "gain_low": None, "gain_high": None}
    assert cells(pl.DataFrame([row | {"p": 0.0004}]), digits=1) == [
        ["n", "value", r"program\_ci\_interval", r"null\_mean", "gain", "p"],
        ["3", "1.0 [$-$0.5, 2.0]", "[0.0, 3.0]", "4.0 [3.0, 5.0]", "6.0", "0.0004"],
    ]


def test_every_table_of_a_study_keeps_its_rows_and_loses_its_loose_bounds(study):
    for name in study.tables:
        table = study.table(name).head(3)
        header, *rows = cells(table)
        assert len(rows) == table.height
        assert not [
            own
            for own in header
            if own.split("_")[-1] in ("low", "high", "interval")
            and own.split("\\")[0] not in ("program", "window", "null")
        ], name


def test_text_stays_text_in_latex():
    frame = pd.DataFrame({"50%": ["[a] \\input{x} $&#", "*ρ|\n", "007"]})
    assert cells(frame) == [
        [r"50\%"],
        [r"{}[a] \textbackslash{}input\{x\} \$\&\#"],
        [r"{}*$\rho$\textbar{}\textbackslash{}n"],
        ["007"],
    ]


def test_latex_refuses_what_is_no_table():
    with pytest.raises(BrewlensError, match="Give a frame"):
        brewlens.to_latex("onsets")
    with pytest.raises(BrewlensError, match="whole number"):
        brewlens.to_latex(pl.DataFrame({"a": [1.0]}), digits=-1)
