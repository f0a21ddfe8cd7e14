"""The script that a run's pages share, so that its library and its texts are there only once."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from brewlens.report import captions, glossary
from brewlens.report.viewer.assets import packed, scripts


def viewer_script(
    verdicts: Mapping[str, Any] | None = None,
    paper_items: Mapping[str, Sequence[str]] | None = None,
    task_titles: Sequence[str] = (),
) -> str:
    """The report holds it as the text of an element, so it has no end tags and no entities.

    `verdicts` are the findings that bear on each table. `paper_items` gives the results that
    answer each figure and table of the paper. Figures name tasks by their `task_titles`.
    """
    bundle = files("itables") / "html"  # DataTables, with its extensions.
    library = {kind: (bundle / f"dt_bundle.{kind}").read_text("utf-8") for kind in ("js", "css")}
    texts = {
        "glossary": glossary.for_scripts(),
        "captions": captions.as_html(),
        "verdicts": verdicts or {},
        "paper_items": paper_items or {},
        "task_titles": list(task_titles),
    }
    own = scripts(Path(__file__).parent, "caption.js", "table.js", "report.js", "start.js")
    constants = f'const LIBRARY = "{packed(library)}";\nconst TEXTS = "{packed(texts)}";'
    return f"(() => {{\n{constants}\n{own}\n}})();\n"
