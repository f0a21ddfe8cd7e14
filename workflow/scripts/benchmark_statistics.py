"""Answer distributions, their association with difficulty, and repeated programs."""

from brewlens.benchmark import statistics
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    benchmarks = []
    for examples_path, folds_path in zip(job.inputs("examples"), job.inputs("folds"), strict=True):
        task, examples = read_task(examples_path)
        folds = parquet.read(folds_path, ["id", "fold", "seen"])
        benchmarks.append((task, examples.join(folds, on="id", maintain_order="left")))
    provenance = job.provenance()
    for compute in (
        statistics.answer_distribution,
        statistics.answer_association,
        statistics.benchmark_summary,
        statistics.benchmark_configs,
    ):
        write_table(compute(benchmarks), job.output(compute.__name__), provenance)


run(main)
