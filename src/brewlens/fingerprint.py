"""Content hashes of the code that a rule runs, so that an edit reruns just the rules it reaches."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from brewlens.files import file_digest

PACKAGE = Path(__file__).parent
_digest = cache(file_digest)


def code_hash(script: Path) -> str:
    """Hash a script, every brewlens module that it imports, and those modules' data files."""
    sources, pending = {script}, [script]
    while pending:
        found = _imports(pending.pop()) - sources
        sources |= found
        pending += found
    folders = {source.parent for source in sources - {script}} - {PACKAGE}
    assets = {
        path
        for folder in folders
        for path in folder.iterdir()
        if path.suffix in {".html", ".css", ".js", ".txt"}
    }
    # No names or locations: a moved checkout or a reinstall must give the same hash.
    return hashlib.sha256(b"".join(sorted(map(_digest, sources | assets)))).hexdigest()[:16]


@cache
def _imports(source: Path) -> frozenset[Path]:
    names: list[str] = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    modules = (
        PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
        for name in names
        if name.startswith("brewlens.")
    )
    return frozenset(module for module in modules if module.is_file())
