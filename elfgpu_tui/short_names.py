"""Shortens template names so that what tells them apart stays visible."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from os.path import commonprefix
from typing import NamedTuple

from elfgpu_core.demangle import split_signature
from elfgpu_core.text import ellipsis

_SCOPE = r"\(anonymous namespace\)::|\w+::"
_LEADING = re.compile(rf"(?:void )?((?:{_SCOPE})*)")
_TOKEN = re.compile(rf"({_SCOPE})|\w+|\W")
_LONGEST_NAME = 8000
_LAST = "\U0010ffff"


class _Token(NamedTuple):
    text: str
    is_scope: bool


def _key(demangled: str) -> str:
    """The function's own name first, since its namespace says the least."""
    leading = _LEADING.match(demangled)
    assert leading
    return f"{demangled[leading.end() : _LONGEST_NAME]} {leading[1]}"


class ShortNames:
    """In the sorted names, each word at which others part from a name is one that it must keep."""

    def __init__(self, demangled: Iterable[str] = (), earlier: "ShortNames | None" = None) -> None:
        """`earlier` holds further names."""
        self._keys: list[str] = sorted([*(earlier._keys if earlier else ()), *map(_key, demangled)])
        self._shortened: dict[tuple[str, int], str] = {}

    def __call__(self, demangled: str, width: int) -> str:
        if (demangled, width) not in self._shortened:
            if len(self._shortened) > 4096:
                self._shortened.clear()
            self._shortened[demangled, width] = self._shorten(demangled, width)
        return self._shortened[demangled, width]

    def _shorten(self, demangled: str, width: int) -> str:
        key = _key(demangled)
        name, parameters = split_signature(demangled)
        tokens = [_Token(token[0], bool(token[1])) for token in _TOKEN.finditer(key)]
        own_name = _key(name).rpartition(" ")[0]
        name_tokens = len(_TOKEN.findall(own_name))
        telling = self._telling(key, tokens)
        has_overloads = bool(telling) and telling[-1] >= name_tokens
        whole = name + parameters * has_overloads
        if len(whole) <= width:
            return whole
        tokens = tokens[: max(name_tokens, telling[-1] + 1 if telling else 0)]
        # Under pressure scopes go first, then words from the middle.
        if len(_render(tokens, 1, telling)) > width:
            telling = [i for i in telling[:-1] if not tokens[i].is_scope] + telling[-1:]
        while len(telling) > 1 and len(_render(tokens, 1, telling)) > width:
            del telling[(len(telling) - 1) // 2 if len(telling) == 2 else len(telling) // 2]
        head = bisect_left(
            range(1, len(tokens) + 1), True, key=lambda n: len(_render(tokens, n, telling)) > width
        )
        text = _render(tokens, max(head, 1), telling)
        return (
            text
            if len(text) <= width
            else ellipsis(text, width // 2) + text[-(width - width // 2) :]
        )

    def _telling(self, key: str, tokens: list[_Token]) -> list[int]:
        keys, low, high = self._keys, 0, len(self._keys)
        telling: list[int] = []
        shared, end = -1, 0
        for index, token in enumerate(tokens):
            end += len(token.text)
            if shared < 0:
                if high - low < 2 or keys[low] == keys[high - 1]:
                    break
                shared = len(commonprefix([keys[low], keys[high - 1]]))  # noqa: RUF071 - no paths
            # The next character counts too: `16` parts from `160` only there.
            if end + token.text[-1].isalnum() > shared:
                prefix = key[: end + token.text[-1].isalnum()]
                high = bisect_left(keys, prefix + _LAST, low, high)
                low, shared = bisect_left(keys, prefix, low, high), -1
                words = (i for i in range(index, len(tokens)) if _is_word(tokens[i]))
                kept = [index] if token.is_scope or _is_word(token) else []
                telling += [i for i in (*kept, next(words, index)) if i not in telling]
        return sorted(telling)


def _is_word(token: _Token) -> bool:
    return not token.is_scope and (token.text[0].isalnum() or token.text[0] == "_")


def _render(tokens: list[_Token], head: int, telling: list[int]) -> str:
    """The first `head` tokens and the telling ones. Scopes vanish, and other gaps become `…`."""
    kept = sorted({*(i for i in range(head) if not tokens[i].is_scope), *telling})
    text, at = "", 0
    for index in (*kept, len(tokens)):
        between = [token for token in tokens[at : min(index, at + 16)] if not token.is_scope]
        is_small = index - at <= 16 and len(between) <= 3 and not any(map(_is_word, between))
        if is_small:
            text += "".join(token.text for token in between)
        else:
            text += "<…" if between and between[0].text == "<" else "…"
        text += tokens[index].text if index < len(tokens) else ""
        at = index + 1
    return text
