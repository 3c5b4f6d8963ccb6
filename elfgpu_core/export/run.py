"""Plans an export, and carries it out."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from elfgpu_core.errors import Problem, WriteError, cause_of
from elfgpu_core.export.folder import MANIFEST, Folder
from elfgpu_core.export.manifest import Exported, earlier_files, manifest_bytes
from elfgpu_core.export.names import FileNames
from elfgpu_core.model import KINDS, Container, Image
from elfgpu_core.model.container import images_in
from elfgpu_core.model.node import Node
from elfgpu_core.model.part import part_of
from elfgpu_core.workers import in_order
from elfgpu_core.workers.cores import usable_cores

Item = Image | Node
_CODEC_EXTENSIONS = {"zstd": "zst", "lz4": "lz4-block", "zlib": "zz", "xz": "xz", "bzip2": "bz2"}


class ExportResult(NamedTuple):
    files: list[Exported]
    problems: list[Problem]  # what could not be read
    failure: str | None  # why writing stopped early
    earlier: Sequence[Exported] = ()  # of other exports to the folder; the manifest keeps them


def chosen_by(node: Node) -> list[Item]:
    """What a node stands for: the images in it if there are any, or else its own bytes."""
    if isinstance(node.part, Image):
        return [node.part]
    if node.kind == "inputs":
        return [
            image for file in filter(None, map(part_of, node.children)) for image in images_in(file)
        ]
    images: list[Item] = list(node.part.images) if isinstance(node.part, Container) else []
    return images or [node]


def _plan(items: Iterable[Item], raw: bool) -> dict[str, list[Item]]:
    """The items by file name. Only raw images that share a stream share a file."""
    names, plan = FileNames(), dict[str, list[Item]]()
    streams: dict[object, str] = {}
    for item in {(item.file, item.address, type(item)): item for item in items}.values():
        if isinstance(item, Node):
            name = names.take(item.file, item.address, None, "bin")
        elif raw and item.shares_stream and item.parent:
            if item.stored not in streams:
                extension = _CODEC_EXTENSIONS.get(item.compression or "", "bin")
                streams[item.stored] = names.take(item.file, item.parent.address, None, extension)
            name = streams[item.stored]
        else:
            extension = KINDS[item.kind][1]
            if raw and item.compression and not item.opaque:
                extension += "." + _CODEC_EXTENSIONS.get(item.compression, item.compression)
            name = names.take(item.file, item.address, item.target, extension)
        plan.setdefault(name, []).append(item)
    return plan


def _content(item: Item, raw: bool) -> Iterator[bytes]:
    if isinstance(item, Node):
        return item.span.chunks()
    return item.stored.chunks() if raw else iter([item.read()])


def export(
    items: Iterable[Item],
    folder: str,
    *,
    raw: bool = False,
    force: bool = False,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> ExportResult:
    """Writes images whole and nodes as their bytes. An exception from `progress` cancels it.

    However it ends, the manifest lists the files that were written.
    """
    plan = _plan(items, raw)
    if not plan:
        return ExportResult([], [], None)
    destination = Folder(os.path.expanduser(folder), force)
    destination.prepare([*plan, MANIFEST], {item.file for group in plan.values() for item in group})
    written: dict[str, tuple[str, int]] = {}
    problems: list[Problem] = []

    def write(name: str) -> Problem | None:
        item = plan[name][0]
        try:
            written[name] = destination.write(name, _content(item, raw))
        except WriteError:
            raise
        except Exception as error:
            return Problem(item.file, item.address, cause_of(error))
        return None

    jobs, failure = jobs or usable_cores(), None
    pool = ThreadPoolExecutor(jobs)
    try:
        for done, problem in enumerate(in_order(pool, write, plan, jobs * 2), 1):
            if problem:
                problems.append(problem)
            progress(done, len(plan))
    except WriteError as error:
        failure = str(error)
    finally:
        pool.shutdown(cancel_futures=True)
        files = [
            Exported(item.file, item.address, name, *written[name])
            for name, group in plan.items()
            if name in written
            for item in group
        ]
        earlier, listed = earlier_files(destination.path, written), list(problems)
        if len(written) + len(problems) < len(plan):
            first = next(group[0] for name, group in plan.items() if name not in written)
            stopped = f"the export stopped after {len(written):,} of {len(plan):,} files"
            listed.append(Problem(first.file, first.address, stopped))
        try:
            if files:
                destination.write(MANIFEST, [manifest_bytes(earlier + files, listed)])
        except WriteError as error:
            failure = failure or str(error)
    return ExportResult(files, problems, failure, earlier)
