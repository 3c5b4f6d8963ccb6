"""A cubin's kernels and their resources. A large library runs this 100,000 times: keep it lean."""

import re
from collections.abc import Container, Iterator
from itertools import compress, count
from struct import Struct
from sys import intern

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.nvidia.cubin import elf_file as cubin
from elfgpu_core.formats.nvidia.cubin.kernel_attributes import read_attributes
from elfgpu_core.formats.nvidia.nv_info import reader as records
from elfgpu_core.model import KernelFacts
from elfgpu_core.model.image import Code
from elfgpu_core.model.kernel import KernelRow

_RESERVED_SHARED_BYTES = 1024
_FIRST_SM_THAT_COUNTS_RESERVED = 90
_FIRST_TOOLKIT_THAT_MARKS_SPILLS = 128
_MOST_CALLEES_FOLLOWED = 1000
_SHARED_PREFIX = b".nv.shared."
_SHARED_TYPES = frozenset((elf.SHT_NOBITS, cubin.SHT_CUDA_SHARED, elf.SHT_PROGBITS))
_SECTION_COLUMNS = ("sh_name", "sh_type", "sh_flags", "sh_offset", "sh_size", "sh_info")
_IS_ENTRY_POINT = bytes(map(cubin.ENTRY_POINT.of, range(256)))  # by st_other
# Nearly all of a module's own records are a header, a symbol and a value, and are read as a table.
_SYMBOL_RECORDS, _SYMBOL_RECORD = (
    re.compile(rb"(?:\x04.\x08\0.{8})++", re.DOTALL),
    Struct("<xB2xII"),
)


class KernelReader:
    """A function goes by its `symbol` index, or by `text`, the index of its code section."""

    def __init__(self, file: cubin.CubinElf) -> None:
        self.file, self.data = file, file.span.read()
        self.is_linked, self._is_abi8 = file.header.e_type != elf.ET_REL, file.is_abi8
        self._allowance = file.allowance("kernels")
        self._reserved = _RESERVED_SHARED_BYTES if file.sm >= _FIRST_SM_THAT_COUNTS_RESERVED else 0
        columns = file.layouts.section.arrays(file.section_table, *_SECTION_COLUMNS)
        name_offsets, types, self._flags, self._offsets, self._sizes, self._owners = columns
        # The indexes of sections, by `text`. That is 0 for the module's own.
        self._info_sections: dict[int, int] = {}
        self.shared_sections: dict[int, int] = {}
        names, owners, info = file.section_strings, self._owners, cubin.SHT_CUDA_INFO
        letter_at, letter, last = len(".nv."), ord("s"), len(names) - len(_SHARED_PREFIX)
        for index, kind in enumerate(types):
            if kind == info:
                self._info_sections[owners[index]] = index
            elif (
                kind in _SHARED_TYPES
                and (at := name_offsets[index]) <= last
                and names[at + letter_at] == letter  # rules most out, at a third of the cost
                and names.startswith(_SHARED_PREFIX, at)
            ):
                self.shared_sections[owners[index]] = index
        # By `symbol`.
        self._registers: dict[int, int] = {}
        self._frames: dict[int, int] = {}
        self.stacks: dict[int, int] = {}
        self._callees: dict[int, set[int]] = {}

    def kernels(self) -> Iterator[KernelRow | str]:
        file, table = self.file, self.file.symbol_table
        if table is None:
            raise FormatError("the cubin has no symbol table")
        try:
            self._read_module_records()
        except FormatError as error:
            yield f".nv.info: {error}"
        if not self.is_linked:
            self._callees = _callees(file)
        names = file.strings(table.sh_link)
        others, name_of = self._info_sections.keys() - {0}, self._allowance.string
        if not (entries := _entry_symbols(file, table)):
            file.extent()  # raises where the tables only seem empty, since they are damaged
        for index, name_at, section in entries:
            name = intern(name_of(names, name_at))
            try:
                text = file.extended_index(index) if section == elf.SHN_XINDEX else section
                others.discard(text)
                kernel = self._kernel(name, index, text)
            except FormatError as error:
                yield f"kernel {name}: {error}"
                kernel = KernelFacts(name, self._registers.get(index), symbol_index=index)
            if not name:
                yield f"symbol {index} is a kernel, but has no name"
            yield kernel
        for text in sorted(others):
            if any(self.records_of(text, (records.PARAM_CBANK,))):
                yield f"section {text} holds a kernel, but the symbol table has none there"
                break

    def records_of(self, text: int, only: Container[int]) -> Iterator[records.Record]:
        start, end = self._extent(text)
        self._allowance.spend(end - start)
        return records.walk(self.data, start, end, 0, only)

    def _extent(self, text: int) -> tuple[int, int]:
        if (section := self._info_sections.get(text)) is None:
            return 0, 0
        start, size = self._offsets[section], self._sizes[section]
        if start + size > len(self.data):
            raise FormatError(f"the attributes at offset {start:#x} run past the end of the cubin")
        return start, start + size

    def _read_module_records(self) -> None:
        tables = {
            records.REGCOUNT: self._registers,
            records.FRAME_SIZE: self._frames,
            records.MIN_STACK_SIZE: self.stacks,
        }
        start, end = self._extent(0)
        if run := _SYMBOL_RECORDS.match(self.data, start, end):
            for attribute, symbol, value in _SYMBOL_RECORD.iter_unpack(run[0]):
                if attribute in tables:
                    tables[attribute][symbol] = value
            start = run.end()
        for record in records.walk(self.data, start, end, 0, tables):
            symbol, value = records.symbol_value(self.data, record)
            tables[record[2]][symbol] = value

    def _kernel(self, name: str, symbol: int, text: int) -> KernelRow:
        data, sizes = self.data, self._sizes
        if text >= len(sizes):
            raise FormatError(f"its code is in section {text}, but there are {len(sizes)}")
        code_offset, code_bytes = self._offsets[text], sizes[text]
        if code_offset + code_bytes > len(data):
            raise FormatError(f"its code at offset {code_offset:#x} runs past the end of the cubin")
        start, end = self._extent(text)
        self._allowance.spend(code_bytes + end - start)
        param_bytes, barriers, max_threads, required, spills = read_attributes(data, start, end)
        if barriers is None:
            barriers = 0 if self._is_abi8 else cubin.ABI7_BARRIERS.of(self._flags[text])
        # A frame holds local arrays as well as spills, and older toolkits don't tell them apart.
        are_spills_known = spills or self._frames.get(symbol) == 0 or self.marks_spills(text)
        link_may_add = symbol in self._callees and self._link_may_add(symbol)
        registers = self.own_registers(symbol, text)
        stack = self.stacks.get(symbol)
        shared = sizes[self.shared_sections[text]] if text in self.shared_sections else 0
        if shared >= self._reserved:
            shared -= self._reserved
        to_shared = 0
        if spills and shared and self.file.sm >= cubin.FIRST_SM_WITH_WIDE_INSTRUCTIONS:
            opcodes = bytes([data[code_offset + at] for at in spills if at < code_bytes])
            to_shared = opcodes.count(records.STS) + opcodes.count(records.LDS)
        return (  # in the order of `KernelFacts`
            name,
            None if link_may_add else registers,
            shared if self.is_linked else None,  # the link lays out shared memory
            None if stack == records.UNBOUNDED else stack,
            code_bytes,
            param_bytes if text in self._info_sections else None,
            len(spills) - to_shared if are_spills_known else None,
            code_offset,
            symbol,
            max_threads,
            barriers,
            to_shared,
            required,
        )

    def own_registers(self, symbol: int, text: int) -> int | None:
        """Without those that a link may add for its callees."""
        if symbol in self._registers:
            return self._registers[symbol]
        return cubin.TEXT_REGISTERS.of(self._owners[text]) or None

    def marks_spills(self, text: int) -> bool:
        for record in self.records_of(text, (records.CUDA_API_VERSION,)):
            toolkit = int.from_bytes(records.payload(self.data, record), "little")
            return toolkit >= _FIRST_TOOLKIT_THAT_MARKS_SPILLS
        return False

    def _link_may_add(self, kernel: int) -> bool:
        """The link gives a kernel the registers of its largest callee, in any object file."""
        own, reached, waiting = self._registers.get(kernel, 0), {kernel}, [kernel]
        while waiting and len(reached) < _MOST_CALLEES_FOLLOWED:
            for callee in self._callees.get(waiting.pop(), set()) - reached:
                if self._registers.get(callee, own + 1) > own:
                    return True
                reached.add(callee)
                waiting.append(callee)
        return bool(waiting)


def _entry_symbols(file: cubin.CubinElf, table: elf.Section) -> list[tuple[int, int, int]]:
    """The index, name offset and section of each kernel that the cubin defines."""
    symbols, members = file.content(table, ".symtab"), ("st_name", "st_info", "st_shndx")
    names, infos, sections, others = file.layouts.symbol.arrays(symbols, *members, "st_other")
    type_mask = elf.SYMBOL_TYPE.mask
    return [
        (index, names[index], sections[index])
        for index in compress(count(), bytes(others).translate(_IS_ENTRY_POINT))
        if sections[index] and infos[index] & type_mask == elf.STT_FUNC
    ]


def code_of_kernels(file: cubin.CubinElf) -> Iterator[Code]:
    if table := file.symbol_table:
        offsets, sizes = file.layouts.section.arrays(file.section_table, "sh_offset", "sh_size")
        names, allowance = file.strings(table.sh_link), file.allowance("kernels")
        for index, name_at, section in _entry_symbols(file, table):
            text = file.extended_index(index) if section == elf.SHN_XINDEX else section
            offset, size = (offsets[text], sizes[text]) if text < len(sizes) else (0, 0)
            allowance.spend(min(size, file.span.size))  # whoever asks goes on to hash it
            yield allowance.string(names, name_at), offset, size


def _callees(file: cubin.CubinElf) -> dict[int, set[int]]:
    """By symbol index. An indirect call counts as one to symbol 0, of which nothing is known."""
    found: dict[int, set[int]] = {}
    for section in file.sections_of_type(cubin.SHT_CUDA_CALLGRAPH):
        group = 0
        for function, other in records.CALL.read_all(file.content(section, ".nv.callgraph")):
            if function == 0:
                group = other
            elif group in (records.DIRECT_CALLS, records.INDIRECT_CALLS):
                found.setdefault(function, set()).add(other if group == records.DIRECT_CALLS else 0)
    return found
