"""List every image: cubins, PTX, LTO IR, AMD code objects and the rest."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from elfgpu_core import Image
from elfgpu_tui.commands import options
from elfgpu_tui.output.report import Report
from elfgpu_tui.output.table import Column, Row, batched, print_rows, print_table

EXAMPLES = """
  elfgpu-tui list libtorch_cuda.so --target 'sm_90*'
  elfgpu-tui list libtorch_cuda.so --target H100 --kernel flash
  elfgpu-tui list site-packages --kind ptx --csv
"""

KEYS = "file address kind target origin section container compression stored_size size".split()
_COLUMNS = {
    "file": Column("FILE"),
    "address": Column("ADDRESS"),
    "kind": Column("KIND"),
    "target": Column("TARGET"),
    "origin": Column("ORIGIN"),
    "compression": Column("CODEC"),
    "stored_size": Column("STORED", is_number=True),
    "size": Column("SIZE", is_number=True),
}


def configure(parser: ArgumentParser) -> None:
    options.add_paths(parser)
    options.add_filters(parser)
    options.add_json(parser, csv=True)


def _row(image: Image) -> Row:
    row = {key: getattr(image, key) for key in KEYS}
    row["container"] = image.container and image.container.address
    return row


def run(args: Namespace, report: Report) -> None:
    selection = options.selection_of(args)
    binary = report.open(args.paths, args.scan)
    images = selection.images(binary.iter_images(keep=False), args.jobs)

    def as_text(rows: Iterator[Row]) -> int:
        keys = list(_COLUMNS)[binary.is_one_file :]
        cells = ([row[key] for key in keys] for row in rows)
        return print_table(report, [_COLUMNS[key] for key in keys], cells)

    if not print_rows(report, args, "images", KEYS, batched(map(_row, images)), as_text):
        report.found_nothing(binary, args.paths, selection)
