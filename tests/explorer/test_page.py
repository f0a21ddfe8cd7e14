"""The explorer as a user meets it: a file opened in headless Chromium."""

import chromium
import numpy as np
import polars as pl
import pytest
import synthetic
from playwright.sync_api import expect

from brewlens.core.task import Task
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.report.explorer.content import content
from brewlens.report.explorer.page import page
from brewlens.storage import parquet
from brewlens.storage.results import Results

MARKUP = '</script><!--<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
PROMPT = f"{MARKUP}\n    $x^2$ and $data & é 数\u2028\n\tIs it?"
WORDS = Task(
    "words",
    "<i>Words</i>",
    answers=("<b>yes</b>", "$no$", "a&amp;b"),
    dimensions={"<u>tone</u>": ["", "</select>"]},
    primary_dimension="<u>tone</u>",
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    models = {"deep": {"layers": 12}, "shallow": {"layers": 2}}
    folder = synthetic.write_results(tmp_path_factory.mktemp("results"), models, ["loop", WORDS], 4)
    path = folder / "benchmark" / "words.parquet"
    examples = parquet.read(path).with_columns(prompt=pl.lit(PROMPT))
    parquet.write(examples, path, parquet.provenance(path))
    sample = first(folder, model="deep", task="loop", outcome="overprocessed")
    condition = {"target": "FJC+2", "source_layer": 7, "layer": 9, "mode": "blend", "alpha": 0.3}
    said = {"treatment": sample["answer"], "none": MARKUP, "random_donor": "\n"}
    rows = [
        sample | condition | {"arm": arm, "prediction": text, "correct": text == sample["answer"]}
        for arm, text in said.items()
    ]
    # A false answer's rows belong neither among this sample's results nor to another sample.
    other = first(folder, model="deep", task="loop", outcome="unresolved")
    false = {"arm": "selection", "target": "FJC+4", "layer": 3}
    rows += [rows[0] | false, rows[0] | false | {"id": other["id"]}]
    parquet.write(pl.DataFrame(rows), folder / "causal" / "deep" / "skipping.parquet", {})
    for name in ("patching", "reinjection"):
        parquet.write(pl.DataFrame(rows).clear(), folder / f"causal/deep/{name}.parquet", {})
    return folder


def first(results, **where):
    return parquet.read(results / "outcomes.parquet").filter(**where).row(0, named=True)


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as running:
        yield running


def opened(browser, results, limit):
    """The page in a tab, and what it requested or complained of beyond its own file."""
    path = results / f"explorer-{limit}.html"
    causal_models = [folder.name for folder in results.glob("causal/*")]
    path.write_text(
        page(content(Results(results), causal_models, limit, Criteria())), encoding="utf-8"
    )
    tab, trouble = browser.new_page(offline=True), []
    tab.set_default_timeout(180_000)

    def requested(request):
        if request.url != path.as_uri() and not request.url.startswith(("data:", "blob:")):
            trouble.append(request.url)

    tab.on("request", requested)
    tab.on("pageerror", trouble.append)
    # A request that the page's own policy blocks shows up here.
    tab.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    tab.goto(path.as_uri())
    tab.wait_for_selector("#plot .hm image")
    return tab, trouble


@pytest.fixture(scope="module")
def whole_run(browser, results):
    return opened(browser, results, limit=1000)


@pytest.fixture
def tab(whole_run):
    tab, trouble = whole_run
    tab.click("#clear")
    yield tab
    assert trouble == []


def listed(tab):
    return tab.locator("#samples li").evaluate_all("items => items.map(item => item.title)")


def show(tab, sample):
    tab.select_option("#model", sample["model"])
    tab.fill("#search", sample["id"])
    expect(tab.locator("#title")).to_have_text(sample["id"])


def test_filters_list_what_the_stored_tables_hold(tab, results):
    labels = parquet.read(results / "outcomes.parquet")
    expect(tab.locator("#coverage")).to_have_text(f"All {labels.height} samples of this run.")
    assert listed(tab) == labels["id"].to_list()
    tab.select_option("#model", "deep")
    tab.select_option("#task", "loop")
    tab.get_by_label("iterations").select_option(label="3")
    tab.select_option("#outcome", "resolved")
    examples = parquet.read(results / "benchmark" / "loop.parquet").filter(iterations=3)
    wanted = labels.filter(model="deep", outcome="resolved").join(examples, on="id", how="semi")
    assert wanted.height > 1
    assert sorted(listed(tab)) == sorted(wanted["id"])


def test_a_search_without_matches_says_so_and_can_be_cleared(tab):
    tab.fill("#search", "no such text")
    expect(tab.locator("#nothing")).to_be_visible()
    expect(tab.locator("#sample")).to_be_hidden()
    tab.click("#clear")
    expect(tab.locator("#plot .hm image").first).to_be_visible()


def test_clicks_and_arrow_keys_pick_a_sample(tab):
    ids = listed(tab)
    tab.locator("#samples li").nth(3).click()
    expect(tab.locator("#title")).to_have_text(ids[3])
    tab.keyboard.press("ArrowDown")
    expect(tab.locator("#title")).to_have_text(ids[4])


@pytest.mark.parametrize("model", ["deep", "shallow"])
@pytest.mark.parametrize("outcome", ["resolved", "no_brewing"])
def test_heatmaps_and_marks_are_the_stored_ones(tab, results, model, outcome):
    sample = first(results, model=model, task="loop", outcome=outcome)
    show(tab, sample)
    traced = read_trajectories(results, model, "loop")
    row = traced.samples["id"].index_of(sample["id"])
    assert tab.text_content("#prompt") == traced.samples["prompt"][row]
    drawn = tab.evaluate("plot.data.filter(t => t.type == 'heatmap').map(t => t.z)")
    for z, stored in zip(drawn, [traced.probe, traced.csd, traced.logit_lens], strict=True):
        np.testing.assert_allclose(z, stored[row].T, atol=5.1e-4)
    marks = tab.evaluate("plot.layout.annotations.filter(a => /^F/.test(a.text)).map(a => a.x)")
    assert marks == ([sample["fpcl"], sample["fjc"]] if outcome == "resolved" else [])


def test_users_text_stays_text(tab):
    tab.select_option("#task", label=WORDS.title)
    tab.get_by_label("<u>tone</u>").select_option(label="")
    expect(tab.locator("#samples li")).to_have_count(8)
    assert tab.text_content("#prompt") == PROMPT
    assert tab.locator("#plot .y3tick text").all_text_contents() == list(WORDS.answers)
    assert tab.evaluate("window.ran") is None


def test_interventions_show_every_arm(tab, results):
    sample = first(results, model="deep", task="loop", outcome="overprocessed")
    tab.check("#intervened")
    assert listed(tab) == [sample["id"]]
    cells = tab.locator("#interventions td").all_text_contents()
    assert cells[:4] == ["FJC+2", "7 → 9", "blend 0.3", f"✓ {sample['answer']}"]
    assert cells[4].startswith('✗ "</script><!--')
    assert cells[5:] == ['✗ "\\n"']
    tab.uncheck("#intervened")
    tab.select_option("#model", "shallow")
    expect(tab.locator("#interventions")).to_contain_text("None were run on this model")


def test_a_subset_says_that_it_is_one(browser, results):
    tab, trouble = opened(browser, results, limit=30)
    expect(tab.locator("#coverage")).to_contain_text("stratified subset: 30 of this run's 232")
    assert len(listed(tab)) == 30
    assert trouble == []
