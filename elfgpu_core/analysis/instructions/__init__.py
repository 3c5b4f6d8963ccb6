"""Decodes many kernels on all cores, and leaves what it finds in each one's `decoded`.

Only `image_code` loads numpy, so a command that decodes nothing does not pay for it.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from elfgpu_core.errors import ClosedError
from elfgpu_core.model import Image, Kernel, KernelFacts
from elfgpu_core.model.image import KernelScan
from elfgpu_core.model.kernel import CodeFacts, facts_of
from elfgpu_core.text import counted
from elfgpu_core.workers import map_images

Wanted = frozenset[str]  # names of the fields of `CodeFacts`

COUNTED: Wanted = frozenset({"instructions", "opcodes", "uses"})  # one pass gives them all
OVERVIEW: Wanted = COUNTED | {"loop_spills"}  # what takes seconds, where loops take minutes
EVERYTHING: Wanted = OVERVIEW | {"loops"}

_DOING = "Decoding instructions"


def _decoder(wanted: Wanted) -> Callable[[Image, dict[int, KernelFacts]], list[CodeFacts]]:
    from elfgpu_core.analysis.instructions.image_code import ImageCode

    asked = wanted | COUNTED if wanted & COUNTED else wanted
    return lambda image, kernels: ImageCode(image, asked).facts_of(kernels)


def load_decoded(
    images: Iterable[Image], jobs: int | None, hashes: bool, wanted: Wanted
) -> Generator[tuple[Image, list[Kernel]], None, None]:
    """As `load_kernels`, and decodes them while their image is decompressed."""
    decode = _decoder(wanted)

    def work(image: Image) -> tuple[KernelScan, list[CodeFacts]]:
        scan = image.scan_kernels(hashes)
        return scan, decode(image, dict(enumerate(map(facts_of, scan[0]))))

    for image, (scan, found) in map_images(work, images, jobs, _DOING):
        kernels = image.adopt_kernels(scan)
        for kernel in kernels:
            kernel.decoded = found[kernel.index]
        yield image, kernels


def _merged(old: CodeFacts, new: CodeFacts) -> CodeFacts:
    kept: dict[str, Any] = {key: getattr(old, key) for key in old.asked - new.asked}
    return new._replace(asked=old.asked | new.asked, **kept) if kept else new


def decode_kernels(
    kernels: Iterable[Kernel], wanted: Wanted, jobs: int | None = None
) -> Generator[Image, None, None]:
    """Adds what these kernels still lack, and yields each image as it is done."""
    lacking: dict[Image, list[Kernel]] = {}
    missing = set[str]()
    for kernel in kernels:
        if not wanted <= kernel.decoded.asked:
            lacking.setdefault(kernel.image, []).append(kernel)
            missing |= wanted - kernel.decoded.asked
    if not lacking:
        return
    if any(image.session.files.closed for image in lacking):
        raise ClosedError  # or their values would pass for unknown
    decode = _decoder(frozenset(missing))

    def work(image: Image) -> list[CodeFacts]:
        return decode(image, {kernel.index: kernel.facts for kernel in lacking[image]})

    with closing(map_images(work, lacking, jobs, _DOING)) as results:
        for image, found in results:
            for kernel, facts in zip(lacking[image], found, strict=True):
                kernel.decoded = _merged(kernel.decoded, facts)
            yield image


class Refusals:
    """Counts the kernels that could not be decoded, so that no answer leaves them out silently."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def see(self, kernels: list[Kernel]) -> list[Kernel]:
        self._counts.update(filter(None, (kernel.decoded.refusal for kernel in kernels)))
        return kernels

    def remarks(self) -> Iterator[str]:
        for why, count in self._counts.items():
            yield f"could not decode {counted(count, 'kernel')}: {why}"
