"""A run of fatbins, bundles or offload binaries, one after another."""

from collections.abc import Iterator

from elfgpu_core.errors import cause_of
from elfgpu_core.formats.host.holder import Holder
from elfgpu_core.model import Damage, Part
from elfgpu_core.node import Field, Node, fact, with_gaps


class Run(Holder):
    """A file of nothing else, or the content of a section. Each unit is walked by its size."""

    kind = "containers"

    def _walk(self) -> Iterator[Part]:
        index, at = 0, self.span.skip_zeros()
        while at < self.span.size:
            self.session.progress(f"Reading {self.title}", at, self.span.size)
            part = self._part_at(index, at)
            yield part
            if isinstance(part, Damage):
                self.input.count_false_start(part.span.end)
            index, at = index + 1, self.span.skip_zeros(at + part.span.size)

    def _part_at(self, index: int, at: int) -> Part:
        registry, rest = self.session.registry, self.span.sub(at)
        try:
            if unit := registry.open_unit(self.embed(index, rest)):
                return unit
            cause = f"no container at offset {rest.start:#x}, but {rest.peek(0, 8).hex(' ')}"
        except Exception as error:
            cause = cause_of(error)
        return Damage(self.embed(index, rest.sub(0, registry.next_unit(rest, 1))), cause)

    def _fields(self) -> Iterator[Field]:
        yield self._size_field("containers.size")
        units = sum(not isinstance(part, Damage) for part in self.parts())
        yield fact("containers", units, "containers.count")

    def _children(self) -> Iterator[Node]:
        return with_gaps(self.span, super()._children(), group="Padding")
