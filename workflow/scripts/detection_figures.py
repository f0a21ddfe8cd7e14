"""Draw the detectors of every model side by side."""

from brewlens.figures import detection, theme
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    auc, accuracy, lenses = (
        parquet.read(job.input(name)) for name in ("auc", "accuracy", "lenses")
    )
    theme.save(detection.discriminant_figure(auc), job.output("discriminants"))
    theme.save(detection.accuracy_figure(accuracy), job.output("blind_accuracy"))
    theme.save(detection.lens_figure(lenses), job.output("leave_one_lens_out"))


run(main)
