"""Time `brewlens.patch` beside one hooked pass per site, and beside TransformerLens.

A baseline's pass costs the same at every site, so it is timed on a sample of sites and scaled.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import brewlens
from benchmarks.hooked_patching import HookedPairs
from benchmarks.measure import REPEATS, Measured, measure
from benchmarks.rows import agreement, memory, print_rows, row
from benchmarks.subjects import programs
from brewlens.engine.model import Model
from brewlens.engine.passes.selection import tolerance
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.patching.pairs import encode_pairs
from brewlens.engine.patching.run import patch_pairs

#: Each sweep's site, positions and `direct`.
SWEEPS = {
    "block, each position": ("block", "each", False),
    "every head, last token": ("head", "last", False),
    "every head, all positions": ("head", "all", False),
    "every head, direct": ("head", "last", True),
}
#: A program has this many tokens, and its twin first differs this far from the end.
LENGTH, FROM_END = 50, 13
#: For the sweep by role: how far from the end the changed digit and the other two roles stand.
ROLES = {"digit": 8, "middle": 4, "last": 1}
NAMES = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pairs", type=int, default=8, help="0 leaves patching out")
    add("--sites", type=int, default=12, help="at which each patching baseline is timed")
    add("--transformer-lens", metavar="PYTHON", help="the Python of a venv with TransformerLens")


def compare(model: Model, given: argparse.Namespace) -> None:
    """Print the rows. Times are per pair."""
    pairs = program_pairs(model, given.pairs)
    hooked = HookedPairs(model.module, encode_pairs(model, pairs))
    for name, sweep in SWEEPS.items():
        check, ours, found, sites = time_ours(model, pairs, sweep, given.sites)
        cached = measure(lambda sweep=sweep: hooked.cache(sweep[0]), REPEATS)
        plain = measure(lambda s=sweep, at=sites: [hooked.patched(*s, *i) for i in at], REPEATS)
        seconds = cached.seconds + plain.seconds / len(sites) * found[0].size
        allowed = tolerance(model.dtype, cached.result)
        same = agreement(found[:, *sites.T].T, np.array(plain.result), allowed)
        first = f"{seconds / (check + ours.seconds):.1f}× with the check on first use"
        sample = f"{len(sites)} of {found[0].size:,} sites; logits {same}"
        notes = first, sample, memory(ours, plain)
        each = ours.runs / len(pairs), seconds / len(pairs)
        row(f"Patching, {name}", "a batched hooked pass per site", *each, *notes)
    by_role(model, given)
    if given.transformer_lens:
        against_transformer_lens(given)


def by_role(model: Model, given: argparse.Namespace) -> None:
    pairs, roles = role_pairs(model, given.pairs), list(ROLES)
    hooked = HookedPairs(model.module, encode_pairs(model, pairs))
    check = measure(lambda: patch_pairs(model, [], Experiment("block", roles=roles))).seconds
    ours = measure(lambda: brewlens.patch(model, pairs, "block", roles=roles), REPEATS)
    found = ours.result["value"].to_numpy().reshape(len(pairs), model.n_layers, len(roles))
    layers = np.linspace(0, model.n_layers - 1, given.sites).round().astype(int)
    which = np.arange(given.sites) % len(roles)
    sites = [(layer, -ROLES[roles[role]]) for layer, role in zip(layers, which, strict=True)]
    cached = measure(lambda: hooked.cache("block"), REPEATS)
    plain = measure(lambda: [hooked.patched("block", "each", False, *at) for at in sites], REPEATS)
    seconds = cached.seconds + plain.seconds / len(sites) * found[0].size
    allowed = tolerance(model.dtype, cached.result)
    same = agreement(found[:, layers, which].T, np.array(plain.result), allowed)
    first = f"{seconds / (check + ours.seconds):.1f}× with the check on first use"
    notes = first, f"{len(sites)} of {found[0].size} sites; logits {same}", memory(ours, plain)
    each = ours.runs / len(pairs), seconds / len(pairs)
    row("Patching, block, three roles", "a batched hooked pass per site", *each, *notes)


def against_transformer_lens(given: argparse.Namespace) -> None:
    name = "openai-community/gpt2"
    model, pairs = brewlens.load(name, dtype="float32"), indirect_object_pairs()
    encoded = encode_pairs(model, pairs)
    problem = {key: [getattr(pair, key) for pair in encoded] for key in pairs[0]}
    labels = {"block": "block, each position", "head": "every head, all positions"}
    ours = {site: time_ours(model, pairs, SWEEPS[labels[site]], given.sites) for site in labels}
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("problem.npz", "solution.npz")]
        np.savez(files[0], **problem, **{site: sites for site, (*_, sites) in ours.items()})
        script = Path(__file__).with_name("transformer_lens_patching.py")
        subprocess.run([given.transformer_lens, "-P", script, name, *files], check=True)
        with np.load(files[1]) as file:
            theirs = dict(file)
    for site, (check, run, found, sites) in ours.items():
        same = agreement(found[:, *sites.T].T, theirs[site], 1e-3)
        seconds = theirs["cache_seconds"] + theirs[f"{site}_seconds"] / len(sites) * found[0].size
        each = run.seconds / len(pairs), seconds / len(pairs)
        note = f"{seconds / (check + run.seconds):.1f}× with the check on first use; "
        note += f"{len(sites)} of {found[0].size} sites; logits {same}"
        row(f"Patching GPT-2, {labels[site]}", f"TransformerLens {theirs['version']}", *each, note)


def time_ours(
    model: Model, pairs: list[dict[str, str]], sweep: tuple[str, str, bool], count: int
) -> tuple[float, Measured, np.ndarray, np.ndarray]:
    """The seconds of the check on first use, our run, its logit differences
    [pairs, L, heads or tokens], and sites spread over those.
    """
    check = measure(lambda: patch_pairs(model, [], Experiment(*sweep))).seconds
    run = measure(lambda: brewlens.patch(model, pairs, *sweep), REPEATS)
    found = run.result["logit_diff"].to_numpy().reshape(len(pairs), model.n_layers, -1)
    layers = np.linspace(0, model.n_layers - 1, count).round().astype(int)
    # Counted from the end, where tokens have an effect that the check of equality can test.
    columns = -(1 + np.arange(count)) % found.shape[2]
    return check, run, found, np.column_stack([layers, columns])


def program_pairs(model: Model, count: int) -> list[dict[str, str]]:
    """CUE-Bench programs, each with one digit changed. Any two digits do as answers."""
    pairs = {}
    for program in programs(1000 * count):
        (tokens,) = model.encode([program.prompt])
        if len(tokens) == LENGTH and (digit := model.tokenizer.decode(tokens[-FROM_END])).isdigit():
            other, ending = (
                str((int(digit) + 1) % 10),
                model.tokenizer.decode(tokens[1 - FROM_END :]),
            )
            pairs[program.prompt] = {
                "prompt": program.prompt,
                "answer": digit,
                "counterfactual": program.prompt.removesuffix(digit + ending) + other + ending,
                "counterfactual_answer": other,
            }
        if len(pairs) == count:
            return list(pairs.values())
    raise AssertionError(f"Only {len(pairs)} programs have a digit {FROM_END} tokens from the end.")


def role_pairs(model: Model, count: int) -> list[dict[str, str]]:
    """Prompts of LENGTH tokens: the ends of CUE-Bench programs, and then a line with the ROLES."""
    pairs = []
    for number, program in enumerate(p for p in programs(100 * count) if len(p.code) > 5 * LENGTH):
        digit, other = str(number % 9), str(number % 9 + 1)
        ending = "\nq = {}+1+2+0="
        (tokens,) = model.encode([program.code + ending.format(digit)])
        prompt = model.tokenizer.decode(tokens[len(model.tokens.bos) - LENGTH :])
        if len(tokens) < LENGTH or len(model.encode([prompt])[0]) != LENGTH:
            continue
        twin = prompt.removesuffix(ending.format(digit)) + ending.format(other)
        pair = {"prompt": prompt, "answer": digit, "counterfactual": twin}
        pair |= {"counterfactual_answer": other, "middle": "+1+2"}
        pair |= {"digit": f"\nq = {digit}", "counterfactual_digit": f"\nq = {other}"}
        (encoded,) = encode_pairs(model, [pair], roles=list(ROLES))
        assert {role: LENGTH - own for role, (own, _) in encoded.roles.items()} == ROLES
        pairs.append(pair)
        if len(pairs) == count:
            return pairs
    raise AssertionError(f"Only {len(pairs)} programs give a prompt of {LENGTH} tokens.")


def indirect_object_pairs() -> list[dict[str, str]]:
    """14 tokens, of which only the repeated name differs."""
    text = "After {} and {} walked to the station, {} handed a ticket to"
    return [
        {
            "prompt": text.format(first, second, second),
            "answer": f" {first}",
            "counterfactual": text.format(first, second, first),
            "counterfactual_answer": f" {second}",
        }
        for first, second in zip(NAMES, [*NAMES[3:], *NAMES[:3]], strict=True)
    ]


if __name__ == "__main__":
    print_rows(__doc__, add_arguments, compare)
