"""One launch in words, for `occupancy` and the explorer's Launch dialog."""

from collections.abc import Iterator

from elfgpu_core.analysis.launch import Launch
from elfgpu_core.analysis.occupancy import allowed_sizes, occupancy
from elfgpu_core.analysis_nodes.occupancy import occupancy_bar
from elfgpu_core.text import counted
from elfgpu_tui.presentation.rows import Row, paragraph, wrap

_LABEL_WIDTH = 11


def _labelled(label: str, text: str, width: int) -> Iterator[Row]:
    for index, line in enumerate(wrap(text, width - _LABEL_WIDTH)):
        yield Row([(("" if index else f"  {label}").ljust(_LABEL_WIDTH), "dim"), (line, "")])


def _headline(launch: Launch) -> tuple[str, str]:
    gpu = launch.gpu or "an unknown target"
    block = f"a block of {counted(launch.block_size, 'thread')}" if launch.block_size else "a block"
    if launch.fits is None:
        return f"Unknown: the file does not tell whether {block} fits on {gpu}.", "yellow"
    if not launch.fits:
        return f"No: {block} does not fit on {gpu}.", "red"
    share = (launch.waves or 0) / (launch.max_waves or 1)
    answer = "Yes, if the program opts in" if launch.needs_opt_in else "Yes"
    return f"{answer}: {block} fits on {gpu}, at {share:.0%} occupancy.", "green"


def _usage(launch: Launch) -> str:
    kernel, shared = launch.kernel, launch.dynamic_shared_bytes
    registers = kernel.allocated_vgprs if kernel.understates_registers else kernel.registers
    return (
        f"{counted(registers or 0, 'register')} a thread; "
        f"{kernel.shared_bytes or 0:,} static and {shared:,} dynamic bytes of shared memory"
    )


def answer_rows(launch: Launch, width: int) -> Iterator[Row]:
    text, colour = _headline(launch)
    yield from paragraph(text, width, colour)
    for obstacle in launch.obstacles:
        yield from _labelled("Cause", obstacle.reason, width)
        yield from _labelled("Error", obstacle.error, width) if obstacle.error else ()
        yield from _labelled("Fix", obstacle.cure, width)
    if launch.fits and launch.gpu:
        is_nvidia = launch.gpu.vendor == "nvidia"
        unit = "warps per SM" if is_nvidia else "waves on the fullest SIMD"
        limits = f", limited by {' and '.join(launch.limited_by)}" if launch.limited_by else ""
        text = f"{counted(launch.blocks or 0, 'block')}, {launch.waves} of {launch.max_waves}"
        yield from _labelled("Resident", f"{text} {unit}{limits}", width)
    if largest := launch.max_block_size:
        yield from _labelled("Largest", f"a block of {counted(largest, 'thread')} fits", width)
    if launch.max_waves:
        yield from _labelled("Uses", _usage(launch), width)
    for note in launch.notes:
        yield from _labelled("Note", note, width)


def block_size_rows(launch: Launch, gpu: str | None) -> Iterator[Row]:
    """The other block sizes, with the same shared memory."""
    kernel, shared = launch.kernel, launch.dynamic_shared_bytes
    if not (launch.max_block_size and launch.max_waves):
        return
    table = occupancy(kernel, gpu, dynamic_shared_bytes=shared, shared_opt_in=True)
    yield Row()
    for row in table.rows:
        if row.block_size in allowed_sizes(kernel):
            is_chosen = row.block_size == launch.block_size
            text = f"{row.block_size:>7,} threads  {occupancy_bar(row, launch.max_waves)}"
            yield Row([(text, "bold" if is_chosen else "" if row.blocks else "dim")])
