"""Find kernels, functions, variables, strings and more by name, and print their addresses.

The pattern is a substring or a glob, in any case, or a name as c++filt or a profiler prints it.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing

from elfgpu_core.analysis.search import FILE_KINDS, HIT_KINDS, search
from elfgpu_core.analysis.selection import Selection
from elfgpu_core.model.probe import STRING
from elfgpu_core.text import did_you_mean, inert
from elfgpu_tui.commands import options
from elfgpu_tui.output.batches import batched
from elfgpu_tui.output.report import Report

EXAMPLES = """
  elfgpu-tui find libtorch_cuda.so flash_fwd --in kernels
  elfgpu-tui find libtorch_cuda.so TCGEN05 --target 'sm_100*'
  elfgpu-tui find libtorch_cuda.so 'index out of bounds' --in calls --target sm_90
  elfgpu-tui find lib.so .nv.constant3 | cut -f1
"""


def _kinds(typed: str) -> list[str]:
    kinds = [word.removesuffix("s") for word in re.findall(r"[^\s,;]+", typed.lower())]
    for kind in kinds or [""]:
        if kind not in HIT_KINDS:
            hint = did_you_mean(kind, HIT_KINDS) or f"; choose from {', '.join(HIT_KINDS)}"
            raise ArgumentTypeError(f"cannot search in {typed!r}{hint}")
    return kinds


def configure(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("pattern", metavar="PATTERN", help="part of a name, or a glob")
    text = (
        "a list of what to search: kernels, symbols, sections and attributes, which are the "
        "default, or functions, variables, strings and calls"
    )
    kinds = parser.add_argument(
        "--in", dest="kinds", type=_kinds, action="extend", metavar="WHAT", help=text
    )
    options.complete_with(kinds, (f"{kind}s" for kind in HIT_KINDS))
    text = "only in images for this target or GPU; may be repeated"
    parser.add_argument("--target", action="append", default=[], metavar="TARGET", help=text)
    options.add_jobs(parser)
    options.add_json(parser)


def run(args: Namespace, report: Report) -> None:
    selection, binary = Selection(args.target), report.open(args.paths, args.scan)
    kinds, count = args.kinds or FILE_KINDS, 0
    by_name = Selection(kernels=[args.pattern])
    hits = search(
        binary, args.pattern, kinds=kinds, selection=selection, by_name=by_name, jobs=args.jobs
    )
    if args.json:
        count = report.json_rows("hits", batched(hit._asdict() for hit in hits))
    for hit in hits:
        count += 1
        place = (hit.address,) if binary.is_one_file else (hit.file, hit.address)
        cells = (*place, hit.kind, hit.name)
        line = "\t".join(map(inert, cells))
        report.write(f"{line}\n".encode(errors="backslashreplace"))
    if not count and any(map(selection.admits, binary.iter_images())):
        hint = by_name.name_hint()
        if not args.kinds:
            texts = search(
                binary, args.pattern, kinds=[STRING], selection=selection, jobs=args.jobs
            )
            with closing(texts):
                hint = "; a string holds it: add --in strings" if any(texts) else hint
        report.answer_is_no(f"nothing is named {args.pattern}{hint}")
    elif not count:
        report.found_nothing(binary, args.paths, selection)
