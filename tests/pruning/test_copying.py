import random

import pytest

from elfgpu_core.pruning.copying import write_new
from elfgpu_core.storage.span import Memory


@pytest.mark.parametrize("size", [0, 1, (3 << 20) + 1])
@pytest.mark.usefixtures("either_way")
def test_both_halves_are_written(tmp_path, size):
    data = random.Random(size).randbytes(size)
    write_new(Memory(data).span, str(tmp_path / "new"), None, lambda _: None)
    assert (tmp_path / "new").read_bytes() == data


def test_on_one_core_the_progress_goes_to_the_end(tmp_path):
    """The explorer cancels through it."""
    reached = []
    write_new(Memory(bytes(4 << 20)).span, str(tmp_path / "new"), 1, reached.append)
    assert reached == [1 << 20, 2 << 20, 3 << 20, 4 << 20]
