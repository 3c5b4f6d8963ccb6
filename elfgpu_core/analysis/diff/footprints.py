"""What a diff keeps of where a build's bytes go. It is measured while the kernels are read."""

import os
import sys
from array import array
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from elfgpu_core.analysis.opened import OpenedFiles, parts_in
from elfgpu_core.analysis.size.contents import DEBUG
from elfgpu_core.analysis.size.layout import Layout, binaries_in, layout_of
from elfgpu_core.errors import cause_of
from elfgpu_core.model import Image
from elfgpu_core.model.address import split_at_member
from elfgpu_core.model.image import KernelScan, code_in
from elfgpu_core.model.kinds import MACHINE_CODE


class Footprint(NamedTuple):
    """The uncompressed bytes of one image."""

    names: Sequence[str] = ()
    kernel_bytes: Sequence[int] = ()  # the code, and the sections that serve only that kernel
    debug_bytes: int = 0

    def of_kernels(self, names: Container[str] | None) -> "Footprint":
        """Only those, or all for None. Names that a worker sent are shared again."""
        kept = [i for i, name in enumerate(self.names) if names is None or name in names]
        sizes = array("q", [self.kernel_bytes[i] for i in kept])
        return Footprint([sys.intern(self.names[i]) for i in kept], sizes, self.debug_bytes)


class Library(NamedTuple):
    """A file or a member of an archive, with GPU code."""

    title: str  # a member is `ARCHIVE!/MEMBER`
    path: str  # without the archive or folder, which each build names in its own way
    layout: Layout
    is_damaged: bool  # outside its images


def footprint_of(image: Image, scan: KernelScan) -> Footprint | None:
    """None for a damaged image. This runs in worker processes."""
    found, damage = scan
    if damage or image.kind not in MACHINE_CODE:
        return None if damage else Footprint()
    code = code_in(found)
    try:
        regions = image.regions(code)
    except Exception as error:
        cause_of(error)  # reading the kernels reports the damage, but a bug of ours must show
        return None
    owned, debug_bytes = Counter[str](), 0
    for role, size, kernel in regions:
        if role == DEBUG:
            debug_bytes += size
        elif kernel is not None:
            owned[kernel] += size
    return Footprint(list(owned), array("q", owned.values()), debug_bytes)


def libraries_of(binary: OpenedFiles) -> Iterator[Library]:
    files = list(binary.files())
    for part in (part for file in files for part in binaries_in(file)):
        member = split_at_member(part.address).members
        title = f"{part.file}!/{member}" if member else part.file
        folder = part.input.folder
        is_inside = folder and part.file.startswith(folder)
        name = part.file.removeprefix(folder or "") if is_inside else os.path.basename(part.file)
        path = name.lstrip(os.sep) + title.removeprefix(part.file)
        path = member if member and len(files) == 1 else path
        is_damaged = any(p.damage for p in parts_in(part) if not isinstance(p, Image))
        yield Library(title, path, layout_of(part), is_damaged)
