"""A code object's kernels, from its HSA metadata, descriptors and symbols."""

from collections.abc import Iterator
from sys import intern

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.amd.code_object.symbols import DESCRIPTOR_SUFFIX, descriptors, placed_code
from elfgpu_core.formats.amd.code_object.targets import code_object_version, target_of_file
from elfgpu_core.formats.amd.hsa_metadata.note import is_metadata
from elfgpu_core.formats.amd.hsa_metadata.reader import Stated, stated_kernels
from elfgpu_core.formats.amd.kernel_descriptor.generation import generation_of
from elfgpu_core.formats.amd.kernel_descriptor.layouts import DESCRIPTOR, KERNEL_CODE
from elfgpu_core.formats.amd.kernel_descriptor.reader import Launch, read_launch
from elfgpu_core.formats.elf.layouts import ET_REL, PT_NOTE
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.model import KernelFacts
from elfgpu_core.storage.span import align

# The offset and size of a kernel's code, and the index of its symbol.
_Code = tuple[int | None, int | None, int | None]
_NO_CODE: _Code = (None, None, None)
_WIPED = bytes(DESCRIPTOR.size)


def _launches(file: Elf) -> dict[str, Launch | None]:
    """Each kernel's descriptor by its name, or None if it is only zeros. One read gets them all."""
    places, generation = descriptors(file), generation_of(target_of_file(file))
    offsets = [offset for offset, _ in places.values()] or [0]
    start = min(offsets)
    data = file.span.peek(start, max(offsets) - start + KERNEL_CODE.size)
    is_linked = file.header.e_type != ET_REL  # then at least the offset of the code is not zero
    return {
        name: None
        if is_linked and data.startswith(_WIPED, at - start)
        else read_launch(data, at - start, is_v2, generation)
        for name, (at, is_v2) in places.items()
    }


def read_kernels(file: Elf) -> Iterator[KernelFacts | str]:
    file = file.salvaged()
    yield from file.losses.values()
    if code_object_version(file) is None:
        return
    launches: dict[str, Launch | None] = {}
    functions: dict[str, _Code] = {}
    try:
        launches = _launches(file)
        functions = {n: (at, size or None, i) for n, at, size, i, _ in placed_code(file, launches)}
    except FormatError as error:
        yield str(error)
    has_metadata, is_damaged, allowance = False, False, file.allowance("kernels")
    unlisted = {name: launch for name, launch in launches.items() if launch}
    for name in sorted(launches.keys() - unlisted.keys()):
        yield f"kernel {name}: its descriptor is only zeros"
    # A link keeps one note for each of its inputs.
    for note in filter(is_metadata, file.all_notes()):
        has_metadata = True
        for kernel in stated_kernels(note):
            if isinstance(kernel, str):
                is_damaged = True
                yield kernel
                continue
            by_symbol = kernel.symbol.removesuffix(DESCRIPTOR_SUFFIX)
            name = by_symbol if by_symbol in launches else kernel.name
            unlisted.pop(name, None)
            code = functions.get(kernel.name) or functions.get(by_symbol) or _NO_CODE
            allowance.spend(code[1] or 0)
            yield _from_metadata(kernel, code, launches.get(name))
    if not has_metadata and (not launches or _has_lost_its_metadata(file)):
        yield "the metadata note is missing, so only kernels with a descriptor can be listed"
    for name, launch in () if is_damaged else unlisted.items():
        code_offset, code_bytes, symbol = functions.get(name, _NO_CODE)
        allowance.spend(code_bytes or 0)
        yield KernelFacts(
            intern(name),
            shared_bytes=launch.shared_bytes,
            stack_bytes=launch.stack_bytes,
            code_bytes=code_bytes,
            param_bytes=launch.param_bytes or None,
            code_offset=code_offset,
            symbol_index=symbol,
            wavefront_size=32 if launch.is_wave32 else 64,
            allocated_vgprs=launch.vgprs,
            understates_registers=launch.vgprs is not None,
            lacks_metadata=True,
        )


def _has_lost_its_metadata(file: Elf) -> bool:
    """Assembly without metadata has no note of AMD's at all, or in v2 the small ones alone."""
    owners = {note.owner for note in file.all_notes()}
    has_room = any(file.note_areas()) or any(s.p_type == PT_NOTE for s in file.segments)
    return has_room and owners != {"GNU"} and "AMD" not in owners


def _from_metadata(kernel: Stated, code: _Code, launch: Launch | None) -> KernelFacts:
    mode, allocated = kernel.workgroup_processor_mode, launch.vgprs if launch else None
    needed = align(kernel.vgpr_count or 1, launch.vgpr_granule) if launch and allocated else 0
    return KernelFacts(
        intern(kernel.name),
        registers=kernel.vgpr_count,
        shared_bytes=kernel.group_segment_fixed_size,
        stack_bytes=kernel.private_segment_fixed_size,
        code_bytes=code[1],
        param_bytes=kernel.kernarg_segment_size,
        code_offset=code[0],
        symbol_index=code[2],
        max_threads=kernel.max_flat_workgroup_size,
        required_threads=kernel.required_threads,
        sgprs=kernel.sgpr_count,
        agprs=kernel.agpr_count,
        vgpr_spills=kernel.vgpr_spill_count,
        sgpr_spills=kernel.sgpr_spill_count,
        wavefront_size=kernel.wavefront_size,
        workgroup_processor_mode=None if mode is None else bool(mode),
        allocated_vgprs=allocated,
        understates_registers=(allocated or 0) > needed,
    )
