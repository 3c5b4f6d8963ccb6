"""Bounds on what a file can make us do. Each has an environment variable that raises it."""

import os
import re

from elfgpu_core.errors import LimitError, UsageError
from elfgpu_core.text import byte_size

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_FREE_BYTES = 1 << 30


def _setting(variable: str, default: int) -> int:
    typed = os.environ.get(variable, "").strip()
    if not typed:
        return default
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", typed.lower())
    if not match:
        raise UsageError(f"{variable}={typed} is not a number such as 16 or 8G")
    return int(float(match[1]) * _UNITS[match[2]])


class Limits:
    def __init__(self) -> None:
        self.payload = _setting("ELFGPU_MAX_PAYLOAD", 4 << 30)
        self.depth = _setting("ELFGPU_MAX_DEPTH", 8)
        self.ratio = _setting("ELFGPU_MAX_RATIO", 200)

    def check_payload(self, size: int) -> None:
        if size > self.payload:
            raise LimitError(
                f"unpacks to {byte_size(size)}, past the limit of {byte_size(self.payload)} "
                "for one payload; ELFGPU_MAX_PAYLOAD raises it"
            )

    def check_depth(self, depth: int) -> None:
        if depth > self.depth:
            raise LimitError(
                f"nested deeper than the limit of {self.depth} levels; ELFGPU_MAX_DEPTH raises it"
            )


class Budget:
    """The bytes that one input may unpack to in all."""

    def __init__(self, input_size: int, limits: Limits) -> None:
        self._total = self.left = _FREE_BYTES + limits.ratio * input_size
        self._ratio = limits.ratio

    def spend(self, size: int) -> None:
        """A refusal spends nothing, so that one absurd size does not cost the other images."""
        if size > self.left:
            raise LimitError(
                f"would unpack the input past the limit of {byte_size(self._total)} in all "
                f"(1 GiB plus {self._ratio} times its size); ELFGPU_MAX_RATIO raises it"
            )
        self.left -= size
