"""The report of a whole run, as a reader meets it."""

import json
import re
import sys
from collections import Counter

import chromium
import polars as pl
import pytest
from playwright.sync_api import expect

from brewlens.report.paper.counterparts import COUNTERPARTS
from brewlens.report.paper.published import read_published
from brewlens.storage import parquet


@pytest.fixture
def tab(finished):
    with chromium.launched() as browser:
        opened = browser.new_page(offline=True, viewport={"width": 1400, "height": 900})
        opened.set_default_timeout(120_000)
        opened.goto((finished.results / "report.html").as_uri())
        yield opened


def embedded(finished):
    report = (finished.results / "report.html").read_text(encoding="utf-8")
    return report, json.loads(re.search(r"^ *var results = (..results/.*);$", report, re.M)[1])


def test_every_result_has_a_well_formed_caption_and_no_local_path(finished):
    report, results = embedded(finished)
    shown = [*finished.results.glob("tables/**/*.html"), *finished.results.glob("figures/**/*.png")]
    assert {str(path.relative_to(finished.folder)) for path in shown} < set(results)
    for path, result in results.items():
        assert "<p>" in result["caption"], path
        assert "system-message" not in result["caption"], path
    assert "system-message" not in report.split("var workflow_desc")[1].split("</script>")[0]
    assert str(finished.folder) not in report
    assert sys.prefix + "/" not in report


def test_the_report_opens_with_the_summary_and_shows_large_pages(tab, finished):
    expect(tab.get_by_role("heading", name="Summary of this run")).to_be_in_viewport(timeout=60_000)
    brewing = parquet.read(finished.results / "outcomes.parquet").filter(model="first")
    share = 100 * (brewing.drop_nulls("fpcl")["outcome"] == "resolved").mean()
    assert tab.locator(".run-summary td b").first.inner_text() == f"{share:.1f}"

    assert (finished.results / "explorer.html").stat().st_size > 2e6
    tab.get_by_text("0 Summary").click()
    tab.get_by_role("row").filter(has_text="Explorer").locator("a").first.click()
    tab.frame_locator("iframe").locator("h1").wait_for()


def test_every_category_and_search_lists_its_results(tab, finished):
    report, results = embedded(finished)
    categories = json.loads(re.search(r"^ *var categories = (.+);$", report, re.M)[1])
    # With a second label, some numbers of models leave a list blank. Equal labels hide a result.
    labels = [
        (category, *results[path]["labels"].values())
        for category, parts in categories.items()
        for paths in parts.values()
        for path in paths
    ]
    assert {len(label) for label in labels} == {2}
    assert len(set(labels)) == len(labels)
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    for category, count in Counter(category for category, _ in labels).items():
        tab.evaluate("app.setView({navbarMode: 'menu'})")
        tab.get_by_text(category, exact=True).first.click()
        expect(tab.locator("nav tbody tr")).to_have_count(count)
    for word in ("probe", "signals", "lens_accuracy"):
        tab.evaluate("app.setView({navbarMode: 'menu'})")
        tab.locator("input[type=text]").fill(word)
        tab.locator("input[type=text]").press("Enter")
        expect(tab.locator("nav tbody tr").first).to_be_visible()
    assert errors == []


def test_a_users_own_report_command_works(rerun):
    rerun.snakemake("--report", "mine.html")
    assert "Summary of this run" in (rerun.folder / "mine.html").read_text(encoding="utf-8")


def test_each_published_value_has_one_counterpart_in_the_real_tables(finished):
    files = [finished.results / "statistics.parquet", *finished.results.glob("tables/*.parquet")]
    found = {path.stem: path for path in files if path.stem in COUNTERPARTS}
    assert set(COUNTERPARTS) - set(found) == {"cruxeval_accuracy"}
    ours = pl.concat(COUNTERPARTS[name](parquet.read(path)) for name, path in found.items())
    where = ["model", "task", "dimension", "level", "metric"]
    assert not ours.select(where).is_duplicated().any()

    published = read_published(finished.folder / "resources" / "published_values.csv")
    wanted = published.filter(pl.col("task").is_in(ours["task"].to_list()))
    wanted = wanted.with_columns(model=pl.col("id").replace_strict({"all": "all"}, default="first"))
    assert set(wanted.join(ours, on=where, how="anti", nulls_equal=True)["table"]) == {"Table 59"}
