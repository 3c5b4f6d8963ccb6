"""Parts that hold other parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol, cast

from elfgpu_core.decoding.field import ERROR, Field, derived_field, size_field
from elfgpu_core.errors import LimitError, cause_of
from elfgpu_core.lazy import LazyList
from elfgpu_core.model.address import Names, at_offset
from elfgpu_core.model.image import Alternatives, Image, ImageList
from elfgpu_core.model.kinds import ImageKind, Origin
from elfgpu_core.model.node import BROKEN_OFF, Node
from elfgpu_core.model.part import Location, Part
from elfgpu_core.model.session import HEAD_BYTES
from elfgpu_core.storage.payloads import StoredForm
from elfgpu_core.storage.span import Span
from elfgpu_core.text import byte_size, counted

# Bounds the number of parts too, where a table lists the same few bytes again and again.
_LEAST_WEIGHT = 4096


class Registry(Protocol):
    """How a container reaches the formats that it must not import."""

    fat_binary_signatures: dict[bytes, bytes]  # by magic, a pattern for the start of a unit

    def open_section(self, location: Location, name: str) -> Part: ...
    def open_file(self, location: Location) -> Part: ...
    def is_plain_text(self, content: Span) -> bool: ...
    def open_fat_binary(self, location: Location) -> Part | None: ...
    def open_remains(self, location: Location) -> Part | None: ...
    def scan(self, parent: Container, span: Span) -> Iterator[Part]: ...
    def next_fat_binary(self, span: Span, at: int) -> int: ...
    def image_kind(self, head: bytes) -> ImageKind: ...
    def image_class(self, kind: ImageKind) -> type[Image]: ...


def registry_of(location: Location | Part) -> Registry:
    return cast(Registry, location.input.session.registry)


def images_in(part: Part, keep: bool = True) -> Iterator[Image]:
    """Without `keep` nothing is remembered, for one pass in flat memory."""
    if isinstance(part, Container):
        return part.iter_images(keep)
    return iter((part,) if isinstance(part, Image) else ())


def image_by_content(location: Location, stored_form: StoredForm | None) -> Image:
    """For a container that states neither the kind nor the target of its images."""
    registry = registry_of(location)
    image_class = registry.image_class(registry.image_kind(location.span.peek(0, HEAD_BYTES)))
    probe = image_class.on_its_own(location)
    image = image_class(location, probe.target, stored_form)
    image.damage, image.stated_version = probe.damage, probe.stated_version
    return image


class Damage(Part):
    """Bytes that should have been a container or an image."""

    kind = ERROR
    _is_weighed = False

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(location)
        self.damage = (message,)

    @property
    def label(self) -> str:
        return f"{self.title}  error  {self.damage[0]}"


class Container(Part):
    """A file, section, fatbin, bundle or archive. A subclass yields its parts from `_walk`."""

    # Steps that its node uses for structures of its own, so that no part may have them.
    _reserved: tuple[str, ...] = ()

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._parts: LazyList[Part] | None = None

    def _walk(self) -> Iterator[Part]:
        raise NotImplementedError

    @property
    def registry(self) -> Registry:
        return registry_of(self)

    def embed(self, name: str | int, span: Span, origin: Origin | None = None) -> Location:
        return Location(span, str(name), origin or self.origin, self, self.input, self.depth)

    def damaged(self, span: Span, message: str) -> Damage:
        return Damage(self.embed(f"error{at_offset(span.start)}", span), message)

    def salvaged(self, span: Span, message: str, name: str | int | None = None) -> Damage:
        """Damage whose bytes are scanned, since whole images may lie in them."""
        location = self.embed(f"error{at_offset(span.start)}" if name is None else name, span)
        # One attempt is enough: damage within damage would scan the same bytes again and again.
        holder: Part | None = self
        while holder and not isinstance(holder, ScannedDamage):
            holder = holder.parent
        if not holder and (scanned := ScannedDamage(location, message)).holds_anything():
            return scanned
        return Damage(location, message)

    def parts(self) -> Iterator[Part]:
        if self._parts is None:
            # Another thread may have been quicker, and marks and tables know images by identity.
            made = LazyList(self._placed_parts)
            self._parts = self._parts or made
        return iter(self._parts)

    def _placed_parts(self) -> Iterator[Part]:
        names, budget = Names(*self._reserved), self.input.budget
        try:
            for part in self._walk():
                part.name = names.unique(part.name)
                try:
                    budget.spend(max(part.weight, _LEAST_WEIGHT))
                except LimitError as refusal:
                    if budget.left < _LEAST_WEIGHT:
                        raise
                    budget.spend(_LEAST_WEIGHT)
                    part = Damage(self.embed(part.name, part.span), str(refusal))  # noqa: PLW2901
                part.placed()
                yield part
        except Exception as error:
            rest = Damage(self.embed(BROKEN_OFF, self.span), cause_of(error))
            rest.placed()
            yield rest

    def iter_images(self, keep: bool = True) -> Iterator[Image]:
        budget = self.input.budget
        left = budget.left
        try:
            for part in self.parts() if keep or self._parts else self._placed_parts():
                yield from images_in(part, keep)
        finally:
            if not keep and self.parent is None:
                budget.left = left  # the next pass pays for the same parts again

    def members_ending_with(self, suffix: str) -> Iterator[tuple[str, Span]]:
        """For an archive, the step and content of each such file, with GPU code or not."""
        return iter(())

    def has_findings(self) -> bool:
        return any(part.has_findings() for part in self.parts()) or super().has_findings()

    @property
    def images(self) -> ImageList:
        return ImageList(self.iter_images())

    def __dir__(self) -> list[str]:
        return ["file", "address", "kind", "images"]

    @property
    def is_leaf(self) -> bool:
        return False

    def _children(self) -> Iterable[Node]:
        yield from (part.make_node() for part in self.parts())
        yield from self.session.registry.structure_nodes(self)


class ScannedDamage(Damage, Container):
    """Damaged bytes in which the scan still finds something."""

    def _walk(self) -> Iterator[Part]:
        return self.registry.scan(self, self.span)

    def holds_anything(self) -> bool:
        return next(self._walk(), None) is not None


class FatBinary(Container, Alternatives):
    """A fatbin or a bundle: the same code for several targets, of which a runtime loads one."""

    def has_findings(self) -> bool:
        return self.is_emptied or super().has_findings()

    @property
    def is_emptied(self) -> bool:
        """Without images, in a host that has kernels to launch, as pruning leaves it."""
        host = self.host
        if self.origin != Origin.LOADABLE or host is None or next(iter(self.parts()), None):
            return False
        return not self.damage and host.has_launch_stubs()

    @property
    def label(self) -> str:
        images = counted(len(self.images), "image")
        return f"{self.title}  {self.kind}  {images}  {byte_size(self.span.size)}"

    def _fields(self) -> Iterator[Field]:
        images = self.images
        yield derived_field("images", len(images), "container.images")
        targets = " ".join(dict.fromkeys(image.target or "unknown" for image in images))
        yield derived_field("targets", targets or "none", "container.targets")
        yield size_field(self.span.size, "container.size")
