"""Rebuilds a fatbin or bundle with some of its images, as its compiler would have written it."""

from collections.abc import Collection, Iterator
from math import gcd
from typing import NamedTuple

from elfgpu_core.formats.llvm.offload_bundle import ids as bundle_ids, layouts as bundle
from elfgpu_core.formats.llvm.offload_bundle.reader import Bundle, CompressedBundle
from elfgpu_core.formats.nvidia.fatbin import layouts as fatbin
from elfgpu_core.formats.nvidia.fatbin.entries import FatbinEntry
from elfgpu_core.formats.nvidia.fatbin.reader import Fatbin
from elfgpu_core.model import Image, Origin, Part
from elfgpu_core.storage.codecs import compressed
from elfgpu_core.storage.joined import joined, padded, zeros
from elfgpu_core.storage.span import Span, align

_ENTRY_BOUNDARY = 8
_WIDEST_BUNDLE_BOUNDARY = 4096
_LARGEST_32_BIT_SIZE = (1 << 32) - 1
_OLDEST_SIZED_VERSION = 2  # of a compressed bundle: more runtimes read it than version 3
_METHOD_NUMBERS = {codec: number for number, codec in bundle.METHODS.items()}


class Rebuilt(NamedTuple):
    content: Span
    images: list[Image]  # those of the input that it holds
    is_newly_compressed: bool = False


def rebuilt(part: Fatbin | Bundle, kept: Collection[Image], compress: bool) -> Rebuilt:
    """Never larger than `part`."""
    # Linkers read relocatable code, and which of them know zstd can't be told from a driver.
    compress = compress and part.origin == Origin.LOADABLE
    if isinstance(part, Fatbin):
        return rebuilt_fatbin(part, kept, compress)
    was_compressed = isinstance(part, CompressedBundle)
    unchanged = Rebuilt(part.span, part.images)
    if len(kept) == len(part.images) and (was_compressed or not compress):
        return unchanged
    forms = [Rebuilt(plain := plain_bundle(part, kept), list(kept))]
    if kept and (was_compressed or compress):
        forms.append(Rebuilt(_compressed_bundle(part, plain), list(kept), not was_compressed))
    return min([*forms, unchanged], key=lambda form: form.content.size)


def _stored(part: Part, content: Span, codec: str) -> Span:
    spooled = part.session.spool.store(compressed(content, codec), "compressed copy")
    if spooled.damage:
        part.report(spooled.damage)
    return spooled.span


def _entry_index(image: Image) -> int:
    """From `entries/3`, or `entries/3/members/1` in a concatenated entry."""
    return int((image.entry_address or "").split("/")[1])


# Fatbins


def rebuilt_fatbin(part: Fatbin, kept: Collection[Image], compress: bool) -> Rebuilt:
    """Entries are independent. A concatenated one is a single stream, and stays or goes whole."""
    indexes, pieces, is_newly_compressed = set(map(_entry_index, kept)), [], False
    for index, entry in enumerate(part.entries):
        if index in indexes and isinstance(entry, FatbinEntry):
            smaller = _compressed_entry(part, entry) if compress else None
            is_newly_compressed |= smaller is not None
            pieces.append(smaller or entry.span)
    header = fatbin.HEADER.read(part.span)._replace(entries_size=sum(p.size for p in pieces))
    images = [image for image in part.images if _entry_index(image) in indexes]
    return Rebuilt(joined([fatbin.HEADER.pack(header), *pieces]), images, is_newly_compressed)


def _compressed_entry(part: Fatbin, entry: FatbinEntry) -> Span | None:
    header = entry.header
    is_plain = not (header.compressed_size or header.unpacked_size or header.obfuscation)
    if not is_plain or header.kind not in (fatbin.ELF, fatbin.PTX):
        return None
    stream = _stored(part, entry.payload, "zstd")
    size = align(stream.size, _ENTRY_BOUNDARY)
    if size >= min(header.payload_size, _LARGEST_32_BIT_SIZE):
        return None
    header = header._replace(
        payload_size=size,
        compressed_size=stream.size,
        unpacked_size=header.payload_size,
        flags=header.flags | fatbin.ZSTD.mask,
    )
    strings = entry.head.sub(fatbin.ENTRY.size)
    return joined([fatbin.ENTRY.pack(header), strings, padded(stream, size)])


# Bundles


def plain_bundle(part: Bundle, kept: Collection[Image]) -> Span:
    indexes, table = set(map(_entry_index, kept)), part.table.entries
    entries = [e for index, e in enumerate(table) if index in indexes or bundle_ids.is_host(e.id)]
    # The bundler's alignment is not stored, but each offset is a multiple of it.
    boundary = gcd(_WIDEST_BUNDLE_BOUNDARY, *(entry.header.offset for entry in table))
    end = bundle.HEADER.size + sum(entry.span.size for entry in entries)
    offsets: dict[tuple[int, int], int] = {}
    payloads: list[Span] = []
    for old_offset, size in sorted({(entry.header.offset, entry.header.size) for entry in entries}):
        offsets[old_offset, size] = start = align(end, boundary)
        payloads += zeros(start - end), part.plain.sub(old_offset, size)
        end = start + size

    def records() -> Iterator[Span | bytes]:
        for entry in entries:
            offset = offsets[entry.header.offset, entry.header.size]
            yield bundle.ENTRY.pack(entry.header._replace(offset=offset))
            yield entry.span.sub(bundle.ENTRY.size)

    header = bundle.HEADER.pack(bundle.Header(bundle.MAGIC, len(entries)))
    return joined([header, *records(), *payloads])


def _compressed_bundle(part: Bundle, plain: Span) -> Span:
    """In the version and with the codec that it had, so that it needs no newer runtime."""
    import hashlib

    if isinstance(part, CompressedBundle):
        start = bundle.COMPRESSED_START.read(part.span)
    else:
        version = _OLDEST_SIZED_VERSION + (plain.size > _LARGEST_32_BIT_SIZE)
        start = bundle.CompressedStart(bundle.COMPRESSED_MAGIC, version, _METHOD_NUMBERS["zstd"])
    stream, digest = (
        _stored(part, plain, bundle.METHODS[start.method]),
        hashlib.md5(usedforsecurity=False),
    )
    for chunk in plain.chunks():
        digest.update(chunk)
    layout = bundle.COMPRESSED_SIZES[start.version]
    values = {
        "total_size": bundle.COMPRESSED_START.size + layout.size + stream.size,
        "unpacked_size": plain.size,
        "hash": digest.digest()[:8],
    }
    sizes = layout.pack(tuple(values[name] for name in layout.members))
    return joined([bundle.COMPRESSED_START.pack(start), sizes, stream])
