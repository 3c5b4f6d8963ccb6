"""The entry point. It imports next to nothing until it knows the command."""

import atexit
import gc
import os
import sys

from elfgpu_tui import __version__

# Rows are many and hold no cycles. At Python's 700, collecting takes a tenth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(gc.freeze)  # collecting garbage at exit would add a tenth to a short run
        # We multiply no matrices, and numpy's idle threads would spin on every core at first.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if arguments == ["--version"]:
        try:
            os.write(1, f"elfgpu-tui {__version__}\n".encode())
            return 0
        except OSError:
            pass  # the usual way puts it into words
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        from elfgpu_tui.commands.dispatch import run

        return run(arguments)
    except KeyboardInterrupt:
        print("elfgpu-tui: interrupted", file=sys.stderr)
        return 130
