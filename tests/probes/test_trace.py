"""`brewlens trace` against plain hooks and a run's own results, and the examples in the docs."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from scipy.special import softmax
from tiny import CHAT_TEMPLATE, save_tiny, tiny_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

import brewlens
from brewlens import BrewlensError, cli
from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate
from brewlens.cli.trace import MAX_PROGRAM_BYTES, program_prompt
from brewlens.engine.loading.download import fetch
from brewlens.outcomes.scores import detection_scores
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.catalogue import STAGES
from brewlens.storage import parquet

ROOT = Path(__file__).parents[2]
# A tiny model lies in a folder of this name, so that the docs' examples run as they are written.
MODEL, NAME, TASK = "HuggingFaceTB/SmolLM2-135M", "smollm2-135m", "value_tracking"
LENSES = f"results/lenses/{NAME}/{TASK}"
PROMPT = 'x = 4\n# The value of x is "'
FILES = {
    "examples": f"results/benchmark/{TASK}.parquet",
    "folds": f"results/folds/{TASK}.parquet",
    "model": f"results/models/{NAME}.json",
    "hidden": f"results/states/{NAME}/{TASK}/hidden.parquet",
    "weights": f"{LENSES}/probe_weights.parquet",
    "fits": f"{LENSES}/probe_fits.parquet",
    "labels": f"results/outcomes/{NAME}/{TASK}.parquet",
} | {n: f"{LENSES}/{n}.parquet" for n in ("output", "logit_lens", "decoded", "csd", "probe")}


def script(name, inputs, outputs, **settings):
    files = {
        "wildcards": {"task": TASK} | ({} if name == "folds" else {"model": NAME}),
        "named_inputs": {key: FILES[key] for key in inputs.split()},
        "named_outputs": {key: FILES[key] for key in outputs.split()},
    }
    files["stage"], runner = STAGES[name].address, "model_pass" if "model" in settings else "part"
    with patch.object(sys, "argv", [name, runner, "0", json.dumps(settings), json.dumps(files)]):
        runpy.run_path(str(ROOT / f"workflow/scripts/{runner}.py"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run with settings that are not the defaults, made by the workflow's own scripts."""
    folder = tmp_path_factory.mktemp("run")
    with chdir(folder):
        save_tiny(MODEL)
        tiny_tokenizer(CHAT_TEMPLATE).save_pretrained(save_tiny(f"{MODEL}-Instruct"))
        task, examples = generate(CUE_BENCH[TASK], samples_per_config=2, seed=0)
        parquet.write(examples, Path(FILES["examples"]), {"task": vars(task)})
        Path("results/models").mkdir()
        Path(FILES["model"]).write_text(json.dumps(fetch(MODEL)))
        model = {"dtype": "float32", "device": "cpu", "trust_remote_code": False}
        script("folds", "examples", "folds")
        script("capture", "examples model", "hidden output logit_lens", model=model)
        script(
            "decode",
            "examples model hidden output",
            "decoded",
            model=model,
            target='x = "',
            scored_only=False,
        )
        script("csd", "decoded", "csd", residual_class=True)
        options = {"residual_class": True, "shuffled_control": False, "seed": 0, "solver": "torch"}
        script("probes", "examples folds hidden", "probe weights fits", **options)
        script(
            "label_outcomes",
            "examples probe csd logit_lens output",
            "labels",
            misresolved_confidence=0.25,
        )
        shutil.rmtree("results/states")
    return folder


@pytest.fixture(scope="module")
def model(finished):
    return brewlens.load(finished / MODEL, dtype="float32")


@pytest.fixture
def command(finished, monkeypatch, capsys):
    monkeypatch.chdir(finished)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["brewlens", *map(str, arguments)])
        capsys.readouterr()
        cli.main()
        return capsys.readouterr().out

    return call


def test_the_lenses_equal_plain_forward_passes(finished, model):
    module = AutoModelForCausalLM.from_pretrained(finished / MODEL).requires_grad_(False)
    tokenizer = AutoTokenizer.from_pretrained(finished / MODEL)
    prompt, question = "Is 3 < 5?\nAnswer:", "Answer:"
    ids = [tokenizer.encode(answer)[0] for answer in (" yes", " no")]
    traced = brewlens.trace(model, prompt, answers=["yes", "no"], answer_prefix=" ")

    def logits(text, hook, block):
        with block.register_forward_hook(hook):
            return module(torch.tensor([tokenizer.encode(text)])).logits[0, -1, ids]

    for layer, block in enumerate(module.model.layers):
        seen = []
        logits(prompt, lambda _, __, out, seen=seen: seen.append(out[:, -1:]), block)
        patched = logits(
            question, lambda _, __, out, h=seen: torch.cat([out[:, :-1], *h], 1), block
        )
        expected = softmax((patched - logits(question, lambda *_: None, block)).numpy())
        np.testing.assert_allclose(traced.csd[layer], expected, atol=1e-4)
        lens = module.lm_head(module.model.norm(seen[0]))[0, 0, ids]
        np.testing.assert_allclose(traced.logit_lens[layer], softmax(lens.numpy()), atol=1e-4)
    assert (traced.question, traced.probe, traced.outcome) == (question, None, None)


def plain_lens(model, ids):
    """The logit lens's log-probabilities [L, tokens, vocabulary]."""
    with torch.no_grad():
        out = model.module(torch.tensor([ids]), output_hidden_states=True)
        earlier = model.module.lm_head(model.module.model.norm(torch.cat(out.hidden_states[1:-1])))
    return torch.cat([earlier, out.logits]).log_softmax(dim=2)


def test_an_open_answer_at_a_position_equals_a_plain_pass(model):
    ids, answer = model.tokenizer.encode("The value of x"), model.tokenizer.encode(" is 12")
    lens = plain_lens(model, ids + answer)[:, len(ids) - 1 : -1]
    traced = brewlens.trace(model, "The value of x is None", answer=" is 12", position="of x")
    assert (traced.open, traced.position, traced.token) == (True, len(ids) - 1, " x")
    whole = lens[:, range(len(answer)), answer].sum(dim=1)
    np.testing.assert_allclose(traced.log_prob["logit_lens"], whole, atol=1e-3)
    ranks = 1 + (lens[:, 0] > lens[:, 0, answer[:1]]).sum(dim=1)
    assert traced.rank["logit_lens"].tolist() == ranks.tolist()
    best = [[model.tokenizer.decode(t) for t in layer] for layer in lens[:, 0].topk(5).indices]
    # A piece of a character is labelled by its byte, where the tokenizer gives U+FFFD.
    labels = traced.top_tokens["logit_lens"]
    assert [[re.sub(r"\\x..", "\ufffd", text) for text in own] for own in labels] == best
    agrees = np.isclose(traced.top_log_probs["csd"], lens[-1, 0].topk(5).values, atol=1e-4)
    assert agrees.all(axis=1).tolist() == [False, False, False, True]
    assert json.loads(traced.to_json())["rank"]["logit_lens"] == ranks.tolist()


def test_any_prompt_is_traced_with_no_set_up(model, command):
    # No digit is one token after this, and a one-line prompt leaves CSD nothing to strip.
    traced = brewlens.trace(model, "The value of", answer_prefix=" ")
    assert (traced.answers, list(traced.top_tokens), traced.rank) == ((), ["logit_lens"], {})
    assert traced.output == traced.top_tokens["logit_lens"][-1][0]
    assert traced.figure().axes
    assert "Give --question" in command("trace", "--model", MODEL, "--prompt", "The value of")


def test_a_chat_with_choices_of_several_tokens_equals_plain_passes(model):
    tokenizer = tiny_tokenizer(CHAT_TEMPLATE)
    chat = [{"role": "user", "content": "5 + 7\nWhich?"}]
    asked = {"answers": [12, 13, 7], "answer_prefix": " ", "answer_suffix": "."}
    traced = brewlens.trace(
        model.module, chat, tokenizer=tokenizer, chat={"reply": "It is"}, **asked
    )
    assert traced.question == "<user>\nWhich?<|endoftext|><assistant>\nIt is"
    ids, scores = tokenizer.encode(traced.question.replace("Which", "5 + 7\nWhich")), []
    for own in map(tokenizer.encode, (" 12.", " 13.", " 7.")):
        lens = plain_lens(model, ids + own)[:, len(ids) - 1 : -1]
        scores.append(lens[:, range(len(own)), own].sum(dim=1))
    np.testing.assert_allclose(traced.logit_lens, torch.stack(scores, 1).softmax(1), atol=1e-4)


def test_a_sample_of_the_run_gets_the_runs_lenses_and_label(finished, model):
    stored = read_trajectories(finished / "results", NAME, TASK)
    scores = detection_scores(stored.probe, stored.csd, 10)
    labels = parquet.read(finished / FILES["labels"]).with_row_index()
    picked = labels.group_by("outcome", maintain_order=True).head(3)
    assert picked["outcome"].n_unique() >= 3
    for label in picked.iter_rows(named=True):
        row, answer = label["index"], label["answer"]
        prompt = stored.samples["prompt"][row]
        traced = brewlens.trace(model, prompt, answer=answer, probes=finished / LENSES)
        for name, probs in traced.lenses.items():
            np.testing.assert_allclose(probs, getattr(stored, name)[row], atol=1e-3)
        for name in ("fpcl", "fjc", "delta_brew", "outcome", "output"):
            assert getattr(traced, name) == label[name]
        assert traced.scores["rho_geo"] == pytest.approx(scores["rho_geo"][row], abs=1e-3)


def test_a_training_row_is_pointed_out(finished, model, caplog):
    brewlens.trace(model, PROMPT, probes=finished / LENSES)
    assert "training rows" not in caplog.text
    residual = parquet.read(finished / FILES["examples"])["prompt"][-1]
    brewlens.trace(model, residual, probes=finished / LENSES)
    assert "training rows" in caplog.text


def test_a_model_in_memory_takes_the_runs_probes_until_it_changes(finished, model):
    module, probes = AutoModelForCausalLM.from_pretrained(finished / MODEL), finished / LENSES
    traced = brewlens.trace(module, PROMPT, probes=probes, tokenizer=model.tokenizer)
    np.testing.assert_array_equal(traced.probe, brewlens.trace(model, PROMPT, probes=probes).probe)
    with_bos = AutoTokenizer.from_pretrained(
        finished / MODEL, bos_token="<|endoftext|>", add_bos_token=True
    )
    with pytest.raises(BrewlensError, match="begin with the tokens"):
        brewlens.trace(module, PROMPT, probes=probes, tokenizer=with_bos)
    module.model.norm.weight.data[0] += 1e-6
    with pytest.raises(BrewlensError, match="another model"):
        brewlens.trace(module, PROMPT, probes=probes)


def test_the_command_takes_pickles_and_a_tokenizer(command, model, tmp_path):
    model.module.config.save_pretrained(tmp_path)
    torch.save(model.module.state_dict(), tmp_path / "pytorch_model.bin")
    flags = ["--allow-pickle", "--tokenizer", MODEL, "--special-tokens", "text", "--json", "-"]
    traced = json.loads(command("trace", "--model", tmp_path, "--prompt", PROMPT, *flags))
    np.testing.assert_allclose(traced["csd"], brewlens.trace(model, PROMPT).csd, atol=1e-6)
    assert traced["model"]["special_tokens"] == "text"


def test_probes_of_other_weights_are_refused(finished, tmp_path):
    with pytest.raises(BrewlensError, match="fitted on another model"):
        brewlens.trace(save_tiny(tmp_path, seed=1), PROMPT, probes=finished / LENSES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answer": 12, "answers": ["1", "2"]}, "not in the answer set"),
        ({"answers": ["1"]}, "two or more different"),
        ({"answers": ["1", "2", "1"]}, "two or more different"),
        ({"answers": ["1", " "]}, "choice 2 is empty"),
        ({"position": 99}, "outside prompt to trace"),
        ({"position": "x"}, "matches twice"),
        ({"position": 0, "probes": LENSES}, "read the last token"),
        ({"chat": True}, "no chat template"),
        ({"question": ""}, "is empty"),
        ({"probes": LENSES, "answers": ["0", "1"]}, "Leave the answer set out"),
        ({"probes": "results"}, f"one of: {LENSES}"),
    ],
)
def test_bad_requests_are_refused(finished, model, options, message):
    with chdir(finished), pytest.raises(BrewlensError, match=message):
        brewlens.trace(model, PROMPT, **options)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_examples_in_the_docs_run(command):
    program, example = blocks("trace.md", "python")
    Path("program.py").write_text(program)
    lines = (line for block in blocks("trace.md", "sh") for line in block.splitlines())
    fact, plain, probed, words, earlier, chat = (command(*shlex.split(x)[1:]) for x in lines)
    assert len(re.findall(r"^ +\d(?: +[01]\.\d\d .* \d+ +-\d+\.\d){2}", fact, re.MULTILINE)) == 4
    assert "Non-answer" not in fact
    assert re.search(r"Read at token \d+: 'e?r'", earlier)
    assert chat.startswith("<user>\n")
    saved = json.loads(Path("trace.json").read_text())
    assert saved["prompt"] == program + '# The value of result is "'
    assert f"Outcome: {saved['outcome']}" in probed
    assert "Outcome" not in plain
    assert len(re.findall(r"^ +\d (?: +(?:yes|no) +[01]\.\d\d \S*){2}", words, re.MULTILINE)) == 4
    assert Path("trace.png").read_bytes().startswith(b"\x89PNG")
    exec(example, {})
    assert Path("trace.pdf").read_bytes().startswith(b"%PDF")
    exec(*blocks("probes.md", "python"), made := {})
    assert made["probs"].shape == (40, 4, 3)


def test_a_prompt_stays_text(command, tmp_path):
    prompt = '[/bold] :smile: \x1b[2J\nx = "'
    shown = command("trace", "--model", MODEL, "--prompt", prompt)
    assert shown.startswith("[/bold] :smile: \\x1b[2J\n")
    prompt, plot = '$\\nocommand$ = "', tmp_path / "a.svg"
    printed = command("trace", "--model", MODEL, "--prompt", prompt, "--json", "-", "--plot", plot)
    assert json.loads(printed)["prompt"] == prompt
    assert list(tmp_path.iterdir()) == [plot]


@pytest.mark.parametrize(
    ("content", "variable", "code", "asked"),
    [
        (b"raise SystemExit\na = 1\nprint(a)\n", None, "raise SystemExit\na = 1\nprint(a)", "a"),
        (b"\xef\xbb\xbfif a:\r\n    b = 1\r\nc += 2\r\n", None, "if a:\n    b = 1\nc += 2", "c"),
        (b"a: int = 1\nb: int", None, "a: int = 1\nb: int", "a"),
        (b'a = b = 1\n# The value of b is "\n', None, "a = b = 1", "b"),
        (b'a = b = 1\n# The value of b is "\n', "a", "a = b = 1", "a"),
        (b"let a = 1;", "a", "let a = 1;", "a"),
    ],
)
def test_a_program_file_becomes_a_prompt_without_running(tmp_path, content, variable, code, asked):
    (tmp_path / "p.py").write_bytes(content)
    assert program_prompt(tmp_path / "p.py", variable) == f'{code}\n# The value of {asked} is "'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"print(1)", "assigns no variable"),
        (b"def (", "does not parse"),
        (b"a = '\xff'", "UTF-8"),
        (b"#" * (MAX_PROGRAM_BYTES + 1), "bytes"),
    ],
    ids=["no variable", "syntax", "encoding", "size"],
)
def test_an_unusable_program_file_is_refused(tmp_path, content, message):
    (tmp_path / "p.py").write_bytes(content)
    with pytest.raises(BrewlensError, match=message):
        program_prompt(tmp_path / "p.py", None)


def test_the_command_and_the_solver_import_little():
    check = (
        "import sys, brewlens.cli.trace; assert not {'numpy', 'torch'} & set(sys.modules); "
        "import brewlens.lenses.probe; assert not {'polars', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
