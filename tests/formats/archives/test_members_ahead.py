"""Large members of a zip file are inflated in threads, which must change nothing but the time."""

import errno
import os
import random
import threading

import pytest

import elfgpu_core
from elfgpu_core.formats.archives import zip_archive
from elfgpu_core.storage import ahead, spool
from tests.formats.samples import CUBIN, salvaged, zipped

SIZE = 2 << 20
FILLING = random.Random(0).randbytes(SIZE // 2).hex().encode()
MEMBERS = {
    "first.cubin": CUBIN + FILLING,
    "small.cubin": CUBIN,
    **{f"weights{number}": FILLING for number in range(5)},
    "last.cubin": CUBIN + FILLING,
}
WHEEL = zipped(MEMBERS)
IMAGES = [f"{name}!/." for name in MEMBERS if name.endswith(".cubin")]


@pytest.fixture
def taken(monkeypatch):
    """Whether each member that was begun in a thread could be used."""
    outcomes, take = [], ahead.StoredAhead.take

    def recorded(*arguments):
        outcomes.append((whole := take(*arguments)) is not None)
        return whole

    monkeypatch.setattr(zip_archive, "_WORTH_A_THREAD", SIZE)
    monkeypatch.setattr("elfgpu_core.workers.cores.usable_cores", lambda: 2)
    monkeypatch.setattr(ahead.StoredAhead, "take", recorded)
    return outcomes


def test_the_members_are_whole_and_in_order(taken):
    with elfgpu_core.open(WHEEL) as binary:
        assert [image.address for image in binary.images] == IMAGES
        assert binary.images[-1].span.read() == MEMBERS["last.cubin"]
    assert taken == [True] * 7


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("damage", [b"\xff" * 4096, b"\x55"])
def test_damage_reads_as_it_does_without_threads(taken, monkeypatch, share, damage):
    at = int(len(WHEEL) * share)
    damaged = WHEEL[:at] + damage + WHEEL[at + len(damage) :]
    found = salvaged(damaged)
    assert taken.count(False) == 1
    monkeypatch.setattr(zip_archive, "_MEMBERS_AHEAD", 0)
    assert found == salvaged(damaged)
    assert found[1]


def test_a_member_past_the_limit_is_not_begun(taken, monkeypatch):
    monkeypatch.setenv("ELFGPU_MAX_PAYLOAD", "1M")
    monkeypatch.setattr(spool.Spool, "borrow", lambda _: pytest.fail("a file was written"))
    found, problems = salvaged(WHEEL)
    assert found == ["small.cubin!/."]
    assert problems.count("ELFGPU_MAX_PAYLOAD") == 7


def test_a_thread_that_cannot_write_loses_nothing(taken, monkeypatch):
    append = spool._TemporaryFile.append

    def full_for_threads(file, data):
        append(file, data)
        if threading.current_thread() is not threading.main_thread():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(spool._TemporaryFile, "append", full_for_threads)
    assert salvaged(WHEEL) == (IMAGES, "")
    assert taken == [False] * 7


def test_nothing_is_begun_on_a_disk_that_is_nearly_full(taken, monkeypatch):
    usage = ahead.shutil.disk_usage(".")._replace(free=4 * SIZE)
    monkeypatch.setattr(ahead.shutil, "disk_usage", lambda _: usage)
    assert salvaged(WHEEL) == (IMAGES, "")
    assert not taken


def test_members_without_gpu_code_give_their_room_back(taken, monkeypatch):
    files, held, append = set(), [], spool._TemporaryFile.append

    def measured(file, data):
        append(file, data)
        files.add(file)
        held.append(sum(each.size for each in list(files)))

    monkeypatch.setattr(spool._TemporaryFile, "append", measured)
    assert salvaged(WHEEL) == (IMAGES, "")
    assert max(held) <= 3 * len(MEMBERS["first.cubin"])  # the one that is kept, and two more
    assert sum(file.size for file in files) == 2 * len(MEMBERS["first.cubin"])
