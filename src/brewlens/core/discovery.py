"""Catalogues that need no list: a stage, a lens or an injection counts once its module exists."""

import pkgutil
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")


def declared_in(package: str, kind: type[T]) -> list[T]:
    """The objects of this kind, alone or in lists, at the top level of the package's modules.

    A rule's code hash follows this call to every one of those modules.
    """
    found: dict[int, T] = {}
    for module in pkgutil.iter_modules(import_module(package).__path__):
        for value in vars(import_module(f"{package}.{module.name}")).values():
            items = value if isinstance(value, list) else [value]
            found |= {id(item): item for item in items if isinstance(item, kind)}
    return list(found.values())
