"""Draw one model's ground-truth-free signals, and how well they find Overprocessed samples."""

from brewlens.figures import detection, theme
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    model = job.wildcards["model"]
    signals, auc = parquet.read(job.input("signals")), parquet.read(job.input("auc"))
    theme.save(detection.signal_figure(signals, model), job.output("layer_signals"))
    theme.save(detection.overprocessing_figure(auc, model), job.output("overprocessing_detection"))


run(main)
