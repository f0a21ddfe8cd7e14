"""Time generation beside a hooked `generate` per arm, and steps beside a pass per cut."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from benchmarks.measure import REPEATS, STEADY_CLOCK, STEADY_TIME, measure
from benchmarks.rows import agreement, print_rows, row
from brewlens.core.task import DIGITS
from brewlens.engine.edits import ALL, Arm, Edit
from brewlens.engine.model import Model
from brewlens.studies.steps import trace_steps

PROMPTS = [
    "I think that this film is",
    "Yesterday I went to the market, and",
    "The review of the new restaurant in the old town said that the food was",
    "My neighbour told me",
    "When the train finally reached the station, the passengers",
    "Dear team, I am writing to say that",
    "The weather this week has been",
    "After reading the last chapter of the book, she felt",
]
NEW_TOKENS, CUE = 24, '\nThe answer is "'
#: Tokens of the question and its reasoning together.
LENGTH = 300
_WORDS = [word for prompt in PROMPTS for word in prompt.split() if word.isalpha()]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--arms", type=int, default=12, help="for generation; 0 leaves it out")
    parser.add_argument("--cuts", type=int, default=32, help="of a reasoning; 0 leaves it out")


def compare(model: Model, given: argparse.Namespace) -> None:
    """Print the rows. Times are per reply, and per reasoning."""
    if given.arms:
        arms = steering_arms(model, given.arms)
        # What either side pays once, on first use, would all fall on the first row.
        model.generate(PROMPTS, arms=arms[:1], max_new_tokens=2)
        hooked_generate(model, arms[0])
        compare_generation(model, arms[:1])
        compare_generation(model, arms)
    if given.cuts:
        compare_cuts(model, given.cuts)


def steering_arms(model: Model, count: int) -> list[Arm]:
    """A sweep of layer and strength along the difference of two prompts' states."""
    good, bad = model.capture(["It was wonderful", "It was terrible"]).hidden
    layers = np.linspace(0, model.n_layers - 1, -(-count // 3) + 2).astype(int)[1:-1].tolist()
    return [
        [Edit(layer, "add", good[layer] - bad[layer], alpha, position=ALL)]
        for layer in layers
        for alpha in (0.25, 0.5, 1.0)
    ][:count]


def compare_generation(model: Model, arms: list[Arm]) -> None:
    ours, found = _timed(lambda: model.generate(PROMPTS, arms=arms, max_new_tokens=NEW_TOKENS))
    theirs, by_arm = _timed(lambda: [hooked_generate(model, arm) for arm in arms])
    expected = [own[prompt] for prompt in range(len(PROMPTS)) for own in by_arm]
    # A reply that has ended is padded there.
    same = sum(r.tokens == own[: len(r.tokens)] for r, own in zip(found, expected, strict=True))
    if model.dtype == torch.float32:  # In less precision, close calls go either way.
        agreement(np.array(same), np.array(len(found)), 0)
    name = f"Generation, {len(arms)} arm{'s' * (len(arms) > 1)}"
    each = ours / len(found), theirs.min() / len(found)
    row(
        name,
        "a hooked, batched `generate` per arm",
        *each,
        STEADY_TIME,
        f"{same} of {len(found)} equal",
    )


def hooked_generate(model: Model, arm: Arm) -> list[list[int]]:
    """All prompts in one batch, padded on the left."""

    def add(vector: torch.Tensor, _: Any, __: Any, states: torch.Tensor) -> torch.Tensor:
        return (states.float() + vector).to(states.dtype)

    ids, device = model.encode(PROMPTS), model.module.device
    longest = max(map(len, ids))
    padded = torch.tensor([[-1] * (longest - len(own)) + own for own in ids], device=device)
    with ExitStack() as hooks:
        for edit in arm:
            hook = partial(add, edit.alpha * torch.as_tensor(edit.vector, device=device))
            hooks.enter_context(model.structure.blocks[edit.layer].register_forward_hook(hook))
        output = model.module.generate(
            padded.clamp(min=0),
            attention_mask=(padded >= 0).long(),
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
            pad_token_id=0,
        )
    return list(output[:, longest:].tolist())


def compare_cuts(model: Model, cuts: int) -> None:
    """Two examples, so that our time includes the control with another example's steps."""
    rows = [reasoned(model, cuts, seed) for seed in range(2)]
    ours, found = _timed(lambda: trace_steps(model, rows, CUE, DIGITS).table["answer_prob"])
    theirs, expected = _timed(lambda: np.stack([pass_per_cut(model, own) for own in rows]))
    same = agreement(found.to_numpy(), expected.ravel(), 1e-3 if model.dtype.itemsize > 2 else 0.1)
    each = ours / len(rows), theirs.min() / len(rows)
    row(f"Steps, {cuts} cuts", "a pass per cut", *each, STEADY_TIME, f"probabilities {same}")


def reasoned(model: Model, cuts: int, seed: int) -> dict[str, Any]:
    """Random words in equal lines, LENGTH tokens in all. The first line is the question."""
    rng, lines = np.random.default_rng(seed), list[str]()
    for line in range(1, cuts + 1):
        lines.append("\n" * (line > 1) + str(rng.choice(_WORDS)))
        while len(model.encode(["".join(lines)])[0]) < LENGTH * line / cuts:
            lines[-1] += f" {rng.choice(_WORDS)}"
    return {"prompt": lines[0], "reasoning": lines[1:], "answer": "0"}


@torch.no_grad()
def pass_per_cut(model: Model, example: dict[str, Any]) -> np.ndarray:
    """[cuts, L]. The head reads only the answers' rows, so the baseline wastes nothing else."""
    steps, decoder = example["reasoning"], model.structure.decoder
    texts = [example["prompt"] + "".join(steps[:k]) + CUE for k in range(len(steps) + 1)]
    head, logits = model.module.get_output_embeddings().weight[model.answer_ids(texts)], []
    for ids in model.encode(texts):
        given = torch.tensor([ids], device=head.device)
        *inner, last = decoder(given, output_hidden_states=True, use_cache=False).hidden_states[1:]
        # The last of the hidden states is normalised already.
        states = [*(model.structure.tail[0](own[0, -1]) for own in inner), last[0, -1]]
        logits.append((torch.stack(states).float() @ head.float().T).cpu().numpy())
    return np.asarray(softmax(logits, axis=2)[..., 0])


def _timed(work: Callable[[], Any]) -> tuple[np.ndarray, Any]:
    run = measure(work, REPEATS, STEADY_CLOCK)
    return run.runs, run.result


if __name__ == "__main__":
    print_rows(__doc__, add_arguments, compare)
