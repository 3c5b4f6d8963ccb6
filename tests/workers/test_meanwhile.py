import os
import sys
import time

import pytest

from elfgpu_core import FormatError
from elfgpu_core.workers.meanwhile import meanwhile

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="elsewhere nothing is forked"),
    pytest.mark.usefixtures("second_core"),
]


def test_a_result_larger_than_a_pipe_comes_from_a_process_that_is_then_gone():
    with meanwhile(lambda: (os.getpid(), bytes(1 << 20)), 0, None) as result:
        child, data = result()
        assert result() == (child, data)
    assert (child != os.getpid(), len(data)) == (True, 1 << 20)
    assert not os.path.exists(f"/proc/{child}")


def test_one_job_starts_no_process():
    with meanwhile(os.getpid, 0, 1) as result:
        assert result() == os.getpid()


def test_work_that_nobody_waits_for_is_ended():
    reading, writing = os.pipe()
    with meanwhile(lambda: time.sleep(600), 0, None):
        os.close(writing)
    with open(reading, "rb") as held_by_the_child:
        assert held_by_the_child.read() == b""


def test_the_work_of_a_child_that_dies_is_done_again():
    parent = os.getpid()
    with meanwhile(lambda: os.getpid() == parent or os._exit(1), 0, None) as result:
        assert result() is True


def test_an_error_reaches_the_caller():
    def work():
        raise FormatError("cut short")

    with meanwhile(work, 0, None) as result, pytest.raises(FormatError, match="cut short"):
        result()
