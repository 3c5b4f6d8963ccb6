import struct

import msgspec
import pytest
import zstandard

import elfgpu_core
from tests.inputs.samples import FATBIN, INPUTS, PAIR, addresses, assert_sound, salvaged
from tests.support import field, fixture, llvm_tool, output_of

CODE = {target: fixture(f"{target}.hsaco").read_bytes() for target in PAIR}


@pytest.mark.parametrize("name", ["hip.rdc.o", "hip.offloading.o"])
def test_relocatable_device_code(name):
    with elfgpu_core.open(fixture(name)) as binary:
        found = [(image.kind, image.target, image.origin) for image in binary.images]
        assert found == [("bitcode", target, "relocatable") for target in PAIR]
        assert all(image.read().startswith(b"BC\xc0\xde") for image in binary.images)
        assert_sound(binary, binary.root)


def test_offload_binaries_of_both_vendors():
    with elfgpu_core.open(fixture("offload.bin")) as binary:
        assert [(image.address, image.kind) for image in binary.images] == [
            ("0/sm_90", "cubin"),
            ("0/compute_80", "ptx"),
            ("0/gfx942", "code-object"),
        ]
        entry = binary.node("0/records/2/0")
        assert field(entry, "triple").value == "amdgcn-amd-amdhsa"
        assert field(entry, "producer").text == "HIP"
        assert field(entry, "image_offset").link == "0/gfx942"
        assert_sound(binary, binary.root)


def test_a_repeated_target_starts_the_next_container():
    twice = addresses(fixture("offload.bin").read_bytes() * 2)
    assert [address[0] for address in twice] == list("000111")


def test_the_scan_finds_offload_binaries():
    assert addresses(b"\1" + fixture("offload.bin").read_bytes())[-1] == "@0x1/gfx942"


def test_a_damaged_offload_binary_spares_the_others():
    content = bytearray(fixture("offload.bin").read_bytes())
    content[4] = 9
    images, messages = salvaged(content)
    assert images == ["0/@0x90/sm_90", "1/compute_80", "1/gfx942"]
    assert "version 9" in messages


@pytest.mark.small
def test_a_fatbin_in_an_offload_binary(tmp_path):
    (tmp_path / "k.fatbin").write_bytes(FATBIN)
    image = "--image=file=k.fatbin,triple=nvptx64-nvidia-cuda,arch=sm_90,kind=cuda"
    output_of(llvm_tool("llvm-offload-binary"), "-o", "out", image, cwd=tmp_path)
    assert len(addresses(tmp_path / "out")) == 3


def test_bitcode_is_an_image_only_if_it_is_for_a_gpu():
    assert addresses(INPUTS / "gfx942.bc") == ["."]
    with pytest.raises(elfgpu_core.InputError, match="bitcode that names no GPU"):
        elfgpu_core.open(INPUTS / "host.bc")


def kpack(scheme):
    """As ROCm documents the format. Its packer is in no package registry."""
    items = {
        target: {"type": "hsaco", "ordinal": ordinal, "original_size": len(code)}
        for ordinal, (target, code) in enumerate(CODE.items())
    }
    contents = {"format_version": 1, "group_name": "blas", "compression_scheme": scheme}
    if scheme == "none":
        data = b"".join(CODE.values())
        contents["blobs"] = [{"offset": 64 + data.index(c), "size": len(c)} for c in CODE.values()]
    else:
        frames = [zstandard.compress(code) for code in CODE.values()]
        data = struct.pack("<I", 2) + b"".join(struct.pack("<I", len(f)) + f for f in frames)
        contents |= {"zstd_offset": 64, "zstd_size": len(data)}
    toc = msgspec.msgpack.encode({**contents, "toc": {"lib/libk.so#0": items}})
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(data)) + data + toc


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_a_kpack_archive(scheme):
    with elfgpu_core.open(kpack(scheme)) as binary:
        found = {image.address: image.read() for image in binary.images}
        assert found == {f"0/{target}": code for target, code in CODE.items()}
        assert "lib/libk.so#0" in binary.node("0").label
        assert_sound(binary, binary.root)


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_a_kpack_without_its_table_still_gives_its_code_objects(scheme):
    images, messages = salvaged(kpack(scheme)[:-30])
    assert [address.split("/")[1] for address in images] == PAIR
    assert "table of contents" in messages


def test_a_kpack_marker_says_where_the_code_is(cli):
    outcome = cli("list", INPUTS / "kpacked.so")
    assert outcome.status == 1
    assert (
        "elsewhere: under lib/libtiny.so in the kpack archive ../tiny_@GFXARCH@.kpack"
        in outcome.err
    )
    with elfgpu_core.open(INPUTS / "kpacked.so") as binary:
        assert_sound(binary, binary.root)
