"""Content hashes of the code that a rule runs, so that an edit reruns just the rules it reaches."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.core.files import file_digest
from brewlens.core.installation import PACKAGE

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


def generator_digest(file: Path) -> str:
    """Hash a generator, the modules beside it that it imports, and their brewlens imports."""
    found, pending = {file}, [file]
    while pending:
        new = _neighbours(pending.pop(), file.parent) - found
        found |= new
        pending += new
    return hashlib.sha256("".join(sorted(map(code_hash, found))).encode()).hexdigest()[:16]


def _neighbours(file: Path, folder: Path) -> set[Path]:
    try:
        tree = ast.parse(file.read_bytes(), file)
    except (OSError, SyntaxError) as error:
        raise BrewlensError(f"Cannot load the generator file {file}: {error}.") from error
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    names = {
        (getattr(node, "module", None) or alias.name).partition(".")[0]
        for node in imports
        for alias in node.names
    }
    candidates = (
        path for name in names for path in (folder / f"{name}.py", *(folder / name).rglob("*.py"))
    )
    return {path for path in candidates if path.is_file()}
