"""Every format, recognised by content. A module is imported when its turn first comes."""

import re
from functools import cache
from importlib import import_module
from typing import Any

from elfgpu_core.formats.host.run import Run
from elfgpu_core.model import Embedded, Image, Part
from elfgpu_core.session import HEAD_BYTES, Format
from elfgpu_core.span import Span

# Each kind of image: its class, and the format that recognises it where content can tell.
_IMAGES = {
    "cubin": ("nvidia.cubin:Cubin", "nvidia.cubin:FORMAT"),
    "code-object": ("amd.code_object:CodeObject", "amd.code_object:FORMAT"),
    "ptx": ("nvidia.ptx:Ptx", "nvidia.ptx:FORMAT"),
    "bitcode": ("llvm.ir:Bitcode", "llvm.ir:BITCODE"),
    "spirv": ("llvm.ir:SpirV", "llvm.ir:SPIRV"),
    "lto-ir": ("nvidia.fatbin:LtoIr", None),
    "tile-ir": ("nvidia.fatbin:TileIr", None),
}
# What follows one another in a section or a file, by magic.
_UNITS = {
    b"\x50\xed\x55\xba": "nvidia.fatbin:FORMAT",
    b"__CLANG_OFFLOAD_BUNDLE__": "llvm.bundle:PLAIN",
    b"CCOB": "llvm.bundle:COMPRESSED",
}
# Whole files. The first that recognises one opens it.
_FILES = (
    "nvidia.cubin:FORMAT",
    "amd.code_object:FORMAT",
    "host.elf_host:FORMAT",
    "nvidia.ptx:FORMAT",
)
_ANY_UNIT = re.compile(b"|".join(map(re.escape, _UNITS)))


@cache
def _load(reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(import_module(f"elfgpu_core.formats.{module}"), name)


def _format(reference: str) -> Format:
    found: Format = _load(reference)
    return found


class Formats:
    def open_file(self, found: Embedded) -> Part:
        """A whole file or member. One in no known format is an `UnknownFile`."""
        found.input.session.limits.check_depth(found.depth)
        head = found.span.peek(0, HEAD_BYTES)
        if _ANY_UNIT.match(head):
            return Run(found)
        for candidate in map(_format, _FILES):
            if candidate.recognise(head):
                return candidate.open(found)
        unknown: Part = _load("host.unknown:UnknownFile")(found)
        return unknown

    def open_unit(self, found: Embedded) -> Part | None:
        """The container that starts `found.span`. Its own span tells where it ends."""
        magic = _ANY_UNIT.match(found.span.peek(0, max(map(len, _UNITS))))
        return _format(_UNITS[magic[0]]).open(found) if magic else None

    def next_unit(self, span: Span, at: int) -> int:
        """Where reading can resume after damage."""
        return span.search(_ANY_UNIT, at)

    def image_kind(self, head: bytes) -> str:
        for kind, (_, reference) in _IMAGES.items():
            if reference and _format(reference).recognise(head):
                return kind
        return "unknown"

    def image_class(self, kind: str) -> type[Image]:
        found: type[Image] = _load(_IMAGES[kind][0]) if kind in _IMAGES else Image
        return found
