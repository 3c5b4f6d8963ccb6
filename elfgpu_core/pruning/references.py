"""Everything in an ELF file that leads into one of its sections, and how to make it follow a move.

A *position* is an address, or in an object file an offset in the section.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from struct import Struct
from typing import NamedTuple

from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.formats.elf.table_layouts import table_layouts
from elfgpu_core.formats.host.sections import GPU_SECTIONS, WRAPPER_SECTIONS
from elfgpu_core.lazy import once
from elfgpu_core.storage.joined import Edit, overwrite
from elfgpu_core.workers.meanwhile import meanwhile

# R_X86_64_64 and _RELATIVE; R_AARCH64_ABS64 and _RELATIVE. All store a whole address.
_POINTER_TYPES = {elf.EM_X86_64: (1, 8), elf.EM_AARCH64: (257, 1027)}
# SHT_REL, SHT_CREL and Android's packed tables.
_UNREAD_RELOCATIONS = (elf.SHT_REL, 0x4000_0014, 0x6000_0001, 0x6000_0002, 0x6FFF_FF00)
_WORD = Struct("<Q")

# Of the symbols in one section: by the file offset of their table, then by their number.
SymbolPositions = dict[int, dict[int, int]]


class Move(NamedTuple):
    """Where each position goes, and the new size of what starts there if that is known."""

    position: Callable[[int], int]
    size: Callable[[int, int], int] = lambda _position, size: size


class Reference(NamedTuple):
    target: int  # a position
    what: str
    follow: Callable[[Move], list[Edit]] | None = None  # None where it can't be changed
    is_symbol: bool = False
    may_be_chance: bool = False  # bytes that look like an instruction may be part of another


class References:
    def __init__(self, file: Elf) -> None:
        self._file = file
        self._is_object = file.header.e_type == elf.ET_REL
        self._tables = table_layouts(file.layouts.is_32_bit, file.layouts.byte_order)
        self._found_ahead: Callable[[], dict[range, list[int]]] = dict

    @contextmanager
    def searching_code_ahead(self, jobs: int | None) -> Iterator[None]:
        """For references to the GPU sections, which takes as long as choosing the images."""

        def search() -> dict[range, list[int]]:
            names = enumerate(self._file.section_names)
            wanted = [self._positions_of(index) for index, name in names if name in GPU_SECTIONS]
            return {inside: list(self._targets_of_code(inside)) for inside in wanted}

        with meanwhile(search, self._file.span.size, jobs) as self._found_ahead:
            yield

    @property
    def blind_spot(self) -> str | None:
        """Why there may be references that `into` does not find."""
        file = self._file
        is_known = file.header.e_machine in _POINTER_TYPES and not file.layouts.is_32_bit
        if not is_known or file.layouts.byte_order != "<":
            return "references are followed only in x86-64 and AArch64 files"
        if any(file.sections_of_type(*_UNREAD_RELOCATIONS)):
            return "its relocations are in a form that is not read"
        return None

    def start_of(self, index: int) -> int:
        return 0 if self._is_object else self._file.sections[index].sh_addr

    def _positions_of(self, index: int) -> range:
        start = self.start_of(index)
        return range(start, start + self._file.sections[index].sh_size)

    def into(self, index: int, starts: Collection[int]) -> Iterator[Reference]:
        """`starts` are the positions of the things in the section."""
        inside = self._positions_of(index)
        positions: SymbolPositions = {}
        for table, number, at, symbol in self._symbols_in(index):
            positions.setdefault(table.sh_offset, {})[number] = symbol.st_value
            follow = partial(_moved_symbol, at, symbol)
            yield Reference(symbol.st_value, "a symbol", follow, is_symbol=True)
        yield from self._relocations(index, inside, positions)
        if not self._is_object:
            yield from self._packed_relocations(inside)
            yield from self._from_code(inside)
        if self._file.header.e_type == elf.ET_EXEC and starts:
            yield from self._absolute(starts)

    # Symbols

    def _symbol_at(self, table: elf.Section, number: int) -> tuple[int, elf.Symbol]:
        at = table.sh_offset + number * elf.SYMBOL.size
        return at, elf.SYMBOL.read(self._file.span, at)

    def _section_of(self, stated: int, number: int) -> int:
        return self._file.extended_index(number) if stated == elf.SHN_XINDEX else stated

    def _symbols_in(self, index: int) -> Iterator[tuple[elf.Section, int, int, elf.Symbol]]:
        """The table, number, file offset and record of each."""
        for table in self._file.sections_of_type(elf.SHT_SYMTAB, elf.SHT_DYNSYM):
            content = self._file.content(table)
            for number in elf.SYMBOL.indexes_with(content, "st_shndx", index, elf.SHN_XINDEX):
                at, symbol = self._symbol_at(table, number)
                if self._section_of(symbol.st_shndx, number) == index:
                    yield table, number, at, symbol

    # Relocations

    def _relocations(
        self, index: int, inside: range, positions: SymbolPositions
    ) -> Iterator[Reference]:
        file, layout = self._file, self._tables.rela
        start, stop = inside.start, inside.stop
        pointer_types = _POINTER_TYPES[file.header.e_machine]
        for header in file.sections_of_type(elf.SHT_RELA):
            table = file.section(header.sh_link)
            own = positions.get(table.sh_offset, {}) if header.sh_link else {}
            is_for_section = header.sh_info == index if self._is_object else True
            rows = layout.columns(file.content(header), "r_offset", "r_info", "r_addend")
            for number, (place, info, addend) in enumerate(rows):
                if start <= place < stop and is_for_section:
                    yield Reference(place, "a relocation of its own bytes")
                symbol = info >> 32
                if symbol in own:
                    base = own[symbol]
                elif not symbol and start <= addend < stop and not self._is_object:
                    base = None
                else:
                    continue
                target, at = (base or 0) + addend, header.sh_offset + number * layout.size
                is_pointer = info & 0xFFFF_FFFF in pointer_types
                follow = partial(self._moved_relocation, at, base) if is_pointer else None
                yield Reference(target, "a relocation", follow)

    def _moved_relocation(self, at: int, base: int | None, move: Move) -> list[Edit]:
        """`base` is the position of its symbol, which moves by itself."""
        layout = self._tables.rela
        record = layout.read(self._file.span, at)
        old = (base or 0) + record.r_addend
        new = move.position(old)
        addend = new if base is None else new - move.position(base)
        edits = [overwrite(at, layout.pack(record._replace(r_addend=addend)))]
        if not self._is_object:  # GNU ld also stores the value, and tools read that
            word = self._file.loaded_at(record.r_offset, _WORD.size)
            if word.read() == _WORD.pack(old):
                edits += _moved_word(word.start - self._file.span.start, old, move)
        return edits

    @once
    def _packed_pointers(self) -> list[tuple[int, int]]:
        """The file offset and the value of each pointer that SHT_RELR lists."""
        places: list[int] = []
        for header in self._file.sections_of_type(elf.SHT_RELR):
            following = 0
            for (word,) in _WORD.iter_unpack(self._file.content(header).read()):
                if word & 1:  # a bitmap of the next 63 words
                    places += (following + 8 * bit for bit in range(63) if word >> bit + 1 & 1)
                    following += 8 * 63
                else:
                    places.append(word)
                    following = word + 8
        words = (self._file.loaded_at(place, _WORD.size) for place in places)
        return [(w.start - self._file.span.start, _WORD.unpack(w.read())[0]) for w in words]

    def _packed_relocations(self, inside: range) -> Iterator[Reference]:
        for at, target in self._packed_pointers:
            if target in inside:
                yield Reference(target, "a relocation", partial(_moved_word, at, target))

    # What no table lists

    def _loaded_sections(self) -> Iterator[tuple[str, elf.Section]]:
        for name, section in zip(self._file.section_names, self._file.sections, strict=True):
            is_data = section.sh_type == elf.SHT_PROGBITS and name not in GPU_SECTIONS
            if is_data and section.sh_flags & elf.SHF_ALLOC:
                yield name, section

    def _from_code(self, inside: range) -> Iterator[Reference]:
        is_x86 = self._file.header.e_machine == elf.EM_X86_64
        ahead = self._found_ahead()
        for target in ahead[inside] if inside in ahead else self._targets_of_code(inside):
            yield Reference(target, "the host's code", may_be_chance=is_x86)

    def _targets_of_code(self, inside: range) -> Iterator[int]:
        from elfgpu_core.pruning.code_references import aarch64_targets, x86_64_targets

        file = self._file
        got = file.find_section(".got.plt") or file.find_section(".got")
        for _, section in self._loaded_sections():
            if section.sh_flags & elf.SHF_EXECINSTR:
                code, address = file.content(section), section.sh_addr
                if file.header.e_machine == elf.EM_X86_64:
                    yield from x86_64_targets(
                        code, address, inside, got and got.sh_addr % (1 << 63)
                    )
                else:
                    yield from aarch64_targets(code, address, inside)

    def _absolute(self, starts: Collection[int]) -> Iterator[Reference]:
        """A program that is not position-independent has bare addresses. Those in the wrappers
        are surely pointers; any other may be a number, which must not be changed."""
        from elfgpu_core.pruning.code_references import absolute_places

        for name, section in self._loaded_sections():
            content = self._file.content(section)
            for at, target in absolute_places(content, starts):
                is_pointer = at % _WORD.size == 0 and content.peek(at, 8) == _WORD.pack(target)
                if name in WRAPPER_SECTIONS and is_pointer:
                    follow = partial(_moved_word, section.sh_offset + at, target)
                    yield Reference(target, "a wrapper", follow)
                else:
                    yield Reference(target, f"a value in {name}")


def _moved_symbol(at: int, symbol: elf.Symbol, move: Move) -> list[Edit]:
    value, size = move.position(symbol.st_value), move.size(symbol.st_value, symbol.st_size)
    return [overwrite(at, elf.SYMBOL.pack(symbol._replace(st_value=value, st_size=size)))]


def _moved_word(at: int, target: int, move: Move) -> list[Edit]:
    return [overwrite(at, _WORD.pack(move.position(target)))]
