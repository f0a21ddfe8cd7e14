"""The script that a run's tables and its report share, so that its library is there only once."""

from importlib.resources import files
from pathlib import Path

from brewlens.report.viewer.assets import packed, scripts


def viewer_script() -> str:
    """The report holds it as the text of an element, so it has no end tags and no entities."""
    bundle = files("itables") / "html"  # DataTables, with its extensions.
    library = {kind: (bundle / f"dt_bundle.{kind}").read_text("utf-8") for kind in ("js", "css")}
    own = scripts(Path(__file__).parent, "table.js", "report.js")
    start = 'document.getElementById("rows") ? showTable() : mendReport();'
    return f'(() => {{\nconst LIBRARY = "{packed(library)}";\n{own}\n{start}\n}})();\n'
