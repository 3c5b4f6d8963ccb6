"""A code object's kernels, from its HSA metadata and symbols."""

from collections.abc import Iterator

import msgspec

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.model import KernelFacts
from elfgpu_core.span import c_string

METADATA_NOTE = ("AMDGPU", 32)


class _Kernel(msgspec.Struct, rename=lambda name: "." + name, gc=False):
    """Only what the model needs: the decoder skips the rest, arguments included."""

    name: str
    vgpr_count: int | None = None
    sgpr_count: int | None = None
    agpr_count: int | None = None
    vgpr_spill_count: int | None = None
    sgpr_spill_count: int | None = None
    group_segment_fixed_size: int | None = None
    private_segment_fixed_size: int | None = None
    kernarg_segment_size: int | None = None
    wavefront_size: int | None = None
    max_flat_workgroup_size: int | None = None
    workgroup_processor_mode: int | bool | None = None


class _Metadata(msgspec.Struct, rename=lambda name: "amdhsa." + name):
    kernels: list[_Kernel]


_DECODER = msgspec.msgpack.Decoder(_Metadata)


def _functions(file: Elf) -> dict[str, tuple[int, int, int]]:
    """Each function's file offset, size and symbol index."""
    table = file.symbol_table
    if table is None:
        return {}
    names, sections, found = file.strings(table.sh_link), file.sections, {}
    columns = ("st_name", "st_info", "st_shndx", "st_value", "st_size")
    symbols = file.layouts.symbol.columns(file.content(table, "the symbol table"), *columns)
    for index, (name_at, info, section_index, value, size) in enumerate(symbols):
        if elf.SYMBOL_TYPE.of(info) == elf.STT_FUNC and 0 < section_index < len(sections):
            section = sections[section_index]
            offset = value - section.sh_addr + section.sh_offset
            if 0 <= offset <= file.span.size - size:
                found[c_string(names, name_at)] = (offset, size, index)
    return found


def read_kernels(file: Elf) -> Iterator[KernelFacts | str]:
    try:
        functions = _functions(file)
    except FormatError as error:
        functions = {}
        yield str(error)
    # A link keeps one note for each of its inputs.
    for note in file.all_notes():
        if (note.owner, note.type) != METADATA_NOTE:
            continue
        try:
            kernels = _DECODER.decode(note.descriptor.read()).kernels
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            yield f"the metadata at offset {note.descriptor.start:#x} is damaged: {error}"
            continue
        for kernel in kernels:
            code_offset, code_bytes, symbol = functions.get(kernel.name, (None, None, None))
            mode = kernel.workgroup_processor_mode
            yield KernelFacts(
                kernel.name,
                registers=kernel.vgpr_count,
                shared_bytes=kernel.group_segment_fixed_size,
                stack_bytes=kernel.private_segment_fixed_size,
                code_bytes=code_bytes,
                param_bytes=kernel.kernarg_segment_size,
                code_offset=code_offset,
                symbol_index=symbol,
                max_threads=kernel.max_flat_workgroup_size,
                sgprs=kernel.sgpr_count,
                agprs=kernel.agpr_count,
                vgpr_spills=kernel.vgpr_spill_count,
                sgpr_spills=kernel.sgpr_spill_count,
                wavefront_size=kernel.wavefront_size,
                workgroup_processor_mode=None if mode is None else bool(mode),
            )
