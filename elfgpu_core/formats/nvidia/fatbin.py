"""A fatbin container: the images of one translation unit or device link."""

from collections.abc import Iterator

from elfgpu_core.compression import Packing, Unpacked
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.nvidia import fatbin_layouts as fatbin
from elfgpu_core.formats.nvidia.fatbin_entries import BadEntry, Entry, read_chain
from elfgpu_core.model import Embedded, Image, Part, Unit
from elfgpu_core.node import Node
from elfgpu_core.session import Format
from elfgpu_core.span import Span, decode

_IMAGE_KINDS = {
    fatbin.PTX: "ptx",
    fatbin.ELF: "cubin",
    fatbin.LTO_IR: "lto-ir",
    0x40: "ptx",
    0x80: "tile-ir",
}


class LtoIr(Image):
    kind = "lto-ir"


class TileIr(Image):
    kind = "tile-ir"


class Fatbin(Unit):
    kind = "fatbin"
    _reserved = ("header", "entries")

    def __init__(self, found: Embedded) -> None:
        super().__init__(found)
        self.span, self.entries, self.damage = read_chain(found.span)

    def _walk(self) -> Iterator[Part]:
        for index, entry in enumerate(self.entries):
            if isinstance(entry, BadEntry):
                yield self.damaged(entry.span, entry.cause)
                continue
            try:
                yield from self._images(entry, f"entries/{index}")
            except FormatError as error:
                yield self.damaged(entry.span, str(error))

    def _images(self, entry: Entry, address: str) -> Iterator[Image]:
        header, content, packing = entry.header, entry.payload, None
        opaque = _why_opaque(header.flags)
        if entry.codec:
            stored = content = content.sub(0, header.compressed_size, "the compressed payload")
            packing = Packing(entry.codec, stored, shared=header.kind == fatbin.CONCATENATED)
            if not opaque:
                size, limits = header.unpacked_size, self.session.limits
                title = "decompressed stream" if packing.shared else "decompressed image"
                content = Unpacked(stored, entry.codec, size, limits, title).span
        if header.kind == fatbin.CONCATENATED and not opaque:
            for index, member in enumerate(entry.members()):
                part = content.sub(
                    member.header.header_size, member.header.payload_size, "a member"
                )
                yield self._image(member, part, packing, f"{address}/members/{index}")
            return
        image = self._image(entry, content, packing, address)
        if opaque:
            image.opaque = opaque
            image.size = header.unpacked_size or image.size
        yield image

    def _image(self, entry: Entry, content: Span, packing: Packing | None, address: str) -> Image:
        header, target = entry.header, entry.target
        kind = _IMAGE_KINDS.get(header.kind, "unknown")
        name = f"kind_{header.kind:#x}_{target}" if kind == "unknown" else target
        image = self.session.registry.image_class(kind)(self.embed(name, content), target, packing)
        image.stated_version = (header.major, header.minor)
        image.entry_address = address
        try:
            identifier = entry.identifier
            image.source_name = decode(identifier.read()) if identifier else None
            image.stated_options = entry.options_text
        except FormatError as error:
            image.damage = (str(error),)
        return image

    def _children(self) -> Iterator[Node]:
        from elfgpu_core.formats.nvidia.fatbin_nodes import structure_nodes

        yield from super()._children()
        yield from structure_nodes(self)


def _why_opaque(flags: int) -> str | None:
    if fatbin.OBFUSCATED.of(flags):
        return "obfuscated: only the stored bytes can be shown"
    if any(codec.of(flags) for codec in fatbin.OTHER_CODECS):
        return "compressed with an unknown codec: only the stored bytes can be shown"
    return None


FORMAT = Format(lambda head: head.startswith(fatbin.MAGIC), Fatbin)
