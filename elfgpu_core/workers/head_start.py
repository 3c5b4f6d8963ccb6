"""Begins on the first images on a second core, while the caller still searches for the rest.

Forked workers know only the images that were found before them, so they start after the search.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from typing import Generic, TypeVar

from elfgpu_core.model import Image

R = TypeVar("R")

_BYTES_OF_A_HEAD_START = 256 << 20  # more than a core gets through while a library is searched
_LARGEST_IMAGE = 64 << 20  # the child finishes its last one beside the workers, as a job too many
_BEGUN, _IS_STOPPED = 0, 1  # the child counts its images in one word, and the parent sets the other


class HeadStart(Generic[R]):
    def __init__(self, work: Callable[[Image], R], jobs: int) -> None:
        self._work, self._jobs = work, jobs
        self._images: list[Image] = []
        self._size, self._is_gathering = 0, jobs > 1
        self._shared: list[int] | memoryview = [0, 0]
        self._child = ExitStack()
        self._wait: Callable[[], list[R]] = list

    def offer(self, image: Image) -> None:
        """Call it with each image as it is found."""
        # The search rewrites an archive's temporary files, and a stream is to be decompressed once.
        if image.depth or image.shares_stream or image.size > _LARGEST_IMAGE:
            self._is_gathering = False
        if self._is_gathering:
            self._images.append(image)
            self._size += image.size
            if self._size >= _BYTES_OF_A_HEAD_START:
                self._is_gathering = False
                self._start()

    def _start(self) -> None:
        import mmap

        from elfgpu_core.workers.meanwhile import meanwhile

        self._shared = memoryview(mmap.mmap(-1, 8)).cast("I")
        self._wait = self._child.enter_context(meanwhile(self._run, self._size, self._jobs))
        import_module("concurrent.futures.process")  # after `stop`, a core would idle during this

    def _run(self) -> list[R]:
        results = []
        for image in self._images:
            self._shared[_BEGUN] += 1
            if self._shared[_IS_STOPPED]:
                break
            results.append(self._work(image))
        return results

    def stop(self) -> tuple[int, Iterator[R]]:
        """How many images it has taken, and their results. Only reading those waits for them."""
        self._is_gathering, self._shared[_IS_STOPPED] = False, True
        taken, self._images = self._images[: self._shared[_BEGUN]], []
        return len(taken), self._results(taken)

    def _results(self, taken: list[Image]) -> Iterator[R]:
        done = self._wait() if taken else []
        self.close()
        yield from done[: len(taken)]
        yield from map(self._work, taken[len(done) :])  # the child has died, or was just stopping

    def close(self) -> None:
        self._child.close()
        self._wait = list  # lets go of the results
