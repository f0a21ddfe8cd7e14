"""Run one model's interventions on one task."""

from brewlens.causal.experiments import Experiments
from brewlens.causal.samples import chunks, labelled_samples
from brewlens.storage import parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job, model_record


def main(job: Job) -> None:
    model = load_for_job(job)
    task, examples = read_task(job.input("examples"))
    samples = labelled_samples(task, examples, parquet.read(job.input("labels")))
    states, names = HiddenStates(job.input("hidden")), job.settings["experiments"]
    experiments = Experiments(model, task, samples, states, job.settings, names)
    shards = list(chunks(experiments.pending, SHARD_SIZE)) or [[]]
    checkpoint = Checkpoint(job, len(shards), model.record)
    for shard in checkpoint.pending():
        for name, rows in experiments.run(shards[shard]).items():
            checkpoint.save(name, shard, parquet.arrow(rows))
    provenance = job.provenance(**model_record(job, model), note=experiments.note)
    for name in job.named_outputs:
        checkpoint.merge(name, provenance)
    checkpoint.discard()


run(main)
