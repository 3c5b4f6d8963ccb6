"""One process serves all binaries, and no forked child."""

import marshal
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

import elfgpu_core
from elfgpu_core.demangle import Demangler
from elfgpu_core.demangle.shared_worker import WORKER
from tests.demangle.test_demangle import exploding
from tests.support import fixture

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and rlimits")

FORKING = """
import multiprocessing, sys, threading
from elfgpu_core.demangle import Demangler

demangle, over = Demangler(), threading.Event()
demangle("_Z1av")

def is_right(number):
    return demangle(f"_Z8f{number:07}v") == f"f{number:07}()"

def keep_busy():
    number = 10_000
    while not over.is_set():
        assert is_right(number := number + 1)

if sys.argv[1] == "busy":
    threading.Thread(target=keep_busy).start()
try:
    with multiprocessing.get_context("fork").Pool(3) as pool:
        print(sum(pool.map_async(is_right, range(600), chunksize=1).get(30)), is_right(601))
finally:
    over.set()
"""

MANY_OPEN = """
import resource, sys, elfgpu_core
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
binaries = [elfgpu_core.open(sys.argv[1]) for _ in range(100)]
print(sum("spill(float*, int)" in [k.demangled for k in b.kernels] for b in binaries))
print(sum(len(b.problems) for b in binaries))
"""


def words_of(program, argument):
    command = [sys.executable, "-c", program, argument]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert "Traceback" not in done.stderr
    return done.stdout.split()


@needs_fork
@pytest.mark.parametrize("other_thread", ["idle", "busy"])
def test_forked_workers_get_their_own_names(other_thread):
    assert words_of(FORKING, other_thread) == ["600", "True"]


@needs_fork
def test_a_hundred_binaries_fit_in_256_descriptors():
    assert words_of(MANY_OPEN, fixture("sm_90a.cubin")) == ["100", "0"]


def test_one_file_s_crafted_names_cost_another_nothing():
    with closing(Demangler()) as crafted, closing(Demangler()) as sound:
        assert sound("_Z1av") == "a()"
        crafted.prepare(exploding(17, f"f{index}") for index in range(5))
        assert (crafted("_Z1bv"), sound("_Z1bv"), sound.failures) == ("_Z1bv", "b()", 0)


def test_the_process_ends_with_the_last_binary(monkeypatch):
    monkeypatch.setattr(WORKER, "_users", set())  # whatever other tests have left open
    first, second = (elfgpu_core.open(fixture("sm_90a.cubin")) for _ in range(2))
    assert [k.demangled for k in first.kernels] == [k.demangled for k in second.kernels]
    process = WORKER._process
    first.close()
    assert process.poll() is None
    second.close()
    assert process.poll() is not None


@pytest.mark.skipif(sys.platform == "win32", reason="it has no signal for alarms")
@pytest.mark.parametrize(
    "setting",
    [
        "signal.signal(signal.SIGALRM, signal.SIG_IGN)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])",
        "del signal.alarm",  # as on Windows
    ],
)
def test_the_process_dies_at_its_time_limit(setting):
    program = f"""
import signal, time, pycxxfilt
from elfgpu_core.demangle import worker
{setting}
worker._SECONDS_A_BATCH, pycxxfilt.demangle = 1, lambda name: time.sleep(20) or print("awake")
worker.serve("")
"""
    asked = marshal.dumps(marshal.dumps(["_Z1av"]))
    done = subprocess.run(
        [sys.executable, "-uc", program], input=asked, capture_output=True, check=False
    )
    assert done.stdout == b""
    assert done.returncode == -signal.SIGALRM or done.stderr.startswith(b"Timeout")
