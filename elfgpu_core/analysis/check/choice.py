"""What a runtime's rules make of one container's images."""

from typing import NamedTuple

from elfgpu_core.analysis.check.results import Need
from elfgpu_core.model import Image


class Choice(NamedTuple):
    how: str
    reason: str
    image: Image | None = None
    other_images: tuple[Image, ...] = ()
    fix: str | None = None
    error: str | None = None
    need: Need | None = None
