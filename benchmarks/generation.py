"""Time CUE-Bench at the paper's size, on one core: python benchmarks/generation.py"""

import argparse
import time

from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples-per-config", type=int, default=150)
    parser.add_argument("--seed", type=int, default=42)
    given = parser.parse_args()
    print("| task | samples | residual | distinct programs | seconds |\n|---|---|---|---|---|")
    samples, began = 0, time.perf_counter()
    for name, family in CUE_BENCH.items():
        start = time.perf_counter()
        _, frame = generate(family, given.samples_per_config, given.seed)
        seconds, digits = time.perf_counter() - start, frame.filter(residual=False)
        counts = digits.height, frame.height - digits.height, digits["program"].n_unique()
        print(f"| {name} | {' | '.join(f'{n:,}' for n in counts)} | {seconds:.1f} |")
        samples += digits.height
    print(f"\n{samples:,} samples, each checked by execution: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
