"""The summary in a terminal, as a page and inside another page."""

import re
import shutil
from dataclasses import replace

import chromium
import polars as pl
import pytest
from playwright.sync_api import expect
from synthetic import write_results

import brewlens
from brewlens.core.files import write_text
from brewlens.report.glossary import TERMS
from brewlens.report.summary.cases import cases_of
from brewlens.report.summary.headline import headline, tone
from brewlens.report.summary.page import summary_fragment
from brewlens.report.summary.provenance import seeds
from brewlens.report.summary.text import summary_text
from brewlens.report.tables import write_table
from brewlens.stages.presenting.summary import summary
from brewlens.storage import layout

TITLES = {"computing": "Computing"}
SETTINGS = {
    "anchor": "strong",
    "statistics": {"resamples": 400, "permutations": 40},
    "findings": {"smallest_effect": 5, "smallest_gap": 1},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    models = {"strong": {"skill": 0.95}, "noise": {"skill": 0}}
    folder = write_results(tmp_path_factory.mktemp("run"), models, ["computing"], 10, layers=8)
    opened = brewlens.open_study(folder)
    opened._results.settings["statistics"] |= SETTINGS["statistics"]
    return opened


@pytest.fixture(scope="module")
def statistics(study):
    return study._results.read(layout.STATISTICS)


@pytest.fixture(scope="module")
def cases(study):
    return cases_of(study.findings, study.table("lens_onsets"), TITLES, study._results.records)


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as running:
        yield running


@pytest.fixture(scope="module")
def pages(study, tmp_path_factory):
    """The summary and the tables that its findings lead to."""
    folder = tmp_path_factory.mktemp("pages")
    names = ("findings", "lens_bands", "outcome_shares")
    delivered = {"3 Outcomes": [f"tables/{name}.html" for name in names]}
    settings = study._results.settings | {
        "delivered": delivered,
        "seeds": dict(seeds(study._config)),
    }
    for path, text in summary(study._results, settings).items():
        write_text(text, folder / path)
    for name in names:
        write_table(study.table(name), folder / f"tables/{name}.csv", {})
    return folder


@pytest.fixture
def tab(browser, pages):
    opened, trouble = chromium.watched(browser, viewport={"width": 900, "height": 500})
    opened.goto((pages / "summary.html").as_uri())
    yield opened
    assert trouble == []
    opened.close()


def test_plain_words_lead_and_a_degenerate_task_leaves_the_tally(study):
    text = repr(study)
    (onset,) = study.table("lens_onsets").filter(model="strong", lens="csd")["onset"]
    first, second, tally = (" ".join(part.split()) for part in text.split("\n\n")[:3])
    assert first.startswith("strong does Computing: it scores ")
    assert f"The answer appears at layer {onset} (of 0 to 7)" in first
    assert second.startswith("noise is degenerate, and supports nothing, on Computing, where ")
    count = study.findings.filter(model="strong")["verdict"].to_list().count
    wanted = [count(verdict) for verdict in ("supported", "not_supported", "cannot_tell")]
    assert list(map(int, re.findall(r"\d+", tally))) == wanted
    (row,) = study.findings.filter(model="strong", claim="decodable").to_dicts()
    numbers = f"{row['effect']:+.1f} [{row['effect_low']:+.1f}, {row['effect_high']:+.1f}]"
    assert re.search(rf"supported +decodable +{re.escape(numbers)} +vs permuted answers", text)


def test_the_shares_have_their_own_n_and_program_intervals(study, statistics):
    text = repr(study)
    brewing = study.outcomes.filter(model="strong").drop_nulls("fpcl")
    share = 100 * (brewing["outcome"] == "resolved").mean()
    duration = 100 * (brewing["fjc"] - brewing["fpcl"]).mean() / 8
    assert re.search(rf"^Computing +{share:.1f}\+ .* {duration:.1f}$", text, re.M)
    assert re.search(rf"^    n +{brewing.height} .* 270 +{brewing['fjc'].count()}$", text, re.M)
    cell = headline(statistics, TITLES)[0].cells["resolved_pct"]
    assert f"{cell['program_ci_low']:.1f}-{cell['program_ci_high']:.1f}" in text


def test_more_resolved_is_better_more_overprocessed_worse_and_a_duration_neither(statistics):
    above = statistics.with_columns(distinguishable=True, excess_low=1.0)
    tones = [tone(cell) for cell in headline(above, TITLES)[0].cells.values()]
    assert sorted(map(str, tones)) == ["None", "better", *["worse"] * 4]


@pytest.mark.parametrize("models", [1, 2, 6])
def test_the_terminal_summary_fits_100_columns(cases, statistics, models):
    names = ["long-" * 30 + str(i) for i in range(models)]
    blank = statistics.with_columns(pl.when(metric="no_brewing_pct").then(pl.col(pl.Float64, bool)))
    line = headline(blank, TITLES)[0]
    renamed = ([replace(each, model=name) for name in names] for each in (cases[0], line))
    text = summary_text(*renamed, names[-1])
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("    null") == models
    assert " ".join(text.split()).count("does Computing") == (models if models <= 3 else 1)
    assert "n/a" in text


def test_the_first_figure_draws_the_null_and_the_onset_of_the_headline(study):
    drawn = {line.get_label(): line for line in study.figure(model="strong").axes[0].lines}
    own = {"model": "strong", "lens": "csd"}
    null = study.table("lens_bands").filter(**own)["null"]
    assert list(drawn["CSD's null"].get_ydata()) == null.to_list()
    onset = study.table("lens_onsets").filter(**own)["onset"]
    assert list(drawn["CSD first beats its null"].get_xdata()) == onset.to_list()


def test_the_fragment_keeps_text_as_text_and_styles_only_itself(study, statistics, browser):
    hostile = "<img src=x onerror=alert(1)> probe"
    records = {name: r | {"architecture": hostile} for name, r in study._results.records.items()}
    findings = study.findings.with_columns(pl.col("sentence") + hostile, next_step=pl.lit(hostile))
    titles = {"computing": hostile}
    cases = cases_of(findings, study.table("lens_onsets"), titles, records)
    fragment = summary_fragment(cases, headline(statistics, titles), records, SETTINGS, "")
    outside = "<table><tr><td id=mine class='better supported'>x</td></tr></table>"
    style = (
        "e => JSON.stringify(['background', 'font', 'padding'].map(k => getComputedStyle(e)[k]))"
    )
    tab = browser.new_page(offline=True)
    tab.set_content(outside)
    before = tab.locator("#mine").evaluate(style)
    tab.set_content(outside + fragment)
    assert tab.locator("#mine").evaluate(style) == before
    assert tab.locator("img").count() == 1
    wanted = [f"{sentence} Next: {hostile}" for sentence in findings["sentence"]]
    assert sorted(tab.locator("dd[class]").all_text_contents()) == sorted(wanted)
    assert "strong does" in study._repr_html_()


def test_decided_claims_show_the_rest_are_folded_and_terms_are_explained(tab, study):
    decided = study.findings.filter(
        pl.col("verdict") != "cannot_tell", pl.col("degenerate").is_null()
    )
    assert tab.locator("dd[class]:visible").count() == decided.height > 0
    assert tab.locator("dd[class]").count() == study.findings.height
    assert tab.locator("abbr", has_text="CSD").get_attribute("title").startswith("Context-Stripped")
    wide = "all => all.filter(part => part.scrollWidth > part.clientWidth + 1).length"
    assert tab.locator("html, .wide").evaluate_all(wide) == 0


def test_a_finding_opens_its_own_numbers_and_back_keeps_the_place(tab, study):
    tab.get_by_text("Degenerate tasks").click()
    link = tab.locator("a[href$='model=noise&task=computing&claim=solves']")
    link.click()
    (row,) = study.findings.filter(model="noise", claim="solves").to_dicts()
    rows = tab.locator(".dt-scroll-body tbody tr")
    expect(rows).to_have_count(1, timeout=60_000)
    expect(rows).to_contain_text(f"{row['effect']:.3f}")
    expect(tab.locator("#caption")).to_contain_text("one verdict on each claim")
    assert tab.locator("#uncorrected").count() == 0
    tab.go_back()
    expect(link).to_be_in_viewport(timeout=60_000)


def test_every_table_leads_to_the_others_and_to_the_glossary(tab):
    tab.get_by_role("link", name="Findings as a table").click()
    tab.get_by_role("link", name="All results").click()
    entry = tab.locator("#contents li", has_text="At which layers does each lens beat chance?")
    expect(entry).to_be_in_viewport(timeout=60_000)
    entry.get_by_role("link").click()
    tab.get_by_role("link", name="Glossary").click()
    expect(tab.locator("#glossary dt").first).to_be_in_viewport(timeout=60_000)
    assert tab.locator("#glossary dt").all_inner_texts() == [term.name for term in TERMS]


def test_a_task_is_described_and_marked_where_it_is_degenerate(tab):
    expect(tab.locator("h3").first).to_contain_text("Computing The result takes two to four steps")
    assert tab.locator("tbody th").all_inner_texts() == ["strong", "noise\ndegenerate"]


def test_circuits_variables_and_reasonings_are_summed_up_where_a_run_has_them(study, tmp_path):
    assert "Circuits:" not in study._repr_html_()
    folder = shutil.copytree(study._results.source, tmp_path / "run")
    own = {"model": "strong", "task": "computing"}
    claim = own | {"verdict": "supported", "sentence": "It <holds>.", "next_step": None}
    tables = {
        "circuit_findings": [claim, claim | {"verdict": "cannot_tell"}],
        "variable_findings": [claim],
        "reasoning": [own | {"cut_off_pct": 12.5, "has_answer_pct": 80.0}],
    }
    for name, rows in tables.items():
        write_table(pl.DataFrame(rows), folder / f"tables/{name}.csv", {})
    html = brewlens.open_study(folder)._repr_html_()
    assert "Circuits: 1 supported, 0 not supported, 1 cannot tell" in html
    assert "Variables: 1 supported, 0 not supported, 0 cannot tell" in html
    assert html.count("It &lt;holds&gt;.") == 3
    assert "12.5% were cut off, and 80.0% contain the true answer" in html


def test_a_table_with_uncorrected_intervals_says_so_and_gives_the_verdict(tab, study):
    tab.locator("h2 a[href='tables/outcome_shares.html']").click()
    expect(tab.locator("#uncorrected")).to_contain_text("not corrected")
    (sentence,) = study.findings.filter(model="strong", claim="overprocessing")["sentence"]
    expect(tab.locator(".verdicts p")).to_contain_text(sentence, timeout=60_000)
    expect(tab.locator(".verdicts p")).to_be_visible()
    tab.get_by_role("combobox", name="model").select_option("noise")
    expect(tab.locator(".verdicts")).to_be_hidden()
    tab.get_by_role("link", name="Summary").click()
    expect(tab.locator(".lead").first).to_be_visible()
