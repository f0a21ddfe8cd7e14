"""The captions in workflow/report. Each opens with the question that its result answers."""

from functools import cache

from docutils.core import publish_parts

from brewlens.core.installation import CAPTIONS


@cache
def _sources() -> dict[str, str]:
    paths = sorted(CAPTIONS.glob("*.rst"))
    # workflow.rst is the report's first page.
    return {path.stem: path.read_text("utf-8") for path in paths if path.stem != "workflow"}


@cache
def as_html() -> dict[str, str]:
    """Every caption, by the name of its result. Links start from the results folder."""
    return {
        name: publish_parts(source, writer="html5")["fragment"]
        for name, source in _sources().items()
    }


def question(name: str) -> str:
    """The question that the table or figure of this name answers."""
    return " ".join(_sources()[name].partition("?")[0].split()) + "?"
