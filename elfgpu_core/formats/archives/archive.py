"""What zip, tar, ar and RPM share: members by path, opened one at a time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from elfgpu_core.decoding.field import Field, size_field
from elfgpu_core.errors import Error, UsageError, cause_of
from elfgpu_core.model import Damage, Location, Part, address
from elfgpu_core.model.container import registry_of
from elfgpu_core.model.lookahead import LookaheadContainer
from elfgpu_core.model.node import Node
from elfgpu_core.model.part import part_of
from elfgpu_core.model.session import Input
from elfgpu_core.storage.span import Source, Span, Window
from elfgpu_core.storage.spool import Spooled
from elfgpu_core.text import did_you_mean

TITLE = "member"
_MOST_PATHS_COMPARED = 2000


class Content(NamedTuple):
    source: Source
    damage: str | None = None
    input: Input | None = None  # where it is a file of its own, with a budget of its own


class Member(NamedTuple):
    path: str
    stored: Span
    read: Callable[[], Content]  # only until the next member is asked for


def stored_content(whole: Span, at: int, size: int) -> Content:
    """A member that is not compressed, or as much of it as there is."""
    there = whole.clip(at, size)
    damage = f"is cut short: it needs {size:,} bytes and {there.size:,} are there"
    return Content(Window(there, TITLE), damage if there.size < size else None)


def path_of(location: Location) -> str:
    return location.name.removesuffix("!") if location.parent else location.input.file


def open_content(location: Location, damage: str | None) -> Part:
    """The part for an extracted file. `damage` from extracting it counts as its own."""
    try:
        part = registry_of(location).open_file(location)
    except Exception as error:
        return Damage(location, damage or cause_of(error))
    if damage:
        part.damage = (damage, *part.damage)
    return part


def _discard(*sources: Source) -> None:
    for source in sources:
        if isinstance(source, Spooled):
            source.discard()


class Archive(LookaheadContainer):
    """Its parts are the members that have something to show."""

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._asked_for: dict[str, Node] = {}

    def _members(self) -> Iterator[Member]:
        """Raises `FormatError` after the last member that can be found."""
        raise NotImplementedError

    def _members_to_open(self) -> Iterator[Member]:
        """The same, for a pass that reads them all."""
        return self._members()

    def _named_members(self, to_open: bool = False) -> Iterator[tuple[str, Member]]:
        names, members = address.Names(), self._members_to_open() if to_open else self._members()
        return ((names.member(member.path), member) for member in members)

    def member_paths(self) -> dict[str, str]:
        """The path of each member, by its step of an address."""
        return {name: member.path for name, member in self._named_members()}

    def _progress(self, path: str, done: int) -> None:
        name = path.rpartition("/")[2] or "headers"  # no member has been met yet
        self.input.progress(f"Reading {name}", self.span, done, self.address)

    def _walk(self) -> Iterator[Part]:
        for name, member in self._named_members(to_open=True):
            node = self._asked_for.get(name)
            if part := part_of(node) if node else self._open(name, member):
                yield part

    def _open(self, name: str, member: Member) -> Part | None:
        location = Location(member.stored, name, self.origin, self, self.input, self.depth + 1)
        try:
            self.session.limits.check_depth(location.depth)
            source, damage, whole = member.read()
            is_extracted = isinstance(source, Spooled) and not damage
            if is_extracted and self.registry.is_plain_text(source.span):
                _discard(source)
                return None
        except Exception as error:
            return Damage(location, cause_of(error))
        content = Location(
            source.span, name, self.origin, self, whole or self.input, location.depth
        )
        part = open_content(content, damage)
        part.bytes_in_archive = member.stored.size or None
        part.placed()
        if part.has_findings():
            return part
        _discard(part.span.source, source)
        return None

    def members_ending_with(self, suffix: str) -> Iterator[tuple[str, Span]]:
        """Each one's step and content, in a pass of its own. The walk reports any damage."""
        with suppress(Error):
            for name, member in self._named_members_ending_with(suffix):
                with suppress(Error):
                    source, damage, _ = member.read()
                    if not damage:
                        yield name, source.span
                    _discard(source)

    def _named_members_ending_with(self, suffix: str) -> Iterator[tuple[str, Member]]:
        return (named for named in self._named_members() if named[1].path.endswith(suffix))

    def member_node(self, steps: str) -> tuple[Node, str] | None:
        """The member that an address leads into, and the rest of it, without extracting others.

        None where the ordinary way down the tree is as quick.
        """
        for name, node in self._asked_for.items():
            if (rest := address.follow(steps, name)) is not None:
                return node, rest
        if self._parts or self._begun or "!" not in steps:
            return None
        names = []
        for name, member in self._named_members():
            if (rest := address.follow(steps, name)) is not None:
                return self._member_asked_for(name, member), rest
            names.append(name)
        raise self._lacks(steps, names)

    def _member_asked_for(self, name: str, member: Member) -> Node:
        if name not in self._asked_for:
            if not (part := self._open(name, member)):
                raise UsageError(f"{name} holds no GPU code")
            part.placed()
            self._asked_for.setdefault(name, part.make_node())
        return self._asked_for[name]

    def _lacks(self, steps: str, names: list[str]) -> UsageError:
        wanted = steps.partition("!")[0] + "!"
        same_file = [name for name in names if name.endswith("/" + wanted.rpartition("/")[2])]
        hint = did_you_mean(wanted, names[:_MOST_PATHS_COMPARED])
        hint = f"; did you mean {same_file[0]}?" if same_file else hint
        return UsageError(f"{self.title} has no {wanted}{hint}")

    def _fields(self) -> Iterator[Field]:
        yield size_field(self.span.size, "file.size")

    def _children(self) -> Iterator[Node]:
        return (self._asked_for.get(part.name) or part.make_node() for part in self.parts())
