"""Makes one pass over a large file on another core, while the caller goes on."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import BinaryIO, TypeVar, cast

from elfgpu_core.workers.cores import reuse_freed_memory, usable_cores
from elfgpu_core.workers.interrupts import interrupts_deferred

R = TypeVar("R")

_BYTES_WORTH_A_CORE = 64 << 20


def _fork(work: Callable[[], object]) -> tuple[int, int]:
    """The child, and the pipe with its result. Importing `multiprocessing` would eat the gain."""
    reading, writing = os.pipe()
    try:
        if child := os.fork():
            return child, os.dup(reading)
        try:
            os.close(reading)  # so that it can't block once the parent is gone
            gc.disable()  # a collection would touch, and so copy, all inherited memory
            reuse_freed_memory()
            with open(writing, "wb") as pipe:
                pickle.dump(work(), pipe)
        finally:
            os._exit(0)
    finally:
        os.close(reading)
        os.close(writing)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


@contextmanager
def meanwhile(
    work: Callable[[], R], file_bytes: int, jobs: int | None
) -> Iterator[Callable[[], R]]:
    """Gives a function that waits for the result.

    Where the work was not started, or has failed, that function does it, and meets any error.
    """
    pipe: BinaryIO | None = None

    def result() -> R:
        if pipe:
            with suppress(EOFError, pickle.UnpicklingError):
                return cast(R, pickle.load(pipe))
        return work()

    # Among other threads, a child could inherit a lock that is held.
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    with ExitStack() as started:
        if may_fork and file_bytes >= _BYTES_WORTH_A_CORE and (jobs or usable_cores()) > 1:
            with suppress(OSError), interrupts_deferred():
                child, reading = _fork(work)
                started.callback(_end, child)
                pipe = started.enter_context(open(reading, "rb"))
        yield cache(result)
