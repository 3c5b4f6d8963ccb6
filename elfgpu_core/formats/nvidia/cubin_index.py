"""Finds, once for a cubin, the sections and records that belong to each function."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.nvidia import attributes, records
from elfgpu_core.formats.nvidia import cubin_elf as cubin
from elfgpu_core.formats.nvidia.record_nodes import Record, RecordTable
from elfgpu_core.formats.nvidia.scope import Scope
from elfgpu_core.lazy import once
from elfgpu_core.model import Image, Kernel

if TYPE_CHECKING:
    from elfgpu_core.formats.elf.symbol_nodes import SymbolTable
    from elfgpu_core.formats.elf.tree import ElfTree

_FUNCTION_SECTION = re.compile(
    r"((?:\.nv\.(?:cap)?merc)?(?:\.rela?)?\.(?:text|nv\.(?:info|shared|local|constant\d+)))"
    r"\.(?!reserved\.)(.+)",
    re.DOTALL,
)


class FunctionSection(NamedTuple):
    """A section's name in two parts, such as `.nv.info` and `saxpy`."""

    role: str
    function: str


class CubinIndex:
    def __init__(self, tree: ElfTree, file: cubin.CubinElf, image: Image) -> None:
        self._tree = tree
        self._file = file
        self._image = image

    @once
    def function_sections(self) -> dict[int, FunctionSection]:
        matches = enumerate(map(_FUNCTION_SECTION.fullmatch, self._file.section_names))
        found = {index: FunctionSection(match[1], match[2]) for index, match in matches if match}
        self._tree.demangle.prepare(section.function for section in found.values())
        return found

    @once
    def _by_owner(self) -> dict[tuple[int, str], int]:
        sections = self._file.sections
        return {(sections[i].sh_info, part.role): i for i, part in self.function_sections.items()}

    def companion(self, text: int, role: str) -> int | None:
        """The section with this role for the function whose code is in section `text`."""
        return self._by_owner.get((text, role))

    @once
    def _first_of_type(self) -> dict[int, int]:
        return {s.sh_type: index for index, s in reversed(list(enumerate(self._file.sections)))}

    def symbols(self, mercury: bool = False) -> SymbolTable | None:
        index = self._first_of_type.get(cubin.SHT_MERCURY_SYMTAB if mercury else elf.SHT_SYMTAB)
        return self._tree.symbol_table(index) if index else None

    def is_mercury(self, index: int) -> bool:
        return bool(self._file.sections[index].sh_flags & cubin.SHF_MERCURY)

    def text_of(self, kernel: Kernel) -> int | None:
        symbols, symbol = self.symbols(), kernel.facts.symbol_index
        with suppress(FormatError):  # the model has reported it
            return symbols.section_of(symbol) if symbols and symbol is not None else None
        return None

    @once
    def kernels(self) -> dict[int | None, Kernel]:
        """By the index of their code's section."""
        return {self.text_of(kernel): kernel for kernel in self._image.kernels}

    def scope(self, index: int) -> Scope:
        """What the numbers in this section refer to."""
        file, mercury = self._file, self.is_mercury(index)
        symbols, text = self.symbols(mercury), file.sections[index].sh_info
        if mercury or not 0 < text < file.section_count:
            return Scope(symbols)
        kernel, code = self.kernels.get(text), file.sections[text]
        link = kernel.address if kernel else self._tree.section_link(text)
        is_known = file.sm >= cubin.FIRST_SM_WITH_WIDE_INSTRUCTIONS
        opcodes = file.span.clip(code.sh_offset, code.sh_size) if is_known else None
        return Scope(symbols, link, kernel is not None, opcodes)

    def record_table(self, index: int) -> RecordTable:
        section = self._file.sections[index]
        prefix = attributes.COMPAT if section.sh_type == cubin.SHT_COMPAT else attributes.INFO
        span = self._file.span.clip(section.sh_offset, section.sh_size)
        return RecordTable(span, prefix, self.scope(index), self._tree.section_link(index))

    @once
    def _info_sections(self) -> dict[int, int]:
        sections = enumerate(self._file.sections)
        return {s.sh_info: index for index, s in sections if s.sh_type == cubin.SHT_INFO}

    def function_records(self, text: int | None) -> RecordTable | None:
        index = self._info_sections.get(text) if text else None
        return self.record_table(index) if index else None

    @once
    def module_records(self) -> dict[int | None, list[Record]]:
        """The module's records about each function, by its symbol's index."""
        found: dict[int | None, list[Record]] = defaultdict(list)
        index, layout = self._info_sections.get(0), records.SYMBOL_VALUE
        for record in self.record_table(index).intact_records() if index else ():
            payload = record.payload
            if payload.attribute.payload == "symbol_value" and payload.span.size >= layout.size:
                found[layout.read(payload.span).symbol].append(record)
        return dict(found)
