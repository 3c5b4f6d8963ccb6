import os
import threading

import pytest

from elfgpu_core.storage.limits import Limits
from elfgpu_core.workers import meanwhile
from elfgpu_tui.cli import main
from tests.support import Outcome

# A bug in a decoder must fail a test, not become an error node.
os.environ["ELFGPU_DEBUG"] = "1"


@pytest.fixture(autouse=True)
def _limits_that_no_earlier_test_has_set():
    Limits()


@pytest.fixture
def cli(capfd):
    """Runs a command in this process: `cli("list", path, "--json").json`."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def second_core(monkeypatch):
    """Even for a small file, and beside the threads that other tests have left."""
    monkeypatch.setattr(meanwhile, "_BYTES_WORTH_A_CORE", 0)
    monkeypatch.setattr(meanwhile, "usable_cores", lambda: 2)
    monkeypatch.setattr(threading, "active_count", lambda: 1)
