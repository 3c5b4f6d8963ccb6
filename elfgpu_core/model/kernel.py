"""A kernel's resource usage: what each resource is called, and which images record it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from elfgpu_core.model.kinds import MACHINE_CODE, ImageKind

KERNELS_STEP = "kernels"


class Resource(NamedTuple):
    key: str  # in JSON and CSV, and the attribute of a kernel
    title: str  # in a sentence
    heading: str  # of a column
    kinds: tuple[ImageKind, ...]  # the images that record it
    aliases: str = ""  # what else people may type for it, with spaces between
    gate: str | None = None  # the value of `diff --fail-on` that fails when it grows


_CUBIN, _AMD = (ImageKind.CUBIN,), (ImageKind.CODE_OBJECT,)
_ANY_CODE = (*MACHINE_CODE, ImageKind.PTX)
# In the order of the released CSV columns.
RESOURCES = (
    Resource("registers", "registers", "Regs", MACHINE_CODE, "regs reg vgprs vgpr", "registers"),
    Resource("shared_bytes", "shared memory", "Shared", MACHINE_CODE, "shared smem lds", "shared"),
    Resource("stack_bytes", "stack", "Stack", MACHINE_CODE, "stack scratch local", "stack"),
    Resource("code_bytes", "code size", "Code", _ANY_CODE, "code size", "size"),
    Resource("param_bytes", "parameter bytes", "Params", _ANY_CODE, "params param"),
    Resource("spill_sites", "spills", "Spills", _CUBIN, gate="spills"),
    Resource("sgprs", "SGPRs", "SGPRs", _AMD, "sgpr"),
    Resource("agprs", "AGPRs", "AGPRs", _AMD, "agpr"),
    Resource("vgpr_spills", "VGPR spills", "VSpills", _AMD, gate="spills"),
    Resource("sgpr_spills", "SGPR spills", "SSpills", _AMD, gate="spills"),
    Resource("wavefront_size", "wavefront size", "Wave", _AMD, "wave"),
)
# These follow all released CSV columns, and a list that an earlier release saved lacks them.
LATER_RESOURCES = (
    Resource("shared_spill_sites", "spills to shared memory", "To shared", _CUBIN, "smem_spills"),
    Resource("allocated_vgprs", "allocated VGPRs", "Allocated", _AMD, "allocated"),
)
# No image records this one: it is either vendor's spills, in one column.
SPILLS = Resource("spills", "spills", "Spills", MACHINE_CODE, "spill")
# Nor these, which Triton states in a file beside it.
LAUNCH_RESOURCES = (
    Resource("dynamic_shared_bytes", "dynamic shared memory", "Dynamic", (), "dynamic_shared"),
    Resource("warps", "warps", "Warps", (), "num_warps"),
)
RESOURCE_BY_NAME = {
    name: each
    for each in (*RESOURCES, *LATER_RESOURCES, *LAUNCH_RESOURCES, SPILLS)
    for name in (each.key, *each.aliases.split())
}
# The columns of a table of kernels.
TABLE_RESOURCES = [RESOURCE_BY_NAME[name] for name in ("regs", "shared", "stack", "spills", "code")]


class KernelFacts(NamedTuple):
    """What a format's reader found. None is unknown, or does not apply."""

    name: str
    registers: int | None = None
    shared_bytes: int | None = None
    stack_bytes: int | None = None
    code_bytes: int | None = None
    param_bytes: int | None = None
    spill_sites: int | None = None
    code_offset: int | None = None  # from the start of the image
    symbol_index: int | None = None
    max_threads: int | None = None  # the largest block that it may be launched with
    barriers: int | None = None
    shared_spill_sites: int | None = None  # `spill_sites` has those to local memory
    required_threads: int | None = None  # the only size of block that it may be launched with
    # A cubin's rows end here.
    sgprs: int | None = None
    agprs: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    wavefront_size: int | None = None
    workgroup_processor_mode: bool | None = None
    allocated_vgprs: int | None = None  # what the descriptor asks for, in whole blocks
    understates_registers: bool = False  # that is more than `registers` would need
    lacks_metadata: bool = False  # only its descriptor tells of it
    dynamic_shared_bytes: int | None = None
    warps: int | None = None
    code_sha256: str | None = None  # stays last; set only where it was asked for in bulk


# The leading values of `KernelFacts`. A plain tuple is made and pickled several times as fast.
KernelRow = tuple[Any, ...]
_DEFAULTS = tuple(KernelFacts(""))
_DEFAULTS_FROM = [_DEFAULTS[length:] for length in range(len(_DEFAULTS) + 1)]


def facts_of(row: KernelRow) -> KernelFacts:
    return tuple.__new__(KernelFacts, row + _DEFAULTS_FROM[len(row)])


# By key, the titles of the `CodeFacts` that are numbers.
CODE_NUMBERS = {
    "instructions": "instructions",
    "loops": "loops",
    "loop_spills": "spills in loops",
}


class OpcodeCounts(NamedTuple):
    """A dictionary for each kernel of a large library would take 300 MB."""

    mnemonics: tuple[str, ...]  # shared by the kernels of an image
    packed: bytes  # a native 32-bit count for each, which may be 0

    @property
    def counts(self) -> memoryview:
        return memoryview(self.packed).cast("I")

    def items(self) -> Iterator[tuple[str, int]]:
        return (pair for pair in zip(self.mnemonics, self.counts, strict=True) if pair[1])

    def most_first(self) -> dict[str, int]:
        return dict(sorted(self.items(), key=lambda item: -item[1]))


class CodeFacts(NamedTuple):
    """What decoding its instructions has told. None is unknown, or was not asked for."""

    asked: frozenset[str] = frozenset()  # names of the fields below
    instructions: int | None = None
    opcodes: OpcodeCounts | None = None
    uses: tuple[str, ...] | None = None
    accesses: frozenset[tuple[str, int]] | None = None  # mnemonics, with their widths in bits
    loops: int | None = None
    loop_spills: int | None = None
    refusal: str | None = None  # why its instructions can't be decoded


NOT_ASKED = CodeFacts()


def _fact(name: str) -> Any:
    position = KernelFacts._fields.index(name)
    default = _DEFAULTS[position]
    return property(lambda kernel: row[position] if position < len(row := kernel.row) else default)


class ResourceUsage:
    """`KernelFacts` as attributes."""

    __slots__ = ("row",)

    row: KernelRow
    name: str = _fact("name")
    registers: int | None = _fact("registers")
    shared_bytes: int | None = _fact("shared_bytes")
    stack_bytes: int | None = _fact("stack_bytes")
    code_bytes: int | None = _fact("code_bytes")
    param_bytes: int | None = _fact("param_bytes")
    spill_sites: int | None = _fact("spill_sites")
    sgprs: int | None = _fact("sgprs")
    agprs: int | None = _fact("agprs")
    vgpr_spills: int | None = _fact("vgpr_spills")
    sgpr_spills: int | None = _fact("sgpr_spills")
    wavefront_size: int | None = _fact("wavefront_size")
    shared_spill_sites: int | None = _fact("shared_spill_sites")
    allocated_vgprs: int | None = _fact("allocated_vgprs")
    dynamic_shared_bytes: int | None = _fact("dynamic_shared_bytes")
    warps: int | None = _fact("warps")
    understates_registers: bool = _fact("understates_registers")

    @property
    def facts(self) -> KernelFacts:
        return facts_of(self.row)

    @property
    def spills(self) -> int | None:
        """Spill and refill instructions for local memory on NVIDIA, and spill stores on AMD."""
        if self.vgpr_spills is None and self.sgpr_spills is None:
            return self.spill_sites
        return (self.vgpr_spills or 0) + (self.sgpr_spills or 0)
