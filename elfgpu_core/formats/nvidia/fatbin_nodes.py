"""A fatbin's own headers as nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from elfgpu_core.formats.nvidia import fatbin_layouts as layouts
from elfgpu_core.formats.nvidia.fatbin_entries import BadEntry
from elfgpu_core.node import Node, error_node

if TYPE_CHECKING:
    from elfgpu_core.formats.nvidia.fatbin import Fatbin


def structure_nodes(fatbin: Fatbin) -> Iterator[Node]:
    header = layouts.HEADER.span(fatbin.span)
    fields = partial(layouts.HEADER.fields, header)
    yield Node("header", "Container header", layouts.HEADER.term, header, fields=fields)
    label = f"Entry headers ({len(fatbin.entries):,})"
    entries = fatbin.span.sub(header.size)
    yield Node("entries", label, "fatbin.entries", entries, children=partial(_entries, fatbin))


def _entries(fatbin: Fatbin) -> Iterator[Node]:
    for index, entry in enumerate(fatbin.entries):
        if isinstance(entry, BadEntry):
            yield error_node(entry.span, entry.cause, index)
        else:
            fields = partial(layouts.ENTRY.fields, entry.span, bits={"flags": layouts.FLAGS})
            yield Node(
                index, f"{index}  {entry.target}", layouts.ENTRY.term, entry.span, fields=fields
            )
