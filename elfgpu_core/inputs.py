"""Turns what a caller passes to `open` into sources."""

import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, Protocol

from elfgpu_core.disk import DiskFile
from elfgpu_core.errors import InputError
from elfgpu_core.session import Session
from elfgpu_core.span import Memory, Source


class HasCode(Protocol):
    """Such as `cuda.core`'s `ObjectCode`."""

    @property
    def code(self) -> bytes | str: ...


OneInput = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | HasCode
Inputs = OneInput | Sequence[OneInput]


class Found(NamedTuple):
    file: str
    source: Source | InputError
    was_named: bool = True  # by the caller, rather than met in a folder


def find_sources(inputs: Sequence[OneInput], session: Session) -> Iterator[Found]:
    for given in inputs:
        item = getattr(given, "code", given)
        if isinstance(item, bytes | bytearray | memoryview):
            yield Found("<bytes>", Memory(bytes(item)))
        elif isinstance(item, str | os.PathLike):
            path = os.fsdecode(item)
            try:
                yield Found(path, DiskFile(path, session.files))
            except InputError as error:
                yield Found(path, error)
        else:
            raise InputError(f"cannot open an object of type {type(item).__name__}")


def is_one_file(inputs: Sequence[OneInput]) -> bool:
    if len(inputs) != 1:
        return False
    return not (isinstance(inputs[0], str | os.PathLike) and os.path.isdir(inputs[0]))
