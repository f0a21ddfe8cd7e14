"""Time `brewlens.find_circuit` beside a ranking by a plain dense mask, and compare their circuits.

Both work on GPT-2's indirect-object task, and are judged on pairs that neither has seen.
"""

import argparse
import time
from collections.abc import Callable
from itertools import groupby
from random import Random
from typing import Any

import numpy as np

import brewlens
from benchmarks.dense_mask import edge_scores
from benchmarks.measure import measure
from benchmarks.rows import agreement, print_rows, row
from benchmarks.subjects import programs
from brewlens.engine.circuits.batch import Batch, taken_apart
from brewlens.engine.circuits.search import PATH, Search
from brewlens.engine.model import Model
from brewlens.engine.patching.pairs import encode_pairs

NAMES = "Anna Ben Clara David Emma Frank Grace Henry Julia Kevin Laura Mark Paul Sarah Tom Lisa"
PLACES, THINGS = "station airport library store park school", "ticket book drink ring pencil"
TEMPLATES = [
    "After {} and {} walked to the {place}, {} handed a {thing} to",
    "While {} and {} waited at the {place}, {} passed a {thing} to",
    "When {} and {} went to the {place}, {} gave a {thing} to",
    "Then, {} and {} had a lot of fun at the {place}. {} gave a {thing} to",
]
BASELINE = "five dense-mask gradients a pair, over all tokens"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--circuit-pairs", type=int, default=32, help="0 leaves circuits out")
    add("--no-programs", action="store_true", help="search for circuits in GPT-2 only")
    add("--cpu-time", action="store_true", help="time circuits by CPU use, on a busy machine")


def compare(model: Model, given: argparse.Namespace) -> None:
    """Print the rows. Times are per pair."""
    clock = time.process_time if given.cpu_time else time.perf_counter
    if not given.no_programs:  # First, so that its peak of memory holds no second model.
        on_programs(model, given.circuit_pairs, clock)
    if given.shape:  # Random weights are for a machine without downloads.
        return
    gpt2 = brewlens.load("openai-community/gpt2", dtype="float32")
    own, others = (indirect_objects(given.circuit_pairs, seed) for seed in (10, 11))
    beside_ranking(gpt2, own, others, 100, clock)


def beside_ranking(model: Model, pairs: Any, others: Any, size: int, clock: Any) -> None:
    def timed(work: Callable[[], Any]) -> tuple[Any, float]:
        start = clock()
        return work(), (clock() - start) / len(pairs)

    encoded = encode_pairs(model, pairs)
    with taken_apart(model) as network:
        graph, groups = network.graph, np.arange(len(pairs))
        scores, ours = timed(
            lambda: Search(network, encoded, groups, "logit_diff", 0).screened.scores
        )
    by_length = groupby(sorted(encoded, key=lambda p: len(p.prompt)), lambda p: len(p.prompt))
    parts = (edge_scores(model.module, list(own), graph.allowed, PATH) for _, own in by_length)
    plain, theirs = timed(lambda: sum(parts))
    same = agreement(scores / np.linalg.norm(scores), plain / np.linalg.norm(plain), 1e-3)
    row(f"Circuits, scoring {graph.n_edges:,} edges", BASELINE, ours, theirs, f"scores {same}")

    sized, sized_seconds = timed(lambda: brewlens.find_circuit(model, pairs, size=size))
    least, least_seconds = timed(lambda: brewlens.find_circuit(model, pairs, faithfulness=0.9))
    order = np.argsort(-np.abs(plain))
    with taken_apart(model) as network:
        batch = Batch(network, encode_pairs(model, others))
        prompt, twin = (
            batch.values(x, "logit_diff") for x in (batch.prompt_final, batch.baseline_final)
        )

        def judged(edges: np.ndarray) -> tuple[float, float]:
            values, effect = (
                batch.values(batch.final(graph.mask(edges)), "logit_diff"),
                prompt - twin,
            )
            return (values - twin).sum() / effect.sum(), np.abs(values - prompt).sum() / np.abs(
                effect
            ).sum()

        found, smallest = (
            judged(graph.edges_named(circuit.edges["sender", "receiver"].rows()))
            for circuit in (sized, least)
        )
        ranked = judged(graph.connected(order, size))
        sizes = [*range(size, graph.n_edges, max(1, size // 2)), graph.n_edges]
        needed = next(k for k in sizes if judged(graph.connected(order, k))[0] >= 0.9)
    notes = (
        f"{name} {own:.2f} against {other:.2f}"
        for name, own, other in zip(("faithfulness", "error per pair"), found, ranked, strict=True)
    )
    row(
        f"Circuits, finding and testing {size} edges", "that ranking", sized_seconds, theirs, *notes
    )
    note = f"{least.edges.height} edges give {smallest[0]:.2f}; the ranking needs about {needed}"
    row("Circuits, the smallest for 0.9", "that ranking", least_seconds, theirs, note)


def on_programs(model: Model, count: int, clock: Any) -> None:
    pairs = value_tracking(count)
    run = measure(lambda: brewlens.find_circuit(model, pairs, size=100), clock=clock)
    notes = f"{run.seconds:.0f} s in all", f"peak {run.peak_gb:.1f} GB", run.result._heading()
    row(f"Circuits, {count} pairs of programs", "none", run.seconds / count, None, *notes)


def indirect_objects(count: int, seed: int) -> list[dict[str, str]]:
    """Pairs that differ in the repeated name."""
    rng, pairs = Random(seed), []
    for index in range(count):
        taker, giver = rng.sample(NAMES.split(), 2)
        order, text = (taker, giver) if index % 2 else (giver, taker), rng.choice(TEMPLATES)
        words = {"place": rng.choice(PLACES.split()), "thing": rng.choice(THINGS.split())}
        pairs.append(
            {
                "prompt": text.format(*order, giver, **words),
                "answer": f" {taker}",
                "counterfactual": text.format(*order, taker, **words),
                "counterfactual_answer": f" {giver}",
            }
        )
    return pairs


def value_tracking(count: int) -> list[dict[str, str]]:
    """Programs that hold their answer once, each with a twin that holds another digit there."""
    pairs = []
    for program in programs(20 * count, "value_tracking"):
        answer, other = str(program.answer), str((program.answer + 3) % 10)
        if program.prompt.count(answer) == 1:
            twin = {"counterfactual": program.prompt.replace(answer, other)}
            pairs.append(
                {"prompt": program.prompt, "answer": answer, **twin, "counterfactual_answer": other}
            )
    return pairs[:count]


if __name__ == "__main__":
    print_rows(__doc__, add_arguments, compare)
