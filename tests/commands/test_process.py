"""Pipes, signals, terminals and locales, with the program in a process of its own."""

import contextlib
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

from tests.support import DEMO, fixture, program, renamed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and paths")


@pytest.fixture(autouse=True)
def _buffered_as_for_users(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Enough to start workers, and to fill a pipe."""
    path = tmp_path_factory.mktemp("big") / "big.fatbin"
    path.write_bytes(fixture("cuda.zstd.fatbin").read_bytes() * 1600)
    return path


def running(*arguments):
    return in_own_group(program(*arguments))


@contextlib.contextmanager
def in_own_group(command):
    """In a process group of its own, as a shell starts it. No process of it may be left."""
    with subprocess.Popen(
        command,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        try:
            yield process
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*arguments, env=None, **streams):
    streams = {"stdout": PIPE, "stderr": PIPE} | streams
    return subprocess.run(program(*arguments), env=os.environ | (env or {}), check=False, **streams)


def test_a_closed_pipe_ends_quietly(big):
    with running("kernels", big, "--jobs", "2") as process:
        assert process.stdout.readline().startswith(b"ADDRESS")
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_the_status_survives_a_closed_stderr():
    reader, writer = os.pipe()
    os.close(reader)
    assert run("archs", "no/such/file", stderr=writer).returncode == 2
    os.close(writer)


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "wb") as full:
        done = run("archs", DEMO, stdout=full)
    assert done.returncode == 2
    assert done.stderr == b"elfgpu-tui: cannot write the output: No space left on device\n"
    done = run("archs", DEMO, preexec_fn=lambda: os.close(1))
    assert done.returncode == 2
    assert done.stderr == b"elfgpu-tui: cannot write the output: standard output is closed\n"


def test_ctrl_c_leaves_no_worker(big):
    with running("kernels", big, "--jobs", "2") as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"elfgpu-tui: interrupted\n"
        assert process.returncode == 130


_CTRL_C_AT_A_MOMENT = """
import os, signal, sys, threading
from elfgpu_core.workers import head_start, meanwhile
from elfgpu_tui.cli import main

def ctrl_c():
    os.killpg(0, signal.SIGINT)

def before_a_thread_starts(start=threading.Thread.start, parent=os.getpid()):
    threading.Thread.start = lambda self: (os.getpid() == parent and ctrl_c(), start(self))

def on_importing(module):
    once = [ctrl_c]
    sys.addaudithook(lambda e, args: e == "import" and args[0] == module and once and once.pop()())

def with_a_head_start():
    head_start._BYTES_OF_A_HEAD_START = meanwhile._BYTES_WORTH_A_CORE = 1

signal.signal(signal.SIGINT, signal.default_int_handler)
exec(sys.argv[1])
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere nothing is forked")
@pytest.mark.parametrize(
    ("moment", "option"),
    [
        ("os.register_at_fork(after_in_parent=ctrl_c)", "--json"),
        ("os.register_at_fork(after_in_child=ctrl_c)", "--json"),
        ("with_a_head_start(); os.register_at_fork(after_in_parent=ctrl_c)", "--json"),
        ("with_a_head_start(); os.register_at_fork(after_in_child=ctrl_c)", "--json"),
        ("before_a_thread_starts()", "--json"),
        ("on_importing('_datetime')", "--json"),
        ("on_importing('_datetime')", "--instructions"),
    ],
)
def test_ctrl_c_while_something_starts_is_neither_lost_nor_a_crash(big, moment, option):
    script = [sys.executable, "-c", _CTRL_C_AT_A_MOMENT, moment]
    with in_own_group([*script, "kernels", big, option, "--jobs", "2"]) as process:
        assert process.communicate(timeout=60)[1] == b"elfgpu-tui: interrupted\n"
        assert process.returncode == 130


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_stopped_export_leaves_only_whole_files_and_their_manifest(big, tmp_path, stop):
    with running("export", big, "-o", tmp_path) as process:
        while len(os.listdir(tmp_path)) < 10 and process.poll() is None:
            time.sleep(0.002)
        os.killpg(process.pid, getattr(signal, stop))
        assert process.communicate(timeout=60) == (b"", b"elfgpu-tui: interrupted\n")
    files = json.loads((tmp_path / "manifest.json").read_text())["files"]
    on_disk = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    del on_disk["manifest.json"]
    assert on_disk == {row["path"]: row["size"] for row in files}


def in_terminal(*arguments, **env):
    import pty

    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": ""} | env
    assert run(*arguments, env=env, stdout=theirs).returncode == 0
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(4096)


def test_colour_is_for_terminals_that_want_it(cli):
    arguments = ("list", fixture("sm_90.cubin"))
    assert in_terminal(*arguments).startswith(b"\x1b[1mADDRESS")
    assert in_terminal(*arguments, NO_COLOR="1").startswith(b"ADDRESS")
    assert in_terminal(*arguments, TERM="dumb").startswith(b"ADDRESS")
    assert cli(*arguments).out.startswith("ADDRESS")


def test_an_ascii_locale_and_a_path_that_is_not_utf8(tmp_path):
    path = os.fsencode(tmp_path) + b"/caf\xe9 \xc3\xbc.so"
    shutil.copy(DEMO, path)
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = run("show", path, "--depth", "3", env=env)
    assert (shown.returncode, shown.stderr) == (0, b"")
    assert shown.stdout.startswith(b"caf\\xe9 ")
    done = run("export", path, "-o", path + b".d", "--json", env=env)
    assert (done.returncode, done.stderr) == (0, b"")
    assert {os.fsencode(row["file"]) for row in json.loads(done.stdout)["files"]} == {path}


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"]], ids=str)
def test_a_path_that_is_not_utf8_in_every_form(cli, tmp_path, form):
    path = shutil.copy(fixture("sm_90.cubin"), tmp_path / "caf\udce9")
    outcome = cli("kernels", path, tmp_path / "n\udcf6", *form)
    assert outcome.err == f"elfgpu-tui: {tmp_path}/n\\xf6: no such file\n"
    assert ("caf\\udce9" if "--json" in form else "caf\\xe9") in outcome.out


@pytest.mark.parametrize("name", [b"=1+1x", b"+1+1x", b"-1+1x", b"@A1xx", b" =1+1", b"\t=1+1"])
def test_a_csv_cell_is_never_a_formula(cli, tmp_path, name):
    (path := tmp_path / "a.cubin").write_bytes(renamed("sm_90.cubin", b"saxpy", name))
    cells = [cell for row in csv.reader(cli("kernels", path, "--csv").lines) for cell in row]
    assert any(cell.endswith(name.decode().strip()) for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_help_and_version_on_a_full_disk_give_a_message(flag):
    with open("/dev/full", "wb") as full:
        command = [sys.executable, "-m", "elfgpu_tui", flag]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr == "elfgpu-tui: cannot write the output: No space left on device\n"


def test_a_failed_check_fails_through_a_closed_pipe_too():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "elfgpu_tui", "check", DEMO, "--gpu", "sm_50"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
