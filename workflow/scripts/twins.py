"""Compare one model's loops with their unrolled twins, and transplant between them."""

from brewlens.causal import twins
from brewlens.causal.decomposable import decomposition_problem
from brewlens.causal.experiments import compare_twins
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job, model_record


def main(job: Job) -> None:
    model = load_for_job(job)
    task, unrolled = read_task(job.input("unrolled"))
    note = decomposition_problem(model, unrolled["prompt"][0])
    pairs = [] if note else twins.choose(parquet.read(job.input("loop")), unrolled, job.settings)
    provenance = job.provenance(**model_record(job, model), note=note)
    for name, rows in compare_twins(model, task, pairs, job.settings).items():
        parquet.write(rows, job.output(name), provenance)


run(main)
