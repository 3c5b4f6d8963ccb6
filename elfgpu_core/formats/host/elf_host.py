"""ELF libraries, executables and object files."""

from __future__ import annotations

from collections.abc import Iterator

from elfgpu_core.address import escape
from elfgpu_core.formats.elf import layouts
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.formats.host.run import Run
from elfgpu_core.lazy import once
from elfgpu_core.model import Container, Embedded, Part
from elfgpu_core.node import Field, Node, fact
from elfgpu_core.session import Format
from elfgpu_core.text import byte_size

# In the order that cuobjdump reads them, with the origin of their images.
GPU_SECTIONS = {
    ".nv_fatbin": "loadable",
    "__nv_relfatbin": "relocatable",
    ".hip_fatbin": "loadable",
}


class GpuSection(Run):
    kind = "section"

    def __init__(self, found: Embedded, name: str) -> None:
        super().__init__(found)
        self._section_name = name

    @property
    def section(self) -> str:
        return self._section_name


class ElfHost(Container):
    kind = "elf"

    @once
    def elf(self) -> Elf:
        return Elf(self.span)

    def _walk(self) -> Iterator[Part]:
        for name, origin in GPU_SECTIONS.items():
            for section, found_name in zip(self.elf.sections, self.elf.section_names, strict=True):
                if found_name == name:
                    span = self.elf.content(section, f"section {name}")
                    yield GpuSection(self.embed(escape(name), span, origin), name)

    @property
    def label(self) -> str:
        return f"{self.title}  {byte_size(self.span.size)}"

    def _fields(self) -> Iterator[Field]:
        yield fact("size", self.span.size, "file.size", f"{self.span.size:,} bytes")

    def _children(self) -> Iterator[Node]:
        from elfgpu_core.formats.elf.tree import ElfTree

        tree = ElfTree(self.elf, self)
        gpu = list(super()._children())
        yield from gpu
        for node in tree.nodes():
            if node.name not in {section.name for section in gpu}:
                node.group = "Host code and data"
                yield node


FORMAT = Format(lambda head: head.startswith(layouts.MAGIC), ElfHost)
