"""Bounds on what a file can make us do. Each has an environment variable that raises it."""

import os
import re
from functools import cache

from elfgpu_core.errors import LimitError, UsageError
from elfgpu_core.storage.span import c_string
from elfgpu_core.text import byte_size

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_FREE_BYTES = 1 << 30
_FREELY_SHARED = 1 << 20


def _setting(variable: str, default: int) -> int:
    typed = os.environ.get(variable, "").strip()
    if not typed:
        return default
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", typed.lower())
    if not match:
        raise UsageError(f"{variable}={typed} is not a number such as 16 or 8G")
    return int(float(match[1]) * _UNITS[match[2]])


@cache
def most_records() -> int:
    return _setting("ELFGPU_MAX_RECORDS", 1 << 20)


@cache
def _most_sharing() -> int:
    return _setting("ELFGPU_MAX_SHARING", 8)


def too_many(what: str) -> LimitError:
    return LimitError(
        f"there are more {what} than the limit of {most_records():,}; ELFGPU_MAX_RECORDS raises it"
    )


class Limits:
    def __init__(self) -> None:
        self.payload = _setting("ELFGPU_MAX_PAYLOAD", 4 << 30)
        self.depth = _setting("ELFGPU_MAX_DEPTH", 8)
        self.ratio = _setting("ELFGPU_MAX_RATIO", 200)
        # Readers have no session, and ask for these for every image. A typo is refused here.
        for setting in (most_records, _most_sharing):
            setting.cache_clear()
            setting()

    def check_payload(self, size: int) -> None:
        if size > self.payload:
            raise LimitError(
                f"decompresses to {byte_size(size)}, past the limit of {byte_size(self.payload)} "
                "for one payload; ELFGPU_MAX_PAYLOAD raises it"
            )

    def check_depth(self, depth: int) -> None:
        if depth > self.depth:
            raise LimitError(
                f"nested deeper than the limit of {self.depth} levels; ELFGPU_MAX_DEPTH raises it"
            )


class Budget:
    """The bytes that one input may decompress to in all."""

    def __init__(self, input_size: int, limits: Limits) -> None:
        self._total = self.left = _FREE_BYTES + limits.ratio * input_size
        self._ratio = limits.ratio

    def spend(self, size: int) -> None:
        """A refusal spends nothing, so that one absurd size does not cost the other images."""
        if size > self.left:
            raise LimitError(
                f"would decompress the input past the limit of {byte_size(self._total)} in all "
                f"(1 GiB plus {self._ratio} times its size); ELFGPU_MAX_RATIO raises it"
            )
        self.left -= size


class Allowance:
    """The bytes that the records of one table may lead to, in a structure of this size.

    Records may share a name or a payload, so that reading each would take quadratic time.
    """

    __slots__ = ("_left", "_size", "_what")

    def __init__(self, size: int, what: str) -> None:
        self._left, self._size, self._what = _FREELY_SHARED, size, what

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            self._left += self._size * _most_sharing()
            self._size = 0
            if self._left < 0:
                raise LimitError(
                    f"the {self._what} share their bytes, past the limit of {_most_sharing()} "
                    "times over; ELFGPU_MAX_SHARING raises it"
                )

    def string(self, table: bytes, at: int) -> str:
        text = c_string(table, at)
        self.spend(len(text))
        return text
