"""Capture and CSD survive being killed, and never reuse another job's shards."""

import json
import signal
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from tiny import save_tiny, tiny_module, tiny_tokenizer

from brewlens import BrewlensError
from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate
from brewlens.engine.loading.download import fetch
from brewlens.engine.model import Model
from brewlens.lenses.folds import assign_folds
from brewlens.stages.passes.capture import capture
from brewlens.stages.passes.decode import decode
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import read_lens
from brewlens.workflow.job import Job
from brewlens.workflow.job_model import load_for_job

SETTINGS = {"model": {"dtype": "float32", "device": "auto", "trust_remote_code": False}}
KILLED_IN_THIRD_SHARD = """
import itertools, json, os, signal, sys
from brewlens.workflow.job_model import load_for_job
from brewlens.workflow.job import Job
from brewlens.stages.passes.capture import capture
job = Job(**json.loads(sys.argv[1]))
model, calls = load_for_job(job), itertools.count(1)
original = model.capture
def counted(*args):
    if next(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args)
model.capture = counted
capture(model, job.results, job.checkpoint(model.record), **job.wildcards, shard_size=8)
"""


def write_examples(seed):
    task, examples = generate(CUE_BENCH["loop"], 1, seed)  # 30 rows, 27 of them scored.
    for folder in ("results/a", "results/b"):
        path = Path(folder, "benchmark/loop.parquet")
        parquet.write(examples, path, {"task": asdict(task), "seed": seed})
    return examples


def jobs(folder):
    inputs = {"examples": f"{folder}/benchmark/loop.parquet", "model": "model.json"}
    made = {name: f"{folder}/lenses/tiny/loop/{name}.parquet" for name in ("output", "logit_lens")}
    made = {"hidden": f"{folder}/states/tiny/loop/hidden.parquet"} | made
    first = Job(
        "capture", "code", SETTINGS, {"model": "tiny", "task": "loop"}, inputs, made, folder
    )
    return first, replace(
        first,
        rule="decode",
        named_inputs=inputs | made,
        named_outputs={"decoded": f"{folder}/lenses/tiny/loop/decoded.parquet"},
    )


def capture_task(job, model, **options):
    capture(model, job.results, job.checkpoint(model.record), **job.wildcards, **options)


def decode_task(job, model, scored_only=False, **options):
    given = model, job.results, job.checkpoint(model.record)
    decode(*given, **job.wildcards, target=None, scored_only=scored_only, **options)


def counting(model, method, stop_at=None):
    """Record the size of each call, and fail like a time limit at call `stop_at`."""
    sizes, original = [], getattr(Model, method)

    def counted(rows, *args):
        sizes.append(len(rows))
        if len(sizes) == stop_at:
            raise KeyboardInterrupt
        return original(model, rows, *args)

    setattr(model, method, counted)
    return sizes


def assert_same_files(job, other):
    for name in job.named_outputs:
        assert parquet.read(job.output(name)).equals(parquet.read(other.output(name)))


@pytest.fixture
def model(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.json").write_text(json.dumps(fetch(tiny_folder("llama"))))
    write_examples(seed=1)
    return load_for_job(jobs("results/a")[0])


def test_capture_resumes_after_kill_9(model):
    job, unbroken = jobs("results/a")[0], jobs("results/b")[0]
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THIRD_SHARD, json.dumps(asdict(job))])
    assert killed.returncode == -signal.SIGKILL
    assert not list(Path("results/a").glob("*/tiny/loop/*.parquet"))
    sizes = counting(model, "capture")
    capture_task(job, model, shard_size=8)
    assert sizes == [8, 6]
    capture_task(unbroken, model, shard_size=8)
    assert_same_files(job, unbroken)
    assert not list(Path("results/a").rglob("*.partial"))


def test_no_shard_is_kept_of_weights_that_a_trainer_has_replaced(model):
    best, later = (save_tiny(Path(f"step{seed}"), seed=seed) for seed in (0, 1))
    Path("model.json").write_text(json.dumps(fetch(best)))
    job, weights = jobs("results/a")[0], best / "model.safetensors"
    loaded = load_for_job(job)
    weights.touch()
    job.require_unchanged()
    (later / weights.name).replace(weights)
    with pytest.raises(BrewlensError, match="step0 changed while they were in use"):
        capture_task(job, loaded, shard_size=8)
    assert not list(Path("results/a").glob("*/tiny/**/*.parquet"))
    with pytest.raises(BrewlensError, match="step0 changed"):
        load_for_job(jobs("results/a")[0])


def test_csd_resumes_and_stores_what_the_library_computes(model):
    (capture, job), (other_capture, unbroken) = jobs("results/a"), jobs("results/b")
    capture_task(capture, model, shard_size=8)
    counting(model, "decode", stop_at=3)
    with pytest.raises(KeyboardInterrupt):
        decode_task(job, model, shard_size=8)
    sizes = counting(model, "decode")
    decode_task(job, model, shard_size=8)
    assert sizes == [8, 3]
    capture_task(other_capture, model, shard_size=8)
    decode_task(unbroken, model, shard_size=8)
    assert_same_files(job, unbroken)

    examples = parquet.read(job.input("examples")).filter(residual=False)
    hidden = model.capture(examples["prompt"].to_list()).hidden
    expected = model.decode(hidden, examples["question"].to_list()).logits
    _, (logits,) = read_lens(job.output("decoded"), ["logits"], examples["id"])
    np.testing.assert_allclose(logits, expected, atol=1e-4)
    provenance = parquet.provenance(job.output("decoded"))
    assert (provenance["seed"], provenance["models"]["tiny"]["engine"]) == (1, "fast")


def test_csd_of_the_scored_samples_alone_equals_their_part_of_the_whole(model):
    capture, whole = jobs("results/a")
    capture_task(capture, model)
    decode_task(whole, model)
    folds = assign_folds(
        whole.results.task("loop"), whole.results.examples("loop"), folds=3, single_fold=True
    )
    parquet.write(folds, Path("results/a/folds/loop.parquet"), {})
    part = replace(
        whole,
        named_inputs=whole.named_inputs | {"folds": "results/a/folds/loop.parquet"},
        named_outputs={"decoded": "results/part.parquet"},
    )
    decode_task(part, model, scored_only=True)
    ids, (logits,) = read_lens(part.output("decoded"), ["logits"])
    assert ids.equals(folds.filter(fold=0)["id"])
    assert len(ids) == 9
    _, (expected,) = read_lens(whole.output("decoded"), ["logits"], ids)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


@pytest.mark.parametrize("change", ["examples", "code", "dtype"])
def test_a_checkpoint_from_other_inputs_is_not_reused(model, change):
    job = jobs("results/a")[0]
    counting(model, "capture", stop_at=3)
    with pytest.raises(KeyboardInterrupt):
        capture_task(job, model, shard_size=8)
    if change == "examples":
        write_examples(seed=2)
    elif change == "code":
        job = replace(job, code="edited")
    else:
        model = Model(tiny_module().bfloat16(), tiny_tokenizer())
    sizes = counting(model, "capture")
    capture_task(job, model, shard_size=8)
    assert sum(sizes) == len(HiddenStates(job.output("hidden")).ids) == 30


def test_states_of_other_weights_fail_the_identity_check(model):
    capture, decode = jobs("results/a")
    capture_task(capture, model)
    with pytest.raises(BrewlensError, match="other weights"):
        decode_task(decode, Model(tiny_module(seed=1), tiny_tokenizer()))
    assert not decode.output("decoded").exists()


def test_an_overlong_prompt_is_named_before_any_work(model):
    model._tokens.context_length = 40
    with pytest.raises(BrewlensError, match=r"Prompt loop/.*context length"):
        capture_task(jobs("results/a")[0], model)
    assert not Path("results/a/states").exists()
