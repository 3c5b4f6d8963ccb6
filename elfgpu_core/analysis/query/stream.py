"""Filters kernels as they are read, an image at a time."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from elfgpu_core.analysis.query import Query
from elfgpu_core.analysis.query.review import Review
from elfgpu_core.model import Image, Kernel
from elfgpu_core.model.kernel import RESOURCE_BY_NAME
from elfgpu_core.text import counted


class _ImageTable:
    def __init__(self, kernels: list[Kernel]) -> None:
        self.kernels = kernels
        self.names = [kernel.name for kernel in kernels]
        self.rows_of_image = {kernels[0].image: range(len(kernels))}

    def column(self, resource: str) -> list[int | None]:
        return list(map(attrgetter(resource), self.kernels))

    def spellings(self, names: Iterable[str], clues: Iterable[str]) -> dict[str, str]:
        names = list(names)
        return dict(zip(names, self.kernels[0].image.session.demangle.each(names), strict=True))


class StreamFilter:
    def __init__(self, query: Query) -> None:
        self.query, self._review = query, Review(query)
        self._unsure = 0
        self._unknown: dict[str, None] = {}

    def admits(self, image: Image) -> bool:
        self._review.see_image(image)
        return self.query.admits(image)

    def candidates(self, kernels: list[Kernel]) -> list[Kernel]:
        rows = self.query.candidates(_ImageTable(kernels), range(len(kernels)))
        return [kernels[row] for row in rows]

    def matching(self, groups: Iterable[list[Kernel]]) -> Iterator[list[Kernel]]:
        """Each group has kernels of one image."""
        for kernels in groups:
            table, rows = _ImageTable(kernels), range(len(kernels))
            self._review.see(table)
            selected = self.query.select(table, rows)
            if unsure := self.query.count_unsure(table, rows, len(selected)):
                self._unsure += unsure
                self._unknown |= dict.fromkeys(self.query.unknown_in(table))
            if selected:
                yield [kernels[row] for row in selected]

    def remarks(self) -> Iterator[str]:
        yield from self._review.remarks()
        if self._unsure:  # so that "unknown" is not taken for "no"
            count = counted(self._unsure, "more kernel")
            is_recorded = self._unknown.keys() <= RESOURCE_BY_NAME.keys()
            why = "not recorded in the file" if is_recorded else "unknown for them"
            if "loop_spills" in self._unknown:
                why += " (spills are not marked, as on AMD, or the control flow is unknown)"
            yield f"{count} may match: {' or '.join(self._unknown)} is {why}"
