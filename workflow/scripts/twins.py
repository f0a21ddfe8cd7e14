"""Compare one model's loops with their unrolled twins, and transplant between them."""

from brewlens import tables
from brewlens.causal import twins
from brewlens.causal.decomposable import decomposition_problem
from brewlens.causal.experiments import compare_twins
from brewlens.engine.workflow import load_for_job, model_record
from brewlens.job import Job, run
from brewlens.task import read_task


def main(job: Job) -> None:
    model = load_for_job(job)
    task, unrolled = read_task(job.input("unrolled"))
    note = decomposition_problem(model, unrolled["prompt"][0])
    pairs = [] if note else twins.choose(tables.read(job.input("loop")), unrolled, job.settings)
    provenance = job.provenance(**model_record(job, model), note=note)
    for name, rows in compare_twins(model, task, pairs, job.settings).items():
        tables.write(rows, job.output(name), provenance)


run(main)
