"""Keep the models' stored passes of the prompts that an upgrade left as they were."""

from pathlib import Path

from brewlens.core.files import write_text
from brewlens.workflow.job import Job, run
from brewlens.workflow.upgrade import keep_passes


def main(job: Job) -> None:
    kept = keep_passes(Path(job.folder), job.settings)
    lines = [
        f"Kept {sum(kept.values())} of {len(kept)} stored passes. Now run the workflow as usual.",
        *(
            f"  {name} will rerun: its prompts or its model differ."
            for name in kept
            if not kept[name]
        ),
    ]
    write_text("\n".join(lines) + "\n", job.output("kept"))


run(main)
