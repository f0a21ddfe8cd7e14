"""Fit a tuned lens, and print its held-out KL beside the logit lens's.

The text is the Python language reference, which comes with Python.
"""

import argparse
import time
from pydoc_data.topics import topics

import polars as pl

import brewlens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--save", help="a .safetensors file")
    args = parser.parse_args()
    model = brewlens.load(args.model)
    start = time.process_time()
    lens = brewlens.fit_tuned_lens(model, topics.values(), tokens=args.tokens, steps=args.steps)
    print(f"{time.process_time() - start:.0f} s of processor time")
    with pl.Config(tbl_rows=-1, float_precision=2):
        print(lens.kl)
    if args.save:
        lens.save(args.save)


if __name__ == "__main__":
    main()
