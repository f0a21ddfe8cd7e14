"""Finding one's way in the report: links, addresses, captions and the search."""

import importlib.metadata
import zipfile
from pathlib import Path

import chromium
import polars as pl
import pytest
from playwright.sync_api import expect

from brewlens.storage import parquet

PATIENCE = {"timeout": 60_000}
BANDS = "tables/lens_bands.html#model=second&task=loop&lens=csd"


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as running:
        yield running


@pytest.fixture(scope="module")
def report(browser, finished):
    tab, trouble = chromium.watched(browser, viewport={"width": 1280, "height": 650})
    tab.goto((finished.results / "report.html").as_uri())
    tab.wait_for_function("window.mended")
    return tab, trouble


@pytest.fixture
def tab(report):
    tab, trouble = report
    yield tab
    tab.locator("nav ol a").first.click()
    expect(tab.locator(".run-summary h1")).to_be_visible(**PATIENCE)
    assert trouble == []


def shows(tab, title):
    expect(tab.locator(".result h1")).to_contain_text(title, **PATIENCE)


def test_each_finding_links_to_evidence_that_exists(browser, finished):
    tab, trouble = chromium.watched(browser)
    tab.goto((finished.results / "summary.html").as_uri())
    findings = parquet.read(finished.results / "tables/findings.parquet")
    assert tab.locator("dd:has(.evidence a)").count() == findings.height
    links = "all => all.map(a => decodeURIComponent(a.pathname))"
    assert [link for link in tab.locator("a").evaluate_all(links) if not Path(link).is_file()] == []
    shown = [*finished.results.glob("tables/*.html"), *finished.results.glob("figures/**/*.png")]
    assert set(map(Path, tab.locator("#contents a").evaluate_all(links))) == set(shown)
    assert tab.evaluate("document.images[0].naturalWidth") > 300
    tab.locator(f"a[href='{BANDS}']").first.dispatch_event("click")
    bands = parquet.read(finished.results / "tables/lens_bands.parquet")
    saved = chromium.downloaded(tab, tab.get_by_text("Download CSV"))
    assert pl.read_csv(saved).height == bands.filter(model="second", task="loop", lens="csd").height
    assert trouble == []


def test_the_first_page_clips_no_column_and_breaks_no_word(tab):
    cut = "all => all.filter(part => part.scrollWidth > part.clientWidth + 1).length"
    assert tab.locator(".run-summary, .wide").evaluate_all(cut) == 0
    lines = """all => all.map(cell => {
        const range = document.createRange();
        range.selectNode(cell.firstChild);
        return range.getClientRects().length - cell.firstChild.data.split(/[ -]/).length;
    })"""
    assert max(tab.locator(".run-summary tbody th").evaluate_all(lines)) <= 0


def test_in_a_narrow_window_the_menu_makes_room(tab):
    tab.set_viewport_size({"width": 420, "height": 800})
    tab.get_by_role("link", name="All results").click()
    tab.get_by_role("link", name="figure lens_accuracy (second)").click()
    shows(tab, "Accuracy by layer (second)")
    expect(tab.locator(".result")).to_have_js_property("offsetWidth", 420)
    tab.locator(".result header").get_by_role("link", name="lens_bands").click()
    shows(tab, "Each lens over its null")
    tab.set_viewport_size({"width": 1280, "height": 650})
    tab.locator("div.fixed a").click()


def test_provenance_has_the_seeds_and_the_installed_versions(tab):
    said = tab.inner_text(".provenance")
    for seed in ("benchmark.seed = 42", "evaluation.seed = 0", "causal.seed", "statistics.seed"):
        assert seed in said
    for package in ("torch", "transformers", "polars", "matplotlib", "snakemake"):
        assert f"{package} {importlib.metadata.version(package)}" in said


def test_evidence_opens_in_the_report_and_back_returns(tab):
    link = tab.locator(f"a[href='{BANDS}']").first
    link.evaluate("a => { for (; a; a = a.parentElement) a.open = true }")
    link.click()
    shows(tab, "Each lens over its null")
    expect(tab.frame_locator("iframe").locator("select").first).to_have_value("second", **PATIENCE)
    assert tab.url.endswith(f"report.html#{BANDS}")
    tab.go_back()
    expect(link).to_be_in_viewport(**PATIENCE)
    tab.locator(".run-summary figure img").click()
    shows(tab, "Figure: Accuracy by layer (first)")
    tab.get_by_text("Terms: ").click()
    expect(tab.get_by_text("Context-Stripped Decoding")).to_be_visible()
    assert chromium.downloaded(tab, tab.get_by_text("Save PNG")).startswith(b"\x89PNG")


def test_the_paper_index_links_to_its_results(tab):
    tab.get_by_role("link", name="index of the paper").click()
    tab.frame_locator("iframe").get_by_role("link", name="tables/outcome_shares.csv").first.click()
    expect(tab.locator(".result header")).to_contain_text("How do the samples end?", **PATIENCE)


def search(tab, text):
    tab.locator("input[type=text]").fill(text)
    tab.locator("input[type=text]").press("Enter")


@pytest.mark.parametrize(
    ("text", "hit"),
    [
        ("Figure 8", "Figure: interventions"),
        ("patching", "Figure: interventions"),
        ("table 59", "Index of the paper"),
        ("evaluation.seed", "Summary of this run"),
        ("seed", "Summary of this run"),
        ("revision", "Summary of this run"),
    ],
)
def test_a_search_finds_the_papers_numbers_and_the_provenance(tab, text, hit):
    search(tab, text)
    expect(tab.locator("nav tbody")).to_contain_text(hit, ignore_case=True)


def test_a_search_hit_opens_under_its_own_caption(tab):
    search(tab, "re:(")
    expect(tab.locator("nav tbody tr")).to_have_count(0)
    search(tab, " youden ")
    tab.locator("nav tbody td").first.click()
    shows(tab, "Thresholds of the five-class rule")
    search(tab, "re:ident.ty_check")
    expect(tab.locator("nav tbody tr")).to_have_count(1)
    tab.locator("nav tbody tr a").nth(1).click()
    for part in ("nav", ".result header"):
        expect(tab.locator(part).first).to_contain_text("Are states read and", **PATIENCE)


def test_the_reports_address_holds_the_explorers_state(tab):
    tab.get_by_role("link", name="Explore single samples").click()
    explorer = tab.frame_locator("iframe")
    item = explorer.locator("#samples li").nth(2)
    item.click()
    tab.wait_for_url(f"**/report.html#explorer.html#*{item.get_attribute('title')[-3:]}")
    wanted = item.get_attribute("title")
    tab.reload()
    expect(explorer.locator("#title")).to_have_text(wanted, **PATIENCE)


def test_a_new_caption_reaches_the_pages_and_reruns_no_table(rerun):
    caption = rerun.folder / "workflow/report/onsets.rst"
    caption.write_text("When is it there?\n", encoding="utf-8")
    assert {job.rule for job in rerun.plan()} - {"all"} == {"summary", "report"}


def test_a_zipped_reports_tables_work_too(browser, rerun):
    rerun.snakemake("--report", "mine.zip")
    with zipfile.ZipFile(rerun.folder / "mine.zip") as archive:
        archive.extractall(rerun.folder)
    tab, _ = chromium.watched(browser)
    tab.goto((rerun.folder / "mine/report.html").as_uri() + "#tables/onsets.html")
    saved = chromium.downloaded(tab, tab.frame_locator("iframe").get_by_text("Download CSV"))
    assert saved == (rerun.results / "tables/onsets.csv").read_bytes()
