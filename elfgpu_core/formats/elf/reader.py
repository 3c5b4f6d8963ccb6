"""ELF: the format of cubins, AMD code objects, and the Linux libraries that hold them.

    +------------+-----------------+----------+-----+----------+-----------------+
    | ELF header | program headers | section  | ... | section  | section headers |
    +------------+-----------------+----------+-----+----------+-----------------+
      e_phoff ---^                                  e_shoff ---^

Only the header has a fixed place. Each table is read when it is first needed, in any class and
byte order. Source: the System V gABI. See docs/formats/elf.md.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from struct import Struct
from typing import NamedTuple, Self

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.lazy import once
from elfgpu_core.storage.limits import Allowance, most_records, too_many
from elfgpu_core.storage.span import Span, align, c_string, decode


class Note(NamedTuple):
    span: Span
    owner: str
    type: int
    owner_span: Span
    descriptor: Span


def note_boundary(alignment: int) -> int:
    return 8 if alignment == 8 else 4


class Elf:
    # Why a table is missing from a `salvaged` file, by the name of its node.
    losses: Mapping[str, str] = {}

    def __init__(self, span: Span, machine: int | None = None) -> None:
        self.span = span
        self.ident = ident = elf.IDENT.read(span)
        if ident.ei_magic != elf.MAGIC:
            found = ident.ei_magic.hex(" ")
            raise FormatError(f"no ELF magic at offset {span.start:#x}, but {found}")
        if ident.ei_class not in (1, 2) or ident.ei_data not in (1, 2):
            raise FormatError(
                f"the ELF header at offset {span.start:#x} has class {ident.ei_class} and "
                f"byte order {ident.ei_data}, where each must be 1 or 2"
            )
        self.layouts = elf.layouts(ident.ei_class == 1, "<" if ident.ei_data == 1 else ">")
        self.header = self.layouts.header.read(span, elf.IDENT.size)
        if machine not in (None, self.header.e_machine):
            raise FormatError(
                f"the ELF header has e_machine {self.header.e_machine}, not {machine}"
            )
        self._strings: dict[int, bytes] = {}

    def salvaged(self) -> Self:
        """The same file, with each damaged table cut down to the records that can be read."""
        file, header, layouts, losses = copy(self), self.header, self.layouts, dict(self.losses)
        try:
            file.segment_table = self.segment_table
        except FormatError as error:
            losses["segments"] = str(error)
            file.segment_table = self._rest(header.e_phoff, header.e_phnum, layouts.segment.size)
        try:
            file.section_table = self.section_table
        except FormatError as error:
            losses["sections"] = str(error)
            file.section_table = self._rest(header.e_shoff, header.e_shnum, layouts.section.size)
        try:
            file.section_strings = file.section_strings
        except FormatError as error:
            losses.setdefault("sections", f"the section names can't be read: {error}")
            file.section_strings = b""
        file.losses = losses
        return file if losses else self

    def _rest(self, at: int, count: int, size: int) -> Span:
        there = self.span.clip(at, count * size)
        return there.sub(0, there.size - there.size % size)

    @property
    def header_span(self) -> Span:
        return self.span.sub(0, elf.IDENT.size + self.layouts.header.size)

    @once
    def _section_zero(self) -> elf.Section:
        """Holds the counts that do not fit in the header."""
        return self.layouts.section.read(self.span, self.header.e_shoff)

    def _table(self, at: int, count: int, stated_size: int, size: int, what: str) -> Span:
        if count and stated_size != size:
            raise FormatError(f"{what} has entries of {stated_size} bytes, where ELF has {size}")
        return self.span.sub(at if count else 0, count * size, what)

    @once
    def section_table(self) -> Span:
        header, size = self.header, self.layouts.section.size
        count = (header.e_shnum or self._section_zero.sh_size) if header.e_shoff else 0
        table = self._table(header.e_shoff, count, header.e_shentsize, size, "the section table")
        if count > most_records():
            raise too_many("sections")
        return table

    @once
    def segment_table(self) -> Span:
        header, size = self.header, self.layouts.segment.size
        count = header.e_phnum if header.e_phoff else 0
        return self._table(header.e_phoff, count, header.e_phentsize, size, "the program table")

    @property
    def section_count(self) -> int:
        return self.section_table.size // self.layouts.section.size

    @once
    def sections(self) -> list[elf.Section]:
        return self.layouts.section.read_all(self.section_table)

    @once
    def segments(self) -> list[elf.Segment]:
        return self.layouts.segment.read_all(self.segment_table)

    def section(self, index: int) -> elf.Section:
        if not 0 <= index < self.section_count:
            raise FormatError(f"section {index} is referred to, but there are {self.section_count}")
        return self.layouts.section.read(self.section_table, index * self.layouts.section.size)

    def section_at(self, address: int) -> int | None:
        """The index of the section that is loaded at this address."""
        for index, section in enumerate(self.sections):
            is_loaded = section.sh_flags & (elf.SHF_ALLOC | elf.SHF_TLS) == elf.SHF_ALLOC
            if is_loaded and 0 <= address - section.sh_addr < section.sh_size:
                return index
        return None

    def loaded_at(self, address: int, size: int, what: str = "data") -> Span:
        """The bytes of the file that a segment loads at this address."""
        for segment in self.segments:
            if segment.p_type == elf.PT_LOAD and 0 <= address - segment.p_vaddr < segment.p_filesz:
                return self.span.sub(address - segment.p_vaddr + segment.p_offset, size, what)
        raise FormatError(f"{what} is at address {address:#x}, which no segment loads")

    def has_bytes(self, section_type: int, flags: int) -> bool:
        return section_type not in (elf.SHT_NULL, elf.SHT_NOBITS)

    def content(self, section: elf.Section, what: str = "a section") -> Span:
        """The section's bytes in the file, which may be none."""
        if not self.has_bytes(section.sh_type, section.sh_flags) or not section.sh_size:
            return self.span.clip(section.sh_offset, 0)
        return self.span.sub(section.sh_offset, section.sh_size, what)

    def strings(self, index: int) -> bytes:
        if index not in self._strings:
            section = self.section(index)
            if index and not any(section):
                raise FormatError(
                    f"the header of section {index}, a string table, is only zeros, "
                    "as an unfinished download or copy leaves"
                )
            if section.sh_type != elf.SHT_STRTAB:
                raise FormatError(f"section {index} is used as a string table, but is none")
            self._strings[index] = self.content(section, "a string table").read()
        return self._strings[index]

    @once
    def section_strings(self) -> bytes:
        index = self.header.e_shstrndx
        if index == elf.SHN_XINDEX:
            index = self._section_zero.sh_link
        return self.strings(index) if index and self.section_count else b""

    @once
    def section_names(self) -> list[str]:
        name_at, strings = self.allowance("names of the sections").string, self.section_strings
        offsets = self.layouts.section.columns(self.section_table, "sh_name")
        return [name_at(strings, at) for (at,) in offsets]

    def allowance(self, what: str) -> Allowance:
        return Allowance(self.span.size, what)

    def held_bytes(self, section: elf.Section) -> int:
        """Nothing for one that does not fit, which is damage and no matter for a limit."""
        fits = section.sh_offset + section.sh_size <= self.span.size
        return section.sh_size if fits and self.has_bytes(section.sh_type, section.sh_flags) else 0

    def find_section(self, name: str) -> elf.Section | None:
        wanted, strings = name.encode() + b"\0", self.section_strings
        for index, (at,) in enumerate(self.layouts.section.columns(self.section_table, "sh_name")):
            if strings.startswith(wanted, at):
                return self.section(index)
        return None

    def indexes_of_type(self, *types: int) -> list[int]:
        return self.layouts.section.indexes_with(self.section_table, "sh_type", *types)

    def sections_of_type(self, *types: int) -> Iterator[elf.Section]:
        allowance = self.allowance("sections")
        for index in self.indexes_of_type(*types):
            allowance.spend(self.held_bytes(section := self.section(index)))
            yield section

    @once
    def symbol_table(self) -> elf.Section | None:
        """Found by type, since some linkers leave wrong links to it."""
        full = next(self.sections_of_type(elf.SHT_SYMTAB), None)
        table = full or next(self.sections_of_type(elf.SHT_DYNSYM), None)
        self.check_symbols(self.held_bytes(table) if table else 0)
        return table

    def check_symbols(self, table_size: int) -> None:
        """Only in an image: large programs do have millions."""
        is_image = self.header.e_machine in (elf.EM_CUDA, elf.EM_AMDGPU)
        if is_image and table_size > most_records() * self.layouts.symbol.size:
            raise too_many("symbols")

    def symbols(self, table: elf.Section) -> list[elf.Symbol]:
        return self.layouts.symbol.read_all(self.content(table, "a symbol table"))

    def undefined_symbols(self, table: elf.Section, symbol_type: int) -> list[str]:
        """The global ones of one type. A weak one may stay undefined."""
        names = self.strings(table.sh_link)
        wanted = (
            s for s in self.symbols(table) if not s.st_shndx and s.st_info == 0x10 | symbol_type
        )
        return [decode(names[s.st_name : s.st_name + 4096].partition(b"\0")[0]) for s in wanted]

    def extended_index(self, symbol_index: int) -> int:
        """The section of a symbol whose `st_shndx` is SHN_XINDEX."""
        if self._extended_indexes is None:
            raise FormatError(f"symbol {symbol_index} needs .symtab_shndx, which is missing")
        word = Struct(self.layouts.byte_order + "I")
        stored = self._extended_indexes.read(symbol_index * word.size, word.size, ".symtab_shndx")
        return int(word.unpack(stored)[0])

    @once
    def _extended_indexes(self) -> Span | None:
        section = next(self.sections_of_type(elf.SHT_SYMTAB_SHNDX), None)
        return self.content(section) if section else None

    def notes(self, span: Span, boundary: int = 4) -> Iterator[Note]:
        layout, at, left = self.layouts.note, 0, most_records()
        while at < span.size:
            if (left := left - 1) < 0:
                raise too_many("notes")
            header = layout.read(span, at)
            if not any(header):
                if span.skip_zeros(at) < span.size:
                    raise FormatError(f"the note at offset {span.start + at:#x} is only zeros")
                return
            owner = span.sub(at + layout.size, header.n_namesz, "a note's owner")
            descriptor_at = align(at + layout.size + header.n_namesz, boundary)
            descriptor = span.sub(min(descriptor_at, span.size), header.n_descsz, "a note")
            end = align(descriptor_at + header.n_descsz, boundary)
            whole = span.clip(at, end - at)
            yield Note(whole, c_string(owner.read()), header.n_type, owner, descriptor)
            at = end

    @property
    def goes_by_segments(self) -> bool:
        """Whether there are no sections, or too few left of them to find the notes."""
        is_cut = "sections" in self.losses and not any(self.sections_of_type(elf.SHT_NOTE))
        return is_cut or not self.section_count

    def note_areas(self) -> Iterator[tuple[int, Span, int]]:
        """Index, bytes and boundary of each note section, or else of each note segment."""
        allowance = self.allowance("notes")
        for index in self.indexes_of_type(elf.SHT_NOTE):
            allowance.spend(self.held_bytes(section := self.section(index)))
            boundary = note_boundary(section.sh_addralign)
            yield (index, self.content(section, "a note section"), boundary)
        for index, segment in enumerate(self.segments if self.goes_by_segments else ()):
            if segment.p_type == elf.PT_NOTE:
                span = self.span.sub(segment.p_offset, segment.p_filesz, "a note segment")
                allowance.spend(span.size)
                yield index, span, note_boundary(segment.p_align)

    def all_notes(self) -> Iterator[Note]:
        for _, span, boundary in self.note_areas():
            yield from self.notes(span, boundary)

    def extent(self) -> int:
        """The file's length: the furthest end of its tables and sections."""
        ends = [span.end for span in (self.header_span, self.section_table, self.segment_table)]
        extent = max(ends) - self.span.start
        members = ("sh_type", "sh_flags", "sh_offset", "sh_size")
        for kind, flags, offset, size in self.layouts.section.columns(self.section_table, *members):
            if offset + size > extent and size and self.has_bytes(kind, flags):
                extent = offset + size
        if not self.section_count:
            extent = max([extent, *(s.p_offset + s.p_filesz for s in self.segments)])
        return self.span.sub(0, extent, "the ELF file").size
