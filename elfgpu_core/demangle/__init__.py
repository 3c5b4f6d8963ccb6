"""C++ names, demangled in a capped process: a crafted name can take any time and memory."""

import re
from collections.abc import Iterable

from elfgpu_core.demangle.shared_worker import WORKER

_MANGLED = ("_Z", "?", "_R")
_BATCH = 512
# Each runaway name costs the worker's time limit, so a file full of them must not go on.
_MOST_FAILURES = 3
# Nor must names that each stay just under the cap: answers may total this, plus a share per name.
_FREE_CHARACTERS = 64 << 20
_MOST_GROWTH = 64


class Demangler:
    """Remembers every answer. A name that is not mangled, or is past the caps, stays as it is.

    The caps are its own, so one file's crafted names cost no other file its answers.
    """

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._room = _FREE_CHARACTERS
        self._is_closed = False
        self.failures = 0

    def __call__(self, name: str) -> str:
        if name not in self._known:
            self.prepare([name])
        return self._known.get(name, name)

    def each(self, names: list[str]) -> list[str]:
        answers = list(map(self._known.get, names))
        if not all(answers):
            self.prepare(names)
            return list(map(self._known.get, names, names))
        return answers  # type: ignore[return-value]

    def prepare(self, names: Iterable[str]) -> None:
        """Demangles many names in one exchange, ahead of the calls for each."""
        new = [n for n in dict.fromkeys(names) if n not in self._known and n.startswith(_MANGLED)]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            with WORKER.lock:
                if not self._ask(batch):
                    for name in batch:
                        if len(batch) == 1 or not self._ask([name]):
                            self._known[name] = name
                            self.failures += 1
                if self._is_closed:
                    WORKER.leave(self)

    def _ask(self, names: list[str]) -> bool:
        if self.failures >= _MOST_FAILURES or self._room < 0:
            return False
        if (answers := WORKER.ask(self, names)) is None:
            return False
        self._room += _MOST_GROWTH * sum(map(len, names)) - sum(map(len, answers))
        self._known.update(zip(names, answers, strict=True))
        return True

    def close(self) -> None:
        """Names can still be demangled afterwards, but no process stays for that."""
        self._is_closed = True
        WORKER.leave(self)


def split_signature(demangled: str) -> tuple[str, str]:
    """`void ns::f<int>(float*)` as `ns::f<int>` and `(float*)`."""
    name, parameters = demangled, ""
    if demangled.endswith(")"):
        depth = 0
        for bracket in reversed(list(re.finditer(r"[()]", demangled))):
            depth += 1 if bracket[0] == ")" else -1
            if depth == 0:
                name, parameters = demangled[: bracket.start()], demangled[bracket.start() :]
                break
    return name.removeprefix("void "), parameters


def parameter_types(demangled: str) -> list[str]:
    """The types in a signature, split at the commas outside all brackets."""
    inside = split_signature(demangled)[1][1:-1]
    types, depth, start = [], 0, 0
    for mark in re.finditer(r"->|[<>()\[\]{},]", inside):
        if mark[0] in "<([{":
            depth += 1
        elif mark[0] in ">)]}":
            depth -= 1
        elif mark[0] == "," and depth == 0:
            types.append(inside[start : mark.start()].strip())
            start = mark.end()
    return [*types, inside[start:].strip()] if inside and not depth else []
