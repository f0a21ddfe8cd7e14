"""Turn stored CSD logits into the lens's distribution."""

from brewlens.lenses.csd import csd_probs, margin
from brewlens.storage import parquet
from brewlens.storage.lens_files import lens_frame, read_lens
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    decoded = job.input("decoded")
    ids, (logits, residual, mass) = read_lens(
        decoded, ["logits", "residual_logit", "non_answer_mass"]
    )
    frame = lens_frame(
        ids,
        probs=csd_probs(logits, residual if job.settings["residual_class"] else None),
        non_answer_mass=mass,
        margin=margin(logits),
    )
    parquet.write(frame, job.output("csd"), job.provenance())


run(main)
