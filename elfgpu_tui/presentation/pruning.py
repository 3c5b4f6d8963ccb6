"""What pruning saves and what it leaves, in words for `prune`, `size --keep` and the explorer."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from elfgpu_core.analysis.check import Answer
from elfgpu_core.analysis.check.fatbins import VENDORS
from elfgpu_core.analysis.check.survey import path_of
from elfgpu_core.hardware.compatibility import can_load
from elfgpu_core.hardware.targets import Target, fatbin_noun, hardware_order
from elfgpu_core.model import Image, ImageKind, Part
from elfgpu_core.model.address import is_member
from elfgpu_core.pruning import Plan, PrunedFile
from elfgpu_core.text import byte_size, counted
from elfgpu_tui.presentation.check.sentences import few, gpu_name

if TYPE_CHECKING:
    from elfgpu_core.pruning.hosts import Untouched

_MOST_HOSTS = 10


def _gpus(plan: Plan) -> str:
    return few([gpu_name(result.gpu) for result in plan.results], None)


def _path(part: Part) -> str:
    """Of the file or member that it is in."""
    while part.parent and not is_member(part.name):
        part = part.parent
    return path_of(part)


def _names(parts: Iterable[Part]) -> list[str]:
    """The name of each file, with as many of its folders as tell it from the others."""
    paths = [_path(part) for part in parts]
    names = {path: path for path in paths}
    for steps in range(max((path.count("/") for path in names), default=0), 0, -1):
        tails = {path: "/".join(path.split("/")[-steps:]) for path in names}
        counts = Counter(tails.values())
        names |= {path: tail for path, tail in tails.items() if counts[tail] == 1}
    return [names[path] for path in paths]


def saving(plan: Plan) -> str:
    """Before anything is written."""
    if not plan.hosts:
        return f"Pruning for {_gpus(plan)} would save nothing."
    zeroed = f"zero {byte_size(plan.zeroed_bytes)}, which shrinks only a download"
    saved = f"save {byte_size(plan.saved_bytes)}"
    if any(file.members for file in plan.files):
        saved += " once installed"
    effects = [
        text for text, size in ((saved, plan.saved_bytes), (zeroed, plan.zeroed_bytes)) if size
    ]
    return f"Pruning for {_gpus(plan)} would {' and '.join(effects)}."


def outcome(plan: Plan, files: Sequence[PrunedFile], output: str) -> str:
    if not plan.hosts:
        return f"Wrote {output}, an unchanged copy: nothing could be dropped for {_gpus(plan)}."
    old, new = (
        sum(sizes) for sizes in zip(*((f.old_bytes, f.new_bytes) for f in files), strict=True)
    )
    kept, dropped = sum(f.images_kept for f in files), sum(f.images_dropped for f in files)
    change = f"{byte_size(old)} → {byte_size(new)}" if new != old else f"still {byte_size(old)}"
    if os.path.isdir(output):
        change += " in the files with GPU code"
    images = f"{kept:,} of {counted(kept + dropped, 'image')}"
    return f"Wrote {output} for {_gpus(plan)}: {change}, with {images}."


def host_lines(plan: Plan) -> Iterator[str]:
    """The binaries that shrink most, where the input is more than one."""
    hosts = sorted(plan.hosts, key=lambda host: -host.freed_bytes)
    if [host.part for host in hosts] == [plan.files[0].part] and plan.binary.is_one_file:
        return
    for host, name in zip(hosts[:_MOST_HOSTS], _names(h.part for h in hosts), strict=False):
        old, new = byte_size(host.part.span.size), byte_size(host.rewritten.content.size)
        change = (
            f"{old:>7} → {new:>7}"
            if host.saved_bytes
            else f"{byte_size(host.freed_bytes):>7} zeroed   "
        )
        yield f"{change}  {name}"
    if rest := hosts[_MOST_HOSTS:]:
        freed = byte_size(sum(host.freed_bytes for host in rest))
        yield f"and {len(rest):,} more, in which {freed} are freed"


def _zeroed(plan: Plan) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for host, name in zip(plan.hosts, _names(h.part for h in plan.hosts), strict=True):
        if not host.saved_bytes:
            reason = host.rewritten.keeps_size_since or "too little is freed to cut it out"
            by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield (
            f"In {few(names)} the dropped code is only zeroed, since {reason}. "
            "That shrinks a download, but not the file."
        )
    if any(host.part.kind == "pe" for host in plan.hosts):
        yield "A Windows file that was signed has to be signed again."


def _untouched(plan: Plan) -> Iterator[str]:
    by_reason: dict[str, list[Untouched]] = {}
    for left in plan.untouched:
        by_reason.setdefault(left.reason, []).append(left)
    for reason, all_left in by_reason.items():
        images, size = (
            sum(left.images for left in all_left),
            sum(left.stored_bytes for left in all_left),
        )
        all_left.sort(key=lambda left: -left.stored_bytes)
        names = few(list(dict.fromkeys(_names(left.part for left in all_left))))
        what = f"{counted(images, 'image')} ({byte_size(size)})"
        yield f"Not pruned: {what} in {names}, since {reason}."


def _rebuilt(plan: Plan) -> Iterator[tuple[list[Image], list[Image]]]:
    """The images of each fatbin and bundle that changes, before and after."""
    return ((old.images, new.images) for host in plan.hosts for old, new in host.fatbins.items())


def _targets(images: Iterable[Image]) -> set[Target]:
    return {image.target for image in images if image.target}


def _has_portable_ptx(images: Iterable[Image]) -> bool:
    return any(t.suffix != "a" for t in _targets(i for i in images if i.kind == ImageKind.PTX))


def _later_gpus_lost(plan: Plan) -> list[Target]:
    """A build often has PTX for its newest target alone, which is no use to the ones before it."""
    oldest = min(filter(None, (result.gpu.target.sm for result in plan.results)), default=None)
    lost = set()
    for old, new in _rebuilt(plan) if oldest else ():
        gpus = {Target(f"sm_{t.sm}") for t in _targets(old) if (t.sm or 0) > (oldest or 0)}
        for gpu in gpus:
            fitted, fits = (any(can_load(gpu, t) for t in _targets(i)) for i in (old, new))
            lost |= {gpu} if fitted and not fits else set()
    return sorted(lost, key=hardware_order)


def _emptied(plan: Plan) -> Iterator[str]:
    for vendor in dict.fromkeys(result.gpu.target.vendor for result in plan.results):
        emptied = (old for old, new in _rebuilt(plan) if not new)
        if count := sum(any(t.vendor == vendor for t in _targets(old)) for old in emptied):
            what = counted(count, fatbin_noun(vendor))
            yield f"Left empty: {what} with code only for other GPUs, which would not have loaded."


def _other_gpus(plan: Plan) -> Iterator[str]:
    named = {result.gpu.target.vendor for result in plan.results}
    vendors = {target.vendor or "" for old, _ in _rebuilt(plan) for target in _targets(old)}
    for vendor in sorted(vendors & VENDORS.keys() - named):
        yield f"The code for {VENDORS[vendor]} GPUs is dropped, since none of them was named."
    if plan.options.keep_ptx:
        if lost := _later_gpus_lost(plan):
            yield f"No PTX replaces some of the code that is dropped for {few(lost, None)}."
    elif "nvidia" in named and any(
        _has_portable_ptx(old) and not _has_portable_ptx(new) for old, new in _rebuilt(plan)
    ):
        yield "Without its PTX, the copy does not run on later GPUs; --keep-ptx keeps it."


def remarks(plan: Plan, output: str | None = None) -> Iterator[str]:
    yield from _zeroed(plan)
    yield from _untouched(plan)
    for need in plan.needs:
        yield f"The copy needs {need}."
    if hosts := [host for file in plan.files for host in file.changes.uncompressed]:
        yield (
            f"Not compressed: {few(_names(hosts))}, since "
            "the runtime of ROCm 5 or older, to which it is linked, reads no compressed bundle."
        )
    yield from _emptied(plan)
    for result in plan.results:
        if result.answer == Answer.UNKNOWN:
            gpu = gpu_name(result.gpu)
            yield f"It is not known whether the input runs on {gpu}; `check` says why."
    yield from _other_gpus(plan)
    name = os.path.basename(plan.files[0].part.file) if plan.files else ""
    if (
        output
        and plan.binary.is_one_file
        and name.endswith(".whl")
        and os.path.basename(output) != name
    ):
        yield f"pip reads the package and its tags from a wheel's name, which was {name}."
