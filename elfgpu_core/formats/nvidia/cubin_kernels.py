"""A cubin's kernels and their resources. A large library runs this 100,000 times: keep it lean."""

from collections.abc import Iterator

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.nvidia import cubin_elf as cubin
from elfgpu_core.formats.nvidia import records
from elfgpu_core.model import KernelFacts
from elfgpu_core.span import c_string

RESERVED_SHARED_BYTES = 1024
_FIRST_SM_THAT_COUNTS_RESERVED = 90
_FIRST_TOOLKIT_THAT_MARKS_SPILLS = 128
_SHARED_PREFIX = b".nv.shared."
_SHARED_TYPES = (elf.SHT_NOBITS, cubin.SHT_SHARED, elf.SHT_PROGBITS)
_SECTION_COLUMNS = ("sh_name", "sh_type", "sh_flags", "sh_offset", "sh_size", "sh_info")
_KERNEL_ATTRIBUTES = frozenset(
    (
        records.MAX_THREADS,
        records.REQNTID,
        records.CBANK_PARAM_SIZE,
        records.CUDA_API_VERSION,
        records.NUM_BARRIERS,
        records.ANNOTATIONS,
    )
)


class KernelReader:
    def __init__(self, file: cubin.CubinElf) -> None:
        self._file = file
        self._data = file.span.read()
        self._is_linked = file.header.e_type != elf.ET_REL
        self._sections = list(file.layouts.section.columns(file.section_table, *_SECTION_COLUMNS))
        # By the index of the function's .text section, which is 0 for the module's own.
        self._info: dict[int, tuple[int, int]] = {}
        self._shared: dict[int, int] = {}
        names = file.section_strings
        for name, kind, _, offset, size, owner in self._sections:
            if kind == cubin.SHT_INFO:
                self._info[owner] = (offset, offset + size)
            elif kind in _SHARED_TYPES and names.startswith(_SHARED_PREFIX, name):
                self._shared[owner] = size
        # By symbol index.
        self._registers: dict[int, int] = {}
        self._frames: dict[int, int] = {}
        self._stacks: dict[int, int] = {}
        self._callers: set[int] = set()

    def kernels(self) -> Iterator[KernelFacts | str]:
        file, table = self._file, self._file.symbol_table
        if table is None:
            raise FormatError("the cubin has no symbol table")
        try:
            self._read_module_records()
        except FormatError as error:
            yield f".nv.info: {error}"
        if not self._is_linked:
            self._callers = callers(file)
        names, entry_point = file.strings(table.sh_link), cubin.ENTRY_POINT.mask
        columns = ("st_name", "st_info", "st_other", "st_shndx")
        symbols = file.layouts.symbol.columns(file.content(table, ".symtab"), *columns)
        for index, (name_at, info, other, section) in enumerate(symbols):
            if other & entry_point and section and elf.SYMBOL_TYPE.of(info) == elf.STT_FUNC:
                name = c_string(names, name_at)
                try:
                    text = file.extended_index(index) if section == elf.SHN_XINDEX else section
                    yield self._kernel(name, index, text)
                except FormatError as error:
                    yield f"kernel {name}: {error}"
                    yield KernelFacts(name, self._registers.get(index), symbol_index=index)

    def _records(self, text: int) -> Iterator[records.Record]:
        start, end = self._info.get(text, (0, 0))
        if end > len(self._data):
            raise FormatError(f"the attributes at offset {start:#x} run past the end of the cubin")
        return records.walk(self._data, start, end)

    def _read_module_records(self) -> None:
        tables = {
            records.REGCOUNT: self._registers,
            records.FRAME_SIZE: self._frames,
            records.MIN_STACK_SIZE: self._stacks,
        }
        data, layout = self._data, records.SYMBOL_VALUE
        read_pair = layout.selector("symbol", "value").unpack_from
        for record in self._records(0):
            if (table := tables.get(record[2])) is not None:
                symbol, value = read_pair(records.payload(data, record, layout.size))
                table[symbol] = value

    def _kernel(self, name: str, symbol: int, text: int) -> KernelFacts:
        if text >= len(self._sections):
            raise FormatError(f"its code is in section {text}, but there are {len(self._sections)}")
        _, _, flags, code_offset, code_bytes, text_info = self._sections[text]
        if code_offset + code_bytes > len(self._data):
            raise FormatError(f"its code at offset {code_offset:#x} runs past the end of the cubin")
        data = self._data
        param_bytes, spills, toolkit, max_threads = 0, 0, 0, None
        barriers = 0 if self._file.is_abi8 else cubin.ABI7_BARRIERS.of(flags)
        for record in self._records(text):
            attribute = record[2]
            if attribute not in _KERNEL_ATTRIBUTES:
                continue
            if attribute == records.CBANK_PARAM_SIZE:
                param_bytes = record[3]
            elif attribute == records.CUDA_API_VERSION:
                toolkit = int.from_bytes(records.payload(data, record), "little")
            elif attribute == records.NUM_BARRIERS:
                barriers = record[3]
            elif attribute == records.ANNOTATIONS:
                items = records.annotations(records.payload(data, record))
                spills += sum(item.kind == records.SPILL for item in items)
            else:
                x, y, z = records.SHAPE.unpack(records.payload(data, record, records.SHAPE.size))
                max_threads = x * y * z
        # A frame holds local arrays as well as spills, and older toolkits don't tell them apart.
        may_hide_spills = self._frames.get(symbol) != 0 and not spills
        spills_unknown = may_hide_spills and toolkit < _FIRST_TOOLKIT_THAT_MARKS_SPILLS
        registers = self._registers.get(symbol, cubin.TEXT_REGISTERS.of(text_info) or None)
        stack = self._stacks.get(symbol)
        return KernelFacts(
            name,
            None if symbol in self._callers else registers,  # the link adds its callees' needs
            self._shared_bytes(text),
            None if stack == records.UNBOUNDED else stack,
            code_bytes,
            param_bytes if text in self._info else None,
            None if spills_unknown else spills,
            code_offset,
            symbol,
            max_threads,
            barriers,
        )

    def _shared_bytes(self, text: int) -> int | None:
        if not self._is_linked:
            return None  # the link lays out shared memory
        size = self._shared.get(text, 0)
        if size >= RESERVED_SHARED_BYTES and self._file.sm >= _FIRST_SM_THAT_COUNTS_RESERVED:
            return size - RESERVED_SHARED_BYTES
        return size


def callers(file: cubin.CubinElf) -> set[int]:
    """The symbols of the functions that call another, directly or not."""
    found = set()
    for section in file.sections_of_type(cubin.SHT_CALLGRAPH):
        group = 0
        for function, other in records.CALL.read_all(file.content(section, ".nv.callgraph")):
            if function == 0:
                group = other
            elif group in (records.DIRECT_CALLS, records.INDIRECT_CALLS):
                found.add(function)
    return found
