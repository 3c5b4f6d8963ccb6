"""Reads a pruned file again, as any other input, and holds it against the original."""

from collections.abc import Iterator, Sequence

from elfgpu_core.analysis.check import Result, check
from elfgpu_core.analysis.opened import parts_in
from elfgpu_core.binary import Binary
from elfgpu_core.formats.host.elf_host import ElfHost
from elfgpu_core.formats.host.reader import Host
from elfgpu_core.formats.host.sections import GPU_SECTIONS, WRAPPER_SECTIONS, GpuSection
from elfgpu_core.formats.host.wrappers import Wrappers
from elfgpu_core.model import Container, Image, Part
from elfgpu_core.model.container import images_in
from elfgpu_core.pruning.choice import chosen_images
from elfgpu_core.pruning.elf_soundness import contradictions
from elfgpu_core.pruning.hosts import HostChange
from elfgpu_core.pruning.plans import FilePlan, Plan
from elfgpu_core.pruning.refusals import VerificationError
from elfgpu_core.storage.joined import edited, same_bytes
from elfgpu_core.workers.meanwhile import meanwhile


def verify(plan: Plan, file: FilePlan, path: str) -> None:
    """`path` is the copy of `file`."""
    with Binary([path], False, None) as copy:

        def faults_of_hosts() -> list[str]:
            hosts = {host.address: host for root in copy.files() for host in _hosts_in(root)}
            changes = file.changes.hosts
            return [f for old in changes for f in _host_faults(old, hosts.get(old.part.address))]

        with meanwhile(faults_of_hosts, file.part.span.size, plan.jobs) as host_faults:
            parts = {part.address: part for root in copy.files() for part in parts_in(root)}
            results = check(copy, [result.gpu for result in plan.results], jobs=1)
            faults = list(_new_problems(plan, file, copy))
            faults += _other_choices(file, plan.results, results)
            for change in file.changes.hosts if not faults else ():
                faults += _changed_images(change, parts)
            faults = faults or host_faults()
    if faults:
        raise VerificationError(file.part.file, faults[0])


def _new_problems(plan: Plan, file: FilePlan, copy: Binary) -> Iterator[str]:
    known = {(p.address, p.message) for p in plan.binary.problems if p.file == file.part.file}
    for problem in (*copy.unreadable, *copy.problems):
        if (problem.address, problem.message) not in known:
            yield problem.message


def _is_same(old: Image, new: Image) -> bool:
    if (old.kind, old.target) != (new.kind, new.target):
        return False
    # The same stream needs no decompressing.
    is_copied = old.compression == new.compression and not old.shares_stream
    return same_bytes(old.stored, new.stored) if is_copied else same_bytes(old.span, new.span)


def _other_choices(
    file: FilePlan, before: Sequence[Result], after: Sequence[Result]
) -> Iterator[str]:
    """That the images are the same bytes is for `_changed_images` to see."""
    changed = {old.address for host in file.changes.hosts for old in host.fatbins}
    for old_result, new_result in zip(before, after, strict=True):
        loaded = {load.address: chosen_images(load) for load in new_result.loads}
        for load in old_result.loads:
            if load.file == file.part.file and load.address in changed:
                old, new = chosen_images(load), loaded.get(load.address, ())
                if [(i.kind, i.target) for i in old] != [(i.kind, i.target) for i in new]:
                    yield f"{old_result.gpu} would load another image from {load.address}"


def _hosts_in(part: Part) -> Iterator[Host]:
    """Without a walk through their images."""
    if isinstance(part, Host):
        yield part
    elif isinstance(part, Container):
        for child in part.parts():
            yield from _hosts_in(child)


def _host_faults(change: HostChange, new_host: Host | None) -> Iterator[str]:
    """In all but the images of the fatbins that were rebuilt."""
    old_host = change.part
    if not isinstance(old_host, Host):
        return
    if new_host is None or len(old_host.sections) != len(new_host.sections):
        yield "its table of sections has changed"
        return
    yield from _changed_fatbins(change, old_host, new_host)
    if list(_registered(old_host)) != list(_registered(new_host)):
        yield "the host would register other fatbins or bundles"
    yield from _changed_sections(change, old_host, new_host)
    if isinstance(new_host, ElfHost):
        yield from contradictions(new_host.elf)


def _changed_images(change: HostChange, parts: dict[str, Part]) -> Iterator[str]:
    for old, meant in change.fatbins.items():
        found = list(images_in(parts[old.address])) if old.address in parts else None
        if found is None or len(found) != len(meant.images):
            yield f"{old.address} does not hold the images that were kept"
        elif not all(map(_is_same, meant.images, found)):
            yield f"an image of {old.address} has changed"


def _changed_sections(change: HostChange, old_host: Host, new_host: Host) -> Iterator[str]:
    expected = edited(old_host.span, change.rewritten.patches)
    for old, new in zip(old_host.sections, new_host.sections, strict=True):
        meant = expected.sub(old.span.start - old_host.span.start, old.span.size)
        if old.name != new.name or not (old.name in GPU_SECTIONS or same_bytes(meant, new.span)):
            yield f"section {old.name} has changed"


def _fatbins(host: Host) -> Iterator[Part]:
    for section in host.parts():
        if isinstance(section, GpuSection):
            yield from section.parts()


def _changed_fatbins(change: HostChange, old_host: Host, new_host: Host) -> Iterator[str]:
    copies = {fatbin.address: fatbin for fatbin in _fatbins(new_host)}
    for old in _fatbins(old_host):
        new = copies.get(old.address)
        if old not in change.fatbins and not (new and same_bytes(old.span, new.span)):
            yield f"{old.address} has changed"


def _registered(host: Host) -> Iterator[str | None]:
    """The address of the fatbin or bundle that each wrapper points to."""
    starts = {fatbin.span.start: fatbin.address for fatbin in _fatbins(host)}
    for section in host.sections:
        if section.name in WRAPPER_SECTIONS:
            yield from map(starts.get, Wrappers(host, section).offsets())
