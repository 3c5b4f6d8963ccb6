"""Spreads work on images over the cores, and gives the results in order."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from elfgpu_core.model import Image, Kernel
from elfgpu_core.model.progress import ReadingPass, describe
from elfgpu_core.storage.payloads import CACHE
from elfgpu_core.workers.cores import reuse_freed_memory, usable_cores
from elfgpu_core.workers.head_start import HeadStart
from elfgpu_core.workers.interrupts import interrupts_deferred

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")

_IMAGES_A_ROUND = 4096  # workers know only the images that were found before they were forked
_LEAST_BYTES_A_TASK, _MOST_BYTES_A_TASK = 2 << 20, 48 << 20
_BYTES_WORTH_WORKERS = 64 << 20
_TASKS_AHEAD = 4  # for each worker

# In a worker process: the function and the tasks, inherited rather than pickled.
_inherited: tuple[Callable[[Image], Any], list[list[Image]]]


def in_order(pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Like `pool.map`, but only a few results wait at a time. Shuts the pool down."""
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            with interrupts_deferred():
                waiting.append(pool.submit(work, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(images: list[Image], jobs: int) -> list[list[Image]]:
    """Small at first, for an early result, and at the end, so that the workers finish together.

    Images that share a compressed stream stay together, so that it is decompressed once.
    """
    tasks: list[list[Image]] = []
    total, done, task_end = sum(image.size for image in images), 0, 0
    for image in images:
        if done >= task_end and not (tasks and image.stored is tasks[-1][-1].stored):
            tasks.append([])
            share = min(done, (total - done) // (2 * jobs))
            task_end = done + min(max(share, _LEAST_BYTES_A_TASK), _MOST_BYTES_A_TASK)
        tasks[-1].append(image)
        done += image.size
    return tasks


def _start_worker(work: Callable[[Image], Any], tasks: list[list[Image]], niceness: int) -> None:
    import gc
    import multiprocessing
    import signal

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _inherited  # noqa: PLW0603
    _inherited = (work, tasks)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent winds the pool down
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.nice(niceness)
    gc.disable()  # a collection would touch, and so copy, all inherited memory
    CACHE.resize(0)
    reuse_freed_memory()
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_task(index: int) -> list[Any]:
    work, tasks = _inherited
    return [work(image) for image in tasks[index]]


def _in_processes(work: Callable[[Image], R], images: list[Image], jobs: int) -> Iterator[R]:
    import multiprocessing
    import warnings
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # A worker takes no lock that another thread may have held, but the cache's, which it renews.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    tasks, done = _tasks(images, jobs), 0
    jobs = min(jobs, len(tasks))
    # Work that was put in the background must not take the cores from the foreground.
    niceness = 0 if threading.current_thread() is threading.main_thread() else 10
    try:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(jobs, context, _start_worker, (work, tasks, niceness))
        for results in in_order(pool, _run_task, range(len(tasks)), jobs * _TASKS_AHEAD):
            done += len(results)
            yield from results
    except (BrokenExecutor, OSError, NotImplementedError):
        yield from map(work, images[done:])  # processes are not to be had, or one was killed


def _in_threads(work: Callable[[Image], R], images: list[Image], jobs: int) -> Iterator[R]:
    from concurrent.futures import ThreadPoolExecutor

    return in_order(ThreadPoolExecutor(jobs), work, images, jobs * _TASKS_AHEAD)


def _may_fork() -> bool:
    import multiprocessing

    # A worker of the caller's own `multiprocessing.Pool` may have no children.
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _results(work: Callable[[Image], R], images: list[Image], jobs: int) -> Iterator[R]:
    if jobs == 1 or len(images) < 2 or sum(i.size for i in images) < _BYTES_WORTH_WORKERS:
        return map(work, images)
    images[0].session.spool.restore(images[0].input.turn)
    # The first result also does the imports, which a forked process should not have to.
    first, spread = work(images[0]), _in_processes if _may_fork() else _in_threads
    rest = spread(work, images[1:], jobs)
    return chain([first, next(rest)], rest)  # so the workers are busy while the first is used


def _rounds(images: Iterator[Image], head: HeadStart[R]) -> Iterator[tuple[list[Image], bool]]:
    """Each with whether it is the last. None spans two turns, so few packages are unpacked."""
    batch: list[Image] = []
    for image in images:
        if batch and (len(batch) == _IMAGES_A_ROUND or image.input.turn != batch[0].input.turn):
            yield batch, False
            batch.clear()
        batch.append(image)
        head.offer(image)
    yield batch, True


def map_images(
    work: Callable[[Image], R],
    images: Iterable[Image],
    jobs: int | None = None,
    doing: str = "Reading images",
) -> Generator[tuple[Image, R], None, None]:
    """`work` may run in another process: it must not raise, report or demangle.

    Close the generator to stop the workers early.
    """
    jobs, remaining = jobs or usable_cores(), iter(images)
    if (first := next(remaining, None)) is None:
        return
    with (
        closing(ReadingPass(first.session.meter)) as reading,
        closing(HeadStart(work, jobs)) as head,
    ):
        for batch, is_last in _rounds(chain([first], remaining), head):
            reading.next_round(is_last)
            total, done = sum(image.size for image in batch), 0
            taken, early = head.stop()
            results = chain(early, _results(work, batch[taken:], jobs))
            for result, image in zip(results, batch, strict=True):
                done += image.size
                reading.share_of_round = done / total if total else 1
                reading.tell(describe(doing, image.file, image.address))
                yield image, result


def load_kernels(
    images: Iterable[Image], jobs: int | None = None, hashes: bool = False
) -> Generator[tuple[Image, list[Kernel]], None, None]:
    """Each image with its kernels, which it does not keep. `hashes` prepares `code_sha256`."""
    for image, scan in map_images(lambda image: image.scan_kernels(hashes), images, jobs):
        yield image, image.adopt_kernels(scan)
