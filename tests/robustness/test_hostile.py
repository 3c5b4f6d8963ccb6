"""Crafted files, in a process with a cap on memory and processor time."""

import json
import subprocess
import sys

import pytest

import elfgpu_core
from tests.robustness import crafted
from tests.support import ROOT

# The caps are many times what these take, and far below what the square of their size would.
CAPPED = """
import contextlib, io, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from elfgpu_tui.cli import main
from scripts.fuzz.exercise import exercise

status = main(["kernels", sys.argv[1], "--hash", "--json"])
sys.stdout = io.TextIOWrapper(io.BytesIO())
main(["size", sys.argv[1], "--by", "kernel"])
main(["find", sys.argv[1], "k"])
exercise(open(sys.argv[1], "rb").read(), most_nodes=60)
sys.exit(status)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def capped(path, content):
    path.write_bytes(content)
    command = [sys.executable, "-c", CAPPED, path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    assert "Traceback" not in done.stderr, done.stderr[-2000:]
    assert "not enough memory" not in done.stderr
    return done


@pytest.mark.parametrize("name", crafted.REFUSED)
def test_a_costly_file_is_refused_with_the_reason(name, tmp_path):
    build, reason = crafted.REFUSED[name]
    done = capped(tmp_path / "file", build())
    assert done.returncode == 3
    assert any(reason in problem["message"] for problem in json.loads(done.stdout)["problems"])


@pytest.mark.parametrize("name", crafted.SURVIVED)
def test_a_valid_file_that_repeats_itself_is_read(name, tmp_path):
    done = capped(tmp_path / "file", crafted.SURVIVED[name]())
    assert done.returncode in (0, 1)
    assert json.loads(done.stdout)["problems"] == []


@pytest.mark.parametrize(
    ("variable", "low", "high"), [(crafted.SHARING, "8", "100"), (crafted.RECORD_COUNT, "50", "1k")]
)
def test_the_variable_that_a_refusal_names_lifts_it(monkeypatch, variable, low, high):
    content = crafted.with_kernels(60, code=bytes(1 << 16) if "SHARING" in variable else b"\0")
    monkeypatch.setenv(variable, low)
    with elfgpu_core.open(content) as binary:
        assert len(binary.kernels) < 60
        assert variable in binary.problems[0].message
    monkeypatch.setenv(variable, high)
    with elfgpu_core.open(content) as binary:
        assert (len(binary.kernels), binary.problems) == (60, [])


def test_a_long_name_is_whole_in_its_symbol_and_short_where_it_is_mentioned():
    with elfgpu_core.open(crafted.SURVIVED["relocations of one name"]()) as binary:
        assert len(binary.kernels[0].name) == crafted.LARGE
        assert max(len(field.text) for field in binary.node(".section~2/1").fields) == crafted.LARGE
        assert 8000 < len(binary.node(".section~5/0").label) < 9000


def test_size_refuses_kernels_that_share_their_code_too(cli, tmp_path):
    build, reason = crafted.REFUSED["kernels of one code"]
    (tmp_path / "file").write_bytes(build())
    outcome = cli("size", tmp_path / "file", "--by", "kernel")
    assert outcome.status == 3
    assert reason in outcome.err
