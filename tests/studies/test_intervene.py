"""`Study.intervene` with settings of its own, on a tiny random model."""

import json

import pytest
from polars.testing import assert_frame_equal
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.studies import interventions

ROWS = [
    {"prompt": f"x = {i}\nx is even:", "answer": i % 2 == 0}
    | {"counterfactual": f"x = {i + 1}\nx is even:", "counterfactual_answer": i % 2 == 1}
    for i in range(40)
]
GIVEN = {"answer_prefix": " ", "statistics": {"resamples": 20, "permutations": 20}}
SMALL = {"max_samples": 2, "patching": {"max_samples": 3, "offsets": [0]}}


@pytest.fixture(scope="module")
def model():
    return brewlens.load(tiny_module(), tokenizer=tiny_tokenizer())


@pytest.fixture(scope="module")
def study(model):
    return brewlens.study(model, ROWS, causal=SMALL, **GIVEN).intervene()


def patched(study):
    return study.table("patching_flips").filter(task="examples", outcome="all")["n"].to_list()


def test_a_raised_cap_gives_what_a_new_study_would_and_repeats_nothing_else(model, monkeypatch):
    raised = brewlens.study(model, ROWS, causal=SMALL, **GIVEN).intervene()
    assert patched(raised) == [3, 3]
    monkeypatch.setattr(interventions, "_run_handover", None)
    with monkeypatch.context() as lenses:
        lenses.setattr(model, "decode", None)
        raised.intervene(causal={"patching": {"max_samples": 9}})
    assert patched(raised) == [9, 9]

    monkeypatch.undo()
    monkeypatch.setattr(interventions, "_run_experiments", None)
    raised.intervene(counterfactuals={"max_samples": 25})
    assert raised.table("handover_summary")["n"].to_list() == [25]

    monkeypatch.undo()
    causal = SMALL | {"patching": {"max_samples": 9, "offsets": [0]}}
    fresh = brewlens.study(model, ROWS, causal=causal, counterfactuals={"max_samples": 25}, **GIVEN)
    assert_frame_equal(raised.findings, fresh.intervene().findings)
    assert json.dumps(raised._config) == json.dumps(fresh._config)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"causal": {"max_sample": 3}}, "did you mean 'max_samples'"),
        ({"causal": 3}, "causal: 3"),
        ({"counterfactuals": {"max_samples": 0}}, "counterfactuals.max_samples"),
        ({"causal": {"models": []}}, "must keep it"),
    ],
)
def test_bad_settings_are_named_and_change_nothing(study, settings, message):
    with pytest.raises(BrewlensError, match=message):
        study.intervene(**settings)
    assert patched(study) == [3, 3]


def test_an_interrupted_call_leaves_the_earlier_results(study, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(interventions, "_run_handover", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study.intervene(causal={"patching": {"max_samples": 9}}, counterfactuals={"seed": 1})
    monkeypatch.undo()
    study._results.forget("patching_flips")
    assert patched(study) == [3, 3]
    assert study.table("handover_summary")["n"].to_list() == [10]
