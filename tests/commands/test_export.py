import hashlib
import io
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
import zipfile
from itertools import pairwise
from pathlib import Path

import lz4.block
import pytest
import zstandard
from elftools.elf.elffile import ELFFile

import elfgpu_core
from elfgpu_core.export import export
from tests.support import (
    DEMO,
    FIXTURES,
    compiler_report,
    fixture,
    libraries,
    library,
    llvm_tool,
    nvidia_tool,
    output_of,
    plain_bundle,
    program,
)

CUBIN = fixture("sm_90.cubin")
BUNDLED = sorted(
    path.stem for path in (FIXTURES / "reports").iterdir() if '"bundles"' in path.read_text()
)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def digests(paths):
    return sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)


def exported(folder):
    return sorted(path for path in folder.iterdir() if path.name != "manifest.json")


def assert_equal_to_cuobjdump(cli, path, out):
    (theirs := out.with_name("theirs")).mkdir()
    for option in ("-xelf", "-xptx"):
        output_of(nvidia_tool("cuobjdump"), "-all", option, "all", path, cwd=theirs)
    assert cli("export", path, "-o", out, "--kind", "cubin,ptx").status == 0
    assert digests(exported(out)) == digests(theirs.iterdir())


@pytest.mark.parametrize(
    "name",
    "cuda.so cuda.o cuda.exe cuda.rdc.so cuda.none.fatbin cuda.lz4.fatbin concat.fatbin".split(),
)
def test_cubins_and_ptx_equal_what_cuobjdump_extracts(cli, out, name):
    assert_equal_to_cuobjdump(cli, fixture(name), out)


# cuobjdump 13.5 gives up on these: the options that get it furthest, and the cubins it writes.
CUOBJDUMP_FAILS = {
    "libnvjpeg.so.11": (["-arch", "sm_80"], 9),  # it refuses sm_35
    "libbitsandbytes_cuda121.so": ([], 1),  # it trips over a wrong sh_link
}


def small_elf_libraries(count):
    return libraries(
        lambda row: row["tier"] == "small" and row[count] != "0" and "win" not in row["platform"]
    )


@pytest.mark.parametrize("name", small_elf_libraries("cubins"))
def test_cubins_and_ptx_of_real_libraries_equal_what_cuobjdump_extracts(cli, out, name):
    if name not in CUOBJDUMP_FAILS:
        assert_equal_to_cuobjdump(cli, library(name), out)
        return
    options, count = CUOBJDUMP_FAILS[name]
    (theirs := out.with_name("theirs")).mkdir()
    command = [nvidia_tool("cuobjdump"), "-all", *options, "-xelf", "all", library(name)]
    subprocess.run(command, cwd=theirs, capture_output=True, check=False)
    assert len(os.listdir(theirs)) == count
    assert cli("export", library(name), "-o", out).status == 0
    assert set(digests(theirs.iterdir())) <= set(digests(exported(out)))


@pytest.mark.parametrize("name", BUNDLED)
def test_code_objects_equal_what_the_bundler_wrote(cli, out, name):
    path = DEMO if name == DEMO.name else fixture(name)
    assert cli("export", path, "-o", out, "--kind", "code-object,spirv").status == 0
    bundles = compiler_report(name)["bundles"]
    assert digests(exported(out)) == sorted(d for bundle in bundles for d in bundle.values())


def for_the_bundler(bundle):
    """Mends the two things that LLVM 22's bundler can't read. Neither touches a payload."""
    if bundle.startswith(b"CCOB"):  # padding after the compressed stream
        return bundle[: struct.unpack_from("<I" if bundle[4] == 2 else "<Q", bundle, 8)[0]]
    host = b"host-x86_64-unknown-linux"  # an old host id, whose triple has three parts
    old, new = (struct.pack("<Q", len(name)) + name for name in (host, host + b"-gnu-"))
    table = bundle[:4096].replace(old, new)
    assert not any(table[4096:])
    return table[:4096] + bundle[4096:]


def bundles_of(path):
    """The linker aligns each bundle of a section to a page."""
    with path.open("rb") as file:
        data = ELFFile(file).get_section_by_name(".hip_fatbin").data()
    magic = (b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__")
    starts = [at for at in range(0, len(data), 4096) if data.startswith(magic, at)]
    return [for_the_bundler(data[start:end]) for start, end in pairwise([*starts, len(data)])]


@pytest.mark.parametrize("name", small_elf_libraries("code_objects"))
def test_code_objects_of_real_libraries_equal_what_the_bundler_writes(cli, out, tmp_path, name):
    bundle, theirs = tmp_path / "bundle", []
    bundler = [llvm_tool("clang-offload-bundler"), "--type=o", f"--input={bundle}"]
    for content in bundles_of(library(name)):
        bundle.write_bytes(content)
        for entry in output_of(*bundler, "--list").split():
            if not entry.startswith("host"):
                theirs.append(tmp_path / f"{len(theirs)}.co")
                output_of(*bundler, "--unbundle", f"--targets={entry}", f"--output={theirs[-1]}")
    assert cli("export", library(name), "-o", out).status == 0
    assert digests(exported(out)) == digests(theirs)


def test_the_manifest_equals_the_json_and_tells_the_truth(cli, out):
    answer = cli("export", DEMO, "-o", out, "--json").json
    assert answer == json.loads((out / "manifest.json").read_text())
    listed = [row["address"] for row in cli("list", DEMO, "--json").json["images"]]
    assert [row["address"] for row in answer["files"]] == listed
    assert sorted(out / row["path"] for row in answer["files"]) == exported(out)
    for row in answer["files"]:
        assert (row["file"], [row["sha256"]]) == (str(DEMO), digests([out / row["path"]]))


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        (["--target", "sm_90a"], ["nv_fatbin.1.sm_90a.cubin"]),
        (["--kind", "ptx", "--kernel", "saxpy"], ["nv_fatbin.0.compute_90.ptx"]),
        (["--at", ".hip_fatbin/0/gfx90a:xnack-"] * 2, ["hip_fatbin.0.gfx90a_xnack-.co"]),
        (
            ["--at", ".nv_fatbin/1", "--target", "sm_90*"],
            ["nv_fatbin.1.sm_90.cubin", "nv_fatbin.1.sm_90a.cubin"],
        ),
    ],
    ids=str,
)
def test_filters_and_addresses_choose_the_files(cli, out, choice, names):
    assert cli("export", DEMO, "-o", out, *choice).status == 0
    assert [path.name for path in exported(out)] == [f"libdemo.{name}" for name in names]


def test_a_node_inside_an_image_gives_its_own_bytes(cli, out):
    assert cli("export", CUBIN, "-o", out, "--at", ".nv.info").status == 0
    section = ELFFile(io.BytesIO(CUBIN.read_bytes())).get_section_by_name(".nv.info")
    assert [path.read_bytes() for path in exported(out)] == [section.data()]


@pytest.mark.parametrize(("codec", "extension"), [("zstd", ".zst"), ("lz4", ".lz4-block")])
def test_raw_writes_the_stored_bytes(cli, out, tmp_path, codec, extension):
    path = fixture(f"cuda.{codec}.fatbin")
    cli("export", path, "-o", out, "--target", "sm_75", "--raw")
    cli("export", path, "-o", tmp_path / "whole", "--target", "sm_75")
    (raw,), (whole,) = exported(out), exported(tmp_path / "whole")
    stored = raw.read_bytes()
    assert raw.name == whole.name + extension
    assert stored in path.read_bytes()
    unpack = zstandard.decompress if codec == "zstd" else lz4.block.decompress
    assert unpack(stored, 1 << 20) == whole.read_bytes()


def test_raw_writes_a_shared_stream_once(cli, out):
    files = cli("export", fixture("bundle.ccob"), "-o", out, "--raw", "--json").json["files"]
    (stream,) = exported(out)
    assert [row["path"] for row in files] == [stream.name] * 2
    assert zstandard.decompress(stream.read_bytes()).startswith(b"__CLANG_OFFLOAD_BUNDLE__")


def test_nothing_is_overwritten_or_written_at_all_without_force(cli, out):
    out.mkdir()
    (mine := out / "libdemo.nv_fatbin.1.sm_90a.cubin").write_text("mine")
    outcome = cli("export", DEMO, "-o", out)
    assert outcome.status == 2
    assert f"{mine} exists already; nothing was written. Use --force" in outcome.err
    assert (list(out.iterdir()), mine.read_text()) == ([mine], "mine")
    assert cli("export", DEMO, "-o", out, "--force").status == 0
    assert mine.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("through_link", [False, True])
def test_not_even_force_replaces_an_input(cli, tmp_path, through_link):
    path = tmp_path / "sm_90.cubin"
    path.symlink_to(CUBIN) if through_link else shutil.copy(CUBIN, path)
    before = path.lstat()
    outcome = cli("export", path, "-o", tmp_path, "--force")
    assert (outcome.status, path.lstat().st_ino) == (2, before.st_ino)
    assert "is an input" in outcome.err


@pytest.mark.parametrize("name", ["sm_90.cubin", "manifest.json"])
@pytest.mark.parametrize("victim_exists", [False, True])
def test_a_symlink_in_the_folder_is_never_followed(cli, out, tmp_path, name, victim_exists):
    out.mkdir()
    (out / name).symlink_to(victim := tmp_path / "victim")
    if victim_exists:
        victim.write_text("mine")
    assert cli("export", CUBIN, "-o", out).status == 2
    assert cli("export", CUBIN, "-o", out, "--force").status == 0
    assert not (out / name).is_symlink()
    assert victim.read_text() == "mine" if victim_exists else not victim.exists()


def test_hostile_names_give_safe_and_distinct_files_inside_the_folder(cli, tmp_path):
    members = ["../../up", str(tmp_path / "absolute"), "..\\..\\up", "CON", "nul.cubin", "-rf"]
    members += ["a/same", "b/same", "b/SAME", "x" * 600, "x" * 601, "\x1b[2J\n", "..", "名前"]
    entries = [(b"hip-amdgcn-amd-amdhsa--gfx90a" + end, b"data") for end in (b"/../../up", b":\0*")]
    with zipfile.ZipFile(path := tmp_path / "hostile.zip", "w") as archive:
        for member in members:
            archive.writestr(zipfile.ZipInfo(member), CUBIN.read_bytes())
        archive.writestr("bundle", plain_bundle(entries))
    out = tmp_path / "one" / "two" / "out"
    cli("export", path, "-o", out)
    names = [file.name for file in exported(out)]
    assert len({name.lower() for name in names}) == len(members) + len(entries)
    assert {file.parent for file in tmp_path.rglob("*") if file.is_file()} == {tmp_path, out}
    assert sorted(os.listdir(tmp_path)) == ["hostile.zip", "one"]
    for name in names:
        assert re.fullmatch(r"\w[\w+.~-]{,200}\w", name, re.ASCII)
        assert name.partition(".")[0].lower() not in ("con", "nul")


def test_a_damaged_image_is_left_out_and_named(cli, out, tmp_path):
    data = fixture("cuda.zstd.fatbin").read_bytes()
    (path := tmp_path / "bad").write_bytes(data.replace(b"\x28\xb5\x2f\xfd", b"junk", 1))
    assert cli("export", path, "-o", out).status == 3
    assert [file.name for file in exported(out)] == ["bad.0.compute_90.ptx", "bad.0.sm_90a.cubin"]
    problems = json.loads((out / "manifest.json").read_text())["problems"]
    assert [problem["address"] for problem in problems] == ["0/sm_75"]


def test_a_file_in_place_of_the_folder(cli, out):
    out.write_text("mine")
    assert cli("export", DEMO, "-o", out) == (
        2,
        "",
        f"elfgpu-tui: {out}: is a file, not a folder\n",
    )


def test_a_write_that_fails_halfway_leaves_only_whole_files(out):
    """A cap on the size of files fails a write just as a full disk does."""
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        program("export", fixture("cuda.so"), "-o", out, "--jobs", "1"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert re.fullmatch(r"elfgpu-tui: .*sm_100f.cubin: cannot write: File too large\n", done.stderr)
    files = json.loads((out / "manifest.json").read_text())["files"]
    assert files
    assert digests(exported(out)) == sorted(row["sha256"] for row in files)


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs POSIX permissions")
def test_a_read_only_folder_and_a_forbidden_input(cli, out):
    with tempfile.TemporaryDirectory() as name:  # another user can't enter pytest's own folder
        folder = Path(name)
        path = Path(shutil.copy(CUBIN, folder / "input"))
        path.chmod(0o444)
        (secret := folder / "secret").touch(0)
        folder.chmod(0o555)
        cli("export", path, "-o", out)  # does the imports, which that user might not be able to
        user = os.geteuid()
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            inside = cli("export", path, "-o", folder)
            below = cli("export", path, "-o", folder / "new")
            forbidden = cli("export", secret, "-o", folder)
        finally:
            os.seteuid(user)
        assert sorted(os.listdir(folder)) == ["input", "secret"]
    denied = "Permission denied\n"
    assert inside == (2, "", f"elfgpu-tui: {path}.sm_90.cubin: cannot write: {denied}")
    assert below == (2, "", f"elfgpu-tui: {folder}/new: cannot create the folder: {denied}")
    assert forbidden == (2, "", f"elfgpu-tui: {secret}: cannot be read: {denied}")


def test_force_keeps_the_rows_of_an_earlier_export(cli, tmp_path):
    cli("export", DEMO, "-o", tmp_path, "--target", "sm_90a")
    assert "--force to add" in cli("export", DEMO, "-o", tmp_path, "--target", "sm_80").err
    answer = cli("export", DEMO, "-o", tmp_path, "--target", "sm_80", "--force", "--json").json
    assert answer == json.loads((tmp_path / "manifest.json").read_text())
    assert {row["path"] for row in answer["files"]} == {
        path.name for path in tmp_path.glob("*.cubin")
    }
    assert len(answer["files"]) == 3


def test_the_manifest_of_a_stopped_export_says_so(tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    with elfgpu_core.open(DEMO) as binary, pytest.raises(KeyboardInterrupt):
        export(binary.images, str(tmp_path), jobs=1, progress=stop)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (problem,) = manifest["problems"]
    assert problem["message"] == f"the export stopped after {len(manifest['files'])} of 21 files"


def test_a_filter_applies_to_the_image_that_a_node_is_in(cli, tmp_path):
    at = ("--at", ".nv_fatbin/0/sm_90/.nv.info")
    assert cli("export", DEMO, "-o", tmp_path, *at, "--target", "sm_80").status == 1
    assert cli("export", DEMO, "-o", tmp_path, *at, "--target", "sm_90").status == 0
