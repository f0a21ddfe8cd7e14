"""Time `model.score` beside one batched pass per choice: four choices after 100 tokens."""

import argparse

import numpy as np
import torch

from benchmarks.measure import STEADY_CLOCK, STEADY_TIME, measure
from benchmarks.rows import agreement, print_rows, row
from brewlens.engine.model import Model
from brewlens.engine.passes.selection import tolerance

LENGTH = 100
CHOICES = [" New York City", " New Delhi", " Buenos Aires", " Rio de Janeiro"]
_WORDS = "the a of to in old new road river city north south walked saw left found long day".split()  # noqa: SIM905


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--questions", type=int, default=16, help="for scoring; 0 leaves it out")


def compare(model: Model, given: argparse.Namespace) -> None:
    """Print the row. Times are per prompt."""
    prompts = questions(model, given.questions)
    ours = measure(lambda: model.score(prompts, [CHOICES] * len(prompts)), 2, STEADY_CLOCK)
    plain = measure(lambda: pass_per_choice(model, prompts), 2, STEADY_CLOCK)
    same = agreement(np.array(ours.result), plain.result, 4 * tolerance(model.dtype, plain.result))
    each = ours.runs / len(prompts), plain.seconds / len(prompts)
    row("Scoring four choices", "a batched pass per choice", *each, STEADY_TIME, f"scores {same}")


def questions(model: Model, count: int) -> list[str]:
    """Of LENGTH tokens each. They are random words, so that they share no beginning to speak of."""
    rng, prompts = np.random.default_rng(0), []
    while len(prompts) < count:
        text = str(rng.choice(_WORDS))
        while len(model.encode([text])[0]) < LENGTH:
            text += f" {rng.choice(_WORDS)}"
        if len(model.encode([text])[0]) == LENGTH:
            prompts.append(text)
    return prompts


@torch.no_grad()
def pass_per_choice(model: Model, prompts: list[str]) -> np.ndarray:
    """No padding, and the head only where it is needed, so the baseline wastes nothing else."""
    scores = []
    for choice in CHOICES:
        texts = [prompt + choice for prompt in prompts]
        ids = torch.tensor(model.encode(texts), device=model.module.device)
        answer = ids[:, LENGTH:]
        output = model.module(ids[:, :-1], logits_to_keep=answer.shape[1], use_cache=False)
        log_probs = output.logits.float().log_softmax(dim=2)
        scores.append(log_probs.gather(2, answer[..., None]).sum(dim=(1, 2)).cpu().numpy())
    return np.stack(scores, axis=1)


if __name__ == "__main__":
    print_rows(__doc__, add_arguments, compare)
