"""A line on stderr that says how far a slow command is."""

import os
import sys
import time

from elfgpu_core.text import inert

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN = 0.1


class ProgressLine:
    def __init__(self) -> None:
        self._wanted = sys.stderr is not None and sys.stderr.isatty()
        self._wanted &= os.environ.get("TERM") != "dumb"
        self._due = time.monotonic() + _QUIET_SECONDS
        self._shown = False

    def __call__(self, what: str, done: int, total: int) -> None:
        if not self._wanted or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SECONDS_BETWEEN
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        share = f"{100 * done // total:3d}% " if total else ""
        self._draw((share + inert(what))[: width - 1])
        self._shown = True

    def clear(self) -> None:
        if self._shown:
            self._draw("")
            self._shown = False

    @staticmethod
    def _draw(text: str) -> None:
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
