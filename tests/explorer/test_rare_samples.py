"""Samples that a simulated run does not happen to have, written into the page's content."""

import pytest
from explored import Explorer

from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.explorer.page import content, page
from brewlens.storage.results import Results

LONG_ID = "loop/accumulate_in_a_helper/function_chain/1/0/007"
#: By id: the layers, of 12, from which the probe and CSD are wrong, and how the verdict ends.
ENDINGS = {
    "kept": (12, 6, "it is still there, and the model no longer uses it."),
    "later": (
        9,
        6,
        "lost at layer 9: CSD is wrong from layer 6 on, and the probe from layer 9 on.",
    ),
    "earlier": (
        4,
        6,
        "lost at layer 6: CSD is wrong from layer 6 on, and the probe from layer 4 on.",
    ),
    "right": (12, 6, "and so is the model's output. Yet CSD is wrong from layer 6 on."),
    LONG_ID: (12, 12, "and so is the model's output."),
}


def ending_at(sample, name, probe, csd):
    """Both lenses are right from layer 0 up to these layers."""
    truth, correct = int(sample["answer"]), name in ("right", LONG_ID)
    lenses = {
        lens: sample["lenses"][lens] | {"top": [truth] * end + [(truth + 1) % 10] * (12 - end)}
        for lens, end in {"probe": probe, "csd": csd, "logit_lens": 12}.items()
    }
    label = {"outcome": "resolved"} if correct else {"outcome": "overprocessed", "cause": "erased"}
    return sample | label | {"id": name, "correct": correct, "fpcl": 0, "fjc": 0, "lenses": lenses}


@pytest.fixture(scope="module")
def rare(browser, results, tmp_path_factory):
    shown = content(Results(results), [], 40, Criteria())
    sample = next(
        one for one in shown["samples"] if (one["model"], one["task"]) == ("deep", "loop")
    )
    samples = [ending_at(sample, name, *ends) for name, (*ends, _) in ENDINGS.items()]
    html = page(shown | {"samples": samples, "cuts": {}})
    explorer = Explorer(browser, tmp_path_factory.mktemp("rare"), html)
    yield explorer
    assert explorer.trouble == []


@pytest.mark.parametrize("name", ENDINGS)
def test_a_verdict_says_where_each_lens_goes_wrong(rare, name):
    rare.visit({"model": "deep", "task": "loop", "id": name})
    assert rare.tab.inner_text("#verdict").endswith(ENDINGS[name][-1])


def test_an_id_wraps_between_its_words_and_never_among_its_numbers(rare):
    rare.visit({"model": "deep", "task": "loop", "id": LONG_ID})
    piece_lines = """holder => [...holder.childNodes].filter(node => node.data).map(text => {
        const range = document.createRange();
        range.selectNode(text);
        return [text.data, [...range.getClientRects()].map(box => box.top)];
    })"""
    for holder in ("#title", "[aria-selected]"):
        *_, (_, before), (last, lines) = rare.tab.locator(holder).evaluate(piece_lines)
        assert (last, len(lines)) == ("function_chain/1/0/007", 1)
        assert lines[0] > before[0]
