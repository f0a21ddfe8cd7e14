"""Run the capture and CSD jobs at two sizes, ten times apart: time should follow, memory not."""

import argparse
import tempfile
from dataclasses import asdict
from functools import partial

from benchmarks.measure import machine, measure
from benchmarks.subjects import add_model_arguments, chosen_model
from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate
from brewlens.stages.torch_stages import CAPTURE, DECODE
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.results import Results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--samples-per-config", type=int, default=19, help="of the smaller run")
    parser.add_argument("--shard", type=int, default=SHARD_SIZE)
    given = parser.parse_args()
    model = chosen_model(given)
    names = {"model": "m", "task": "loop"}
    stages = (CAPTURE, {}), (DECODE, {"target": None, "scored_only": False})
    print(f"{model.record['id']}, {model.record['dtype']}; {machine()}")
    for size in (given.samples_per_config, 10 * given.samples_per_config):
        with tempfile.TemporaryDirectory() as folder:
            task, frame = generate(CUE_BENCH["loop"], size, seed=0)
            results = Results(folder)
            parquet.write(frame, results.file(layout.EXAMPLES, **names), {"task": asdict(task)})
            for stage, own in stages:
                outputs = {key: results.file(path, **names) for key, path in stage.outputs.items()}
                job = partial(stage.function, model, results, Checkpoint(outputs, {}))
                run = measure(partial(job, **names, **own, shard_size=given.shard))
                print(
                    f"{stage.name:8}{len(frame):7,} samples {run.seconds:8.1f} s "
                    f"{run.host_gb:6.2f} GB resident {run.gpu_gb:6.2f} GB on the GPU",
                    flush=True,
                )


if __name__ == "__main__":
    main()
