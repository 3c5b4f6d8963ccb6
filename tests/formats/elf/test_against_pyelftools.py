"""ELF structures of hosts, cubins and code objects against pyelftools."""

import io

import pytest
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_SH_TYPE_BASE

import elfgpu_core
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.storage.span import Memory
from tests.formats.elf.builder import build
from tests.formats.elf.oracle import Comparison
from tests.support import fixture, libraries, library, llvm_tool, output_of

LINKED = {"SHT_DYNSYM", "SHT_DYNAMIC", "SHT_GNU_HASH", "SHT_STRTAB"}


@pytest.mark.parametrize(
    ("name", "compared"),
    [
        ("hip.so", {*LINKED, "SHT_RELA", "build id"}),
        ("cuda.exe", {*LINKED, "SHT_RELA", "build id"}),
        ("cuda.o", {"SHT_SYMTAB", "SHT_RELA"}),
        ("sm_100.cubin", {"SHT_SYMTAB", "SHT_RELA", "SHT_NOTE"}),
        ("abi7.sm_50.cubin", {"SHT_SYMTAB", "SHT_REL"}),
        ("relocatable.sm_90.cubin", {"SHT_SYMTAB", "SHT_RELA"}),
        ("gfx942.hsaco", {*LINKED, "SHT_HASH", "SHT_NOTE"}),
        ("cov2.co", {*LINKED, "SHT_HASH", "SHT_NOTE"}),
    ],
)
def test_fixtures(name, compared):
    with elfgpu_core.open(fixture(name)) as binary:
        assert compared <= Comparison(binary, binary.root).run().keys()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [32, 64])
def test_any_class_and_byte_order(bits, order):
    with elfgpu_core.open(build(bits, order)) as binary:
        seen = Comparison(binary, binary.root).run()
    assert {"SHT_SYMTAB", "SHT_REL", "SHT_RELA", "build id"} <= seen.keys()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [32, 64])
def test_a_table_as_arrays(bits, order):
    data = build(bits, order)
    file, members = Elf(Memory(data).span), ("sh_name", "sh_type", "sh_offset", "sh_size")
    expected = [
        tuple(each[m] for m in members) for each in ELFFile(io.BytesIO(data)).iter_sections()
    ]
    names, types, *places = file.layouts.section.arrays(file.section_table, *members)
    assert list(zip(names, *places, strict=True)) == [(e[0], *e[2:]) for e in expected] != []
    assert list(types) == [ENUM_SH_TYPE_BASE[e[1]] for e in expected]


@pytest.mark.small
@pytest.mark.parametrize("triple", ["i386", "powerpc", "powerpc64", "aarch64"])
def test_libraries_linked_for_other_machines(triple, tmp_path):
    source, built = tmp_path / "a.c", tmp_path / "a.so"
    source.write_text("int g(void); extern int v; int *p = &v; int f(void) { return g() + v; }")
    options = ("-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--hash-style=both")
    output_of(llvm_tool("clang"), f"--target={triple}-linux-gnu", *options, source, "-o", built)
    with elfgpu_core.open(built) as binary:
        assert {*LINKED, "SHT_HASH"} <= Comparison(binary, binary.root).run().keys()


@pytest.mark.parametrize(
    "name", libraries(lambda row: row["tier"] == "small" and not row["name"].endswith(".dll"))
)
def test_real_hosts_and_their_first_and_last_images(name):
    with elfgpu_core.open(library(name)) as binary:
        assert {"SHT_DYNSYM", "SHT_RELA"} <= Comparison(binary, binary.root).run().keys()
        images = [image for image in binary.images if image.kind in ("cubin", "code-object")]
        for image in (images[0], images[-1]):
            assert Comparison(binary, binary.node(image.address)).run()["SHT_STRTAB"]
