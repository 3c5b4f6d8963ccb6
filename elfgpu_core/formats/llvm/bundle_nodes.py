"""A bundle's own headers as nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from elfgpu_core.formats.llvm import bundle_layouts as layouts
from elfgpu_core.node import Node

if TYPE_CHECKING:
    from elfgpu_core.formats.llvm.bundle import Bundle


def structure_nodes(bundle: Bundle) -> Iterator[Node]:
    header = layouts.HEADER.span(bundle.plain)
    fields = partial(layouts.HEADER.fields, header)
    yield Node("header", "Bundle header", layouts.HEADER.term, header, fields=fields)
    table = bundle.plain.sub(header.size, sum(entry.span.size for entry in bundle.entries))
    label = f"Entry headers ({len(bundle.entries):,})"
    yield Node("entries", label, "bundle.entries", table, children=partial(_entries, bundle))


def _entries(bundle: Bundle) -> Iterator[Node]:
    for index, entry in enumerate(bundle.entries):
        fields = partial(layouts.ENTRY.fields, entry.span)
        yield Node(index, f"{index}  {entry.id}", layouts.ENTRY.term, entry.span, fields=fields)
