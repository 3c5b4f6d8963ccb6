"""Fields for what no layout can declare: text, lists of words, and bytes of unknown meaning."""

from elfgpu_core.errors import FormatError
from elfgpu_core.layout import Meaning, number
from elfgpu_core.node import Field
from elfgpu_core.span import Span, c_string

WORD = 4
_SHOWN_BYTES = 32


def number_field(name: str, span: Span, term: str, meaning: Meaning = number) -> Field:
    value = int.from_bytes(span.read(), "little")
    return Field(name, value, meaning(value), term, span)


def text_field(name: str, span: Span, term: str) -> Field:
    text = c_string(span.read())
    return Field(name, text, text.strip() or "empty", term, span)


def raw_field(name: str, span: Span, term: str, state: str = "unknown") -> Field:
    shown = span.peek(0, _SHOWN_BYTES).hex(" ") + (" …" if span.size > _SHOWN_BYTES else "")
    return Field(name, None, f"{state}: {shown or 'no bytes'}", term, span)


def padding_field(span: Span) -> Field:
    """Bytes that should be zero. Where they are not, they are shown."""
    if span.skip_zeros() < span.size:
        return raw_field("padding", span, "nv.padding", "not zero")
    return Field("padding", 0, "zero", "nv.padding", span)


def string_span(within: Span, data: bytes, at: int) -> Span:
    """The string at `at` with its NUL. `data` holds the bytes of `within`."""
    end = data.find(0, at)
    if end < 0:
        raise FormatError(f"the string at offset {within.start + at:#x} has no end")
    return within.sub(at, end + 1 - at)
