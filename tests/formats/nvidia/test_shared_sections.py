"""A section of shared memory is known by its name, since toolkits differ in its type."""

import io
import struct

import pytest
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_SH_TYPE_BASE

import elfgpu_core
from tests.support import fixture


@pytest.mark.parametrize("flags", [0, SH_FLAGS.SHF_WRITE])
def test_a_progbits_section_counts_whatever_its_flags(tmp_path, flags):
    data, expected = bytearray(fixture("abi7.sm_35.cubin").read_bytes()), {}
    elf = ELFFile(io.BytesIO(data))
    for index, section in enumerate(elf.iter_sections()):
        if section.name.startswith(".nv.shared.") and section["sh_size"]:
            expected[section.name.removeprefix(".nv.shared.")] = section["sh_size"]
            type_at = elf["e_shoff"] + index * elf["e_shentsize"] + 4
            struct.pack_into("<IQ", data, type_at, ENUM_SH_TYPE_BASE["SHT_PROGBITS"], flags)
    (tmp_path / "changed.cubin").write_bytes(data)
    with elfgpu_core.open(tmp_path / "changed.cubin") as binary:
        assert {k.name: k.shared_bytes for k in binary.kernels if k.shared_bytes} == expected != {}
