"""List the kernels in machine code, with their resource usage.

STACK is the local memory of each thread. For AMD, read REGS as VGPRs, SHARED as LDS and STACK as
scratch. SPILLS counts spill and refill instructions on NVIDIA, and spill stores on AMD. A dash
means that the value is not recorded in the file, or could not be decoded.
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import cache
from itertools import chain, repeat, zip_longest
from operator import attrgetter
from typing import Any

from elfgpu_core import Kernel, UsageError
from elfgpu_core.analysis.instructions import EVERYTHING, Wanted
from elfgpu_core.hardware.targets import hardware_order
from elfgpu_core.model.kernel import CODE_NUMBERS, RESOURCE_BY_NAME, TABLE_RESOURCES, KernelFacts
from elfgpu_core.model.schema import CODE_KEYS, FIRST_KERNEL_KEYS, KERNEL_KEYS, LATER_KERNEL_KEYS
from elfgpu_core.text import counted, did_you_mean
from elfgpu_tui.commands import gpu_filter, options
from elfgpu_tui.commands.chosen_kernels import ChosenKernels
from elfgpu_tui.output.batches import batched
from elfgpu_tui.output.report import Report
from elfgpu_tui.output.table import Column, print_csv, print_table
from elfgpu_tui.presentation.instruction_rows import uses_text
from elfgpu_tui.presentation.resource_cells import NOTES, resource_cell

EXAMPLES = """
  elfgpu-tui kernels libtorch_cuda.so --target sm_90 --sort registers | head
  elfgpu-tui kernels libtorch_cuda.so --where 'flash target:sm_90 regs>128 spills>0'
  elfgpu-tui kernels libtorch_cuda.so --where '(regs>128 or spills>0) and not flash'
  elfgpu-tui kernels libtorch_cuda.so --where 'uses:tensor loop_spills>0' --instructions
  elfgpu-tui kernels librocsparse.so.0 --kernel 'csrmv*' --csv
  elfgpu-tui kernels build/lib.so --json --hash > before.json
"""

_HASHED_KEYS = [*FIRST_KERNEL_KEYS, "code_sha256", *LATER_KERNEL_KEYS]


def configure(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_filters(parser)
    gpu_filter.add_option(parser)
    options.add_where(parser)
    text = "registers, shared, stack, spills, code or another JSON key; numbers sort largest first"
    sort = parser.add_argument("--sort", metavar="KEY", help=text)
    resources = (each.key.removesuffix("_bytes") for each in TABLE_RESOURCES)
    options.complete_with(sort, [*resources, *CODE_NUMBERS])
    text = "decode the code, and add its instructions, opcodes, features, loops and spills in loops"
    parser.add_argument("--instructions", action="store_true", help=text)
    parser.add_argument("--hash", action="store_true", help="add the SHA-256 of each one's code")
    options.add_json(parser, csv=True)


@cache
def _row_type(hashes: bool) -> Any:
    """Structs are built and encoded several times faster than dictionaries."""
    import msgspec

    return msgspec.defstruct("Row", _HASHED_KEYS if hashes else KERNEL_KEYS, gc=False)


def _rows(kernels: list[Kernel], hashes: bool) -> list[Any]:
    """Column by column, which takes no step of Python for each value."""
    images = [kernel.image for kernel in kernels]
    places = {i: (i.file, i.address, i.target and str(i.target), i.origin) for i in set(images)}
    columns: dict[str, Iterable[Any]] = {
        **_columns(KernelFacts._fields, [kernel.row for kernel in kernels]),
        **_columns(("file", "image", "target", "origin"), map(places.__getitem__, images)),
        "address": [kernel.address for kernel in kernels],
    }
    columns["demangled"] = images[0].session.demangle.each(list(columns["name"]))
    if hashes:
        columns["code_sha256"] = [kernel.code_sha256 for kernel in kernels]
    row = _row_type(hashes)
    return list(map(row, *(columns.get(key, repeat(None)) for key in row.__struct_fields__)))


def _columns(keys: Iterable[str], rows: Iterable[Iterable[Any]]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(keys, zip_longest(*rows), strict=False))


def _records(kernels: list[Kernel], hashes: bool) -> list[dict[str, Any]]:
    from msgspec.structs import asdict

    return list(map(asdict, _rows(kernels, hashes)))


def _decoded_rows(kernels: list[Kernel], hashes: bool, as_text: bool) -> list[dict[str, Any]]:
    rows = _records(kernels, hashes)
    for row, kernel in zip(rows, kernels, strict=True):
        code = kernel.decoded
        row.update((key, getattr(code, key)) for key in CODE_KEYS)
        if code.opcodes is not None and code.uses is not None:
            row["opcodes"] = counts = code.opcodes.most_first()
            if as_text:
                row["opcodes"] = " ".join(f"{name}:{count}" for name, count in counts.items())
                row["uses"] = " ".join(code.uses)
    return rows


def _sort_key(typed: str) -> str:
    spellings = {key: key for key in (*_HASHED_KEYS, *CODE_NUMBERS)}
    spellings |= {n: r.key for n, r in RESOURCE_BY_NAME.items()}
    if key := spellings.get(re.sub(r"[\s-]+", "_", typed.strip().lower())):
        return key
    hint = (
        did_you_mean(typed, spellings)
        or f"; the keys are {', '.join([*KERNEL_KEYS, *CODE_NUMBERS])}"
    )
    raise UsageError(f"cannot sort by {typed}{hint}")


def _demangled_together(kernels: list[Kernel]) -> list[Kernel]:
    """That is faster than demangling each name when it is asked for."""
    if kernels:
        kernels[0].image.session.demangle.prepare(kernel.name for kernel in kernels)
    return kernels


def _sorted(kernels: Iterable[Kernel], key: str) -> list[Kernel]:
    if key == "demangled":
        kernels = _demangled_together(list(kernels))
    if key == "target":
        return sorted(kernels, key=lambda kernel: hardware_order(kernel.target))
    if key in RESOURCE_BY_NAME or key in CODE_NUMBERS:
        value_of = attrgetter(f"decoded.{key}" if key in CODE_NUMBERS else key)
        return sorted(kernels, key=lambda k: 1 if (value := value_of(k)) is None else -value)
    return sorted(kernels, key=lambda kernel: str(getattr(kernel, key)))


def _with_launch(kernel: Kernel) -> str:
    warps, shared = counted(kernel.warps or 0, "warp"), kernel.dynamic_shared_bytes
    return f"{kernel.demangled}  (Triton: {warps}, {shared:,} bytes of dynamic shared memory)"


def _print_text(
    report: Report, groups: Iterable[list[Kernel]], with_file: bool, hashes: bool, decoded: Wanted
) -> int:
    keys = ["file", "address"] if with_file else ["address"]
    keys += ["code_sha256", "target"] if hashes else ["target"]
    columns = [Column(key.upper()) for key in keys]
    columns += [Column(each.heading.upper(), is_number=True) for each in TABLE_RESOURCES]
    numbers = [key for key in CODE_NUMBERS if key in decoded]
    columns += [Column(key.upper(), is_number=True) for key in numbers]
    columns += [Column("USES")] if "uses" in decoded else []
    place_of, paired = attrgetter(*keys), set[str]()

    def cells(kernel: Kernel) -> tuple[object, ...]:
        usage = {each.key: resource_cell(kernel, each.key) for each in TABLE_RESOURCES}
        paired.update(key for key in NOTES if isinstance(usage[key], str))
        name = _with_launch(kernel) if kernel.warps else kernel.demangled
        code = [getattr(kernel.decoded, key) for key in numbers]
        if "uses" in decoded:
            code.append(uses_text(kernel.decoded))
        return (*place_of(kernel), *usage.values(), *code, name)

    rows = map(cells, chain.from_iterable(map(_demangled_together, groups)))
    count = print_table(report, [*columns, Column("KERNEL")], rows)
    for key in sorted(paired):
        report.note(NOTES[key])
    return count


def run(args: Namespace, report: Report) -> None:
    sort_key = None if args.sort is None else _sort_key(args.sort)
    chosen = ChosenKernels(args, report)
    sorted_by = CODE_NUMBERS.keys() & {sort_key}
    wanted = EVERYTHING if args.instructions else frozenset(sorted_by)
    groups = chosen.groups(wanted, args.hash or sort_key == "code_sha256")
    if sort_key:
        groups = batched(_sorted(chain.from_iterable(groups), sort_key))
    batches = (_rows(kernels, args.hash) for kernels in groups)
    keys = _HASHED_KEYS if args.hash else KERNEL_KEYS
    records = (_records(kernels, args.hash) for kernels in groups)
    if args.instructions:
        keys = [*keys, *CODE_KEYS]
        batches = records = (_decoded_rows(kernels, args.hash, args.csv) for kernels in groups)
    if args.json:
        count = report.json_rows("kernels", batches)
    elif args.csv:
        count = print_csv(report, keys, records)
    else:
        # What the rows were chosen or sorted by is worth seeing.
        shown = wanted | (chosen.needs & CODE_NUMBERS.keys())
        count = _print_text(report, groups, not chosen.binary.is_one_file, args.hash, shown)
    chosen.conclude(count)
