"""The Diff view: what changed between another build and the one that is open."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import elfgpu_core
from elfgpu_core import Binary, Problem
from elfgpu_core.analysis.diff import (
    Build,
    Diff,
    KernelChange,
    Pair,
    align,
    build_of,
    compare,
    only_ptx_has_kernels,
    saved_build,
)
from elfgpu_core.analysis.disasm import Line, disassemble
from elfgpu_core.text import ellipsis
from elfgpu_tui.jobs import Job, note_progress
from elfgpu_tui.rows import Destination, Piece, Place, Row, heading, paragraph, vendor_role
from elfgpu_tui.screens.choice import ChoiceScreen
from elfgpu_tui.screens.picker import PickerScreen
from elfgpu_tui.short_names import ShortNames
from elfgpu_tui.views.report import ReportView
from elfgpu_tui.views.view import Hint

if TYPE_CHECKING:
    from elfgpu_tui.app import Explorer

_MOST_ROWS = 1000
_SIGNS = {
    "same": (" ", ""),
    "changed": ("|", "yellow"),
    "removed": ("<", "red"),
    "added": (">", "green"),
}


def _half(line: Line | None, width: int) -> str:
    offset = f"{line.offset:04x} " if line and line.kind == "instruction" else ""
    return ellipsis(offset + line.text if line else "", width).ljust(width)


class DiffView(ReportView):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer, "diff")
        self._other: str | None = None
        self._old: Binary | None = None  # stays open for its listings
        self._changes: dict[Place, KernelChange] = {}
        self._open_files: set[str] = set()
        self._is_current = False

    def opened(self) -> None:
        self._is_current = False
        self.clear("Press c, and choose the earlier build or a saved `kernels --json --hash`.")

    def shown(self) -> None:
        if self._other and not self._is_current:
            self._compare(self._other)

    def do_choose(self) -> None:
        self.explorer.push_screen(
            PickerScreen("Compare with the earlier build", self.jobs, self._compare)
        )

    def on_unmount(self) -> None:
        if self._old:
            self._old.close()

    def _read_builds(self, path: str, new: Binary) -> tuple[Build, Build]:
        self.on_unmount()
        self._old = None
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                if saved := saved_build(stream, path):
                    return saved, build_of(new, with_ptx=only_ptx_has_kernels([new]))
        self._old = elfgpu_core.open(path, progress=note_progress)
        with_ptx = only_ptx_has_kernels([self._old, new])
        return build_of(self._old, with_ptx=with_ptx), build_of(new, with_ptx=with_ptx)

    def _compare(self, path: str | None) -> None:
        if path is None:
            return
        binary = self.document.binary

        def work(job: Job) -> tuple[Diff, list[Problem], ShortNames]:
            old, new = self._read_builds(path, binary)
            self._open_files = {part.file for part in binary.files()}
            diff = compare(old, new)
            changes = (
                *diff.kernels_added,
                *diff.kernels_removed,
                *diff.kernels_unsure,
                *diff.kernels_changed,
            )
            return diff, [*old.problems, *new.problems], ShortNames({c.demangled for c in changes})

        def done(result: tuple[Diff, list[Problem], ShortNames]) -> None:
            self.outline.set_title(f"Diff · {os.path.basename(path)} → {self.document.title}")
            self.outline.show(partial(self._rows, *result))
            self.explorer.refresh_bars()

        def failed(message: str) -> None:
            self._other = None
            self.opened()
            self.explorer.say(message, is_error=True)

        self._other, self._is_current, self._changes = path, True, {}
        self.clear("Comparing…")
        self.jobs.start("diff", work, done, title="Comparing", failed=failed)

    def _rows(
        self, diff: Diff, problems: list[Problem], shorten: ShortNames, width: int
    ) -> Iterator[Row]:
        yield from paragraph(diff.summary, width, "bold")
        for problem in problems[:10]:
            yield from paragraph(f"✗ {problem}", width, "red")
        for word, roles, targets in (
            ("removed", "red", diff.targets_removed),
            ("added", "green", diff.targets_added),
            ("that damage may hide", "yellow", diff.targets_unsure),
        ):
            for target in targets:
                place = self._destination(target.file, target.address)
                yield Row([(f"Target {word}: {target.text}", roles)], place)
        for change in diff.build_changes:
            yield from paragraph(change.text, width)
        for title, changes in (
            ("changed, worst first", diff.kernels_changed),
            ("removed", diff.kernels_removed),
            ("added", diff.kernels_added),
            ("that damage may hide", diff.kernels_unsure),
        ):
            if changes:
                yield from heading(f"Kernels {title} ({len(changes):,})")
            for kernel in changes[:_MOST_ROWS]:
                yield self._kernel_row(kernel, shorten, width)
            if rest := changes[_MOST_ROWS:]:
                yield Row(
                    [(f"  and {len(rest):,} more; `elfgpu-tui diff --top all` lists them", "dim")]
                )

    def _destination(self, file: str | None, address: str | None) -> Destination | None:
        """What only the earlier build has is shown by opening that."""
        if file is None or address is None:
            return None
        if file in self._open_files:
            return Place(file, address)

        def open_earlier() -> None:
            self._other = None
            self.explorer.go(Place(None, "."))
            self.explorer.loader.open(file, Place(file, address))

        return open_earlier if self._old else None

    def _kernel_row(self, change: KernelChange, shorten: ShortNames, width: int) -> Row:
        place = self._destination(change.file, change.address)
        if isinstance(place, Place):
            self._changes[place] = change
        room = max((width - 16) // 2, 20)
        pieces = [
            (f"  {change.target:<11} ", vendor_role(change.target)),
            (f"{shorten(change.demangled, room):<{room}}  ", "cyan"),
            (change.text, "red" if change.is_worse else ""),
        ]
        return Row(pieces, place)

    @property
    def _current(self) -> KernelChange | None:
        place = self.outline.current.leads_to
        return self._changes.get(place) if isinstance(place, Place) else None

    def do_disassemble(self) -> None:
        change = self._current
        old = change.old.kernel if change and change.old else None
        new = change.new.kernel if change and change.new else None
        if not (change and old and new):
            self.explorer.say(
                "Listings need a changed kernel, and two binaries rather than a saved list"
            )
            return

        def done(pairs: list[Pair]) -> None:
            def describe(index: int, width: int) -> list[Piece]:
                (kind, left, right), half = pairs[index], (width - 3) // 2
                sign, roles = _SIGNS[kind]
                return [(f"{_half(left, half)} {sign} {_half(right, half)}", roles)]

            screen = ChoiceScreen(f"{change.target} · {change.text}", describe, None, len(pairs))
            self.explorer.push_screen(screen)

        def work(job: Job) -> list[Pair]:
            return align(*(disassemble(kernel, lambda: job.cancelled) for kernel in (old, new)))

        self.jobs.start("code", work, done, title="Disassembling", failed=self.explorer.alert)

    @property
    def hints(self) -> list[Hint]:
        listings = [("d", "listings")] if self._current and self._current.old else []
        is_earlier = callable(self.outline.current.leads_to)
        follow = [("enter", "open the earlier build there")] if is_earlier else super().hints
        return [*follow, *listings, ("c", "choose the earlier build")]
