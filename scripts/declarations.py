"""What the format modules declare, for the reference and for the glossary's test."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, TypeVar

from elfgpu_core import formats
from elfgpu_core.layout import Layout

T = TypeVar("T")


def _within(value: object, kind: type[T]) -> Iterator[T]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _within(item, kind)


def declared(kind: type[T]) -> list[T]:
    """Every instance at the top of a format's module, also inside its tuples and dicts."""
    found: dict[int, T] = {}
    for module in pkgutil.walk_packages(formats.__path__, f"{formats.__name__}."):
        values = [v for name, v in vars(import_module(module.name)).items() if name[:2] != "__"]
        found |= {id(item): item for item in _within(values, kind)}
    return list(found.values())


def declared_layouts() -> list[Layout[Any]]:
    return declared(Layout)
