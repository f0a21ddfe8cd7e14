"""Time each stage beside its baseline in one run, and check that their results agree."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from benchmarks import circuits, interventions, patching, probes, scoring, textbook, writing
from benchmarks.matrix_rate import rates
from benchmarks.measure import CUDA, REPEATS, Measured, machine, measure
from benchmarks.rows import HEADER, agreement, memory, row
from benchmarks.subjects import add_model_arguments, chosen_model, programs
from brewlens.engine.model import Decoded, Model
from brewlens.engine.passes import products
from brewlens.engine.passes.selection import tolerance

TASK_SIZE, HELD_OUT, ALL_SAMPLES = 4050, 810, 24_300


def time_capture(model: Model, prompts: list[str]) -> tuple[Measured, Measured]:
    ours = measure(lambda: model.capture(prompts).hidden, 2)
    plain = measure(lambda: textbook.capture(model, prompts), REPEATS)
    scale = np.abs(plain.result[:, :-1]).max(axis=2, keepdims=True)
    allowed = max(1e-3, 32 * torch.finfo(model.dtype).eps)  # Pythia rounds by 2e-4 in float32.
    same = agreement(ours.result[:, :-1] / scale, plain.result[:, :-1] / scale, allowed)
    each = ours.runs / len(prompts), plain.seconds / len(prompts)
    row("Capture", "padded batches of 8", *each, f"states {same} (relative)", memory(ours, plain))
    return ours, plain


def time_csd(
    model: Model, hidden: np.ndarray, targets: list[str], given: argparse.Namespace
) -> tuple[Measured, float]:
    """Our run, and the seconds per sample of a pass per sample and layer."""
    n = len(hidden)
    ours = measure(lambda: model.decode(hidden, targets), 2)
    decoded: Decoded = ours.result
    allowed = tolerance(model.dtype, decoded.raw.logits)
    # Targets of the commonest length, so that the baselines' batches are full.
    lengths = np.array([len(ids) for ids in model.encode(targets)])
    usual = np.flatnonzero(lengths == np.bincount(lengths).argmax())[: given.batch]
    for name, rows, batch, last_only in (
        (f"hooked passes, batches of {len(usual)}", usual, given.batch, False),
        ("the same, head on the last token only", usual, given.batch, True),
        ("one pass per sample and layer", usual[: 16 if CUDA else 4], 1, False),
    ):
        args = model, hidden[rows], [targets[i] for i in rows], batch, last_only
        plain = measure(lambda args=args: textbook.csd(*args), REPEATS)
        same = agreement(decoded.logits[rows], plain.result[0], 2 * allowed)
        agreement(decoded.raw.non_answer_mass[rows], plain.result[1], allowed)
        each = plain.seconds / len(rows)
        row("CSD", name, ours.runs / n, each, f"logits {same}", memory(ours, plain))
    if given.nnterp:
        seconds, probs = _nnterp(model, hidden[usual], [targets[i] for i in usual], given.nnterp)
        raw = decoded.raw[usual]
        expected = softmax(raw.logits, axis=-1) * (1 - raw.non_answer_mass[..., None])
        same = f"probabilities {agreement(expected, probs, allowed)}"
        row("CSD", "nnterp `patchscope_lens`", ours.seconds / n, seconds / len(usual), same)
    return ours, each


def _nnterp(
    model: Model, hidden: np.ndarray, targets: list[str], python: str
) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("problem.npz", "solution.npz")]
        np.savez(files[0], hidden=hidden, targets=targets, answer_ids=model.answer_ids(targets))
        script = Path(__file__).with_name("nnterp_csd.py")
        command = [python, "-P", script, model.record["id"], model.record["dtype"], *files]
        subprocess.run(command, check=True)
        with np.load(files[1]) as solution:
            return float(solution["seconds"]), solution["probs"]


def time_probes(model: Model, given: argparse.Namespace) -> tuple[float, float]:
    """Seconds per fit, ours and scikit-learn's, over five folds of a few layers of one task."""
    layers = np.linspace(0, model.n_layers - 1, given.probe_layers + 2).astype(int)[1:-1]
    if given.results:
        from brewlens.storage.hidden import HiddenStates  # Only this option needs polars.
        from brewlens.storage.results import Results

        path = given.results / "states" / given.name / "value_tracking" / "hidden.parquet"
        run = Results(given.results)
        task, examples = run.task("value_tracking"), run.examples("value_tracking")
        hidden = np.stack([HiddenStates(path).layer(layer) for layer in layers], axis=1)
        labels = task.labels(examples["answer"])
    else:
        drawn = programs(given.probe_samples, "value_tracking")
        hidden = model.capture([program.prompt for program in drawn]).hidden[:, layers]
        labels = np.array([int(program.answer) for program in drawn])
    found = probes.compare(hidden, labels, model.record["device"])
    if not found.objective_ratio <= 1 + 1e-4:
        raise AssertionError(f"A probe's objective is worse than scikit-learn's: {found}")
    size = f"{len(labels):,} samples, {found.fits} fits"
    objective = f"objective at most {found.objective_ratio:.4f} of theirs"
    row("Probes, per fit", "scikit-learn lbfgs", found.ours, found.theirs, size, objective)
    return found.ours, found.theirs


def print_shares(model: Model, prompts: list[str], targets: list[str], hidden: np.ndarray) -> None:
    n = len(prompts)
    capture = rates(model, lambda: model.capture(prompts), n)
    csd = rates(model, lambda: model.decode(hidden, targets), n * model.n_layers)
    print(f"Of the matrix-multiply rate, capture reaches {capture} and CSD {csd}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--samples", type=int, default=512 if CUDA else 192)
    parser.add_argument("--batch", type=int, default=32, help="of the batched CSD baselines")
    parser.add_argument("--probe-samples", type=int, default=TASK_SIZE)
    parser.add_argument("--probe-layers", type=int, default=3, help="0 leaves the probes out")
    parser.add_argument("--results", type=Path, help="fit the probes on this finished run's states")
    parser.add_argument("--name", default="smollm2-135m", help="the model's name in that run")
    parser.add_argument("--nnterp", metavar="PYTHON", help="the Python of a venv with nnterp")
    parser.add_argument("--no-onednn", action="store_true", help="multiply as the baselines do")
    parser.add_argument("--shares-only", action="store_true", help="of the matrix-multiply rate")
    patching.add_arguments(parser)
    scoring.add_arguments(parser)
    writing.add_arguments(parser)
    circuits.add_arguments(parser)
    given = parser.parse_args()
    products.ONEDNN &= not given.no_onednn
    model, drawn = chosen_model(given), programs(given.samples)
    prompts, n = [program.prompt for program in drawn], given.samples
    questions = [program.question for program in drawn]
    tokens = sum(map(len, model.encode(prompts))) / n
    print(f"{model.record['id']}, {model.record['dtype']}; {machine()}")
    print(f"{n} prompts of {tokens:.0f} tokens on average\n")
    if given.shares_only:
        return print_shares(model, prompts, questions, model.capture(prompts).hidden)
    print(HEADER)
    model.capture(prompts[:4])  # Page the weights in.
    capture, plain_capture = time_capture(model, prompts)
    csd, plain_csd = time_csd(model, capture.result, questions, given)

    # Prompts around the median length, so that a small sample pads no more than a large one.
    by_length, count = np.argsort([len(ids) for ids in model.encode(prompts)]), 64 if CUDA else 6
    rows = by_length[max(0, n - count) // 2 :][:count]
    grids = interventions.compare(model, [prompts[i] for i in rows], capture.result[rows], count)
    for name, found in grids.items():
        each = found["engine_seconds"] / len(rows), found["pass_per_arm_seconds"] / len(rows)
        same = f"logits differ by {found['largest_difference']:.1e}"
        row(f"{name.capitalize()}, {found['arms']} arms", "a batched pass per arm", *each, same)

    if given.probe_layers:
        fit, plain_fit = time_probes(model, given)
        ours = (capture.seconds * TASK_SIZE + csd.seconds * HELD_OUT) / n + fit * model.n_layers
        plain = plain_capture.seconds / n * TASK_SIZE + plain_csd * HELD_OUT
        plain += plain_fit * model.n_layers
        note = f"summed from the rates above: capture {TASK_SIZE:,}, one fold, CSD on {HELD_OUT}"
        row("One task", "the textbook stages", ours / TASK_SIZE, plain / TASK_SIZE, note)

    if given.pairs:
        patching.compare(model, given)
    if given.questions:
        scoring.compare(model, given)
    writing.compare(model, given)
    if given.circuit_pairs:
        circuits.compare(model, given)

    whole = (capture.seconds + csd.seconds) / n * ALL_SAMPLES
    print(f"\nAt these rates, capture and CSD of {ALL_SAMPLES:,} samples take {whole:,.0f} s.")
    print_shares(model, prompts, questions, capture.result)


if __name__ == "__main__":
    main()
