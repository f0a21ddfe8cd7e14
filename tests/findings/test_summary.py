"""The summary in a terminal, as a page and inside another page."""

import re

import chromium
import polars as pl
import pytest
from synthetic import write_results

import brewlens
from brewlens.report.summary.headline import headline, tone
from brewlens.report.summary.page import summary_fragment
from brewlens.report.summary.text import summary_text
from brewlens.storage import layout

SETTINGS = {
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


def test_findings_lead_and_the_shares_have_their_own_n_and_program_intervals(study, statistics):
    text = repr(study)
    assert text.startswith("Findings: ")
    (row,) = study.findings.filter(model="strong", claim="decodable").to_dicts()
    numbers = f"{row['effect']:+.1f} [{row['effect_low']:+.1f}, {row['effect_high']:+.1f}]"
    assert re.search(rf"supported +decodable +{re.escape(numbers)} +vs permuted answers", text)
    assert "Degenerate, and supports nothing: the model cannot be told from chance." in text

    brewing = study.outcomes.filter(model="strong").drop_nulls("fpcl")
    share = 100 * (brewing["outcome"] == "resolved").mean()
    duration = 100 * (brewing["fjc"] - brewing["fpcl"]).mean() / 8
    assert re.search(rf"^computing +{share:.1f}\+ .* {duration:.1f}$", text, re.M)
    assert re.search(rf"^    n +{brewing.height} .* 270 +{brewing['fjc'].count()}$", text, re.M)
    cell = headline(statistics)[0].cells["resolved_pct"]
    assert f"{cell['program_ci_low']:.1f}-{cell['program_ci_high']:.1f}" in text


def test_more_resolved_is_better_more_overprocessed_worse_and_a_duration_neither(statistics):
    above = statistics.with_columns(distinguishable=True, excess_low=1.0)
    tones = [tone(cell) for cell in headline(above)[0].cells.values()]
    assert sorted(map(str, tones)) == ["None", "better", *["worse"] * 4]


@pytest.mark.parametrize("models", [1, 2, 6])
def test_the_terminal_summary_fits_100_columns(study, statistics, models):
    def renamed(frame):
        own = frame.filter(model="strong")
        return pl.concat(
            own.with_columns(model=pl.lit("long-" * 30 + str(i))) for i in range(models)
        )

    blank = statistics.with_columns(pl.when(metric="no_brewing_pct").then(pl.col(pl.Float64, bool)))
    text = summary_text(renamed(study.findings), headline(renamed(blank)))
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("    null") == models
    assert "n/a" in text


def test_the_fragment_keeps_text_as_text_and_styles_only_itself(study, statistics):
    hostile = "<img src=x onerror=alert(1)>"
    records = {name: r | {"architecture": hostile} for name, r in study._results.records.items()}
    findings = study.findings.with_columns(pl.col("sentence") + hostile)
    fragment = summary_fragment(findings, headline(statistics), records, SETTINGS)
    outside = "<table><tr><td id=mine class='better supported'>x</td></tr></table>"
    style = (
        "e => JSON.stringify(['background', 'font', 'padding'].map(k => getComputedStyle(e)[k]))"
    )
    with chromium.launched() as browser:
        tab = browser.new_page(offline=True)
        tab.set_content(outside)
        before = tab.locator("#mine").evaluate(style)
        tab.set_content(outside + fragment)
        assert tab.locator("#mine").evaluate(style) == before
        assert tab.locator("img").count() == 0
        assert tab.locator("dd").all_text_contents() == findings["sentence"].to_list()
        tab.locator("summary").first.click()
        assert not tab.locator("dd").first.is_visible()
    assert "Findings: " in study._repr_html_()
