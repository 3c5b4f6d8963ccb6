"""Writes a span to a new file, with a second core where that is to be had."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from elfgpu_core.storage.span import Span
from elfgpu_core.workers.meanwhile import meanwhile


def _allocate(descriptor: int, size: int) -> None:
    """Makes writing a third faster on ext4. If it fails, writing still tells what is wrong.

    Not `posix_fallocate`: where the file system lacks this, that writes to every block in turn.
    """
    with suppress(ImportError, AttributeError, OSError):
        from ctypes import CDLL, c_int64

        CDLL(None).fallocate64(descriptor, 0, c_int64(0), c_int64(size))


def write_new(content: Span, path: str, jobs: int | None, progress: Callable[[int], None]) -> None:
    """`progress` gets the offset that writing has reached."""
    middle, caller = content.size // 2, os.getpid()

    def write(start: int, end: int) -> None:
        with open(path, "r+b") as copy:
            copy.seek(start)
            for chunk in content.sub(start, end - start).chunks():
                copy.write(chunk)
                if os.getpid() == caller:
                    progress(copy.tell())

    with open(path, "xb") as empty:
        if sys.platform == "linux":
            _allocate(empty.fileno(), content.size)
    with meanwhile(partial(write, middle, content.size), content.size, jobs) as write_second_half:
        write(0, middle)
        write_second_half()
