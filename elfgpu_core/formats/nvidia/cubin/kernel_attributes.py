"""What a kernel's own `.nv.info.NAME` section says about its resources."""

from collections.abc import Sequence
from functools import lru_cache

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.nvidia.nv_info import reader as records

ATTRIBUTES = frozenset(
    (
        records.MAX_THREADS,
        records.REQNTID,
        records.CBANK_PARAM_SIZE,
        records.NUM_BARRIERS,
        records.ANNOTATIONS,
    )
)
_LONGEST_REMEMBERED = 64  # longer records list spills, and seldom recur

_sift = records.sieve(ATTRIBUTES)
_read_shape = records.SHAPE.selector("x", "y", "z").unpack_from

# Parameter bytes, barriers, most threads, required threads, and the offsets of spills in its code.
# A plain tuple is unpacked several times as fast as a named one.
KernelAttributes = tuple[int, int | None, int | None, int | None, Sequence[int]]


def read_attributes(data: bytes, start: int, end: int) -> KernelAttributes:
    """Kernels differ mostly in the other attributes, so these are seldom decoded anew."""
    sifted = b"".join(_sift(data, start, end))
    try:
        decode = _remembered if len(sifted) <= _LONGEST_REMEMBERED else _decode
        return decode(sifted)
    except FormatError:
        return _decode(data, start, end)  # fails too, and names the offset in the cubin


def _decode(data: bytes, start: int = 0, end: int | None = None) -> KernelAttributes:
    param_bytes, barriers, max_threads, required_threads, spills = 0, None, None, None, list[int]()
    for record in records.walk(data, start, len(data) if end is None else end, 0, ATTRIBUTES):
        attribute = record[2]
        if attribute == records.CBANK_PARAM_SIZE:
            param_bytes = records.inline_value(record, records.EIFMT_HVAL)
        elif attribute == records.NUM_BARRIERS:
            barriers = records.inline_value(record, records.EIFMT_BVAL)
        elif attribute == records.ANNOTATIONS:
            spills += records.spill_offsets(records.payload(data, record))
        else:
            x, y, z = _read_shape(records.payload(data, record, records.SHAPE.size))
            max_threads = x * y * z
            if attribute == records.REQNTID:
                required_threads = max_threads
    return param_bytes, barriers, max_threads, required_threads, spills


_remembered = lru_cache(maxsize=4096)(_decode)
