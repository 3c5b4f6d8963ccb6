"""Sound streams whose decoder reserves a large window, as those of `zstd --long=31` do."""

import lzma
import struct
import subprocess
import sys
import zlib

import pytest
import zstandard

import elfgpu_core
from tests.support import fixture, program

CUBIN = fixture("abi7.sm_90.cubin").read_bytes()


def long_zstd():
    parameters = zstandard.ZstdCompressionParameters(window_log=31)
    writer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    frame = writer.compress(CUBIN) + writer.flush()
    assert zstandard.get_frame_parameters(frame).window_size == 1 << 31
    return frame


def test_the_scan_finds_a_frame_with_the_largest_window():
    with elfgpu_core.open(b"some header" + long_zstd()) as binary:
        assert [image.read() for image in binary.images] == [CUBIN]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_lack_of_memory_is_not_called_damage():
    import resource

    done = subprocess.run(
        program("list", "-"),
        input=long_zstd(),
        capture_output=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 3
    assert b"asks for too much memory" in done.stderr
    assert b"damaged" not in done.stderr


def test_a_window_past_the_cap_is_not_called_damage():
    stream = bytearray(lzma.compress(CUBIN))
    stream[16] = 39  # the block header's code for a dictionary of 3 GiB
    struct.pack_into("<I", stream, 20, zlib.crc32(stream[12:20]))
    assert lzma.decompress(stream) == CUBIN
    with elfgpu_core.open(bytes(stream)) as binary:
        assert not binary.images
        (problem,) = binary.problems
        assert "asks for too much memory" in problem.message
