"""The scripts and data that a run's pages carry inside them, or share."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from brewlens.report import captions, glossary


def packed(content: Any) -> str:
    """As gzipped JSON in base64, which no text can break out of."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode("ascii")


def scripts(folder: Path, *names: str) -> str:
    """These files as one script, after the helpers that they share."""
    paths = [Path(__file__).with_name("common.js"), *(folder / name for name in names)]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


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
