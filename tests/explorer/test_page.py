"""What the explorer says of a sample, against the stored files."""

import re

import numpy as np
import polars as pl
import pytest
from explored import MARKUP, PROMPT, WORDS, Explorer, first
from playwright.sync_api import expect

from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import parquet


def stored(results, sample):
    traced = read_trajectories(results, sample["model"], sample["task"])
    row = traced.samples["id"].index_of(sample["id"])
    return traced.samples["prompt"][row], traced.probe[row], traced.csd[row], traced.logit_lens[row]


def heatmaps(tab, panel):
    plot = tab.locator(".plot").nth(panel)
    return plot.evaluate("plot => plot.data.filter(t => t.type == 'heatmap').map(t => t.z)")


def assert_drawn(tab, panel, results, sample):
    prompt, *lenses = stored(results, sample)
    assert tab.locator("pre").nth(panel).text_content() == prompt
    for z, lens in zip(heatmaps(tab, panel), lenses, strict=True):
        np.testing.assert_allclose(z, lens.T, atol=5.1e-4)


@pytest.mark.parametrize(("model", "outcome"), [("deep", "resolved"), ("shallow", "no_brewing")])
def test_heatmaps_and_marks_are_the_stored_ones(explorer, tab, results, model, outcome):
    sample = first(results, model=model, task="loop", outcome=outcome)
    explorer.visit(sample)
    assert_drawn(tab, 0, results, sample)
    marks = tab.evaluate("plot.layout.annotations.filter(a => /^F/.test(a.text)).map(a => a.x)")
    assert marks == ([sample["fpcl"], sample["fjc"]] if outcome == "resolved" else [])
    tab.click("summary")
    tops = tab.locator("details td:nth-child(3) code").all_inner_texts()
    assert tops == [str(top) for top in stored(results, sample)[2].argmax(axis=1)]


@pytest.mark.parametrize("cause", ["erased", "lucky_layer", "outside_answers"])
def test_an_overprocessed_verdict_says_whether_and_where(explorer, tab, results, cause):
    sample = first(results, task="loop", cause=cause)
    explorer.visit(sample)
    right = np.flatnonzero(stored(results, sample)[2].argmax(axis=1) == int(sample["answer"]))
    verdict, ends_right = tab.inner_text("#verdict"), right[-1] == sample["n_layers"] - 1
    assert (
        "right at the last layer" if ends_right else f"from layer {right[-1] + 1} on"
    ) in verdict
    assert (f"is lost at layer {right[-1] + 1}:" in verdict) == (cause == "erased")


@pytest.mark.parametrize("outcome", ["unresolved", "misresolved"])
def test_a_verdict_without_fjc_describes_its_heat_map(explorer, tab, results, outcome):
    sample = first(results, model="deep", task="loop", outcome=outcome)
    explorer.visit(sample)
    tail = stored(results, sample)[2][9:]
    favourite, verdict = tail.mean(axis=0).argmax(), tab.inner_text("#verdict")
    assert f"From layer 9 on, CSD favours {favourite}" in verdict
    assert f"top answer at {(tail.argmax(axis=1) == favourite).sum()} of 3 layers" in verdict
    mean = float(re.search(r"probability of ([\d.]+),", verdict)[1])
    assert mean == pytest.approx(tail.mean(axis=0).max(), abs=1e-3)
    assert ("under the cut of 0.5" in verdict) == (outcome == "unresolved")


def test_scores_have_their_cuts_and_terms_their_meaning(tab):
    expect(tab.locator("article")).to_contain_text("Suggests Resolved above 0.25 to 0.75.")
    expect(tab.locator("article")).to_contain_text("This run gave it no cut.")
    tab.click("#explain")
    expect(tab.get_by_text("Context-Stripped Decoding")).to_be_visible()
    tab.click("#close")
    expect(tab.locator("#terms")).to_be_hidden()


def test_a_sample_stands_beside_its_twin_another_model_or_a_pin(explorer, tab, results):
    sample = first(results, model="deep", task="loop", outcome="resolved")
    explorer.visit(sample)
    tab.select_option("#beside", label="Its twin in Loop-unrolled")
    twin = sample | {"task": "loop_unrolled", "id": sample["id"].replace("loop", "loop_unrolled")}
    assert_drawn(tab, 1, results, twin)
    tab.select_option("#beside", label="Itself in shallow")
    assert_drawn(tab, 1, results, sample | {"model": "shallow"})
    tab.click("#pin")
    tab.keyboard.press("j")
    assert tab.inner_text("#title") != sample["id"]
    assert_drawn(tab, 1, results, sample)
    tab.select_option("#beside", label="Nothing")
    expect(tab.locator("article")).to_have_count(1)


def test_a_counterfactual_comes_with_its_patching_map(explorer, tab, results):
    tab.select_option("#having", label="A patching map")
    assert explorer.listed() == [first(results, task="loop", outcome="overprocessed")["id"]]
    tab.select_option("#beside", "counterfactual/literal")
    assert tab.locator("mark").all_text_contents() == ["x", "y"]
    np.testing.assert_allclose(heatmaps(tab, 1)[0], np.arange(3)[:, None] + np.arange(12) / 100)
    assert tab.locator(".plot").nth(1).locator(".y2tick text").all_text_contents() == [
        "x",
        "<b>",
        "x",
    ]
    expect(tab.locator(".verdict").nth(1)).to_contain_text("from layer 8 on")
    tab.select_option("#beside", "counterfactual/swap")
    assert tab.locator("mark").all_text_contents() == [f"{MARKUP}\n"]
    expect(tab.locator(".verdict").nth(1)).to_contain_text("does not clear the noise of 0.50")
    tab.click("#clear")
    tab.keyboard.press("j")
    expect(tab.locator("#beside option:checked")).to_contain_text("not for this sample")


def test_users_text_stays_text(explorer, tab):
    tab.select_option("#task", label=WORDS.title)
    tab.get_by_label("<u>tone</u>").select_option(label="")
    expect(tab.locator("#samples li")).to_have_count(8)
    tab.fill("#search", "$x^2$")
    assert tab.text_content("#prompt") == PROMPT
    assert tab.locator("#plot .y3tick text").all_text_contents() == list(WORDS.answers)
    assert tab.evaluate("window.ran") is None


def test_interventions_show_the_samples_own_arms(explorer, tab, results):
    sample = first(results, model="deep", task="loop", outcome="overprocessed")
    tab.select_option("#having", "interventions")
    assert explorer.listed() == [sample["id"]]
    cells = tab.locator("div.experiments td").all_text_contents()
    assert cells[:4] == ["FJC+2", "7 → 9", "blend 0.3", f"✓ {sample['answer']}"]
    assert cells[4].startswith('✗ "</script><!--')
    assert cells[5:] == ['✗ "\\n"']
    explorer.visit(model="shallow")
    expect(tab.locator("article")).to_contain_text("None were run on this model")


def test_a_subset_says_that_it_is_one(browser, results):
    total = parquet.read(results / "outcomes.parquet").select(pl.len()).item()
    explorer = Explorer(browser, results, limit=30)
    expect(explorer.tab.locator("#coverage")).to_contain_text(f"subset: 30 of this run's {total}")
    assert len(explorer.listed()) == 30
    assert explorer.trouble == []
