"""A study in which the model writes first, under a template that opens a thought."""

from dataclasses import asdict
from types import SimpleNamespace

import chromium
import numpy as np
import polars as pl
import pytest
from explored import MARKUP
from hooks import hooked_logits
from tiny import CHAT_TEMPLATE, tiny_module, tiny_tokenizer
from unit_hooks import hooked_generate

import brewlens
from brewlens import BrewlensError
from brewlens.core.reasoning import Reasoning
from brewlens.core.task import Chat, Task
from brewlens.engine.generation import reasoning as writing
from brewlens.engine.model import Model
from brewlens.engine.text.chats import Rendered
from brewlens.engine.text.thoughts import with_cue
from brewlens.stages.passes import reason
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results
from brewlens.studies.steps import trace_steps

# Earlier replies would be written with the end of their thought, as in Qwen3's template.
THINKING = CHAT_TEMPLATE.replace("<assistant>\n", "<assistant>\n<think>\n")
THINKING += r"{% if false %}{{ '\n</think>\n\n' }}{% endif %}"
ROWS = [{"prompt": f"x = {n}\nx is", "answer": n % 2} for n in range(16)]
CUE, LIMIT = "\nThe value is ", 8
QUICK = {
    "answers": ["0", "1"],
    "chat": True,
    "evaluation": {"folds": 2},
    "statistics": {"resamples": 10, "permutations": 10},
    "causal": {"max_samples": 1, "max_controls": 1, "patching": {"max_samples": 2}},
}


def rendered(prompt):
    return f"<user>\n{prompt}<|endoftext|><assistant>\n<think>\n"


@pytest.fixture(scope="module")
def model():
    """Two tokens that it writes in about half of its replies become </think> and MARKUP."""
    module, tokenizer = tiny_module(layers=3), tiny_tokenizer(THINKING)
    prompts = tokenizer([rendered(row["prompt"]) for row in ROWS])["input_ids"]
    written = [set(hooked_generate(module, ids, count=LIMIT)) for ids in prompts]
    counts = np.bincount([token for own in written for token in own])
    liked = np.argsort(np.abs(counts - len(ROWS) / 2), kind="stable")[:2]
    tokenizer.add_tokens(["</think>", MARKUP])
    head = module.lm_head.weight.data
    head[tokenizer.convert_tokens_to_ids(["</think>", MARKUP])] = 1.001 * head[liked]
    return Model(module, tokenizer)


@pytest.fixture(scope="module")
def study(model):
    return brewlens.study(model, ROWS, reasoning={"max_tokens": LIMIT, "cue": CUE}, **QUICK)


def test_the_lenses_read_at_the_cue_after_the_models_own_end_of_thinking(model, study):
    tokenizer, written = model.tokenizer, study.reasoning
    stored = study._results.read(layout.OUTPUT, model=study.models[0], task="examples")["logits"]
    for row, own, logits in zip(ROWS, written.to_dicts(), stored, strict=True):
        prompt = rendered(row["prompt"])
        whole = tokenizer.decode(hooked_generate(model.module, tokenizer.encode(prompt), [], LIMIT))
        thought, closed, _ = whole.partition("</think>")
        assert (own["reasoning"], own["cut_off"]) == (thought, not closed)
        text = prompt + thought + "\n" * (not (prompt + thought)[-1].isspace())
        ids = tokenizer.encode(f"{text}</think>\n\nThe value is ")
        expected = hooked_logits(model.module, ids)[tokenizer.convert_tokens_to_ids(["0", "1"])]
        np.testing.assert_allclose(logits, expected, atol=1e-3)
    assert 0 < written["cut_off"].sum() < len(ROWS)
    assert study.table("reasoning").select("n", "cut_off").row(0) == (16, written["cut_off"].sum())


def test_csd_decodes_in_the_question_with_an_empty_thought(model, study):
    read = lambda path: study._results.read(path, model=study.models[0], task="examples")  # noqa: E731
    text = rendered(ROWS[0]["prompt"]) + study.reasoning["reasoning"][0]
    text += "\n" * (not text[-1].isspace()) + "</think>\n\nThe value is "
    target = rendered("x is") + "</think>\n\nThe value is "
    expected = model.decode(model.capture([text]).hidden, target, ["0", "1"]).logits[0]
    found = read(layout.DECODED).filter(id="1")["logits"].to_list()
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_experiments_run_at_the_cue_and_the_pairs_say_why_they_do_not(study):
    study.intervene()
    assert study.table("patching_flips").height
    (sentence,) = study.findings.filter(claim="handover")["sentence"]
    assert "the model reasons first" in sentence


def test_the_explorer_shows_the_reasoning_as_text(study, tmp_path):
    (tmp_path / "page.html").write_text(study.explorer().html, encoding="utf-8")
    written = study.reasoning
    marked = written.filter(pl.col("reasoning").str.contains(MARKUP, literal=True)).row(
        0, named=True
    )
    with chromium.launched() as browser:
        tab, trouble = chromium.watched(browser)
        link = "#sample={model}/{task}/{id}".format(**marked)
        tab.goto((tmp_path / "page.html").as_uri() + link)
        assert tab.locator("pre.reasoning").text_content() == marked["reasoning"]
        tab.select_option("#having", "cut_off")
        tab.wait_for_selector(f"#count:has-text('{written['cut_off'].sum()} of 16')")
        tab.locator("#samples li").first.click()
        tab.wait_for_selector(f"text=Cut off at the limit of {LIMIT} tokens")
        assert tab.evaluate("window.ran") is None
    assert trouble == []


def test_a_killed_job_keeps_its_finished_shards(model, study, tmp_path, monkeypatch, caplog):
    task = Task("t", "T", ("0", "1"), chat=Chat(), reasoning=Reasoning(LIMIT, CUE))
    path, asked, results = tmp_path / "out.parquet", [], Results(tmp_path)
    examples = results.file(layout.EXAMPLES, task="t")
    parquet.write(study._results.examples("examples"), examples, {"task": asdict(task)})
    names = {"model": "m", "task": "t", "shard_size": 10}

    def write(model, prompts, settings):
        asked.append(len(prompts))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return writing.reasonings(model, prompts, settings)

    monkeypatch.setattr(reason, "reasonings", write)
    with pytest.raises(KeyboardInterrupt):
        reason.reason(model, results, Checkpoint({"reasoning": path}, {}), **names)
    reason.reason(model, results, Checkpoint({"reasoning": path}, {}), **names)
    assert asked == [10, 6, 6]
    found = parquet.read(path)
    assert found.equals(study.reasoning.select(found.columns))
    assert f"{found['cut_off'].sum()} of 16 reasonings hit the limit" in caplog.text


def test_steps_end_with_the_thought_and_a_cue_inside_it_is_warned_of(model, study, caplog):
    options = {"answers": ["0", "1"], "chat": True, "max_tokens": LIMIT}
    steps = trace_steps(model, ROWS, "\n</think>\n\nThe value is ", **options).settled
    assert list(map("".join, steps["reasoning"])) == list(
        map(str.rstrip, study.reasoning["reasoning"])
    )
    assert "does not end it" not in caplog.text
    trace_steps(model, ROWS[:1], CUE, **options)
    assert r"begin `cue` with '\n</think>\n\n'" in caplog.text


@pytest.mark.parametrize(
    ("template", "prompt", "reasoning", "added"),
    [
        ("", "Q: x\nA:", " So.\n", " So.\nIt is"),
        ("", "A: <think>", "So.", "So.</think>\nIt is"),
        ("", "Use <think> tags.<|im_end|>A:", "So.", "So.\nIt is"),
        (THINKING, "A: <think>\n\n</think>\n\n", "So.", "So.\nIt is"),
        (THINKING, "A:", "So.", "So.\nIt is"),
        (THINKING, "A:", "<think>So.", "<think>So.\n</think>\n\nIt is"),
        (THINKING, "A: <think>\nFirst,", " so.\n", " so.\n</think>\n\nIt is"),
        ("content.split('</think>')", "A:", "<think>So.", "<think>So.</think>\nIt is"),
        ("[THINK]", "[/INST]", "[THINK]So.", "[THINK]So.[/THINK]\nIt is"),
        ("", "<|START_THINKING|>", "So.", "So.<|END_THINKING|>\nIt is"),
    ],
)
def test_only_an_open_thought_is_closed(template, prompt, reasoning, added):
    tokenizer = SimpleNamespace(get_chat_template=lambda: template)
    assert with_cue(tokenizer, Rendered(prompt), reasoning, "\nIt is") == prompt + added


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"max_tokens": 1024}, "Lower `max_tokens`"),
        ({"max_new_tokens": 9}, "did you mean 'max_tokens'"),
        ({"cue": ""}, r"reasoning\.cue"),
    ],
)
def test_a_bad_setting_is_refused_before_the_model_writes(model, setting, message):
    with pytest.raises(BrewlensError, match=message):
        brewlens.study(model, ROWS, reasoning=setting, **QUICK)
