"""The opening paragraphs say what the verdicts say, and no more."""

import polars as pl
import pytest

from brewlens.report.summary.cases import cases_of
from brewlens.report.summary.lead import leads
from brewlens.report.summary.text import findings_text

CLAIMS = ["solves", "decodable", "brewing", "overprocessing", "erasure", "patching", "handover"]
ONSETS = pl.DataFrame({"model": "m", "task": "a", "lens": "csd", "onset": [21]})


def task(name="a", degenerate=None, claims=CLAIMS, **verdicts):
    numbers = {"effect": 3.0, "effect_low": 1.0, "effect_high": 9.0, "unit": "points"}
    numbers |= {"rate": 61.5, "control_rate": 58.5, "layer": 24.0, "samples_needed": 83, "p": 0.1}
    return [
        {"model": "m", "task": name, "claim": claim, "degenerate": degenerate, "control": "a guess"}
        | {"verdict": verdicts.get(claim, "cannot_tell"), "sentence": f"About {claim}."}
        | {"next_step": None if claim in verdicts else "Raise `x` to 90."}
        | numbers
        for claim in claims
    ]


def cases(*tasks, without=()):
    findings = pl.DataFrame([row for rows in tasks for row in rows]).drop(without)
    titles = {name: name.upper() for name in findings["task"]}
    return cases_of(findings, ONSETS, titles, {"m": {"n_layers": 30}})


def test_a_task_that_the_model_does_gets_four_sentences():
    (lead,) = leads(cases(task(**dict.fromkeys(CLAIMS, "supported"))))
    does, appears, carries, spoils = lead.split(". ")
    assert does == "m does A: it scores 61.5%, against 58.5% for a guess"
    assert "appears at layer 21 (of 0 to 29)" in appears
    assert "a probe reads it 3 layers before" in appears
    assert "reaches the last token at layer 24" in carries
    assert "later layers erase answers" in spoils


def test_an_open_claim_is_not_told_as_found_or_as_denied():
    (lead,) = leads(cases(task(solves="supported")))
    assert lead.split(". ")[1:] == [
        "This run cannot tell where the answer appears",
        "This run cannot tell what carries the answer",
        "This run cannot tell whether anything spoils the answer.",
    ]
    (lead,) = leads(cases(task(claims=CLAIMS[:5], solves="supported", overprocessing="supported")))
    assert "No experiment has yet asked what carries the answer." in lead
    assert lead.endswith("; this run cannot tell whether later layers erase answers.")


def test_other_tasks_get_a_sentence_and_degenerate_ones_share_one():
    run = cases(
        task("b", "at_chance", solves="not_supported"),
        task("c", decodable="supported"),
        task("d", "at_chance"),
        task("a", solves="supported"),
    )
    does, unsure, degenerate = leads(run)
    assert does.startswith("m does A")
    assert unsure.startswith("This run cannot tell whether m does C:")
    assert "appears" not in unsure
    assert "on B and D, where" in degenerate
    text = findings_text(run, "m")
    assert "Findings: 2 supported, 0 not supported, 12 cannot tell" in text
    assert text.count("Raise `x` to 90.") == 2


@pytest.mark.parametrize("verdict", ["supported", "not_supported"])
def test_findings_of_an_earlier_release_keep_their_verdicts_and_their_correction(verdict):
    newer = ["p", "next_step", "rate", "control_rate", "layer"]
    run = cases(task(solves="supported", patching=verdict), without=newer)
    text = " ".join(findings_text(run, "m").split())
    assert text.startswith("m does A: it scores 3.0 points above a guess.")
    assert f"{verdict.replace('_', ' ')} About patching." in text
    assert "about 83 samples would decide it" in text
    assert "hold for all 7 claims of the run at once" in text
