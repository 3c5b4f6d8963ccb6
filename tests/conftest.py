import os

import pytest

from elfgpu_tui.cli import main
from tests.support import Outcome

# A bug in a decoder must fail a test, not become an error node.
os.environ["ELFGPU_DEBUG"] = "1"


@pytest.fixture
def cli(capfd):
    """Runs a command in this process: `cli("list", path, "--json").json`."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run
