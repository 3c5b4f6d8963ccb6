"""The least that listing a library's kernels could cost: read and decompress every payload."""

import sys
from concurrent.futures import ThreadPoolExecutor

import elfgpu_core
from elfgpu_core.storage.codecs import Stream
from elfgpu_core.workers.cores import reuse_freed_memory, usable_cores


def _read(image: elfgpu_core.Image) -> int:
    if image.compression:
        return len(Stream(image.stored, image.compression).payload(image.size))
    return len(image.stored.read())


if __name__ == "__main__":
    reuse_freed_memory()
    with (
        elfgpu_core.open(sys.argv[1], scan=False) as binary,
        ThreadPoolExecutor(usable_cores()) as pool,
    ):
        print(sum(pool.map(_read, binary.images)))
