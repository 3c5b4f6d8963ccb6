"""Windows on bytes that are read on demand."""

from __future__ import annotations

import re
from collections.abc import Iterator

from elfgpu_core.errors import FormatError

_NOT_ZERO = re.compile(rb"[^\0]")
_LARGEST_CHUNK = 1 << 20
LONGEST_MENTION = 8192  # of a name, in each of the records that only refer to it


class Source:
    """Bytes with offsets of their own: a file, an image, a decompressed stream."""

    __slots__ = ("size", "title")

    def __init__(self, size: int, title: str) -> None:
        self.size = size
        self.title = title

    def read(self, offset: int, size: int) -> bytes:
        """Exactly these bytes. The caller has checked the range."""
        raise NotImplementedError

    @property
    def span(self) -> Span:
        return Span(self, 0, self.size)


class Memory(Source):
    """Bytes that are already in memory."""

    __slots__ = ("_data",)

    def __init__(self, data: bytes, title: str = "file") -> None:
        super().__init__(len(data), title)
        self._data = data

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]


class Window(Source):
    """Part of another source, counted from zero."""

    __slots__ = ("outer",)

    def __init__(self, outer: Span, title: str) -> None:
        super().__init__(outer.size, title)
        self.outer = outer

    def read(self, offset: int, size: int) -> bytes:
        return self.outer.source.read(self.outer.start + offset, size)


class Span:
    """A range of a source. Methods take offsets from the start of the span, and check them."""

    __slots__ = ("size", "source", "start")

    def __init__(self, source: Source, start: int, size: int) -> None:
        self.source = source
        self.start = start
        self.size = size

    def __repr__(self) -> str:
        return f"<Span {self.start:#x}+{self.size} of {self.source.title}>"

    @property
    def end(self) -> int:
        return self.start + self.size

    def contains(self, other: Span) -> bool:
        return other.source is self.source and self.start <= other.start <= other.end <= self.end

    def sub(self, at: int, size: int | None = None, what: str = "data") -> Span:
        """The part at `at`, to the end by default. `what` names it if it does not fit."""
        if size is None:
            size = max(self.size - at, 0)
        if at < 0 or size < 0 or at + size > self.size:
            left = max(self.size - at, 0) if at >= 0 else 0
            raise FormatError(
                f"{what} at offset {self.start + at:#x} is cut short: "
                f"it needs {size:,} bytes and {left:,} are there"
            )
        return Span(self.source, self.start + at, size)

    def clip(self, at: int, size: int) -> Span:
        """As much of that part as exists."""
        at = min(max(at, 0), self.size)
        return Span(self.source, self.start + at, min(max(size, 0), self.size - at))

    def read(self, at: int = 0, size: int | None = None, what: str = "data") -> bytes:
        if size and 0 <= at < at + size <= self.size:  # spares the usual case a span of its own
            return self.source.read(self.start + at, size)
        part = self.sub(at, size, what)
        return self.source.read(part.start, part.size) if part.size else b""

    def peek(self, at: int, size: int) -> bytes:
        """Up to `size` bytes."""
        at = max(at, 0)
        size = min(size, self.size - at)
        return self.source.read(self.start + at, size) if size > 0 else b""

    def framed(self, title: str) -> Span:
        """The same bytes, with offsets counted from their start."""
        return Window(self, title).span

    def loaded(self) -> Span:
        """The same bytes in memory, counted from their start, for many small reads."""
        return Memory(self.read(), self.source.title).span

    def chunks(self, size: int = _LARGEST_CHUNK) -> Iterator[bytes]:
        for at in range(0, self.size, size):
            yield self.peek(at, size)

    def search(self, pattern: re.Pattern[bytes], at: int = 0, longest: int = 32) -> int:
        """Where the next match of at most `longest` bytes starts, or else the span's size."""
        step = 256  # most matches are near: read little at first
        while at < self.size:
            match = pattern.search(self.peek(at, step + longest))
            if match and match.start() < step:
                return at + match.start()
            at += step
            step = min(step * 4, _LARGEST_CHUNK)
        return self.size

    def skip_zeros(self, at: int = 0) -> int:
        return self.search(_NOT_ZERO, at, 1)


def decode(raw: bytes) -> str:
    """Text from a file. Bytes that are not UTF-8 stay visible, as `\\xff`."""
    return raw.decode("utf-8", "backslashreplace")


def c_string(data: bytes, at: int = 0) -> str:
    end = data.find(0, at)
    return decode(data[at:end] if end >= 0 else data[at:])


def mentioned(name: str) -> str:
    return name if len(name) <= LONGEST_MENTION else name[:LONGEST_MENTION] + "…"


def mentioned_string(data: bytes, at: int) -> str:
    end = data.find(0, at, at + LONGEST_MENTION + 1)
    return mentioned(decode(data[at : end if end >= 0 else at + LONGEST_MENTION + 1]))


def align(value: int, boundary: int) -> int:
    return -(-value // boundary) * boundary
