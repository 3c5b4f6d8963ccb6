"""How much of a multiprocessor a kernel can keep busy, by block size."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from elfgpu_core.errors import UsageError
from elfgpu_core.hardware.compatibility import can_load
from elfgpu_core.hardware.occupancy import KernelNeeds, Rules, UnknownError, rules_for
from elfgpu_core.hardware.targets import Target
from elfgpu_core.model import ImageKind, Kernel

BLOCK_SIZES = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


class OccupancyRow(NamedTuple):
    block_size: int
    blocks: int  # resident on a multiprocessor, compute unit or workgroup processor
    waves: int  # warps on a multiprocessor, or waves on a SIMD
    limited_by: tuple[str, ...]  # empty at full occupancy
    registers_fewer: int | None  # the least saving that gains a step, if any does
    waves_then: int | None
    launchable: bool  # a block fits, and the kernel's own bound allows this size


class Occupancy(NamedTuple):
    target: Target | None
    rows: tuple[OccupancyRow, ...] = ()  # empty where it is unknown
    max_waves: int | None = None
    note: str | None = None  # why it is unknown, or what was assumed

    @property
    def best(self) -> OccupancyRow | None:
        """The smallest launchable block with the most waves."""
        rows = (row for row in self.rows if row.launchable)
        return max(rows, key=lambda row: (row.waves, -row.block_size), default=None)


def allowed_sizes(kernel: Kernel) -> range:
    """By its launch bound, `.reqntid`, `.reqd_workgroup_size` or Triton's warps."""
    facts = kernel.facts
    if only := facts.required_threads or (facts.warps or 0) * (facts.wavefront_size or 32):
        return range(only, only + 1)
    return range(1, min(facts.max_threads or BLOCK_SIZES[-1], BLOCK_SIZES[-1]) + 1)


def needs_of(kernel: Kernel) -> KernelNeeds:
    needs = KernelNeeds._make(attrgetter(*KernelNeeds._fields)(kernel.facts))
    if kernel.understates_registers:
        return needs._replace(registers=kernel.allocated_vgprs)
    return needs


def _offered_sizes(kernel: Kernel, allowed: range) -> list[int]:
    if allowed.start > 1:
        return [allowed.start]
    whole_waves = (size for size in BLOCK_SIZES if size % (kernel.wavefront_size or 32) == 0)
    return sorted({*whole_waves, allowed[-1]})


def _row(rules: Rules, block_size: int, allowed: range) -> OccupancyRow:
    blocks, waves, limits = rules.resident(block_size, rules.registers)
    fewer = gained = None
    if "registers" in limits:
        for saved in range(1, min(rules.registers, 1024)):
            if (more := rules.resident(block_size, rules.registers - saved).waves) > waves:
                fewer, gained = saved, more
                break
    limits = () if waves == rules.max_waves else limits
    launchable = blocks > 0 and block_size in allowed
    return OccupancyRow(block_size, blocks, waves, limits, fewer, gained, launchable)


def _chosen_target(kernel: Kernel, gpu: str) -> Target:
    from elfgpu_core.hardware.gpus import parse_gpus

    targets = {found.target for found in parse_gpus([gpu])}
    if len(targets) > 1:
        raise UsageError(f"{gpu} is {len(targets)} GPUs; occupancy is for one")
    (target,) = targets
    if kernel.target and kernel.target.vendor != target.vendor:
        raise UsageError(f"a kernel for {kernel.target} has no occupancy on {target}")
    return target


def occupancy(
    kernel: Kernel,
    gpu: str | None = None,
    *,
    block_sizes: int | Iterable[int] | None = None,
    dynamic_shared_bytes: int | None = None,
    shared_opt_in: bool = False,
) -> Occupancy:
    """The resident blocks and waves of a kernel, on its own target or on `gpu` (`H100`, `sm_89`).

    Shared memory that is given at launch is not in the file: pass it as `dynamic_shared_bytes`.
    On NVIDIA a block gets more than 48 KiB only with `shared_opt_in`, which says that the program
    raises cudaFuncAttributeMaxDynamicSharedMemorySize. For a Triton kernel, both are as Triton
    launches it.
    """
    allowed = allowed_sizes(kernel)
    block_sizes = [block_sizes] if isinstance(block_sizes, int) else block_sizes
    sizes = _offered_sizes(kernel, allowed) if block_sizes is None else list(block_sizes)
    if dynamic_shared_bytes is None:
        dynamic_shared_bytes = kernel.dynamic_shared_bytes or 0
    shared_opt_in = shared_opt_in or kernel.dynamic_shared_bytes is not None
    if wrong := [size for size in sizes if not 1 <= size <= BLOCK_SIZES[-1]]:
        if block_sizes is None:
            return Occupancy(kernel.target, note=f"no block has the {wrong[0]:,} threads it needs")
        raise UsageError(f"a block has 1 to 1,024 threads, not {wrong[0]:,}")
    if dynamic_shared_bytes < 0:
        raise UsageError(f"dynamic_shared_bytes is negative: {dynamic_shared_bytes}")
    target = kernel.target if gpu is None else _chosen_target(kernel, gpu)
    if kernel.image.kind == ImageKind.PTX:
        return Occupancy(target, note="PTX gets its registers only when it is compiled")
    if target is None or kernel.target is None:
        return Occupancy(target, note="the image does not state its target")
    try:
        rules = rules_for(needs_of(kernel), target, dynamic_shared_bytes, shared_opt_in)
    except UnknownError as cause:
        return Occupancy(target, note=str(cause))
    note = rules.assumption
    if gpu is not None and not can_load(target, kernel.target):
        note = (
            f"{target} can't load {kernel.target} code, and its own build may need other resources"
        )
    rows = tuple(_row(rules, size, allowed) for size in sizes)
    return Occupancy(target, rows, rules.max_waves, note)
