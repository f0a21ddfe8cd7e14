"""Content hashes of the code that a rule runs, so that an edit reruns just the rules it reaches."""

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from brewlens.core.errors import BrewlensError
from brewlens.core.files import file_digest
from brewlens.core.installation import PACKAGE

_digest = cache(file_digest)
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
#: In code that uses one of these, a docstring or a comment may be data.
_READS_ITSELF = (b"__doc__", b"getdoc", b"getsource")
#: A package whose modules are all imported, by `core.discovery`.
_DISCOVERED = re.compile(rb'declared_in\(\s*"([\w.]+)"')
#: It only selects settings, which are compared by value. So a new config key reruns nothing.
_TYPES = PACKAGE / "core" / "settings.py"


def code_hash(*starts: Path) -> str:
    """Hash these files, every brewlens module that they import, and those modules' data files."""
    sources, pending = set(starts), list(starts)
    while pending:
        found = _read(pending.pop()).imports - sources - {_TYPES}
        sources |= found
        pending += found
    folders = {source.parent for source in sources if source.parent.is_relative_to(PACKAGE)} - {
        PACKAGE
    }
    assets = {
        path
        for folder in folders
        for path in folder.iterdir()
        if path.suffix in {".html", ".css", ".js", ".txt"}
    }
    # No names or locations: a moved checkout or a reinstall must give the same hash.
    digests = sorted([*(_read(source).meaning for source in sources), *map(_digest, assets)])
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


class _Source(NamedTuple):
    #: A digest that comments, docstrings, layout and the version of Python leave as it is.
    meaning: bytes
    imports: frozenset[Path]


@cache
def _read(source: Path) -> _Source:
    """The tree is not kept, since the garbage collector would walk it again and again."""
    text = source.read_bytes()
    tree = ast.parse(text, source)
    if any(name in text for name in _READS_ITSELF):
        return _Source(_digest(source), _imports(text, tree))
    return _Source(hashlib.sha256(_spelled(tree).encode()).digest(), _imports(text, tree))


def _spelled(node: object) -> str:
    """Unlike ast.dump, this omits empty fields, which is how new versions of Python differ."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return f"[{','.join(map(_spelled, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
        fields["body"] = node.body[1:]
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty pieces in some f-strings.
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    present = (
        f"{name}={_spelled(value)}" for name, value in fields.items() if value not in (None, [])
    )
    return f"{type(node).__name__}({','.join(present)})"


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. Far fewer than ast.walk's nodes, and every start of the workflow pays."""
    for part in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, part, ()):
            yield child
            yield from _statements(child)


def _imports(text: bytes, tree: ast.Module) -> frozenset[Path]:
    names: list[str] = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    for package in _DISCOVERED.findall(text):
        names += [f"{package.decode()}.{file.stem}" for file in _place(package.decode()).glob("*")]
    return frozenset(file for name in names if (file := module_file(name)))


@cache
def module_file(name: str) -> Path | None:
    """The source of a module of brewlens, found without importing it."""
    files = (
        (_place(name).with_suffix(".py"), _place(name) / "__init__.py")
        if name.startswith("brewlens.")
        else ()
    )
    return next(filter(Path.is_file, files), None)


def _place(name: str) -> Path:
    return PACKAGE.joinpath(*name.split(".")[1:])


def generator_file(entry: Mapping[str, Any]) -> Path:
    """The file that an item of the config's `generators` names."""
    return Path(entry["function"].rpartition(":")[0]).expanduser()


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
    imports = (node for node in _statements(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    names = {
        (getattr(node, "module", None) or alias.name).partition(".")[0]
        for node in imports
        for alias in node.names
    }
    candidates = (
        path for name in names for path in (folder / f"{name}.py", *(folder / name).rglob("*.py"))
    )
    return {path for path in candidates if path.is_file()}
