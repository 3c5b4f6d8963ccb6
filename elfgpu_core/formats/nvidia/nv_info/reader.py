"""`.nv.info` and `.nv.compat`: the attribute records (EIATTR) in which a cubin describes itself.

    0        1           2                 4
    +--------+-----------+-----------------+----------------------------+
    | format | attribute | value, or size  | payload, for EIFMT_SVAL    |
    +--------+-----------+-----------------+----------------------------+

Records follow one another to the end of the section. This module frames them, and declares the few
payloads that bulk work reads. Source: measured, against what cuobjdump -elf prints. See
docs/formats/nv-info.md.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from struct import unpack
from typing import Annotated, NamedTuple

from elfgpu_core.decoding.layout import I32, U8, U16, U32, Layout, named
from elfgpu_core.errors import FormatError

EIFMT_NVAL, EIFMT_BVAL, EIFMT_HVAL, EIFMT_SVAL = 1, 2, 3, 4
FORMATS = {
    EIFMT_NVAL: "EIFMT_NVAL",
    EIFMT_BVAL: "EIFMT_BVAL",
    EIFMT_HVAL: "EIFMT_HVAL",
    EIFMT_SVAL: "EIFMT_SVAL",
}
_INLINE_SIZES = {EIFMT_NVAL: 0, EIFMT_BVAL: 1, EIFMT_HVAL: 2}

MAX_THREADS = 0x05
PARAM_CBANK = 0x0A
REQNTID = 0x10
FRAME_SIZE = 0x11
MIN_STACK_SIZE = 0x12
KPARAM_INFO = 0x17
CBANK_PARAM_SIZE = 0x19
MAXREG_COUNT = 0x1B
REGCOUNT = 0x2F
INDIRECT_BRANCH_TARGETS = 0x34
CUDA_API_VERSION = 0x37
CTA_PER_CLUSTER = 0x3D
MAX_CLUSTER_RANK = 0x3F
KPARAM_INFO_V2 = 0x45
NUM_BARRIERS = 0x4C
ANNOTATIONS = 0x55
PARAMETERS = (KPARAM_INFO, KPARAM_INFO_V2)
COMPAT_ACCELERATOR_TARGET = 9

UNBOUNDED = 0xFFFFFFFF
SPILL, INSTRUCTION_NOTE, FUNCTION_NOTE = 1, 2, 3
_SPILL_SIZE = 8
# A site does not say where it spills to, but the first byte of its instruction does, from sm_70 on.
STL, LDL, STS, LDS = 0x87, 0x83, 0x88, 0x84


class RecordHeader(NamedTuple):
    format: Annotated[U8, named(FORMATS)]
    attribute: U8
    value: U16  # in an SVAL record, the size of the payload that follows


class SymbolValue(NamedTuple):
    symbol: U32
    value: U32


class Shape(NamedTuple):
    x: U32
    y: U32
    z: U32


class Call(NamedTuple):
    """An item of `.nv.callgraph`. One whose `function` is 0 opens a group."""

    function: I32
    other: I32


DIRECT_CALLS, ADDRESS_TAKEN, INDIRECT_CALLS, POSSIBLE_TARGETS = -1, -2, -3, -4

CALL = Layout("nv.call", Call)
HEADER = Layout("nv.record", RecordHeader)
SYMBOL_VALUE = Layout("nv.symbol_value", SymbolValue)
SHAPE = Layout("nv.shape", Shape)

_read_header = HEADER.selector("format", "attribute", "value").unpack_from
_read_symbol_value = SYMBOL_VALUE.selector("symbol", "value").unpack_from
_USUAL_PAYLOAD_SIZES = (12, 4, 8, *range(16, 128, 4))  # the most frequent first

# Its offset, format and attribute, then its value or payload size.
Record = tuple[int, int, int, int]


def walk(
    data: bytes, start: int, end: int, base: int = 0, only: Container[int] = range(256)
) -> Iterator[Record]:
    """The records of `data[start:end]`. The format alone frames them, so unknown ones pass.

    `base` is the offset of `data` in its image, for messages. `only` picks attributes.
    """
    at, header_size, read_header = start, HEADER.size, _read_header
    last = end - header_size
    while at <= last:
        form, attribute, value = read_header(data, at)
        if form == EIFMT_SVAL:
            if at + value > last:
                break
            if attribute in only:
                yield at, form, attribute, value
            at += header_size + value
        elif EIFMT_NVAL <= form <= EIFMT_HVAL:
            if attribute in only:
                yield at, form, attribute, value
            at += header_size
        else:
            raise FormatError(f"the record at offset {base + at:#x} has the unknown format {form}")
    if at < end:
        raise FormatError(f"the record at offset {base + at:#x} runs past the end of its section")


def sieve(attributes: Iterable[int]) -> Callable[[bytes, int, int], list[bytes]]:
    """A function that gives `data[start:end]` in pieces, less most records of other attributes.

    `walk` finds the same in the joined pieces as in the whole, damage included, but at other
    offsets: from a record of an unusual size or format on, everything is kept.
    """
    wanted = re.escape(bytes(attributes))
    sized = b"|".join(rb"\x%02x\0.{%d}+" % (size, size) for size in _USUAL_PAYLOAD_SIZES)
    record = rb"\x04%b(?:%b)|[\x01-\x03]%b.."
    other = record % (b"[^%b]" % wanted, sized, b"[^%b]" % wanted)
    pattern = b"(?=.)(?:%b)*+(%b|.*)" % (other, record % (b".", sized, b"."))
    return re.compile(pattern, re.DOTALL).findall


def inline_value(record: Record, expected: int) -> int:
    """The value of a record that holds it in its own header."""
    at, form, attribute, value = record
    if form != expected:
        raise FormatError(
            f"the record at offset {at:#x} has the format {FORMATS[form]}, "
            f"but attribute {attribute:#x} is stored as {FORMATS[expected]}"
        )
    return value & 0xFF if form == EIFMT_BVAL else value


def value_bytes(record: Record, skip: int = 0) -> tuple[int, int]:
    """The offset and size of a record's value, or of its payload from `skip` on."""
    at, form, _, size = record
    if form == EIFMT_SVAL:
        return at + HEADER.size + skip, size - skip
    return at + HEADER.members["value"].offset, _INLINE_SIZES[form]


def payload(data: bytes, record: Record, least: int = 0) -> bytes:
    at, form, attribute, size = record
    if form != EIFMT_SVAL or size < least:
        raise FormatError(f"the record at offset {at:#x} is too short for attribute {attribute:#x}")
    return data[at + HEADER.size : at + HEADER.size + size]


def symbol_value(data: bytes, record: Record) -> tuple[int, int]:
    return _read_symbol_value(payload(data, record, SYMBOL_VALUE.size))


class Annotation(NamedTuple):
    at: int
    size: int
    kind: int


def annotations(data: bytes) -> Iterator[Annotation]:
    """The items of an EIATTR_ANNOTATIONS payload."""

    def word(at: int) -> int:
        return int.from_bytes(data[at : at + 4], "little")

    at = 0
    while at < len(data):
        kind = word(at)
        if kind == SPILL:
            size = _SPILL_SIZE
        elif kind in (INSTRUCTION_NOTE, FUNCTION_NOTE):
            size = 12 if kind == INSTRUCTION_NOTE else 8
            size += (word(at + size - 4) + 3) & ~3
        else:
            raise FormatError(f"an annotation has the unknown kind {kind}")
        if at + size > len(data):
            raise FormatError("an annotation runs past the end of its record")
        yield Annotation(at, size, kind)
        at += size


def spill_offsets(data: bytes) -> Sequence[int]:
    """The spill and refill sites in an EIATTR_ANNOTATIONS payload, of which there can be 1,000s."""
    count, rest = divmod(len(data), _SPILL_SIZE)
    if not rest and data[::_SPILL_SIZE] == bytes([SPILL]) * count:
        return unpack(f"<{2 * count}I", data)[1::2]
    sites = (item.at + 4 for item in annotations(data) if item.kind == SPILL)
    return [int.from_bytes(data[at : at + 4], "little") for at in sites]


def toolkit_name(version: int) -> str:
    """CUDA 13.0 for 130, as records and notes store it."""
    return f"CUDA {version // 10}.{version % 10}"
