"""The kernels that a command's filters and `--where` choose, decoded as far as is needed."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from elfgpu_core import Image, Kernel
from elfgpu_core.analysis.instructions import Refusals, Wanted, decode_kernels
from elfgpu_core.model import ImageKind
from elfgpu_core.text import counted
from elfgpu_tui.commands import gpu_filter, options
from elfgpu_tui.output.report import Report

if TYPE_CHECKING:
    from elfgpu_core.analysis.query.stream import StreamFilter


def _filter_of(texts: Sequence[str]) -> "StreamFilter":
    from elfgpu_core.analysis.query import Query
    from elfgpu_core.analysis.query.stream import StreamFilter

    return StreamFilter(Query(*texts))


class ChosenKernels:
    def __init__(self, args: Namespace, report: Report) -> None:
        self._args, self._report = args, report
        self._selection, self._refusals = options.selection_of(args), Refusals()
        self._where = _filter_of(args.where) if args.where else None
        self.needs = self._where.query.needs if self._where else frozenset()
        self._opaque: list[str] = []
        self.binary = report.open(args.paths, args.scan)
        shows_ptx = ImageKind.PTX in self._selection.kinds
        gpu_filter.apply(args, report, self.binary, self._selection, shows_ptx)

    def _admits(self, image: Image) -> bool:
        is_wanted = self._selection.admits(image) and (not self._where or self._where.admits(image))
        if is_wanted and (
            image.kind == ImageKind.UNKNOWN or (image.opaque and image.kind == ImageKind.CUBIN)
        ):
            self._opaque.append(image.address)
        return is_wanted

    def groups(self, wanted: Wanted, hashes: bool = False) -> Iterator[list[Kernel]]:
        """Image by image."""
        args, where, wanted = self._args, self._where, wanted | self.needs
        images = filter(self._admits, self.binary.iter_images(keep=False))
        # Loops take far longer than a second pass, which finds those of the chosen kernels alone.
        is_narrowed = args.kernel or (where and where.query.narrows_without("loops"))
        later = wanted & {"loops"} if is_narrowed else frozenset()
        groups = self._selection.kernels(images, args.jobs, hashes, wanted - later)
        if later:
            read = list(groups)
            likely = chain.from_iterable(map(where.candidates, read) if where else read)
            for _ in decode_kernels(likely, later, args.jobs):
                pass
            groups = iter(read)
        if wanted:
            groups = map(self._refusals.see, groups)
        return where.matching(groups) if where else groups

    def conclude(self, count: int) -> None:
        """Says what was left out, and why there is nothing if `count` is 0."""
        args, report, selection = self._args, self._report, self._selection
        if opaque := self._opaque:
            report.note(
                f"{counted(len(opaque), 'image')} could not be decoded, such as {opaque[0]}"
            )
        if not count and selection.saw_images and args.where:
            report.answer_is_no(f"no kernel matches {' '.join(args.where)}")
        elif not count and selection.saw_images and not selection.is_active:
            report.note(selection.why_nothing())
        elif not count:
            report.found_nothing(self.binary, args.paths, selection)
        for remark in (*(self._where.remarks() if self._where else ()), *self._refusals.remarks()):
            report.note(remark)
