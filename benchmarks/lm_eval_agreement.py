"""Check `model.score` against lm-evaluation-harness's log-likelihoods.

brewlens does not depend on it, so install it apart:

    pip install --target /tmp/harness --no-deps lm-eval==0.4.13 more_itertools sacrebleu \\
        portalocker colorama tabulate lxml
    PYTHONPATH=/tmp/harness python -m benchmarks.lm_eval_agreement
"""

import argparse

import numpy as np
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

import brewlens
from benchmarks.rows import agreement

QUESTIONS = {
    "The capital of Australia is": [" Canberra", " Sydney", " New York", " New Delhi"],
    "Question: What do bees make?\nA. honey\nB. silk\nC. milk\nAnswer:": [" A", " B", " C"],
    "12 + 30 = 42\n27 + 15 =": [" 42", " 43", " 32", " 4", " 420"],
    "When Mary and John went to the shop, John gave a drink to": [" Mary", " John"],
    "def f(x):\n    return x[::-1]\n\nassert f([1, 2]) ==": [" [2, 1]", " [1, 2]", " '21'"],
    "She put the kettle on and": [" waited for it to boil.", " flew to the moon on a spoon."],
    "Das größte Tier ist der": [" Blauwal", " Bär", " 鲸鱼", " 🐋"],
    # The space and the answer's first word are one token.
    "The largest planet is ": ["Jupiter", "Saturn", "the Sun"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    name = parser.parse_args().model
    pairs = [(prompt, choice) for prompt, choices in QUESTIONS.items() for choice in choices]
    requests = [Instance("loglikelihood", {}, pair, i) for i, pair in enumerate(pairs)]
    harness = HFLM(name, device="cpu", dtype="float32", batch_size=8)
    theirs = np.array([value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)])
    for engine in ("fast", "nnsight"):
        model = brewlens.load(name, device="cpu", dtype="float32", engine=engine)
        ours = np.concatenate(model.score(list(QUESTIONS), list(QUESTIONS.values())))
        span = f"{len(pairs)} log-likelihoods from {theirs.min():.1f} to {theirs.max():.1f}"
        print(f"{name}, {engine}: {span} {agreement(ours, theirs, 1e-3)}")


if __name__ == "__main__":
    main()
