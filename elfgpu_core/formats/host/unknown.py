"""A file in no format that we know."""

from collections.abc import Iterator

from elfgpu_core.model import Container, Part


class UnknownFile(Container):
    kind = "file"

    def _walk(self) -> Iterator[Part]:
        return iter(())
