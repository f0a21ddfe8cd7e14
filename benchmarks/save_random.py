"""Save a model with random weights, so that the workflow can be timed with no download."""

import argparse

from benchmarks.subjects import SHAPES, random_model

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("folder", help="give this as the model's `id` in a config")
    given = parser.parse_args()
    for part in random_model(given.shape):
        part.save_pretrained(given.folder)
