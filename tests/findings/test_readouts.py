"""Read-outs on lenses whose best reading is known, and the one for new prompts."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tiny
from scipy.special import log_softmax, softmax
from synthetic import TASKS, simulate, simulate_examples

import brewlens
from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.readouts import predictions, readout_table
from brewlens.analysis.stacking import fit_stack


@pytest.fixture(scope="module")
def noise():
    task = TASKS["computing"]
    examples = simulate_examples(task, 12, np.random.default_rng(0)).filter(~pl.col("residual"))
    return simulate(task, examples, layers=8, skill=0)


def with_logits(traced, logits):
    output = pl.Series(logits[:, -1].argmax(axis=1)).cast(pl.String)
    samples = traced.samples.with_columns(output=output)
    return replace(traced, samples=samples, logit_lens=softmax(logits, axis=2).astype("f4"))


def table(traced):
    found = readout_table(traced, Bootstrap(500), seed=0)
    return found.rows_by_key("readout", named=True, unique=True)


def test_an_outvoted_answer_is_had_back_and_two_noisy_layers_beat_one(noise):
    logits = np.random.default_rng(1).standard_normal(noise.logit_lens.shape)
    logits[:, -2:] += 2 * np.eye(10)[noise.labels, None]
    logits[:, -1, 0] += 3
    found = table(with_logits(noise, logits))

    last = log_softmax(logits[:, -1], axis=1)
    own, calibrated = (x.argmax(axis=1) == noise.labels for x in (last, last - last.mean(axis=0)))
    expected = [calibrated.mean(), (calibrated & ~own).mean(), (own & ~calibrated).mean()]
    assert [found["calibrated"][key] for key in ("accuracy", "rescued", "broken")] == (
        pytest.approx(expected)
    )
    assert found["calibrated"]["vs_model_low"] > 0.1
    assert found["best_layer"]["accuracy"] == (logits[:, -2].argmax(1) == noise.labels).mean()
    assert found["stacked"]["vs_calibrated_low"] > 0.05


def test_without_signal_no_readout_gains_and_the_stacked_one_leaves_the_model_alone(noise):
    found = table(with_logits(noise, np.log(noise.logit_lens)))
    assert all(row["vs_model_low"] <= 0 for row in found.values())
    assert found["stacked"]["rescued"] == found["stacked"]["broken"] == 0


def test_no_readout_sees_the_label_of_the_program_that_it_answers(noise):
    traced = simulate(noise.task, noise.samples, layers=8, skill=0.9)
    own = traced.samples["program"] == traced.samples["program"][0]
    wrong = pl.when(own).then(pl.lit("0" if traced.labels[0] else "1")).otherwise("answer")
    relabelled = replace(traced, samples=traced.samples.with_columns(answer=wrong))
    before, after = (predictions(each, seed=0) for each in (traced, relabelled))
    for name in before:
        assert before[name][own.to_numpy()].tolist() == after[name][own.to_numpy()].tolist()


def test_a_signal_routes_to_csd_only_where_csd_is_sure(noise):
    found = np.arange(noise.samples.height) % 2 == 0
    sure = np.where(found[:, None], np.eye(10)[noise.labels] * 0.99 + 0.001, 0.1)
    csd = np.repeat(sure[:, None], 8, axis=1).astype("f4")
    output = pl.when(pl.Series(found)).then(pl.lit("other")).otherwise("answer")
    traced = replace(noise, samples=noise.samples.with_columns(output=output), csd=csd, probe=csd)
    rows = table(traced)
    assert rows["routed"]["accuracy"] == 1
    assert rows["csd"]["accuracy"] < 0.6


def test_without_csd_its_readouts_are_blank(noise):
    found = table(replace(noise, csd=noise.csd * np.nan))
    assert {name for name, row in found.items() if row["n"] == 0} == {"csd", "routed"}
    assert found["csd"]["accuracy"] is None


def test_new_prompts_get_the_trained_answers_or_else_the_models_own(tmp_path):
    model = brewlens.load(tiny.save_tiny(tmp_path))
    prompts = [f"x = {a}{b}\ny = {b}{a}\nx = " for a in range(10) for b in range(10)]
    logits = model.capture(prompts).logit_lens
    own = logits[:, -1].argmax(axis=1)
    hidden = (logits[:, -1] - logits[:, -1].mean(axis=0)).argmax(axis=1)
    for labels, helps in ((own, False), (hidden, True)):
        rows = [{"prompt": p, "answer": int(a)} for p, a in zip(prompts, labels, strict=True)]
        reader = brewlens.fit_readout(model, rows[:80])
        assert reader.helps == helps
        vote = fit_stack(logits[:80], labels[:80], np.arange(80))
        expected = vote.predict(logits[80:]) if helps else own[80:]
        assert reader.predict(prompts[80:]) == list(map(str, expected))
    assert (expected == hidden[80:]).mean() > (own[80:] == hidden[80:]).mean()
    with pytest.raises(brewlens.BrewlensError, match="maybe"):
        brewlens.fit_readout(model, [{"prompt": "x = ", "answer": "maybe"}])
