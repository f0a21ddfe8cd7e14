"""The stages that run a model, on chats, choices, open answers and answers of several tokens."""

import json
from dataclasses import asdict
from functools import cache

import numpy as np
import polars as pl
import pytest
from hooks import next_log_probs, summed
from scipy.special import softmax
from tiny import CHAT_TEMPLATE, tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.core.task import Chat, Task
from brewlens.engine.text.task_texts import targets_of
from brewlens.stages.csd import csd
from brewlens.stages.passes.capture import capture
from brewlens.stages.passes.decode import decode
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.lens_files import matrix, read_lens
from brewlens.storage.results import Results

NAMES = {"model": "m", "task": "t"}
ROWS = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "prompt": ["x=12;\nx=", "y=15;\ny=", "z="],
        "question": ["x=", "y=", "z="],
        "answer": ["12", "15", "3"],
        "choices": [["12", "3"], ["3", "15"], ["15", "12", "3"]],
        "residual": False,
        "split": pl.Series([None] * 3, dtype=pl.String),
    }
)
TASKS = {
    "fixed": Task("t", "T", ("12", "15", "3"), answer_suffix=";"),
    "choices": Task("t", "T", (), kind="choices", most_choices=3, chat=Chat("Hi.", "so ")),
    "open": Task("t", "T", (), kind="open", most_choices=3),
}


@cache
def pair():
    ours, plain = (tiny_module("qwen2", 3) for _ in range(2))
    return brewlens.load(ours, tokenizer=tiny_tokenizer(CHAT_TEMPLATE)), plain


def run(folder, task, decoding=None):
    """In shards of two rows, of which the first has no row with all three choices."""
    results, model = Results(folder), pair()[0]
    parquet.write(ROWS, results.file(layout.EXAMPLES, **NAMES), {"task": asdict(task)})

    def checkpoint(**paths):
        return Checkpoint({key: results.file(path, **NAMES) for key, path in paths.items()}, {})

    made = checkpoint(hidden=layout.HIDDEN, output=layout.OUTPUT, logit_lens=layout.LOGIT_LENS)
    capture(model, results, made, **NAMES, shard_size=2)
    options = {"target": None, "scored_only": False, "shard_size": 2}
    decode(decoding or model, results, checkpoint(decoded=layout.DECODED), **NAMES, **options)
    (frame,) = csd(results, **NAMES, residual_class=False).values()
    parquet.write(frame, results.file(layout.CSD, **NAMES), {})
    return results


@pytest.mark.parametrize("kind", TASKS)
def test_stored_lenses_are_those_of_plain_passes(kind, tmp_path):
    task, (model, plain) = TASKS[kind], pair()
    results, encode = run(tmp_path, task), model.tokenizer.encode
    form = (
        "<system>\nHi.<|endoftext|><user>\n{}<|endoftext|><assistant>\nso " if task.chat else "{}"
    )
    prompt, target = (encode(form.format(ROWS[name][1])) for name in ("prompt", "question"))
    answers = list(map(encode, task.continuations_of(ROWS)[1]))
    padding = [-np.inf] * (3 - len(answers))

    def stored(path, column):
        return read_lens(results.file(path, **NAMES), [column])[1][0]

    lens = [summed(plain, prompt, own, 1) for own in answers]
    np.testing.assert_allclose(stored(layout.LOGIT_LENS, "logits")[1, 1], lens + padding, atol=1e-3)
    output = results.read(layout.OUTPUT, **NAMES)
    final = [summed(plain, prompt, own) for own in answers]
    np.testing.assert_allclose(matrix(output["logits"])[1], final + padding, atol=1e-3)
    assert output["answer_output"][1] == task.choices(ROWS)[1][np.argmax(final)]
    spelled = model.tokenizer.decode(next_log_probs(plain, prompt).argmax())
    assert output["output"][1] == (output["answer_output"][1] if kind == "choices" else spelled)
    assert results.provenance(layout.OUTPUT, **NAMES)["single_tokens"] is False

    raw = np.array([summed(plain, prompt, a, 1, target) for a in answers])
    probs = stored(layout.CSD, "probs")
    assert probs.shape == stored(layout.CSD, "first_probs").shape == (3, 3, 3 + (kind == "open"))
    assert np.isnan(probs[2]).all()  # Its prompt is its own target.
    if kind != "open":
        less = raw - [summed(plain, target, own) for own in answers]
        np.testing.assert_allclose(probs[1, 1], softmax([*less, *padding]), atol=1e-3)
        return
    first = next_log_probs(plain, prompt, 1, target)
    row = results.read(layout.CSD, **NAMES).filter(id="b", layer=1).row(0, named=True)
    assert row["rank"] == 1 + (first > first[answers[1][0]]).sum()
    assert row["log_prob"] == pytest.approx(raw[1], abs=1e-3)
    assert row["top_tokens"] == [model.tokens.text(t) for t in np.argsort(-first)[:5]]
    np.testing.assert_allclose(probs[1, 1], softmax([*raw, *padding, first.max()]), atol=1e-3)


def test_other_weights_fail_the_identity_check(tmp_path):
    other = brewlens.load(tiny_module("qwen2", 3, seed=1), tokenizer=tiny_tokenizer())
    with pytest.raises(BrewlensError, match="comes from other weights"):
        run(tmp_path, TASKS["open"], other)


def test_a_target_keeps_no_message_that_could_state_the_problem():
    def targets(*systems):
        chats = [
            [
                {"role": "system", "content": system},
                {"role": "user", "content": "x=1"},
                {"role": "assistant", "content": "x=1, so\nx="},
            ]
            for system in systems
        ]
        rows = ROWS.head(2).with_columns(messages=pl.Series(list(map(json.dumps, chats))))
        return targets_of(pair()[0].tokens, Task("t", "T"), rows)[1]

    rest = "<user>\ny=<|endoftext|><assistant>\nx="
    assert targets("Hi.", "Hi.") == "<system>\nHi.<|endoftext|>" + rest
    assert targets("y=1", "y=2") == rest


def studied(form, answers=(1, 2), **settings):
    rows = [
        {
            "prompt": form.format(f"x{i}={answers[i % 2]};\nx?"),
            "question": form.format("x?"),
            "answer": answers[i % 2],
            "counterfactual": form.format(f"x{i}={answers[1 - i % 2]};\nx?"),
            "counterfactual_answer": answers[1 - i % 2],
        }
        for i in range(20)
    ]
    quick = {"statistics": {"resamples": 20, "permutations": 5}, "convergence": {"epochs": 0}}
    found = brewlens.study(pair()[0], rows, answers=list(answers), name="t", **quick, **settings)
    return found.intervene()


def test_interventions_on_a_chat_are_those_on_its_text():
    chat = studied("{}", chat={"reply": "x="})
    text = studied("<user>\n{}<|endoftext|><assistant>\nx=")
    (model,) = chat.models
    for path in (layout.TRIALS, layout.HANDOVER):
        found, expected = (
            study._results.read(path, model=model, experiment="patching").drop("program")
            for study in (chat, text)
        )
        assert found.height
        assert found.equals(expected)


def test_interventions_say_why_they_leave_out_longer_answers():
    study = studied("{}", (12, 15))
    names = {"model": study.models[0], "task": "t", "experiment": "skipping"}
    assert study._results.read(layout.TASK_TRIALS, **names).is_empty()
    assert "several tokens" in study._results.provenance(layout.TASK_TRIALS, **names)["skipped"]
    assert "several tokens" in study._results.provenance(layout.HANDOVER, **names)["skipped"]["t"]
