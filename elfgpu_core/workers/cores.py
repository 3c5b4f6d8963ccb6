"""What any work on another core needs."""

import os

_LARGEST_REUSED_BLOCK = 31 << 20


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def reuse_freed_memory() -> None:
    """Having freed a block this large, glibc keeps memory rather than fault in each payload."""
    bytes(_LARGEST_REUSED_BLOCK)
