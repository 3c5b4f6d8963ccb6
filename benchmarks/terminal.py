"""A program in a pseudo-terminal, for measuring what a person would wait for."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Sequence

from benchmarks.processes import ENVIRONMENT

_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")
_PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, command: Sequence[object], size: tuple[int, int] = (120, 40)) -> None:
        self._master, other_end = pty.openpty()
        fcntl.ioctl(other_end, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.output = b""  # since the last key
        self._since = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            env=ENVIRONMENT | {"TERM": "xterm-256color", "LANG": "C.UTF-8"},
            preexec_fn=_take_terminal,  # noqa: PLW1509 - only system calls
        )
        os.close(other_end)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def _read(self, seconds: float) -> bool:
        try:
            if select.select([self._master], [], [], seconds)[0]:
                self.output += os.read(self._master, 1 << 16)
                return True
        except OSError:  # the program has ended
            time.sleep(min(seconds, 0.01))
        return False

    def idle(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def send(self, keys: str) -> None:
        while self._read(0):
            pass
        self.output, self._since = b"", time.perf_counter()
        os.write(self._master, keys.encode())

    @property
    def text(self) -> str:
        return _ESCAPE.sub(b"", self.output).decode(errors="replace")

    def wait_for(self, text: str) -> float:
        """The seconds from the last key, or from the start, until this text is drawn."""
        while text not in self.text:
            if time.perf_counter() - self._since > _PATIENCE_SECONDS:
                raise TimeoutError(f"{text!r} was not drawn, only:\n{self.text[-2000:]}")
            self._read(0.5)
        return time.perf_counter() - self._since


def _take_terminal() -> None:
    os.setsid()
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
