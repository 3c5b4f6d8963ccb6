"""An archive passes over plain text unopened. It must find what a folder of the same files has."""

import bz2
import zipfile

import elfgpu_core
from tests.support import fixture, fixture_names

PTX = fixture("kernels.ptx").read_bytes()
TEXTS = {
    "source.py": b"import torch\nprint(torch.version.cuda)\n",
    "header.h": b"// A comment\n#pragma once\n",
    "kernels.ptx": PTX,
    "late.ptx": b"// A long licence\n" * 500 + PTX,
    "pointer.so": b"version https://git-lfs.github.com/spec/v1\noid sha256:12ab\nsize 100\n",
    "script.so": b"/* GNU ld script */\nINPUT(libreal.so.1)\n",
    "installer.run": b"#!/bin/sh\n# This script was generated using Makeself 2.4\n",
    "cut.a": b"!<arch>\n" + b"cut.o/".ljust(48) + b"10".ljust(10) + b"`\n",
    "cut.bz2": bz2.compress(PTX)[:10],
    "cut.ccob": b"CCOB",
}


def _findings(path, prefix):
    def name(found):
        return f"{found.file}/{found.address}".removeprefix(f"{prefix}/").split("/")[0].rstrip("!")

    with elfgpu_core.open(path) as binary:
        images = {(name(image), image.kind) for image in binary.images}
        return images | {(name(each), each.message) for each in binary.problems + binary.elsewhere}


def test_text_and_the_first_bytes_of_every_format_give_what_they_give_in_a_folder(tmp_path):
    starts = {fixture(name).read_bytes()[:32].partition(b"\0")[0] for name in fixture_names()}
    cuts = sorted({start[:size] for start in starts for size in range(1, len(start) + 1)})
    files = TEXTS | {f"start{index}": cut for index, cut in enumerate(cuts)}
    folder, archive = tmp_path / "folder", tmp_path / "archive.zip"
    folder.mkdir()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as written:
        for name, data in files.items():
            (folder / name).write_bytes(data)
            written.writestr(name, data)
    expected = _findings(folder, folder)
    assert {name for name, _ in expected} > TEXTS.keys() - {"source.py", "header.h", "script.so"}
    assert _findings(archive, archive) == expected
