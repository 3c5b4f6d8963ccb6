"""Record layouts, declared once.

A layout is a NamedTuple whose annotations say how each member is stored and what it means:

    class Symbol(NamedTuple):
        st_name: U32
        st_info: Annotated[U8, Bits("type", 0, 4, named(TYPES)), Bits("bind", 4, 4)]
        st_value: Annotated[U64, hex]

    SYMBOL = Layout("elf.symbol", Symbol)

It gives typed records for bulk work, and fields with byte and bit ranges for the tree.
"""

import sys
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from struct import Struct, calcsize
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, get_type_hints

from elfgpu_core.decoding.field import Field
from elfgpu_core.storage.span import Span, decode

_NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"

Meaning = Callable[[int], str]
Record = TypeVar("Record", bound=tuple[Any, ...])


class Stored(NamedTuple):
    """A member's `struct` code, and the one it has in 32-bit files if that differs."""

    code: str
    code_32_bit: str | None = None


U8 = Annotated[int, Stored("B")]
U16 = Annotated[int, Stored("H")]
U32 = Annotated[int, Stored("I")]
U64 = Annotated[int, Stored("Q")]
I32 = Annotated[int, Stored("i")]
I64 = Annotated[int, Stored("q")]


def number(value: int) -> str:
    return f"{value:,}"


def yes_no(value: int) -> str:
    return "yes" if value else "no"


def in_bytes(value: int) -> str:
    return "1 byte" if value == 1 else f"{value:,} bytes"


def named(names: Mapping[int, str]) -> Meaning:
    return lambda value: names.get(value, f"unknown ({value:#x})")


def flag_names(names: Mapping[int, str]) -> Meaning:
    """The names of the masks that are set. Bits without a name are shown as unknown."""

    def meaning(value: int) -> str:
        parts = [name for mask, name in names.items() if value & mask]
        if rest := value & ~sum(names):
            parts.append(f"unknown ({rest:#x})")
        return " | ".join(parts) or "none"

    return meaning


class Bits(NamedTuple):
    """A run of bits within a member."""

    name: str
    lowest: int
    width: int = 1
    meaning: Meaning | None = None

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.lowest

    def of(self, word: int) -> int:
        return word >> self.lowest & (1 << self.width) - 1

    def field(self, word: int, span: Span | None, term: str) -> Field:
        value = self.of(word)
        meaning = self.meaning or (yes_no if self.width == 1 else number)
        bits = (self.lowest, self.width)
        return Field(self.name, value, meaning(value), f"{term}.{self.name}", span, bits)


class Member(NamedTuple):
    name: str
    code: str
    offset: int
    size: int
    meaning: Meaning
    bits: tuple[Bits, ...]


def _raw_text(raw: bytes) -> str:
    text = decode(raw.rstrip(b"\0"))
    return text if text and raw.isascii() and text.isprintable() else raw.hex(" ")


class Layout(Generic[Record]):
    """`term` is the record's glossary key. A member's is `term.member`, a bit's `term.member.bit`.

    `is_32_bit` picks the 32-bit codes, and `order` lists the members where a variant stores them in
    another order.
    """

    def __init__(
        self,
        term: str,
        record: type[Record],
        byte_order: str = "<",
        is_32_bit: bool = False,
        order: Sequence[str] | None = None,
    ) -> None:
        self.term = term
        self._title = term.replace(".", " ").replace("_", " ")
        self._record = record
        self._byte_order = byte_order
        hints = get_type_hints(record, include_extras=True)
        self.members: dict[str, Member] = {}
        self.size = 0
        for name in order or hints:
            stored, *notes = hints[name].__metadata__
            code = stored.code_32_bit if is_32_bit and stored.code_32_bit else stored.code
            meaning = next((note for note in notes if callable(note)), number)
            bits = tuple(note for note in notes if isinstance(note, Bits))
            member = Member(name, code, self.size, calcsize("<" + code), meaning, bits)
            self.members[name] = member
            self.size += member.size
        self._struct = Struct(byte_order + "".join(m.code for m in self.members.values()))
        self._selectors: dict[tuple[str, ...], Struct] = {}
        self._positions = [order.index(name) for name in hints] if order else None

    def _make(self, values: tuple[Any, ...]) -> Record:
        if self._positions:
            values = tuple(values[position] for position in self._positions)
        return tuple.__new__(self._record, values)

    def span(self, within: Span, at: int = 0) -> Span:
        return within.sub(at, self.size, self._title)

    def read(self, within: Span, at: int = 0) -> Record:
        return self._make(self._struct.unpack(within.read(at, self.size, self._title)))

    def unpack(self, data: bytes, at: int = 0) -> Record:
        """From bytes that the caller knows to be long enough."""
        return self._make(self._struct.unpack_from(data, at))

    def pack(self, record: Record) -> bytes:
        order = self._positions or range(len(record))
        return self._struct.pack(*(value for _, value in sorted(zip(order, record, strict=True))))

    def read_all(self, table: Span) -> list[Record]:
        """Every whole record of a table."""
        return [self._make(values) for values in self._struct.iter_unpack(self._whole(table))]

    def columns(self, table: Span, *names: str) -> Iterator[tuple[Any, ...]]:
        """Some members of every record, as plain tuples. Name them in their stored order."""
        return self.selector(*names).iter_unpack(self._whole(table))

    def arrays(self, table: Span, *names: str) -> list[Sequence[int]]:
        """Some members of every record, as an array each. A value is decoded when it is used.

        Each member must be aligned to its size, as those of ELF are.
        """
        data, found = memoryview(self._whole(table)), list[Sequence[int]]()
        for name in names:
            member = self.members[name]
            values = data.cast(member.code)  # type: ignore[call-overload]
            if self._byte_order != _NATIVE_ORDER:
                values = array(member.code, values)
                values.byteswap()
            found.append(values[member.offset // member.size :: self.size // member.size])
        return found

    def indexes_with(self, table: Span, name: str, *values: int) -> list[int]:
        """Those of the records whose member is one of `values`. Only likely ones are decoded."""
        data, member, read = self._whole(table), self.members[name], self.selector(name).unpack_from
        lowest_at = member.offset + (member.size - 1 if self._byte_order == ">" else 0)
        lowest_bytes, found = data[lowest_at :: self.size], []
        for byte in {value & 0xFF for value in values}:
            index = -1
            while (index := lowest_bytes.find(byte, index + 1)) >= 0:
                if read(data, index * self.size)[0] in values:
                    found.append(index)
        return sorted(found)

    def selector(self, *names: str) -> Struct:
        """A decoder of one record that skips all other members."""
        if known := self._selectors.get(names):
            return known
        if list(names) != [name for name in self.members if name in names]:
            raise ValueError(f"{names} are not members of {self.term} in their stored order")
        codes = (m.code if m.name in names else f"{m.size}x" for m in self.members.values())
        return self._selectors.setdefault(names, Struct(self._byte_order + "".join(codes)))

    def _whole(self, table: Span) -> bytes:
        return table.read(0, table.size - table.size % self.size)

    def member_span(self, within: Span, name: str, at: int = 0) -> Span:
        member = self.members[name]
        return within.sub(at + member.offset, member.size, name)

    def fields(
        self,
        within: Span,
        at: int = 0,
        *,
        texts: Mapping[str, str] | None = None,
        links: Mapping[str, str | None] | None = None,
        bits: Mapping[str, Sequence[Bits]] | None = None,
    ) -> Iterator[Field]:
        """The record's fields. The mappings add, by member, what only the context can tell.

        A record that is cut short gives the members that are there before it fails.
        """
        for member in self.members.values():
            name, term = member.name, f"{self.term}.{member.name}"
            span = self.member_span(within, name, at)
            (value,) = Struct(self._byte_order + member.code).unpack(span.read())
            link = links.get(name) if links else None
            text = texts.get(name) if texts else None
            if isinstance(value, bytes):
                yield Field(name, value.hex(), text or _raw_text(value), term, span, None, link)
                continue
            yield Field(name, value, text or member.meaning(value), term, span, None, link)
            for run in bits[name] if bits and name in bits else member.bits:
                yield run.field(value, span, term)
