"""The explorer's filters, address, keys, downloads and layout."""

import io
import shutil
from html import escape

import chromium
import polars as pl
import pytest
from explored import explorer_html
from playwright.sync_api import expect

from brewlens.report.summary.evidence import table_link
from brewlens.storage import layout, parquet


def test_filters_list_what_the_stored_tables_hold_and_save_it(explorer, tab, results):
    labels = parquet.read(results / "outcomes.parquet")
    expect(tab.locator("#coverage")).to_have_text(f"All {labels.height} samples of this run.")
    assert explorer.listed() == labels["id"].to_list()
    tab.select_option("#model", "deep")
    tab.select_option("#task", "loop")
    tab.get_by_label("iterations").select_option(label="3")
    tab.select_option("#outcome", "resolved")
    examples = parquet.read(results / "benchmark" / "loop.parquet").filter(iterations=3)
    wanted = labels.filter(model="deep", outcome="resolved")
    wanted = wanted.filter(pl.col("id").is_in(set(examples["id"])))
    assert wanted.height > 1
    assert explorer.listed() == wanted["id"].to_list()
    saved = pl.read_csv(io.BytesIO(chromium.downloaded(tab, tab.locator("#save-ids"))))
    assert saved.equals(wanted.select("model", "task", "id", "outcome"))


def test_a_search_is_trimmed_literal_and_looks_where_it_says(explorer, tab):
    tab.fill("#search", "  LOOP-00003 ")
    assert explorer.listed() == ["loop-00003"] * 2
    tab.select_option("#within", "prompt")
    expect(tab.locator("#nothing")).to_be_visible()
    expect(tab.locator("#sample")).to_be_hidden()
    tab.fill("#search", "SHIFT(x")
    assert tab.locator("#prompt mark").all_text_contents() == ["shift(x"]
    tab.fill("#search", "shift.x")
    assert explorer.listed() == []
    tab.click("#clear")
    expect(tab.locator("#plot .hm image").first).to_be_visible()


def test_reload_and_back_keep_the_state(explorer, tab):
    tab.select_option("#task", "loop")
    tab.get_by_label("iterations").select_option(label="3")
    tab.locator("#search").press_sequentially("def")
    ids = explorer.listed()
    tab.locator("#samples li").nth(3).click()
    tab.select_option("#beside", "twin")
    tab.reload()
    expect(tab.locator("article")).to_have_count(2, timeout=60_000)
    assert (explorer.listed(), tab.inner_text("#title")) == (ids, ids[3])
    tab.go_back()
    expect(tab.locator("article")).to_have_count(1, timeout=60_000)
    tab.go_back()
    expect(tab.locator("#title")).to_have_text(ids[0], timeout=60_000)
    tab.go_back()
    expect(tab.locator("#search")).to_have_value("", timeout=60_000)
    expect(tab.get_by_label("iterations")).to_have_value('"3"')


def test_an_address_from_another_run_says_what_is_missing(explorer, tab):
    explorer.visit({"model": "deep", "task": "loop", "id": "gone"}, model="large", task="loop")
    expect(tab.locator("#notice")).to_contain_text("model large, sample deep/loop/gone")
    expect(tab.locator("#title")).to_have_text("loop-00000")


def test_the_keyboard_alone_works_it(explorer, tab):
    press = tab.keyboard.press
    tab.evaluate("document.activeElement.blur()")
    press("/")
    tab.keyboard.insert_text("loop-0001")
    press("Enter")
    ids = explorer.listed()
    for key, row in [("ArrowDown", 1), ("PageDown", 11), ("k", 10), ("End", -1), ("Home", 0)]:
        press(key)
        assert tab.inner_text("#title") == ids[row]
        expect(tab.locator("[aria-selected]")).to_be_in_viewport()
    for key in ("Enter", "Tab", "ArrowDown"):
        press(key)
    expect(tab.locator("article")).to_have_count(2)
    press("j")  # The focus is still on the menu of comparisons.
    assert tab.inner_text("#title") == ids[1]
    press("?")
    expect(tab.locator("#terms")).to_be_visible()
    press("Escape")
    expect(tab.locator("#terms")).to_be_hidden()


def test_the_plot_is_saved_with_its_samples_name(tab):
    assert chromium.downloaded(tab, tab.get_by_text("Save PNG")).startswith(b"\x89PNG")
    drawing = chromium.downloaded(tab, tab.get_by_text("Save SVG")).decode()
    assert "loop-00000 · deep" in drawing


@pytest.mark.parametrize("beside", ["", "model/shallow"])
def test_the_plot_follows_the_window_and_nothing_is_clipped(explorer, tab, beside):
    explorer.visit(task="loop", beside=beside)
    expect(tab.locator("#plot .xtitle")).to_be_in_viewport(ratio=0.9)
    explorer.visit(task="words", beside=beside)
    for width in (900, 380):
        tab.set_viewport_size({"width": width, "height": 600})
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert tab.evaluate("plot.layout.width === plot.clientWidth")
        plot, prompt = (
            tab.locator(part).bounding_box() for part in ("#plot svg >> nth=0", "#prompt")
        )
        assert plot["height"] > 200
        assert (
            plot["y"] + plot["height"] <= prompt["y"] or prompt["x"] + prompt["width"] <= plot["x"]
        )
        wide = "all => all.filter(part => part.scrollWidth > part.clientWidth + 1).length"
        assert tab.locator("html, main, pre, h2, #samples li").evaluate_all(wide) == 0


def test_in_a_narrow_window_the_compared_parts_alternate(explorer, tab):
    tab.set_viewport_size({"width": 800, "height": 600})
    explorer.visit(task="loop", beside="model/shallow")
    expect(tab.locator("article h2").nth(1)).to_be_in_viewport()
    tops = "all => all.map(part => part.getBoundingClientRect().top)"
    assert max(tab.locator(".plot").evaluate_all(tops)) < min(tab.locator("pre").evaluate_all(tops))
    explorer.visit(having="patching")
    expect(tab.locator(".plot").nth(1)).to_be_in_viewport()


def test_it_links_to_the_other_pages_only_from_a_results_folder(explorer, browser, results):
    links = explorer.tab.locator("#pages a:visible").evaluate_all("all => all.map(a => a.href)")
    pages = {layout.SUMMARY_PAGE, table_link("findings")}
    assert {link.split("#")[0] for link in links} == {(results / page).as_uri() for page in pages}
    tab, _ = chromium.watched(browser)
    tab.goto(shutil.copy(explorer.path, results / "copy.html").as_uri())
    tab.wait_for_selector("#title")
    expect(tab.locator("#pages")).to_be_hidden()
    tab.close()


def test_it_works_in_a_notebooks_frame_and_without_experiments(browser, results):
    path = results / "notebook.html"
    inside = escape(explorer_html(results, 30, experiments=()))
    frame = (
        f'<iframe sandbox="allow-scripts allow-downloads" width=900 height=720 srcdoc="{inside}">'
    )
    path.write_text(f"<meta charset=utf-8>{frame}</iframe>", encoding="utf-8")
    tab, trouble = chromium.watched(browser)
    tab.goto(path.as_uri())
    page = tab.frame_locator("iframe")
    item = page.locator("#samples li").nth(2)
    item.click()
    expect(page.locator("#title")).to_have_text(item.get_attribute("title"))
    expect(page.locator("#pages")).to_be_hidden()
    expect(page.locator("#having option:enabled")).to_have_text(["Anything"])
    assert chromium.downloaded(tab, page.locator("#save-ids")).count(b"\n") == 31
    assert chromium.downloaded(tab, page.get_by_text("Save PNG")).startswith(b"\x89PNG")
    assert trouble == []
