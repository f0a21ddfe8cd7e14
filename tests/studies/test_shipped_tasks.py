"""The three examples of resources/examples/tasks.yaml, on the real SmolLM2-135M-Instruct."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import yaml
from checkout import ROOT
from tiny import CHAT_TEMPLATE, save_tiny, tiny_tokenizer

import brewlens
from brewlens.storage import layout

CONFIG = yaml.safe_load((ROOT / "resources/examples/tasks.yaml").read_text())
MODEL = CONFIG["models"][0]["id"]
QUIZ, FACTS, SUMS = CONFIG["datasets"]
QUICK = {"statistics": {"resamples": 20, "permutations": 5}}


@pytest.fixture(scope="module")
def model():
    return brewlens.load(MODEL, dtype="float32")


def studied(model, entry):
    """A few of its rows, each with its outcome."""
    entry = entry | {"path": str(ROOT / entry["path"]), "sample": 6}
    study = brewlens.study(model, datasets=[entry], **QUICK)
    examples = study._results.read(layout.EXAMPLES, task=entry["name"])
    rows = study.outcomes.drop_nulls("outcome").join(examples, on="id")
    assert rows.height == 6
    return study, rows.to_dicts()


def plain_log_probs(model, prompt, answer):
    """One whole pass: each of the answer's tokens' log-probability, and whether it is the top."""
    start, ids = len(model.tokenizer.encode(prompt)), model.tokenizer.encode(prompt + answer)
    with torch.no_grad():
        logits = model.module(torch.tensor([ids], device=model.module.device)).logits
    after = logits[0, start - 1 : -1].log_softmax(dim=1).cpu()
    return after[range(len(after)), ids[start:]], after.argmax(dim=1).tolist() == ids[start:]


def test_the_quiz_goes_through_the_models_template(model):
    study, rows = studied(model, QUIZ)
    for row in rows[:2]:
        chat = [{"role": "user", "content": row["prompt"]}]
        text = model.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        scores = [
            plain_log_probs(model, f"{text}The answer is", f" {choice}")[0].sum()
            for choice in row["choices"]
        ]
        assert row["output"] == row["choices"][np.argmax(scores)]
    assert "probes cannot apply" in study.outcomes["note"][0]


def test_facts_have_open_answers(model):
    study, rows = studied(model, FACTS)
    plain = [plain_log_probs(model, row["prompt"], f" {row['answer']}") for row in rows]
    assert [row["output"] == row["answer"] for row in rows] == [right for _, right in plain]
    by_layer = study.table("lens_accuracy").filter(pl.col("task") == "facts")
    mean = np.mean([own.sum() for own, _ in plain])
    assert by_layer["logit_lens_log_prob"][-1] == pytest.approx(mean, abs=1e-2)
    assert by_layer["logit_lens_rank"][-1] < 10 < 100 < by_layer["logit_lens_rank"][0]


def test_two_digit_sums_need_no_list_of_answers(model):
    _, rows = studied(model, SUMS)
    right = [plain_log_probs(model, row["prompt"], f" {row['answer']}")[1] for row in rows]
    assert [row["output"] == row["answer"] for row in rows] == right
    assert {row["answer_output"] for row in rows} <= set(map(str, range(35, 55)))


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    """On a tiny model, in a folder of the real one's name."""
    monkeypatch.chdir(tmp_path)
    tiny_tokenizer(CHAT_TEMPLATE).save_pretrained(save_tiny(MODEL, layers=2))
    Path("resources").symlink_to(ROOT / "resources")
    Path("corpus.txt").write_bytes((ROOT / "LICENSE").read_bytes())
    page, made = (ROOT / "docs/tasks.md").read_text(encoding="utf-8"), {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), made)
    assert [made[name].outcomes.height for name in ("quiz", "facts", "sums")] == [36, 38, 100]
    assert made["sums"].outcomes["fpcl"].is_not_null().any()
