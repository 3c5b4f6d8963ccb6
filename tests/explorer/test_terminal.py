"""The explorer as a process, in a real pseudo-terminal."""

import signal
import sys

import pytest

from tests.support import DEMO, fixture

pytest.importorskip("pty")
from benchmarks.terminal import Terminal

EXPLORER = [sys.executable, "-m", "elfgpu_tui"]
LEAVES_THE_SCREEN = b"\x1b[?1049l"


def ends_with(terminal):
    for _ in range(600):
        terminal.idle(0.05)
        if terminal.process.poll() is not None:
            terminal.idle(0.05)
            return terminal.process.returncode
    raise AssertionError(f"it did not end:\n{terminal.text}")


@pytest.mark.parametrize("keys", ["q", "\x03", "2/\x03"])
def test_quitting_gives_the_terminal_back(keys):
    with Terminal([*EXPLORER, "--demo"]) as terminal:
        terminal.wait_for("gfx1201")
        terminal.send(keys)
        assert ends_with(terminal) == 0
        assert LEAVES_THE_SCREEN in terminal.output


def test_so_does_being_terminated():
    with Terminal([*EXPLORER, "--demo"]) as terminal:
        terminal.wait_for("gfx1201")
        terminal.process.send_signal(signal.SIGTERM)
        assert ends_with(terminal) == 128 + signal.SIGTERM
        assert LEAVES_THE_SCREEN in terminal.output


def test_a_piped_file_opens_and_the_keyboard_still_works():
    with Terminal(["sh", "-c", 'cat "$0" | "$@" -', DEMO, *EXPLORER]) as terminal:
        terminal.wait_for("gfx1201")
        terminal.send("2")
        terminal.wait_for("heat_stencil")
        terminal.send("q")
        assert ends_with(terminal) == 0


def test_explore_opens_bytes_from_python():
    program = (
        "import sys, elfgpu_tui; elfgpu_tui.explore(open(sys.argv[1], 'rb').read()); print('back')"
    )
    with Terminal([sys.executable, "-c", program, fixture("sm_90a.cubin")]) as terminal:
        terminal.wait_for("Kernels (8)")
        terminal.send("q")
        terminal.wait_for("back")
        assert ends_with(terminal) == 0


@pytest.mark.parametrize(
    ("path", "message"), [("missing.so", "no such file"), (__file__, "not a binary")]
)
def test_what_cannot_be_opened_gets_one_line(path, message):
    with Terminal([*EXPLORER, path]) as terminal:
        assert ends_with(terminal) == 2
        assert f"elfgpu-tui: {path}: {message}" in terminal.text.splitlines()[-1]


def test_a_file_without_gpu_code_ends_with_that_answer():
    with Terminal([*EXPLORER, fixture("nogpu.so")]) as terminal:
        terminal.wait_for("no GPU code")
        terminal.send("q")
        assert ends_with(terminal) == 1
