"""JSON and CSV in which text from a file stays text."""

from collections.abc import Iterable

from elfgpu_core.text import inert


def json_bytes(value: object) -> bytes:
    """Always ASCII, so that no control or direction mark reaches a terminal."""
    import msgspec

    try:
        data = msgspec.json.encode(value, enc_hook=_plain)
        if data.isascii() and b"\x7f" not in data:
            return data
    except UnicodeEncodeError:  # a path that is not UTF-8
        pass
    import json

    return json.dumps(value, separators=(",", ":")).replace("\x7f", "\\u007f").encode()


def _plain(value: object) -> str:
    if not isinstance(value, str):
        raise NotImplementedError(type(value))
    return str(value)


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = inert(value)
    # A spreadsheet would run such a cell as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    import csv
    import io

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
