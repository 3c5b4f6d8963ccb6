"""JSON and CSV in which text from a file stays text."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from elfgpu_core.text import inert

_FORMULA_STARTS = ("=", "+", "-", "@")


def json_bytes(value: object) -> bytes:
    """Always ASCII, so that no control or direction mark reaches a terminal."""
    import msgspec

    try:
        data = msgspec.json.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:  # a path that is not UTF-8
        return _escaped(value, msgspec.structs.asdict).encode()
    if data.isascii() and b"\x7f" not in data:
        return data
    return re.sub(r"[^\0-~]+", lambda run: _escaped(run[0])[1:-1], data.decode()).encode()


def _escaped(value: object, as_dict: Callable[[Any], object] | None = None) -> str:
    import json

    return json.dumps(value, separators=(",", ":"), default=as_dict)


def _plain(value: object) -> str:
    if not isinstance(value, str):
        raise NotImplementedError(type(value))
    return str(value)


def csv_address(address: str | None) -> str | None:
    """`./@0x40` is no formula, and unlike `'@0x40` it still names the same node."""
    return f"./{address}" if address and address.startswith(_FORMULA_STARTS) else address


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = inert(value)
    # A spreadsheet would run such a cell as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    import csv
    import io

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
