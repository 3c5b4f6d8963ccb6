"""Works out what pruning would make of each input. Nothing is written."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from elfgpu_core.analysis.check import Answer, Result, check
from elfgpu_core.analysis.check.nvidia import ZSTD
from elfgpu_core.analysis.check.results import Need
from elfgpu_core.analysis.check.survey import Ignore
from elfgpu_core.binary import Binary
from elfgpu_core.errors import InputError, UsageError
from elfgpu_core.formats.archives.ar import THIN_MAGIC, Ar
from elfgpu_core.formats.archives.archive import Archive
from elfgpu_core.formats.archives.zip_archive import Zip
from elfgpu_core.formats.host.elf_host import ElfHost
from elfgpu_core.hardware.environment import FORCE_JIT
from elfgpu_core.hardware.gpus import Gpu
from elfgpu_core.model import Part
from elfgpu_core.model.container import images_in
from elfgpu_core.pruning.choice import Chooser, Options
from elfgpu_core.pruning.references import References
from elfgpu_core.pruning.refusals import DamagedInput, Refusal, WouldNotRun
from elfgpu_core.storage.span import Span

if TYPE_CHECKING:  # it is loaded while the search for references is under way
    from elfgpu_core.pruning.hosts import Changes, HostChange, Untouched

_COMPRESSED_BUNDLES = Need((6, 2), "compressed bundles", "amd")


class FilePlan(NamedTuple):
    """One file on disk."""

    part: Part
    changes: Changes
    content: Span | None  # its new bytes; None for a zip file, and for one that stays as it is
    members: dict[str, Span]  # the new members of a zip file, by their paths

    @property
    def images_dropped(self) -> int:
        return sum(host.images_dropped for host in self.changes.hosts)

    @property
    def images_kept(self) -> int:
        return sum(1 for _ in images_in(self.part)) - self.images_dropped


class Plan(NamedTuple):
    binary: Binary
    options: Options
    results: Sequence[Result]
    files: Sequence[FilePlan]
    jobs: int | None

    @property
    def hosts(self) -> list[HostChange]:
        return [host for file in self.files for host in file.changes.hosts]

    @property
    def untouched(self) -> list[Untouched]:
        return [left for file in self.files for left in file.changes.untouched]

    @property
    def saved_bytes(self) -> int:
        """By how much the binaries shrink; for a wheel, once it is installed."""
        return sum(host.saved_bytes for host in self.hosts)

    @property
    def zeroed_bytes(self) -> int:
        """What is freed in files that keep their size, which shrinks only a download."""
        return sum(host.freed_bytes for host in self.hosts if not host.saved_bytes)

    @property
    def needs(self) -> list[Need]:
        """What the code that is newly compressed asks of a driver or of ROCm."""
        fatbins = (pair for host in self.hosts for pair in host.fatbins.items())
        compressed = (old for old, new in fatbins if new.is_newly_compressed)
        return sorted({_COMPRESSED_BUNDLES if p.kind == "bundle" else ZSTD for p in compressed})


def _refuse_damage(binary: Binary, options: Options) -> None:
    if binary.unreadable:
        raise InputError(str(binary.unreadable[0]))
    ignore = Ignore(options.ignore)
    for problem in (*binary.changes(), *binary.problems):
        member = f"{problem.file}!/{problem.address.partition('!')[0]}"
        if not (ignore.path(problem.file) or ignore.path(member)):
            raise DamagedInput(f"{problem.file} is damaged, or can't be read whole")


def _refuse_old_runtimes(needs: Sequence[Need], gpus: Sequence[Gpu]) -> None:
    for need in needs:
        for gpu in (gpu for gpu in gpus if gpu.target.vendor == need.vendor):
            if (version := gpu.driver.cuda if gpu.driver else gpu.rocm) and version < need.version:
                raise UsageError(f"--compress needs {need}, and {gpu} has an older one")


def _refuse_package(part: Part) -> None:
    """Its unchanged copy would pass for a pruned one."""
    if part.span.peek(0, len(THIN_MAGIC)) == THIN_MAGIC:
        raise Refusal(
            f"{part.file}: a thin archive only names its members: prune the folder that holds them"
        )
    is_debian = isinstance(part, Ar) and "debian-binary" in part.member_paths().values()
    if part.depth or is_debian or (isinstance(part, Archive) and not isinstance(part, Ar | Zip)):
        raise Refusal(
            f"{part.file}: of archives and compressed files, only wheels, zip files and static "
            "libraries are rewritten: unpack it, and prune the folder or file"
        )


def _is_outside(part: Part) -> bool:
    """Whether a link leads out of the folder to it. The copy has that link, not the file."""
    folder = part.input.folder
    if folder is None or not os.path.isdir(folder):
        return False
    return not os.path.realpath(part.file).startswith(os.path.join(os.path.realpath(folder), ""))


def _file_plan(
    part: Part, chooser: Chooser, options: Options, begun: Mapping[Part, References]
) -> FilePlan:
    from elfgpu_core.pruning.hosts import Changes, HostPruner

    changes = Changes()
    pruner = HostPruner(chooser, options, changes, begun)
    if _is_outside(part):
        changes.leave(part, "a link leads to them, out of the folder")
        return FilePlan(part, changes, None, {})
    is_plain_zip = isinstance(part, Zip) and not part.depth and part.span.peek(0, 2) == b"PK"
    if isinstance(part, Zip) and is_plain_zip and not Ignore(options.ignore).part(part):
        paths = part.member_paths()
        members = {paths[member.name]: pruner.pruned(member, 1) for member in part.parts()}
        return FilePlan(part, changes, None, {path: new for path, new in members.items() if new})
    return FilePlan(part, changes, pruner.pruned(part, 0), {})


@contextmanager
def _searching_ahead(binary: Binary, jobs: int | None) -> Iterator[dict[Part, References]]:
    host = next(binary.files(), None) if binary.is_one_file else None
    if isinstance(host, ElfHost):
        references = References(host.elf)
        with references.searching_code_ahead(jobs):
            yield {host: references}
    else:
        yield {}


def plan(binary: Binary, gpus: Sequence[Gpu], options: Options, jobs: int | None = None) -> Plan:
    """Raises a `Refusal` for damaged input, and for a GPU on which the code would not run."""
    for part in binary.files() if binary.is_one_file else ():
        _refuse_package(part)
    # The copy outlasts this shell's variables, so it keeps what loads with and without them.
    if any(FORCE_JIT in gpu.jit_settings for gpu in gpus):
        options = options._replace(keep_ptx=True)
    gpus = [gpu._replace(jit_settings=frozenset()) for gpu in gpus]
    with _searching_ahead(binary, jobs) as begun:
        results = check(binary, gpus, ignore=options.ignore, jobs=jobs)
        _refuse_damage(binary, options)
        for result in results:
            if result.answer == Answer.NO and result.files:
                raise WouldNotRun(result)
        chooser = Chooser(results, options.keep_ptx)
        files = [_file_plan(part, chooser, options, begun) for part in binary.files()]
    _refuse_damage(binary, options)  # rebuilding has read more of it
    planned = Plan(binary, options, results, files, jobs)
    _refuse_old_runtimes(planned.needs, gpus)
    return planned
