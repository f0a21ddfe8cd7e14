"""A model whose mechanism is known, from its stored states to the finished tables."""

from dataclasses import replace

import polars as pl
import pytest
from causal_cases import ANSWER_LAYER, WIRED_LAYERS, WRONG, run_all, settings, wired_model

from brewlens.analysis.causal import rescue, rewrite
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal.injections.paper import SKIPPING
from brewlens.causal.samples import Sample
from brewlens.core.task import NEUTRAL_TARGET, Task

TASK = Task("copy", "Copy", neutral_target=NEUTRAL_TARGET)
BOOTSTRAP = Bootstrap(50)
GRID = {"patching": {"offsets": [-2, -1, 0]}, "skipping": {"offsets": [1, 2, 3, 4]}}


@pytest.fixture(scope="module", params=[(4, "attention"), (6, "attention"), (5, "mlp")], ids=str)
def wired(request, tmp_path_factory):
    model, samples = wired_model(*request.param), []
    for digit in "12345678":
        spoiler = list(WRONG.items())[int(digit) % 2]
        for mark, output, outcome in (("", digit, "resolved"), (*spoiler, "overprocessed")):
            prompt, name = f"x = {digit}{mark}\n{NEUTRAL_TARGET}", digit + mark
            onsets = ANSWER_LAYER, ANSWER_LAYER
            samples.append(
                Sample(name, prompt, digit, name, output, outcome, *onsets, NEUTRAL_TARGET)
            )
    outputs = model.capture([sample.prompt for sample in samples]).output.top_answer
    assert [str(output) for output in outputs] == [sample.output for sample in samples]
    # As if the lenses had named another digit at the same layer.
    false = [
        replace(one, answer=str(int(one.answer) % 8 + 1), outcome="overprocessed", original=one)
        for one in samples
    ]
    frames = run_all(model, TASK, samples + false, tmp_path_factory.mktemp("wired"), **GRID)
    eligible = pl.DataFrame({"task": ["copy"] * 8, "rival": [True] * 8})
    rows = frames["rewrite"], frames["ablation"]
    return *request.param, frames, rewrite.Rewrites(["copy"], WIRED_LAYERS, 6, eligible, *rows)


def test_the_rewrite_is_localised_to_its_layer_and_component(wired):
    layer, component, frames, found = wired
    assert frames["rewrite"].select("crossover", "culprit").rows() == [(layer, component)] * 8
    summary = rewrite.rewrite_summary(found, BOOTSTRAP).row(0, named=True)
    assert (summary["gate"], summary["peak_crossover"], summary[f"n_{component}"]) == (1, layer, 8)
    assert (summary["n_late"], summary["late_attention"]) == ((8, 1) if layer == 6 else (0, None))
    by_layer = rewrite.rewrite_by_layer(found, BOOTSTRAP).filter(task="all")
    assert by_layer[f"crossovers_{component}"].to_list() == [8 * (i == layer) for i in range(8)]
    innocent = "mlp" if component == "attention" else "attention"
    assert by_layer[component][layer] > 1
    assert by_layer[innocent][layer] == pytest.approx(0, abs=1e-5)


def test_only_ablating_the_culprit_brings_the_answer_back(wired):
    layer, component, _, found = wired
    table = rewrite.rewrite_ablation(found, BOOTSTRAP).filter(task="copy", decoding="vocabulary")
    by_attention = component == "attention"
    for row in table.filter(subset="all").iter_rows(named=True):
        assert (row["rate"], row["mlp_rate"]) == (by_attention, not by_attention)
        assert (row["none_rate"], row["random_direction_rate"]) == (0, 0)
        assert row["vs_none"] == row["vs_none_low"] == by_attention
        culprit, innocent = ("", "mlp_") if by_attention else ("mlp_", "")
        assert row[f"{culprit}vs_random_donor"] == row[f"{culprit}vs_random_direction"] == 1
        assert row[f"{culprit}vs_selection_low"] > 0 >= row[f"{innocent}vs_selection"]
    sizes = dict(table.filter(target="crossover").select("subset", "n").rows())
    assert sizes == {
        "all": 8,
        "attention_culprit": 8 * by_attention,
        "late_onset": 8 * (layer == 6),
    }


def test_skipping_rescues_once_it_passes_the_culprit(wired):
    layer, _, frames, _ = wired
    table = rescue.rescue_table(SKIPPING, frames["skipping"], ["copy"], settings(**GRID), BOOTSTRAP)
    table = table.filter(task="copy", mode="replace", decoding="answers")
    for row in table.filter(outcome="overprocessed").iter_rows(named=True):
        passed = row["target"] == "final" or ANSWER_LAYER + row["offset"] >= layer
        assert row["rate"] == row["vs_none"] == row["vs_random_donor"] == passed
        assert row["vs_selection"] >= passed
    assert table.filter(outcome="resolved")["rate"].to_list() == [1] * 5


def test_patching_jumps_where_the_answer_is_written(wired):
    rows = wired[2]["patching"].filter(outcome="resolved")
    table = rescue.patching_jump(rows, ["copy"], settings(**GRID), BOOTSTRAP)
    columns = "pre_fjc", "at_fjc", "post_fjc", "jump", "paired_jump", "vs_random_donor"
    assert table.select(columns).unique().rows() == [(0, 1, None, 1, 1, 1)]
    assert set(table["vs_selection"]) == set(table["vs_selection_low"]) == {1}
