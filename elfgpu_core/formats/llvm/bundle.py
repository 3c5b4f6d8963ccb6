"""An offload bundle: the images of one HIP translation unit, plain or compressed."""

from collections.abc import Iterator
from typing import NamedTuple

from elfgpu_core.address import escape
from elfgpu_core.compression import Packing, Unpacked, stream_length
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.llvm import bundle_ids
from elfgpu_core.formats.llvm import bundle_layouts as layouts
from elfgpu_core.lazy import once
from elfgpu_core.model import Embedded, Image, Part, Unit
from elfgpu_core.node import Node
from elfgpu_core.session import HEAD_BYTES, Format
from elfgpu_core.span import Span, c_string

_LONGEST_ID = 4096
_TABLE_BYTES = 4096


class Entry(NamedTuple):
    span: Span  # in the table, with the id
    header: layouts.EntryHeader
    id: str


def read_table(plain: Span) -> list[Entry]:
    header, at, entries = layouts.HEADER.read(plain), layouts.HEADER.size, []
    place = f"the bundle at offset {plain.start:#x}"
    if header.magic != layouts.MAGIC:
        raise FormatError(f"{place} does not start with {layouts.MAGIC.decode()}")
    plain.sub(at, header.entries * layouts.ENTRY.size, f"a table of {header.entries:,} entries")
    for index in range(header.entries):
        entry = layouts.ENTRY.read(plain, at)
        if not 0 < entry.id_size <= _LONGEST_ID:
            raise FormatError(f"entry {index} of {place} has an id of {entry.id_size:,} bytes")
        span = plain.sub(at, layouts.ENTRY.size + entry.id_size, "a bundle entry")
        entries.append(Entry(span, entry, c_string(span.read(layouts.ENTRY.size))))
        at += span.size
    return entries


class Bundle(Unit):
    kind = "bundle"
    _reserved = ("header", "entries", "ccob")
    packing: Packing | None = None

    def __init__(self, found: Embedded) -> None:
        super().__init__(found)
        self.plain = found.span

    @classmethod
    def open(cls, found: Embedded) -> "Bundle":
        """No size is stored: a plain bundle ends with its furthest entry."""
        bundle, rest = cls(found), found.span
        ends = [layouts.HEADER.size, *(entry.span.end - rest.start for entry in bundle.entries)]
        payload_ends = [e.header.offset + e.header.size for e in bundle.entries if e.header.size]
        end = max(ends + [end for end in payload_ends if end <= rest.size])
        if any(end > rest.size for end in payload_ends):
            end = bundle.session.registry.next_unit(rest, end)
        bundle.span = bundle.plain = rest.sub(0, end)
        return bundle

    @once
    def entries(self) -> list[Entry]:
        return read_table(self.plain)

    def _walk(self) -> Iterator[Part]:
        for index, entry in enumerate(self.entries):
            if bundle_ids.is_host(entry.id):
                continue
            try:
                yield self._image(index, entry)
            except FormatError as error:
                place = self.plain.clip(entry.header.offset, entry.header.size)
                yield self.damaged(place, f"{entry.id}: {error}")

    def _image(self, index: int, entry: Entry) -> Image:
        registry = self.session.registry
        content = self.plain.sub(entry.header.offset, entry.header.size, "the image")
        kind = bundle_ids.stated_kind(entry.id) if self.packing else None
        kind = kind or registry.image_kind(content.peek(0, HEAD_BYTES))
        if kind == "unknown":
            kind = bundle_ids.stated_kind(entry.id) or kind
        target = bundle_ids.target_of(entry.id)
        found = self.embed(escape(target or entry.id) or index, content)
        image = registry.image_class(kind)(found, target, self.packing)
        image.entry_address = f"entries/{index}"
        return image

    def _children(self) -> Iterator[Node]:
        from elfgpu_core.formats.llvm.bundle_nodes import structure_nodes

        yield from super()._children()
        yield from structure_nodes(self)


class CompressedBundle(Bundle):
    def __init__(self, found: Embedded) -> None:
        super().__init__(found)
        rest, place = found.span, f"the compressed bundle at offset {found.span.start:#x}"
        start = layouts.COMPRESSED_START.read(rest)
        if start.version not in layouts.COMPRESSED_SIZES:
            raise FormatError(f"{place} has version {start.version}; 1 to 3 are known")
        if start.method not in layouts.METHODS:
            raise FormatError(f"{place} has the unknown method {start.method}")
        layout, codec = layouts.COMPRESSED_SIZES[start.version], layouts.METHODS[start.method]
        sizes = layout.read(rest, layouts.COMPRESSED_START.size)
        header_size = layouts.COMPRESSED_START.size + layout.size
        if start.version == 1:
            self.session.limits.check_payload(sizes.unpacked_size)
            length = stream_length(rest.sub(header_size), codec, sizes.unpacked_size)
        elif (length := sizes.total_size - header_size) <= 0:
            raise FormatError(f"{place} states a total size of only {sizes.total_size} bytes")
        stored = rest.sub(header_size, length, "the compressed bundle's data")
        limits = self.session.limits
        stream = Unpacked(stored, codec, sizes.unpacked_size, limits, "decompressed bundle")
        stream.keep_start(_TABLE_BYTES)
        self.span = rest.sub(0, header_size + length)
        self.plain = stream.span
        self.packing = Packing(codec, stored, shared=True)

    @property
    def weight(self) -> int:
        return self.plain.size


PLAIN = Format(lambda head: head.startswith(layouts.MAGIC), Bundle.open)
COMPRESSED = Format(lambda head: head.startswith(layouts.COMPRESSED_MAGIC), CompressedBundle)
