"""The arguments that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elfgpu_core.analysis.selection import Selection

PATH_HELP = (
    "a library, executable, object, GPU image, archive, wheel or folder; - is standard input"
)


def add_paths(parser: ArgumentParser, count: str | int = "+") -> None:
    parser.add_argument("paths", nargs=count, metavar="PATH", help=PATH_HELP)
    add_scan(parser)


def add_scan(parser: ArgumentParser) -> None:
    text = "look only where GPU code is declared, not through all other data"
    parser.add_argument("--no-scan", dest="scan", action="store_false", help=text)


def add_json(parser: ArgumentParser, csv: bool = False) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one JSON object")
    if csv:
        forms.add_argument("--csv", action="store_true", help="print CSV, with the JSON's keys")


def _job_count(typed: str) -> int:
    if not typed.strip().isdecimal() or int(typed) < 1:
        raise ArgumentTypeError(f"{typed} is not a whole number from 1 up")
    return int(typed)


def add_jobs(parser: ArgumentParser) -> None:
    text = "how many cores to use (default: all)"
    parser.add_argument("-j", "--jobs", type=_job_count, metavar="N", help=text)


def add_filters(parser: ArgumentParser) -> None:
    filters = parser.add_argument_group("filters, each of which may be repeated")
    for flag, metavar, text in (
        ("--target", "TARGET", "sm_90, 'sm_90*', 9.0, gfx90a, or a GPU (H100) for all it can load"),
        ("--kind", "KIND", "cubin, ptx, lto-ir, tile-ir, code-object, bitcode, spirv or unknown"),
        ("--kernel", "PATTERN", "a substring or glob of the mangled or demangled name"),
    ):
        filters.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    add_jobs(parser)


def selection_of(args: Namespace) -> Selection:
    from elfgpu_core.analysis.selection import Selection

    return Selection(args.target, args.kind, args.kernel)
