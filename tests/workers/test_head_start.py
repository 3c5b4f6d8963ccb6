import os
import select
import sys
import time

import pytest

import elfgpu_core
from elfgpu_core import workers
from elfgpu_core.workers import head_start
from tests.support import DEMO, fixture, wheel_of

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="elsewhere nothing is forked"),
    pytest.mark.usefixtures("second_core"),
]

GATHERED = 3


@pytest.fixture
def images(monkeypatch):
    """The head start gathers the first three. The rest are too small for other workers."""
    with elfgpu_core.open(DEMO) as binary:
        size = sum(image.size for image in binary.images[:GATHERED])
        monkeypatch.setattr(head_start, "_BYTES_OF_A_HEAD_START", size)
        yield binary.images


class Signal:
    """From one process to another, so that no test depends on which is faster."""

    def __init__(self):
        self._reading, self._writing = os.pipe()

    def __del__(self):
        os.close(self._reading)
        os.close(self._writing)

    def send(self):
        os.write(self._writing, b".")

    def wait(self):
        assert select.select([self._reading], [], [], 60)[0], "the other process never got there"


def searched_until(signal, images):
    yield from images
    signal.wait()


def test_the_child_keeps_what_it_has_begun_and_leaves_the_rest(images, monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_WORTH_WORKERS", 0)  # so the parent does the next at once
    parent, is_busy, is_stopped = os.getpid(), Signal(), Signal()

    def work(image):
        if os.getpid() == parent:
            is_stopped.send()
        elif image is images[1]:
            is_busy.send()
            is_stopped.wait()
        return image.address, os.getpid()

    results = list(workers.map_images(work, searched_until(is_busy, images), jobs=2))
    assert [(image, address) for image, (address, _) in results] == [(i, i.address) for i in images]
    child, *others = (process for _, (_, process) in results)
    assert others[:2] == [child, parent]
    assert child not in others[1:]
    assert not os.path.exists(f"/proc/{child}")


def test_the_work_of_a_child_that_dies_is_done_again(images):
    parent, is_dying = os.getpid(), Signal()

    def work(image):
        if image is images[1] and os.getpid() != parent:
            is_dying.send()
            os._exit(1)
        return image.address

    results = workers.map_images(work, searched_until(is_dying, images), jobs=2)
    assert list(results) == [(image, image.address) for image in images]


def test_the_child_ends_with_an_interrupted_search(images, tmp_path):
    is_busy = Signal()

    def work(image):
        (tmp_path / "pid").write_text(str(os.getpid()))
        is_busy.send()
        time.sleep(600)

    def search():
        yield from searched_until(is_busy, images)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(workers.map_images(work, search(), jobs=2))
    assert not os.path.exists(f"/proc/{(tmp_path / 'pid').read_text()}")


@pytest.mark.parametrize("a_round", [2, GATHERED, GATHERED + 1, 4096])
def test_rows_and_problems_are_those_of_one_job(cli, images, tmp_path, monkeypatch, a_round):
    monkeypatch.setattr(workers, "_IMAGES_A_ROUND", a_round)
    path = tmp_path / "damaged.so"
    path.write_bytes(DEMO.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\x00", 2))
    alone = cli("kernels", path, "--json", "--hash", "--jobs", 1)
    assert (alone.status, len(alone.json["problems"])) == (3, 2)
    assert cli("kernels", path, "--json", "--hash", "--jobs", 2) == alone


def starts_a_child(monkeypatch, path, jobs=2):
    forks, fork = [], os.fork
    monkeypatch.setattr(head_start, "_BYTES_OF_A_HEAD_START", 1)
    monkeypatch.setattr(os, "fork", lambda: forks.append(None) or fork())
    with elfgpu_core.open(path) as binary:
        assert list(workers.map_images(lambda image: None, binary.iter_images(), jobs))
    return bool(forks)


def test_only_several_jobs_start_a_child(monkeypatch):
    assert starts_a_child(monkeypatch, DEMO)
    assert not starts_a_child(monkeypatch, DEMO, jobs=1)


def test_a_member_of_an_archive_starts_no_child(monkeypatch, tmp_path):
    wheel_of(wheel := tmp_path / "demo-1.0-py3-none-any.whl", {"demo/libdemo.so": DEMO})
    assert not starts_a_child(monkeypatch, wheel)


def test_images_that_share_a_stream_start_no_child(monkeypatch):
    assert not starts_a_child(monkeypatch, fixture("hip.ccob3.so"))


def test_a_large_image_starts_no_child(monkeypatch):
    monkeypatch.setattr(head_start, "_LARGEST_IMAGE", 1)
    assert not starts_a_child(monkeypatch, DEMO)
