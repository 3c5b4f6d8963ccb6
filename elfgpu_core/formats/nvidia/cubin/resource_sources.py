"""Where a cubin stores each of a kernel's resources, and what there is to say about its value."""

from contextlib import suppress
from typing import NamedTuple

from elfgpu_core.decoding.layout import in_bytes
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.nvidia.cubin.kernel_attributes import ATTRIBUTES
from elfgpu_core.formats.nvidia.cubin.kernels import KernelReader
from elfgpu_core.formats.nvidia.nv_info import reader as records
from elfgpu_core.model import KernelFacts

_UNTIL_LINKED = "unknown until the cubin is linked"
_OF_THE_MODULE = (records.REGCOUNT, records.FRAME_SIZE, records.MIN_STACK_SIZE)

Place = tuple[int, int]  # offset and size


class Source(NamedTuple):
    place: Place | None = None
    remark: str | None = None


class ResourceSources:
    """For the kernels that `reader` has read."""

    def __init__(self, reader: KernelReader) -> None:
        self._reader = reader
        self._module_places: dict[tuple[int, int], Place] = {}  # by symbol index and attribute
        value_at = records.SYMBOL_VALUE.members["value"].offset
        with suppress(FormatError):  # the reader has stopped at the same record
            for record in reader.records_of(0, _OF_THE_MODULE):
                symbol, _ = records.symbol_value(reader.data, record)
                self._module_places[symbol, record[2]] = records.value_bytes(record, value_at)

    def of(self, kernel: KernelFacts, symbol: int, text: int) -> dict[str, Source]:
        """By the key of each resource. `text` is the index of the kernel's code section."""
        places, remarks = self._places(symbol, text), self._remarks(kernel, symbol, text)
        if kernel.spill_sites is None and places["frame_bytes"]:
            places["spill_sites"] = places["frame_bytes"]
            why = "it has a stack frame, and toolkits before CUDA 12.8 don't mark spills"
            remarks["spill_sites"] = f"unknown: {why}"
        return {key: Source(place, remarks.get(key)) for key, place in places.items()}

    def _places(self, symbol: int, text: int) -> dict[str, Place | None]:
        reader, file = self._reader, self._reader.file
        own = {each[2]: records.value_bytes(each) for each in reader.records_of(text, ATTRIBUTES)}

        def in_module(attribute: int) -> Place | None:
            return self._module_places.get((symbol, attribute))

        def in_header(section: int, name: str) -> Place | None:
            layout = file.layouts.section
            at = file.header.e_shoff + section * layout.size + layout.members[name].offset
            return (at, layout.members[name].size) if section else None

        return {
            "registers": in_module(records.REGCOUNT) or in_header(text, "sh_info"),
            "shared_bytes": in_header(reader.shared_sections.get(text, 0), "sh_size"),
            "stack_bytes": in_module(records.MIN_STACK_SIZE),
            "frame_bytes": in_module(records.FRAME_SIZE),
            "code_bytes": in_header(text, "sh_size"),
            "param_bytes": own.get(records.CBANK_PARAM_SIZE),
            "spill_sites": own.get(records.ANNOTATIONS),
            "barriers": own.get(records.NUM_BARRIERS)
            or in_header(0 if file.is_abi8 else text, "sh_flags"),
        }

    def _remarks(self, kernel: KernelFacts, symbol: int, text: int) -> dict[str, str]:
        reader, remarks = self._reader, {}
        if kernel.registers is None and (own := reader.own_registers(symbol, text)) is not None:
            remarks["registers"] = f"{_UNTIL_LINKED}: {own} without its callees"
        if kernel.shared_bytes is None:
            remarks["shared_bytes"] = _UNTIL_LINKED
        elif text in reader.shared_sections:
            section = reader.file.section(reader.shared_sections[text])
            if reserved := section.sh_size - kernel.shared_bytes:
                remarks["shared_bytes"] = (
                    f"{in_bytes(kernel.shared_bytes)}; "
                    f"the section adds the {reserved:,} that the driver reserves"
                )
        if reader.stacks.get(symbol) == records.UNBOUNDED:
            remarks["stack_bytes"] = "unknown: the linker found no bound, as with recursion"
        elif kernel.stack_bytes is None and not reader.is_linked:
            remarks["stack_bytes"] = _UNTIL_LINKED
        return remarks
