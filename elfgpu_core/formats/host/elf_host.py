"""An ELF library, executable or object file: a program for the CPU, with GPU code in sections.

    ELF header | .text | .nv_fatbin or .hip_fatbin | .nvFatBinSegment | ... | section headers
                         ^ fatbins or bundles        wrappers, each of which points to one

Source: the System V ABI for ELF; the names of the GPU sections are measured.
See docs/formats/host.md and docs/formats/elf.md.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from struct import Struct
from typing import Any

from elfgpu_core.decoding.layout import Layout
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts
from elfgpu_core.formats.elf.index import section_steps
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.formats.host.reader import Host
from elfgpu_core.formats.host.sections import PointerTarget, Section, Symbol
from elfgpu_core.model import Location
from elfgpu_core.model.kinds import HostRole
from elfgpu_core.model.probe import Named, Probe
from elfgpu_core.storage.span import Span, mentioned_string

_DATA_TYPES = (layouts.SHT_PROGBITS, layouts.SHT_NOTE)
_SYMBOL_TYPES = (layouts.SHT_SYMTAB, layouts.SHT_SYMTAB_SHNDX)
_FIRST_VENDOR_TYPE, _GNU_TYPES = 0x6000_0000, range(0x6FFF_FFF5, 0x7000_0000)
_TABLE_NAMES = (".debug_", ".zdebug_", ".eh_frame", ".gcc_except_table", ".ARM.ex", ".stab")
_DEBUG_NAME = re.compile(r"(\.rela?|\.crel)?(\.gnu\.debuglto_)?\.(z?debug_|stab|gdb_index)")
_MOST_SEGMENTS = 64  # to search for each pointer
_FILE_TYPES = {1: "object", 2: "executable", 3: "shared object", 4: "core dump"}


def _is_table(name: str, section_type: int) -> bool:
    is_vendors = section_type >= _FIRST_VENDOR_TYPE and section_type not in _GNU_TYPES
    return name.startswith(_TABLE_NAMES) or not (section_type in _DATA_TYPES or is_vendors)


class ElfHost(Host):
    kind = "elf"

    def __init__(self, location: Location) -> None:
        self.elf = Elf(location.span)
        self.is_object = self.elf.header.e_type == layouts.ET_REL
        self.is_32_bit, self.byte_order = self.elf.layouts.is_32_bit, self.elf.layouts.byte_order
        self.cpu = layouts.MACHINES.get(self.elf.header.e_machine)
        super().__init__(location)

    def _read_sections(self) -> list[Section]:
        file, sections = self.elf, []
        if not file.section_count:
            file.extent()  # raises where the segments are cut short
        rows = zip(file.sections, file.section_names, section_steps(file), strict=True)
        for index, (header, name, step) in enumerate(rows):
            stored = header.sh_size if file.has_bytes(header.sh_type, header.sh_flags) else 0
            place = (header.sh_offset, stored)
            section = self._section(index, name, step, place, header.sh_addr, header.sh_size)
            sections.append(section._replace(is_table=_is_table(name, header.sh_type)))
        return sections[1:]

    def _doubt(self) -> str | None:
        header = self.elf.header
        is_stripped = not (header.e_shoff or header.e_shnum or header.e_shstrndx)
        if header.e_ehsize != self.elf.header_span.size:
            return f"the ELF header is damaged: it states its own size as {header.e_ehsize}"
        if not self.sections and not (is_stripped and header.e_phoff and header.e_phnum):
            return "the ELF header is damaged: it leads to no section table"
        return super()._doubt()

    def offset_of(self, address: int) -> int | None:
        """By the segments too, since a damaged section table is what this may have to show."""
        if (offset := super().offset_of(address)) is None and address:
            with suppress(FormatError):
                if self.elf.header.e_phnum <= _MOST_SEGMENTS:
                    return self.elf.loaded_at(address, 1).start
        return offset

    def describe(self) -> str:
        header = self.elf.header
        kind = _FILE_TYPES.get(header.e_type, f"file of type {header.e_type}")
        machine = layouts.MACHINES.get(header.e_machine, f"machine {header.e_machine}")
        order = "little" if self.byte_order == "<" else "big"
        return f"ELF {kind}, {machine}, {32 if self.is_32_bit else 64}-bit, {order}-endian"

    def host_tables(self) -> Iterator[tuple[HostRole, Span]]:
        headers = {section.number: self.elf.sections[section.number] for section in self.sections}
        names = {h.sh_link for h in headers.values() if h.sh_type == layouts.SHT_SYMTAB}
        for section in self.sections:
            is_symbols = headers[section.number].sh_type in _SYMBOL_TYPES
            if _DEBUG_NAME.match(section.name):
                yield HostRole.DEBUG, section.span
            elif is_symbols or section.number in names:
                yield HostRole.SYMBOLS, section.span

    def find_names(self, probe: Probe) -> Iterator[Named]:
        from elfgpu_core.formats.elf.search import find_names

        return find_names(self.elf, probe)

    def symbols(self) -> Iterator[Symbol]:
        file = self.elf
        if not (table := file.symbol_table):
            return
        names, allowance = file.strings(table.sh_link), file.allowance("names of the symbols")
        for symbol in file.symbols(table):
            is_placed = 0 < symbol.st_shndx < min(file.section_count, layouts.SHN_LORESERVE)
            name = allowance.string(names, symbol.st_name) if is_placed else ""
            if name and not name.startswith("$"):  # ARM marks code and data with $x and $d
                base = 0 if self.is_object else file.sections[symbol.st_shndx].sh_addr
                yield Symbol(symbol.st_shndx, symbol.st_value - base, symbol.st_size, name)

    def relocated(self, section: Section) -> dict[int, PointerTarget]:
        from elfgpu_core.formats.elf.table_layouts import table_layouts

        file, tables = self.elf, table_layouts(self.is_32_bit, self.byte_order)
        word, targets = Struct(self.byte_order + ("I" if self.is_32_bit else "Q")), {}
        base = 0 if self.is_object else section.address
        last = base + section.span.size - word.size
        for header in file.sections_of_type(layouts.SHT_RELA, layouts.SHT_REL):
            if self.is_object and header.sh_info != section.number:
                continue
            has_addends = header.sh_type == layouts.SHT_RELA
            layout: Layout[Any] = tables.rela if has_addends else tables.rel
            records = file.content(header, "a relocation table")
            (places,) = layout.arrays(records, "r_offset")
            for index in [index for index, place in enumerate(places) if base <= place <= last]:
                record = layout.read(records, index * layout.size)
                at, symbol = record.r_offset - base, tables.relocation_symbol.of(record.r_info)
                (in_place,) = word.unpack(section.span.read(at, word.size))
                addend = record.r_addend if has_addends else in_place
                targets[at] = self._pointer_target(header.sh_link, symbol, addend)
        return targets

    def _pointer_target(self, table_index: int, symbol_index: int, addend: int) -> PointerTarget:
        if not symbol_index:
            return PointerTarget(self.offset_of(addend))
        file, layout = self.elf, self.elf.layouts.symbol
        table = file.section(table_index)
        symbol = layout.read(file.content(table, "a symbol table"), symbol_index * layout.size)
        if not symbol.st_shndx:
            name = mentioned_string(file.strings(table.sh_link), symbol.st_name)
            return PointerTarget(None, name)
        if not self.is_object:
            return PointerTarget(self.offset_of(symbol.st_value + addend))
        index = symbol.st_shndx
        if index == layouts.SHN_XINDEX:
            index = file.extended_index(symbol_index)
        section_start = self.span.start + file.section(index).sh_offset
        return PointerTarget(section_start + symbol.st_value + addend)
