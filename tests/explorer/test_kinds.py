"""Own choices, chats, open answers, the tuned lens and samples without probes, in the browser."""

import polars as pl
import pytest
from explored import Explorer, first
from synthetic_kinds import KINDS, add_kinds

from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import layout, parquet


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder = add_kinds(tmp_path_factory.mktemp("kinds"), n=50)
    cuts = pl.DataFrame({"score": ["rho"], "threshold": [0.25]})
    parquet.write(cuts, folder / layout.TABLE.format(name="detection_thresholds"), {})
    write_chat_pairs(folder)
    return folder


def write_chat_pairs(folder):
    """Each chat of the quiz gets a counterfactual that differs in its second message."""
    path = folder / layout.EXAMPLES.format(task="quiz")
    chats = parquet.read(path).with_columns(
        counterfactual_messages=pl.col("messages").str.replace("Yes", "No")
    )
    parquet.write(chats, path, parquet.provenance(path))
    pairs = chats.select(
        "id", task=pl.lit("quiz"), kind=pl.lit("given"), counterfactual="prompt"
    ).with_columns(counterfactual_answer=pl.lit("other"))
    for task in KINDS:
        parquet.write(
            pairs.filter(task=task), folder / layout.COUNTERFACTUALS.format(task=task), {}
        )
    numbers = dict.fromkeys(("shift", "noise", "handover", "after_change", "layer", "effect"), 0.0)
    none_run = pairs.with_columns(**numbers, effects=[0.0], token=pl.lit("")).clear()
    for name in ("pairs", "map"):
        parquet.write(none_run, folder / layout.HANDOVER_FILES[name].format(model="tiny"), {})


@pytest.fixture(scope="module")
def opened(browser, kinds):
    return Explorer(browser, kinds, experiments=(), paired=["tiny"])


@pytest.fixture
def visit(opened, kinds):
    """Show the first sample that fits, and give its trajectories."""

    def shown(search="", **where):
        sample = first(kinds, **where)
        opened.visit(sample, search=search)
        traced = read_trajectories(kinds, "tiny", sample["task"], tuned=True)
        return traced.only((traced.samples["id"] == sample["id"]).to_numpy())

    yield shown
    assert opened.trouble == []


def maps(tab):
    found = tab.evaluate("document.getElementById('plot').data.filter(t => t.type === 'heatmap')")
    return {
        trace["name"]: {row[0]: z for row, z in zip(trace["text"], trace["z"], strict=True)}
        for trace in found
    }


def test_a_rows_own_choices_label_its_maps_and_its_chat_is_shown_as_messages(opened, visit):
    one, tab = visit(task="colours", outcome="resolved", search="question"), opened.tab
    found, choices = maps(tab), one.samples["choices"][0]
    assert list(found) == ["Probe", "CSD", "Logit lens", "Tuned lens"]
    assert [name.replace("&lt;", "<").replace("&gt;", ">") for name in found["CSD"]] == list(
        choices
    )
    for row, drawn in enumerate(found["Tuned lens"].values()):
        assert drawn == pytest.approx(one.tuned_lens[0, :, row], abs=6e-4)
    assert tab.locator(".message p").all_inner_texts() == ["system", "user", "assistant"]
    assert tab.locator(".message pre").all_inner_texts() == [
        "Be <i>brief</i>.",
        one.samples["prompt"][0],
        "It is",
    ]
    assert tab.locator(".message mark").all_inner_texts() == ["Question"]


def test_a_sample_without_a_probe_says_why(opened, visit):
    visit(task="quiz", outcome="overprocessed")
    tab = opened.tab
    assert "Probe" not in maps(tab)
    assert "There is no probe. CSD is right at layer" in tab.inner_text("#verdict")
    assert "probes cannot apply" in tab.inner_text("#panels")
    assert "FPCL" not in tab.inner_text("#panels")
    assert tab.locator(".message pre").all_inner_texts() == ["Ready?", "<b>Yes</b>", "Then answer."]


def test_a_chats_counterfactual_is_a_chat_with_the_change_marked(opened, visit):
    visit(task="quiz")
    tab = opened.tab
    tab.select_option("#beside", "counterfactual/given")
    twin = tab.locator("article").nth(1)
    assert twin.locator(".message pre").all_inner_texts() == ["Ready?", "<b>No</b>", "Then answer."]
    assert tab.locator("mark").all_inner_texts() == ["Yes", "No"]


def test_an_open_answer_has_its_rank_and_top_tokens_even_without_csd(opened, visit):
    one, tab = visit(task="facts", id="row-0000"), opened.tab
    assert tab.inner_text("#verdict").startswith("No outcome. The prompt is its own CSD target")
    details = one.details["logit_lens"]
    ranks = tab.evaluate("document.getElementById('plot').data.find(t => t.yaxis === 'y2').y")
    assert ranks == details["rank"][0].tolist()
    cell = tab.locator(".tokens tbody tr").nth(2).locator("td").nth(1)
    assert f"rank {ranks[2]} " in cell.inner_text()
    assert cell.locator("code").all_inner_texts() == [
        f'"{text}"' for text in details["top_tokens"][0, 2]
    ]
    visit(task="cities", outcome="overprocessed")
    assert list(maps(tab)) == ["Probe", "CSD", "Logit lens", "Tuned lens"]


def test_of_many_answers_only_those_that_lead_are_drawn(opened, visit):
    one = visit(task="sums", outcome="misresolved")
    leaders = {*one.csd[0].argmax(axis=1).tolist(), int(one.labels[0])}
    assert list(maps(opened.tab)["CSD"]) == [str(answer) for answer in sorted(leaders)]
    assert f"CSD favours {one.csd[0, 6:].mean(axis=0).argmax()}." in opened.tab.inner_text(
        "#verdict"
    )
