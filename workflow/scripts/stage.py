"""Run a stage over all models and tasks, and write its tables and files."""

from importlib import import_module

from brewlens.report.tables import write_table
from brewlens.stages.stage import Stage
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    declared = vars(import_module(job.function.__module__)).values()
    stage = next(each for each in declared if isinstance(each, Stage) and each.name == job.rule)
    frames, provenance = stage.function(job.results, job.settings), job.provenance()
    job.store({path: frames[path] for path in stage.files})
    for table in stage.tables:
        write_table(frames[table.name], job.output(table.name), provenance, table.why_empty)


run(main)
