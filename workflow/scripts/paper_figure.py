"""Draw one model beside its published values or, if the paper has none, beside other models'."""

from brewlens.figures import published, theme
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    model = job.wildcards["model"]
    own, context = (
        parquet.read(job.input(name)).filter(model=model) for name in ("own", "context")
    )
    if context.is_empty():
        figure = published.against_paper(own, model)
    else:
        figure = published.published_context(context, model)
    theme.save(figure, job.output("beside_published"))


run(main)
