"""Zip files, such as wheels and conda packages.

    "PK" 03 04, local header, name | data | ... | "PK" 01 02, directory | "PK" 05 06, end record

Each member is compressed by itself. The directory at the end repeats the local headers, so the
members of an unfinished download can still be read.

Source: PKWARE's APPNOTE.TXT. See docs/inputs.md.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from elfgpu_core.errors import Error, FormatError
from elfgpu_core.formats.archives import zip_entries
from elfgpu_core.formats.archives.archive import TITLE, Archive, Content, Member, stored_content
from elfgpu_core.formats.archives.zip_entries import ZipEntry
from elfgpu_core.model import Location, Part
from elfgpu_core.storage.codecs import Stream, fast_zlib
from elfgpu_core.storage.span import Span

if TYPE_CHECKING:
    from elfgpu_core.storage.ahead import StoredAhead

_CODECS = {zip_entries.DEFLATED: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd", 95: "xz"}
_WORTH_A_THREAD, _MEMBERS_AHEAD = 16 << 20, 2
_READ_AHEAD_BYTES = 1 << 18  # large, since a thread waits for the GIL after each step
_LZMA_HEADER, _LZMA_PROPERTIES_AT, _LZMA_NO_SIZE = 9, 4, b"\xff" * 8


def _stream(data: Span, method: int) -> Stream:
    if method not in _CODECS:
        raise FormatError(f"is compressed with zip method {method}, which is not supported")
    if _CODECS[method] != "lzma":
        return Stream(data, _CODECS[method])
    properties = data.read(0, _LZMA_HEADER, "the LZMA header")[_LZMA_PROPERTIES_AT:]
    return Stream(data.sub(_LZMA_HEADER), "lzma", properties + _LZMA_NO_SIZE)


def _pieces(data: Span, method: int) -> Iterator[bytes]:
    return _stream(data, method).pieces()


def _checked(
    pieces: Iterator[bytes], entry: ZipEntry, progress: Callable[[int], None]
) -> Iterator[bytes]:
    crc = size = 0
    for piece in pieces:
        progress(size)
        crc, size = fast_zlib().crc32(piece, crc), size + len(piece)
        if entry.size is not None and size > entry.size:
            raise FormatError(f"decompresses to more than the {entry.size:,} bytes that it states")
        yield piece
    if entry.crc not in (None, crc):
        raise FormatError("fails its checksum: some of its bytes are wrong")


def _has_content(entry: ZipEntry) -> bool:
    return bool(entry.stored_size or entry.size)


def _is_large(entry: ZipEntry) -> bool:
    return entry.method == zip_entries.DEFLATED and (entry.size or 0) >= _WORTH_A_THREAD


class _Ahead(NamedTuple):
    stream: Stream
    stored: "StoredAhead"


class Zip(Archive):
    kind = "zip"

    @classmethod
    def behind_a_script(cls, location: Location) -> Part | None:
        """As zipapp, pex and self-extracting shell scripts write it."""
        return cls(location) if zip_entries.follows_a_script(location.span) else None

    def _members(self) -> Iterator[Member]:
        return map(self._member, self._entries())

    def _entries(self) -> Iterable[ZipEntry]:
        """A list where the directory is whole."""
        listed = zip_entries.listed_entries(self.span)
        if listed is not None:
            return list(filter(_has_content, listed))
        self.report(
            "the zip directory at the end is missing or damaged, as after an unfinished "
            "download; the members before it are read"
        )
        return filter(_has_content, zip_entries.salvaged_entries(self.span, self.input))

    def _member(self, entry: ZipEntry, ahead: _Ahead | None = None) -> Member:
        stored = self.span.clip(entry.at, min(entry.limit - entry.at, entry.stored_size))
        return Member(entry.path, stored, partial(self._read, entry, ahead))

    def _members_to_open(self) -> Iterator[Member]:
        """Inflates the next large members on other cores, which is most of a wheel's time."""
        entries = self._entries()
        # The archives of a folder or of another archive are many, and may be left half read.
        was_named = self.parent is None and self.input.folder is None
        large = deque(filter(_is_large, entries) if was_named and isinstance(entries, list) else ())
        begun: dict[ZipEntry, _Ahead | None] = {}
        try:
            for entry in entries:
                while large and len(begun) < _MEMBERS_AHEAD:
                    begun[large[0]] = self._begin(large[0])
                    large.popleft()
                yield self._member(entry, begun.get(entry))
                if passed := begun.pop(entry, None):
                    passed.stored.abandon()  # unless it was read
        finally:
            for ahead in filter(None, begun.values()):
                ahead.stored.abandon()

    def _begin(self, entry: ZipEntry) -> _Ahead | None:
        from elfgpu_core.storage.ahead import StoredAhead, has_spare_room
        from elfgpu_core.workers.cores import usable_cores

        size, most = entry.size or 0, min(self.session.limits.payload, self.input.budget.left)
        with suppress(Error, OSError, RuntimeError):  # the last where no thread is to be had
            if size <= most and usable_cores() > 1 and has_spare_room(size):
                data = self.span.clip(entry.data_at(self.span), entry.stored_size)
                stream = _stream(data, entry.method)
                stream.read_bytes = _READ_AHEAD_BYTES
                pieces = _checked(stream.pieces(4 * _READ_AHEAD_BYTES), entry, lambda _: None)
                return _Ahead(stream, StoredAhead(self.session.spool, pieces))
        return None

    def _read(self, entry: ZipEntry, ahead: _Ahead | None) -> Content:
        def progress(done: int) -> None:
            self._progress(entry.path, entry.at + done)

        if entry.flags & zip_entries.ENCRYPTED:
            raise FormatError("is encrypted")
        start = entry.data_at(self.span)
        data = self.span.clip(start, entry.stored_size)
        if entry.method == zip_entries.STORED:
            content = stored_content(self.span, start, entry.stored_size)
            try:
                for _ in _checked(data.chunks(), entry, progress):
                    pass
            except FormatError as error:
                return content._replace(damage=content.damage or str(error))
            return content
        stream = _stream(data, entry.method)
        if entry.size is None:
            pieces = self.input.metered(stream.pieces())
        else:
            self.session.limits.check_payload(entry.size)
            self.input.budget.spend(entry.size)
            pieces = stream.pieces()
        again = partial(_pieces, data, entry.method)
        if ahead and (
            whole := ahead.stored.take(TITLE, again, lambda: progress(ahead.stream.used))
        ):
            return Content(whole)
        pieces = _checked(pieces, entry, lambda _: progress(stream.used))
        source = self.session.spool.store(pieces, TITLE, again)
        return Content(source, source.damage)
