"""Finds kernels and all else that has a name, across a whole binary."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from sys import intern
from typing import TYPE_CHECKING, Any, NamedTuple

from elfgpu_core.analysis.names.pattern import NamePattern
from elfgpu_core.analysis.opened import OpenedFiles
from elfgpu_core.analysis.selection import Selection
from elfgpu_core.errors import UsageError, cause_of
from elfgpu_core.hardware.targets import Target
from elfgpu_core.model import Image, ImageKind, Kernel, Part
from elfgpu_core.model.address import join
from elfgpu_core.model.function import own_name
from elfgpu_core.model.image import KernelScan
from elfgpu_core.model.probe import (
    ATTRIBUTE,
    CALL,
    FUNCTION,
    MANGLED_KINDS,
    SECTION,
    STRING,
    SYMBOL,
    VARIABLE,
    Named,
    Probe,
)
from elfgpu_core.workers import load_kernels, map_images

if TYPE_CHECKING:  # `find` has no catalog, and need not load the module
    from elfgpu_core.analysis.catalog import Catalog

KERNEL = "kernel"
FILE_KINDS = (KERNEL, SYMBOL, SECTION, ATTRIBUTE)  # what `find` prints unless it is told
USUAL_KINDS = (*FILE_KINDS, FUNCTION, VARIABLE, STRING)
HIT_KINDS = (*USUAL_KINDS, CALL)  # finding calls takes decoding the code

_MOST_BYTES_HELD, _BYTES_A_MENTION = 64 << 20, 100

_Answer = tuple[list[Named], str | None]  # what a part has found, and why it stopped early


class Hit(NamedTuple):
    file: str
    address: str
    kind: str
    name: str
    target: Target | None
    field: str | None = None


def _ask(part: Part, probe: Probe) -> _Answer:
    found: list[Named] = []
    try:
        found.extend(part.find_names(probe))
        if CALL in probe.kinds and isinstance(part, Image):
            from elfgpu_core.analysis.callers import find_calls

            found.extend(find_calls(part, probe))
    except Exception as error:
        return found, cause_of(error)
    return found, None


def _read_once(
    images: list[Image], probe: Probe, held: dict[Image, _Answer], jobs: int | None
) -> Iterator[list[Kernel]]:
    """Each image's kernels. Its other names are printed later, and wait in `held`.

    That saves decompressing it twice, until a pattern has matched more than is worth holding.
    """

    room, texts = _MOST_BYTES_HELD, dict[str, str]()

    def read(image: Image) -> tuple[KernelScan, list[tuple[Any, ...]], str | None]:
        scan = image.scan_kernels()
        found, damage = ([], None) if image.opaque else _ask(image, probe)
        own = {row[0] for row in scan[0]}  # a kernel's symbol would only repeat the kernel's hit
        others = (named for named in found if named.kind != SYMBOL or named.name not in own)
        # Plain tuples pickle several times as fast, and an interned name once for all targets.
        return scan, [(n.kind, intern(n.name), intern(n.steps), n.field) for n in others], damage

    def shared(text: str) -> str:
        """A name recurs for every target, and may be thousands of characters long."""
        nonlocal room
        room -= _BYTES_A_MENTION + (0 if text in texts else len(text))
        return texts.setdefault(text, text)

    with closing(map_images(read, images if probe.kinds else (), jobs)) as results:
        for image, (scan, found, damage) in results:
            named = [
                Named(kind, shared(name), shared(steps), at) for kind, name, steps, at in found
            ]
            held[image] = (named, damage)
            yield image.adopt_kernels(scan)
            if room < 0:
                break
    with closing(load_kernels(images[len(held) :], jobs)) as loaded:
        yield from (kernels for _, kernels in loaded)


def _from_catalog(images: list[Image], catalog: Catalog) -> Iterator[list[Kernel]]:
    for image in images:
        rows = catalog.rows_of_image[image]
        is_ptx = image.kind == ImageKind.PTX  # the catalog has only machine code
        yield image.kernels if is_ptx else catalog.kernels[rows.start : rows.stop]


def _hosts(binary: OpenedFiles, images: Iterable[Image]) -> list[Part]:
    parts: dict[Part, None] = dict.fromkeys(f for f in binary.files() if not isinstance(f, Image))
    for image in images:
        parent = image.parent
        while parent and parent not in parts:
            parts[parent], parent = None, parent.parent
    return list(parts)


def _confirmed(part: Part, found: list[Named], probe: Probe, skip: set[str]) -> Iterator[Hit]:
    demangle, target = part.session.demangle, part.target if isinstance(part, Image) else None
    demangle.prepare(named.name for named in found if named.kind in MANGLED_KINDS)
    # The symbol of a function or a variable would only repeat its hit.
    listed = {named.name for named in found if named.kind in (FUNCTION, VARIABLE)}
    for kind, name, steps, field in found:
        if kind == SYMBOL and (name in skip or (listed and own_name(name) in listed)):
            continue
        shown = demangle(name) if kind in MANGLED_KINDS else name
        if kind not in MANGLED_KINDS or probe.matches(name) or probe.matches(shown):
            yield Hit(part.file, join(part.address, steps), kind, shown, target, field)


def search(
    binary: OpenedFiles,
    pattern: str,
    *,
    kinds: Collection[str] = USUAL_KINDS,
    selection: Selection | None = None,
    by_name: Selection | None = None,
    catalog: Catalog | None = None,
    jobs: int | None = None,
    check: Callable[[], None] = lambda: None,
) -> Generator[Hit, None, None]:
    """Kernels first. A complete `catalog` saves reading them, and `check` may raise to cancel.

    `by_name` selects kernels by the same pattern, for a caller that will ask it for a hint.
    """
    if not pattern.strip():
        raise UsageError("the pattern is empty")
    images = [image for image in binary.iter_images() if not selection or selection.admits(image)]
    by_name, kernel_names = by_name or Selection(kernels=[pattern]), set[str]()
    wanted, held = NamePattern(pattern), dict[Image, _Answer]()
    probe = Probe(set(kinds) - {KERNEL}, wanted.matches, wanted.mangled_word.encode())
    groups = (
        _read_once(images, probe, held, jobs) if catalog is None else _from_catalog(images, catalog)
    )
    for kernels in groups if KERNEL in kinds else ():
        check()
        for kernel in by_name.matching(kernels):
            kernel_names.add(kernel.name)
            yield Hit(kernel.file, kernel.address, KERNEL, kernel.demangled, kernel.target)
    if not probe.kinds:
        return
    hosts = [] if selection and selection.is_active else _hosts(binary, images)
    readable = [image for image in images if not image.opaque and image not in held]
    with closing(map_images(lambda image: _ask(image, probe), readable, jobs)) as answers:
        of_hosts = ((host, _ask(host, probe)) for host in hosts)
        for part, (found, damage) in chain(held.items(), answers, of_hosts):
            check()
            if damage:
                part.report(damage)
            # A kernel's own symbol would only repeat the kernel's hit.
            skip = kernel_names if isinstance(part, Image) else set()
            yield from _confirmed(part, found, probe, skip)
