import multiprocessing
import os
import sys

import pytest

import elfgpu_core
from elfgpu_core import workers
from tests.support import DEMO

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere workers are threads")


@pytest.fixture(autouse=True)
def _workers_even_for_small_files(monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_WORTH_WORKERS", 0)
    monkeypatch.setattr(workers, "_MOST_BYTES_A_TASK", 1)


@pytest.mark.parametrize("in_threads", [False, True])
def test_any_number_of_jobs_gives_the_same_rows_and_problems(
    cli, tmp_path, monkeypatch, in_threads
):
    if in_threads:
        monkeypatch.setattr(workers, "_in_processes", workers._in_threads)
    path = tmp_path / "damaged.so"
    path.write_bytes(DEMO.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\x00", 2))
    alone = cli("kernels", path, "--json", "--hash", "--jobs", 1)
    assert (alone.status, len(alone.json["problems"])) == (3, 2)
    for jobs in (2, 5):
        assert cli("kernels", path, "--json", "--hash", "--jobs", jobs) == alone


@needs_fork
def test_work_runs_in_other_processes_and_none_outlives_an_early_stop():
    with elfgpu_core.open(DEMO) as binary:
        results = workers.map_images(lambda image: os.getpid(), binary.images, jobs=2)
        processes = {next(results)[1] for _ in range(4)}
        results.close()
    assert processes - {os.getpid()}
    assert multiprocessing.active_children() == []


@needs_fork
def test_the_work_of_a_worker_that_dies_is_done_again():
    parent = os.getpid()

    def work(image):
        if image.target == "sm_90a" and os.getpid() != parent:
            os._exit(1)
        return image.address

    with elfgpu_core.open(DEMO) as binary:
        results = [result for _, result in workers.map_images(work, binary.images, jobs=2)]
        assert results == [image.address for image in binary.images]
