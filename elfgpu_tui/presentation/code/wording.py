"""A listing's figures in words."""

import numpy as np

from elfgpu_core import Kernel
from elfgpu_core.analysis.disasm.code_listing import CodeListing, SourcePlace
from elfgpu_core.analysis.disasm.outline import LineSummary, LoopSummary
from elfgpu_core.isa.machine_code import Scheduling
from elfgpu_core.model import ImageKind
from elfgpu_core.model.device_function import DeviceFunction
from elfgpu_core.text import counted

SCHEDULING_LEGEND = (
    "stall cycles, Y if it may yield, the scoreboards that it sets on Write and Read, "
    "and after < those that it waits for"
)


def usage_text(subject: Kernel | DeviceFunction) -> str:
    """`sm_90: 255 registers, 109 spills, 81,920 bytes of code`"""
    usage = ["a device function"]
    if isinstance(subject, Kernel):
        allocated = subject.allocated_vgprs if subject.understates_registers else None
        values = (
            (subject.registers, "register", ""),
            (allocated, "register", " allocated"),
            (subject.shared_bytes or None, "byte", " shared"),
            (subject.stack_bytes or None, "byte", " of stack"),
            (subject.spills or None, "spill", ""),
            (subject.shared_spill_sites or None, "spill", " to shared memory"),
        )
        usage = [counted(value, noun) + rest for value, noun, rest in values if value is not None]
    usage.append(f"{counted(subject.code_bytes or 0, 'byte')} of code")
    return f"{subject.target or 'unknown target'}: {', '.join(usage)}"


def _scratch(count: int) -> str:
    return counted(count, "scratch access", "scratch accesses")


def _memory_traffic(summary: LoopSummary | LineSummary) -> list[str]:
    spills = [counted(summary.spills, "spill")] if summary.spills else []
    return spills + ([_scratch(summary.scratch_accesses)] if summary.scratch_accesses else [])


def loop_text(loop: LoopSummary) -> str:
    """`loop 1  cec0–11ac0 · 1,217 instructions · 256 MMA · 27 spills · 248 live`"""
    parts = [f"{loop.start:04x}–{loop.end:04x}", counted(loop.instructions, "instruction")]
    if loop.mma:
        parts.append(f"{loop.mma:,} MMA")
    parts += _memory_traffic(loop)
    if loop.live_registers is not None:
        parts.append(f"{loop.live_registers} live")
    return f"loop {loop.number}  {' · '.join(parts)}"


def line_text(line: LineSummary) -> str:
    """`120 instructions · 14 spills`"""
    return " · ".join([counted(line.instructions, "instruction"), *_memory_traffic(line)])


def loops_text(listing: CodeListing) -> str:
    """`2 loops, with 27 of the 109 spills`, or why that is unknown."""
    depths, marks = listing.loop_depths, listing.marks
    if depths is None or listing.flow is None:
        return f"The loops are unknown: {listing.loop_doubt}"
    if not (count := len(listing.flow.loops or ())):
        return "No loops"
    text = counted(count, "loop")
    if marks.spills is not None and (total := len(marks.spills)):
        return f"{text}, with {(depths[marks.spills] > 0).sum():,} of {counted(total, 'spill')}"
    if total := len(marks.scratch):
        return f"{text}, with {(depths[marks.scratch] > 0).sum():,} of {_scratch(total)}"
    return text


def scratch_as_buffer_text(listing: CodeListing, loop: int | None = None) -> str | None:
    """A class goes by the mnemonic, and that of a buffer does not tell which memory it is."""
    scratch = listing.marks.scratch
    if not len(scratch) or not listing.code.instruction(int(scratch[0])).mnemonic.startswith("buf"):
        return None
    if not (count := int(np.isin(scratch, listing.positions_in(loop)).sum())):
        return None
    return f"Global memory includes {_scratch(count)} through a buffer."


def peak_text(listing: CodeListing) -> str | None:
    if (peak := listing.live_peak()) is None:
        return None
    count, position = peak
    loop = listing.loop_at(position)
    where = "" if loop is None else f", in loop {loop + 1}"
    first = f"{listing.offset_of(position):04x}"
    return f"Live registers peak at {count}, first at {first}{where}{surplus_text(listing, count)}"


def surplus_text(listing: CodeListing, live: int) -> str:
    """Why more registers are live than the kernel is launched with, if they are."""
    registers = listing.subject.registers if isinstance(listing.subject, Kernel) else None
    if registers and live > registers and "USETMAXREG" in listing.code.opcode_counts():
        return f"; setmaxnreg gives some warps over {registers}"
    return ""


def scheduling_text(control: Scheduling) -> str:
    """`4 Y W2 R1 <03`, of fixed width, as `SCHEDULING_LEGEND` explains."""
    write = "" if control.write_scoreboard is None else f"W{control.write_scoreboard}"
    read = "" if control.read_scoreboard is None else f"R{control.read_scoreboard}"
    waits = "<" + "".join(map(str, control.waits_for)) if control.waits_for else ""
    return f"{control.stall:>2} {'Y' if control.may_yield else ' '} {write:2} {read:2} {waits:7}"


def file_name(path: str) -> str:
    """The image may have been built on Windows."""
    return path.replace("\\", "/").rpartition("/")[2]


def place_text(place: SourcePlace) -> str:
    """`mma.h:88, inlined at gemm.cu:41`"""
    text = f"{file_name(place.file)}:{place.line}"
    file, line = place.outermost
    return f"{text}, inlined at {file_name(file)}:{line}" if place.callers else text


def _is_amd(listing: CodeListing) -> bool:
    return listing.subject.image.kind != ImageKind.CUBIN


def no_source_text(listing: CodeListing) -> str:
    if listing.has_source_lines:
        return "the image records no source line for it"
    flag = "-gline-tables-only" if _is_amd(listing) else "-lineinfo"
    return f"the image has no source lines; a build with {flag} has them"


def no_ptx_text(listing: CodeListing) -> str:
    if _is_amd(listing):
        return "AMD code is not made from PTX"
    return "this cubin embeds no PTX; one that is built with -lineinfo or -G does"


def without_operands_text(listing: CodeListing, reason: str) -> str:
    """`reason` is the message of the error that `add_operands` raised."""
    added = "llvm-objdump would add the operands"
    if not _is_amd(listing):
        added = "nvdisasm would add operands, modifiers and live registers"
    return f"this is elfgpu-tui's own decoding, to which {added}; {reason}"


def unread_text(listing: CodeListing) -> str | None:
    """Once the vendor's tool has run, what it has left out."""
    if not (unread := listing.without_operands):
        return None
    what = f"{counted(unread, 'instruction')} of the {listing.subject.target} code"
    return f"{listing.tool} gave no operands for {what}; a newer one may"
