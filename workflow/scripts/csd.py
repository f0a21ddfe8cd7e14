"""Turn stored CSD logits into the lens's distribution."""

from brewlens import tables
from brewlens.job import Job, run
from brewlens.lenses.csd import csd_probs, margin
from brewlens.lenses.records import lens_frame, read_lens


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
    tables.write(frame, job.output("csd"), job.provenance())


run(main)
