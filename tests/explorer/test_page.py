"""What the explorer says of a sample, against the stored files."""

import re

import numpy as np
import polars as pl
import pytest
from explored import MARKUP, PROMPT, WORDS, Explorer, first
from playwright.sync_api import expect
from synthetic import write_results

from brewlens.outcomes.trajectories import read_trajectories
from brewlens.report.glossary import TERMS
from brewlens.storage import parquet


def stored(results, sample):
    traced = read_trajectories(results, sample["model"], sample["task"])
    row = traced.samples["id"].index_of(sample["id"])
    return traced.samples["prompt"][row], traced.probe[row], traced.csd[row], traced.logit_lens[row]


def layers_right(results, sample):
    """Those of the probe, and those of CSD."""
    lenses = stored(results, sample)[1:3]
    return [np.flatnonzero(lens.argmax(axis=1) == int(sample["answer"])) for lens in lenses]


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
    right = layers_right(results, sample)[1]
    verdict, ends_right = tab.inner_text("#verdict"), right[-1] == sample["n_layers"] - 1
    assert (
        "right at the last layer" if ends_right else f"from layer {right[-1] + 1} on"
    ) in verdict
    assert ("lost at" in verdict or "still there" in verdict) == (cause == "erased")


def test_an_onset_says_how_many_layers_bear_it_out(explorer, tab, results):
    sample = first(results, model="deep", task="loop", outcome="resolved")
    explorer.visit(sample)
    probe, csd = layers_right(results, sample)
    for layers, who in [(probe, "the probe"), (np.intersect1d(probe, csd), "both")]:
        said = f"layer {layers[0]} (the first of {len(layers)} at which {who}"
        expect(tab.locator("article")).to_contain_text(said)


def test_only_a_single_right_layer_of_csd_may_be_luck(explorer, tab, results):
    lucky = parquet.read(results / "outcomes.parquet").filter(cause="lucky_layer", model="deep")
    by_luck = {}
    for sample in lucky.filter(pl.col("task") != "words").to_dicts():
        count = len(layers_right(results, sample)[1])
        by_luck[count == 1] = sample, count
    explorer.visit(by_luck[True][0])
    assert "may be luck" in tab.inner_text("#verdict")
    explorer.visit(by_luck[False][0])
    assert "luck" not in tab.inner_text("#verdict")
    assert f"CSD alone is right at {by_luck[False][1]} of 12 layers" in tab.inner_text("#verdict")


def test_each_heat_map_uses_its_whole_scale(tab):
    for trace in tab.evaluate("plot.data.filter(t => t.type == 'heatmap')"):
        assert (trace["zmin"], trace["zmax"]) == (np.min(trace["z"]), np.max(trace["z"]))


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


def test_a_score_says_on_which_side_of_its_cut_it_lies(explorer, tab, results):
    sides = set()
    for outcome in ("resolved", "unresolved"):
        explorer.visit(first(results, model="deep", task="loop", outcome=outcome))
        rho, mu = tab.locator(".more dd").all_inner_texts()[:2]
        value = float(rho.split()[0])
        sides.add(side := "below" if value < 0.25 else "above" if value > 0.75 else "at")
        assert f"is {side} its cut of 0.25 to 0.75" in rho
        assert ("it suggests Resolved" in rho) == (side == "above")
        assert mu.endswith("has no cut in this run.")
    assert len(sides) == 2


def test_both_panels_explain_their_terms_from_the_glossary(explorer, tab):
    meanings = {term.name: term.meaning for term in TERMS}
    expect(tab.locator(".lenses")).to_contain_text(meanings["CSD"])
    explorer.visit(having="patching")
    for panel, names in enumerate(
        [("Loop", "FPCL", "ρ", "ŝ", "Sham", "Donor", "Blend"), ("Shift", "Noise", "Hand-over")]
    ):
        marked = tab.locator("article").nth(panel).locator("abbr:visible")
        titles = marked.evaluate_all("all => all.map(term => term.title)")
        assert {meanings[name] for name in names} <= set(titles)
    tab.locator("abbr", has_text="noise").click()
    expect(tab.locator(".asked")).to_have_text(meanings["Noise"])
    expect(tab.locator(".asked")).to_be_in_viewport()
    tab.click("#close")
    tab.click("#explain")
    expect(tab.locator("#terms h2").first).to_be_in_viewport()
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
    tab.select_option("#having", label="A hand-over")
    assert len(explorer.listed()) == 2
    tab.select_option("#beside", label="Nothing")
    expect(tab.locator("article")).to_have_count(1)
    tab.select_option("#having", label="A patching map")
    assert explorer.listed() == [first(results, task="loop", outcome="overprocessed")["id"]]
    expect(tab.locator("#beside")).to_have_value("counterfactual/literal")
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
    expect(tab.locator(".verdict").nth(1)).to_contain_text("That is the wrong way")
    explorer.visit(first(results, task="loop", outcome="resolved"), beside="counterfactual/swap")
    expect(tab.locator(".verdict").nth(1)).to_contain_text("not drawn for patching")
    tab.select_option("#task", "words")
    expect(tab.locator("#beside option:checked")).to_contain_text("not for this sample")


def test_users_text_stays_text(explorer, tab):
    tab.select_option("#task", label=WORDS.title)
    tab.get_by_label("<u>tone</u>").select_option(label="")
    expect(tab.locator("#samples li")).to_have_count(8)
    tab.fill("#search", "$x^2$")
    assert tab.text_content("#prompt") == PROMPT
    assert tab.locator("#plot .y3tick text").all_text_contents() == list(WORDS.answers)
    assert tab.locator(".excerpt").first.text_content() == PROMPT[:120]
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


def test_a_run_past_the_limit_is_a_subset_that_says_so_and_still_compares(browser, tmp_path):
    write_results(tmp_path, ["one", "two"], ["computing"], 38, layers=4)
    cuts = pl.DataFrame({"score": ["rho"], "threshold": [0.25]})
    parquet.write(cuts, tmp_path / "tables/detection_thresholds.parquet", {})
    explorer = Explorer(browser, tmp_path, limit=2000, experiments=())
    tab = explorer.tab
    expect(tab.locator("#coverage")).to_contain_text("subset: 2,000 of this run's 2,052")
    assert len(explorer.listed()) == 2000
    tab.locator("#samples").press("End")
    tab.select_option("#beside", "model/one")
    last = {"task": "computing", "id": explorer.listed()[-1]}
    for panel, model in enumerate(["two", "one"]):
        assert_drawn(tab, panel, tmp_path, last | {"model": model})
    assert explorer.trouble == []
