"""A table's page, opened from its folder in headless Chromium."""

import html

import chromium
import polars as pl
import pytest
from matplotlib.image import imsave
from playwright.sync_api import expect

from brewlens.report.tables import PLAIN_ROWS, write_table
from brewlens.report.viewer.assets import viewer_script
from brewlens.stages.catalogue import TABLES
from brewlens.storage import layout

MARKUP = '</script><img src=x onerror="window.ran = 1">'
TEXTS = ["=1+1", " @SUM(A1)", "-3", MARKUP, 'a,"b"\nc', "", None, "é 数", "not_supported"]
FRAME = pl.DataFrame(
    {
        "model": ["b", "a"] * 150,
        "layer": [row // 2 for row in range(300)],
        "value": [None, float("inf"), -1e-7, *(row / 7 for row in range(297))],
        "=<b>note</b>": (TEXTS * 40)[:300],
        "kept": [True, False, None] * 100,
        **{f"a_rather_wide_column_{column}": range(300) for column in range(8)},
    }
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("results")
    (made / layout.VIEWER).write_text(viewer_script(), encoding="utf-8")
    write_table(FRAME, made / "tables/scores.csv", {})
    paths = ["tables/scores.csv", "figures/a/interventions.png"]
    index = pl.DataFrame({"item": ["Table 1", "Figure 8"], "path": paths})
    (made / "figures/a").mkdir(parents=True)
    imsave(made / paths[1], [[0, 1]])
    write_table(FRAME.rename({"value": "vs_random_donor"}), made / "tables/onsets.csv", {})
    write_table(
        FRAME.clear(),
        made / "tables/base_differences.csv",
        {},
        TABLES["base_differences"].why_empty,
    )
    write_table(index, made / "tables/index.csv", {}, links=["path"])
    return made


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as running:
        yield running


@pytest.fixture
def tab(browser, folder):
    opened, trouble = chromium.watched(browser, viewport={"width": 900, "height": 600})
    opened.goto((folder / "tables/scores.html").as_uri())
    opened.get_by_text("Download CSV").wait_for()
    yield opened
    assert trouble == []
    opened.close()


def column(tab, number):
    return tab.locator(f".dt-scroll-body tbody td:nth-child({number})").all_inner_texts()


def saved(tab):
    return chromium.downloaded(tab, tab.get_by_role("button", name="Download CSV"))


def test_the_download_is_the_stored_csv_and_text_stays_text(tab, folder):
    assert FRAME.height > PLAIN_ROWS
    assert saved(tab) == (folder / "tables/scores.csv").read_bytes()
    assert column(tab, 4)[3] == MARKUP
    expect(tab.locator(".dt-scroll-head th").nth(3)).to_have_text("=<b>note</b>")
    assert tab.evaluate("window.ran") is None


def test_rows_sort_by_number_filter_and_keep_their_names_in_view(tab):
    tab.locator("select").first.select_option("a")
    tab.locator("input[type=search]").fill(" FALSE ")
    tab.reload()
    for _ in ("up", "down"):
        tab.locator(".dt-scroll-head th").nth(2).click()
    wanted = FRAME.filter(model="a", kept=False).sort("value", descending=True)
    expect(tab.locator(".dt-scroll-head th").nth(2)).to_have_attribute("aria-sort", "descending")
    assert column(tab, 2) == wanted["layer"].cast(str).to_list()
    assert pl.read_csv(saved(tab))["value"].equals(wanted["value"])
    tab.locator(".dt-scroll-body").evaluate("body => body.scrollLeft = 1e4")
    cells = tab.locator(".dt-scroll-body tbody tr").first.locator("td")
    expect(cells.nth(1)).to_be_in_viewport()
    expect(cells.nth(3)).not_to_be_in_viewport()


def test_a_search_finds_what_is_on_the_screen(tab):
    # 2 / 7 is stored as 0.2857..., and shown as 0.286.
    tab.locator("input[type=search]").fill(" 0.286")
    assert column(tab, 3) == ["0.286", "10.286", "20.286", "30.286", "40.286"]
    tab.locator("input[type=search]").fill("not supported")
    assert set(column(tab, 4)) == {"not_supported"}


def test_a_reload_keeps_the_order_and_the_page(tab):
    tab.locator(".dt-scroll-head th").nth(2).click()
    tab.get_by_label("Last").click()
    expect(tab.locator(".dt-info")).to_contain_text("201 to 300")
    shown = column(tab, 3)
    tab.reload()
    expect(tab.locator(".dt-info")).to_contain_text("201 to 300", timeout=60_000)
    assert column(tab, 3) == shown


def test_a_linked_table_comes_a_page_at_a_time(tab, folder):
    tab.goto((folder / "tables/index.html").as_uri())
    tab.get_by_role("link", name="tables/scores.csv").click()
    tab.get_by_label("Last").click()
    expect(tab.locator(".dt-info")).to_have_text("Showing 201 to 300 of 300 rows")
    expect(tab.locator(".dt-info")).to_be_in_viewport()


def test_a_linked_figure_opens_under_its_caption(tab, folder):
    tab.goto((folder / "tables/index.html").as_uri())
    tab.get_by_role("link", name="interventions.png").click()
    dialog = tab.get_by_role("dialog")
    expect(dialog.locator("img")).to_have_js_property("naturalWidth", 2)
    dialog.get_by_text("Terms: ").click()
    expect(dialog.get_by_text("scaled to the length of the one")).to_be_visible()
    findings = (folder / "tables/findings.html").as_uri()
    expect(dialog.get_by_role("link", name="findings")).to_have_js_property("href", findings)
    dialog.get_by_role("button", name="Close").click()
    expect(tab.locator("dialog")).to_have_count(0)


def test_a_columns_name_explains_its_terms(tab, folder):
    tab.goto((folder / "tables/onsets.html").as_uri())
    meaning = tab.locator(".dt-scroll-head abbr", has_text="donor").first.get_attribute("title")
    assert meaning.startswith("A sample with another answer")


def test_an_empty_table_has_its_caption_and_says_why(tab, folder):
    tab.goto((folder / "tables/base_differences.html").as_uri())
    expect(tab.locator("#caption")).to_contain_text("What did further training change?")
    expect(tab.locator("body")).to_contain_text("No model in the config names another as its base")
    expect(tab.locator("body")).to_contain_text("=<b>note</b>")


def test_the_script_survives_as_an_elements_text():
    script = viewer_script()
    assert html.unescape(script) == script
    assert "</" not in script
