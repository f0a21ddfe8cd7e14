"""Run the capture and CSD jobs at two sizes, ten times apart: time should follow, memory not."""

import argparse
import contextlib
import tempfile
from dataclasses import asdict
from functools import partial

from benchmarks.measure import machine, measure
from benchmarks.subjects import add_model_arguments, chosen_model
from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.sampling import generate
from brewlens.stages.passes.capture import capture_task
from brewlens.stages.passes.decode import decode_task
from brewlens.storage import parquet
from brewlens.storage.checkpoint import SHARD_SIZE
from brewlens.workflow.job import RESULTS, Job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--samples-per-config", type=int, default=19, help="of the smaller run")
    parser.add_argument("--shard", type=int, default=SHARD_SIZE)
    given = parser.parse_args()
    model = chosen_model(given)
    examples = {"examples": str(RESULTS / "loop.parquet")}
    made = {name: str(RESULTS / f"{name}.parquet") for name in ("hidden", "output", "logit_lens")}
    capture = Job("capture", "", {}, {"model": "m"}, {**examples}, made)
    decoded = {"decoded": str(RESULTS / "decoded.parquet")}
    decode = Job("decode", "", {"target": None}, {"model": "m"}, {**examples, **made}, decoded)
    print(f"{model.record['id']}, {model.record['dtype']}; {machine()}")
    for size in (given.samples_per_config, 10 * given.samples_per_config):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            task, frame = generate(CUE_BENCH["loop"], size, seed=0)
            parquet.write(frame, capture.input("examples"), {"task": asdict(task)})
            for job, stage in ((capture, capture_task), (decode, decode_task)):
                run = measure(partial(stage, job, model, given.shard))
                print(
                    f"{job.rule:8}{len(frame):7,} samples {run.seconds:8.1f} s "
                    f"{run.host_gb:6.2f} GB resident {run.gpu_gb:6.2f} GB on the GPU",
                    flush=True,
                )


if __name__ == "__main__":
    main()
