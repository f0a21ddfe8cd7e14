"""One glossary serves the manual and the pages."""

import re
from pathlib import Path

import pytest

from brewlens.core.cue_tasks import COMPOSED, CUE_TASKS
from brewlens.report import captions, glossary


def found(text):
    explainer = glossary.Explainer()
    explainer(text)
    return [term.name for term in explainer.used]


def test_the_manual_has_todays_glossary():
    page = (Path(__file__).parents[1] / "docs/glossary.md").read_text(encoding="utf-8")
    assert page == glossary.markdown() + "\n", "Run: python -m brewlens.report.glossary"


def test_each_term_and_each_built_in_task_is_found_as_itself():
    tasks = [task.title for task in (*CUE_TASKS.values(), COMPOSED)]
    for name in [term.name for term in glossary.TERMS] + tasks:
        assert found(f"({name})") == [name]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("vs_random_donor, norm_match", ["Donor", "Norm match"]),
        ("into L-3 or FJC-2, from FJC", ["L-4", "FJC+2", "FJC"]),
        ("no_brewing_pct of lenses", ["No brewing", "Lens"]),
        ("No\nbrewing, for a false\nanswer", ["No brewing", "Selection"]),
        ("a prior, ρ, mu, ω and s_hat", ["Prior", "ρ", "μ", "ω", "ŝ"]),
        ("the late segment's shams, and a blend", ["Late segment", "Sham", "Blend"]),
        ("a circuit's edges, and a variable's role", ["Circuit", "Edge", "Variable", "Role"]),
        ("rate_low", ["Interval"]),
        ("a low score", []),
        ("a statement, ahead of much detail", []),
    ],
)
def test_terms_are_found_in_columns_and_only_as_whole_words(text, terms):
    assert found(text) == terms


def test_a_caption_opens_with_a_question_and_needs_no_paper():
    for name, html in captions.as_html().items():
        assert re.fullmatch(r"[^.`]{15,110}\?", captions.question(name)), name
        assert not re.search(r"(Tables?|Figure|Equation)\s\d|§|\b[A-I]\.\d|\{\{", html), name
        assert "system-message" not in html, name
        assert set(re.findall(r'href="tables/(\w+)\.html"', html)) <= set(captions.as_html()), name


def test_only_the_first_use_is_marked_and_the_text_stays_text():
    html = glossary.Explainer()("<b>probe</b> & probe")
    assert html.count("<abbr") == 1
    assert html.startswith('&lt;b&gt;<abbr title="A linear')
    assert html.endswith(">probe</abbr>&lt;/b&gt; &amp; probe")
