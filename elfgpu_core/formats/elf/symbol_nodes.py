"""Symbol tables as nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from elfgpu_core.address import join
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.elf import names
from elfgpu_core.layout import named
from elfgpu_core.lazy import once
from elfgpu_core.node import Field, Node, fact
from elfgpu_core.span import c_string

if TYPE_CHECKING:
    from elfgpu_core.formats.elf.tree import ElfTree

_DEMANGLED_AT_ONCE = 256


class SymbolTable:
    """One symbol table: its nodes, and the names and links for what refers to it."""

    def __init__(self, tree: ElfTree, index: int) -> None:
        self._tree = tree
        self._index = index
        self._section = tree.elf.section(index)

    @once
    def symbols(self) -> list[elf.Symbol]:
        return self._tree.elf.symbols(self._section)

    def section_of(self, index: int) -> int | None:
        """None for a symbol that is in no section."""
        section = self.symbols[index].st_shndx
        if section == elf.SHN_XINDEX:
            section = self._tree.elf.extended_index(index)
        return section if 0 < section < self._tree.elf.section_count else None

    def name(self, index: int) -> str:
        symbol = self.symbols[index]
        name = c_string(self._tree.elf.strings(self._section.sh_link), symbol.st_name)
        if not name and elf.SYMBOL_TYPE.of(symbol.st_info) == elf.STT_SECTION:
            return self._tree.section_name(self.section_of(index) or 0)
        return name

    def describe(self, index: int) -> str:
        """The demangled name, for a field that holds this index."""
        if not 0 <= index < len(self.symbols):
            return f"no such symbol: the table has {len(self.symbols):,}"
        return self._tree.demangle(self.name(index)) or "no name"

    def link(self, index: int) -> str | None:
        table = self._tree.section_link(self._index)
        return join(table, index) if table and 0 <= index < len(self.symbols) else None

    def nodes(self) -> Iterator[Node]:
        layout = self._tree.elf.layouts.symbol
        table = self._tree.elf.content(self._section)
        for index in range(len(self.symbols)):
            if index % _DEMANGLED_AT_ONCE == 0:
                batch = range(index, min(index + _DEMANGLED_AT_ONCE, len(self.symbols)))
                self._tree.demangle.prepare(map(self.name, batch))
            span = layout.span(table, index * layout.size)
            label = f"{index}  {self.describe(index)}"
            yield Node(index, label, layout.term, span, fields=partial(self._fields, index))

    def _fields(self, index: int) -> Iterator[Field]:
        tree, symbol, layout = self._tree, self.symbols[index], self._tree.elf.layouts.symbol
        name, section = self.name(index), self.section_of(index)
        if tree.demangle(name) != name:
            yield fact("demangled", tree.demangle(name), "elf.symbol.demangled")
        place = (
            tree.section_name(section) if section else named(tree.special_sections)(symbol.st_shndx)
        )
        info_bits = (
            elf.SYMBOL_TYPE._replace(meaning=named(tree.symbol_types)),
            elf.SYMBOL_BINDING._replace(meaning=named(names.SYMBOL_BINDINGS)),
        )
        yield from layout.fields(
            tree.elf.content(self._section),
            index * layout.size,
            texts={"st_name": name or "no name", "st_shndx": place},
            links={"st_shndx": tree.section_link(section) if section else None},
            bits={"st_info": info_bits, "st_other": tree.symbol_other_bits(symbol)},
        )
