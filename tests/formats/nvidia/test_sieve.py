"""The quick way to a kernel's attributes may only leave out what the walk would pass over."""

import random
import struct

import pytest

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.nvidia.cubin.kernel_attributes import read_attributes
from elfgpu_core.formats.nvidia.nv_info import reader as records

WANTED = (0x05, 0x0A, 0x5D)  # two of them mean something in a regular expression


def record(chance):
    form, attribute = chance.choice((1, 2, 3, 4, 4, 4)), chance.choice((*WANTED, 0x17, 0x1C, 0x5E))
    if form != 4:
        return struct.pack("<BBH", form, attribute, chance.randrange(1 << 16))
    size = chance.choice((4, 8, 12, 12, 12, 124, 0, 5, 128, 260))
    return struct.pack("<BBH", form, attribute, size) + bytes(chance.choices(range(12), k=size))


def wanted_in(data):
    found = []
    try:
        for at, form, _, size in records.walk(data, 0, len(data), 0, WANTED):
            found.append(data[at : at + 4 + size * (form == 4)])
    except FormatError:
        found.append("damage")
    return found


def test_the_sifted_records_are_the_same_whatever_their_size_or_damage():
    chance, sift, shorter, damaged = random.Random(0), records.sieve(WANTED), 0, 0
    for _ in range(3000):
        section = bytearray(b"".join(record(chance) for _ in range(chance.randrange(1, 12))))
        if chance.random() < 0.5:
            section[chance.randrange(len(section))] = chance.randrange(14)
            del section[len(section) - chance.choice((0, 0, 1, 4)) :]
        sifted = b"".join(sift(b"before" + section + record(chance), 6, 6 + len(section)))
        assert wanted_in(sifted) == wanted_in(bytes(section))
        shorter += len(sifted) < len(section)
        damaged += "damage" in wanted_in(sifted)
    assert shorter > 1000
    assert damaged > 300


def test_damage_is_named_at_its_offset_in_the_cubin():
    parameter = struct.pack("<BBH", 4, records.KPARAM_INFO, 12) + bytes(12)
    data = bytes(0x100) + parameter + struct.pack("<BBH", 9, records.MAX_THREADS, 0)
    with pytest.raises(FormatError, match="offset 0x110 has the unknown format 9"):
        read_attributes(data, 0x100, len(data))
