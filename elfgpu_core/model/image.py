"""Images, the units of GPU code, and their kernels. Each points to the other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, SupportsIndex

from elfgpu_core.decoding.field import Field, derived_field, error_field, size_field
from elfgpu_core.errors import FormatError, LimitError, cause_of
from elfgpu_core.hardware.targets import Target
from elfgpu_core.lazy import once
from elfgpu_core.model.address import is_member, join
from elfgpu_core.model.contents import Contents
from elfgpu_core.model.function import Function
from elfgpu_core.model.kernel import (
    KERNELS_STEP,
    NOT_ASKED,
    CodeFacts,
    KernelFacts,
    KernelRow,
    ResourceUsage,
    facts_of,
)
from elfgpu_core.model.kinds import KINDS, MACHINE_CODE, ImageKind, Origin
from elfgpu_core.model.part import Location, Part
from elfgpu_core.model.schema import CODE_KEYS, IMAGE_KEYS, KERNEL_KEYS
from elfgpu_core.records import Described, RecordList
from elfgpu_core.storage.payloads import StoredForm
from elfgpu_core.storage.span import Span
from elfgpu_core.text import byte_size, ellipsis, inert

# What a kernel counts against the input's budget, since a tiny payload can hold a million.
_KERNEL_WEIGHT = 1024
_LONGEST_NAME_IN_REPR = 80

KernelScan = tuple[list[KernelRow], list[str]]  # those that could be read, and why others could not
Code = tuple[str, int, int]  # a kernel's name, and the offset and size of its code


def code_in(rows: Iterable[KernelRow]) -> list[Code]:
    return [(k.name, k.code_offset or 0, k.code_bytes or 0) for k in map(facts_of, rows)]


class Toolchain(NamedTuple):
    """How an image was built, as far as it says."""

    toolkit: str | None = None  # "CUDA 13.0", or the compiler's own version line
    options: str | None = None
    code_object_version: str | None = None  # "v5"


class TritonLaunch(NamedTuple):
    """How a kernel is launched, as Triton states it in a file beside the image."""

    file: str
    kernel: str | None  # None for whichever the image holds
    dynamic_shared_bytes: int
    warps: int


class Region(NamedTuple):
    """A share of an image's bytes."""

    role: str  # code, constants, debug, symbols and so on
    size: int
    kernel: str | None = None  # the name of the one kernel that it serves


class Stretch(NamedTuple):
    """Neighbouring bytes that have one of the roles of `size`."""

    start: int
    end: int
    role: str
    name: str = ""  # of a section, a kernel or an image; none for what lies between them
    address: str | None = None


class Alternatives(Part):
    """What an image knows of the fatbin or bundle that holds it."""

    # The same for the parts, one in each kpack archive, that a single bundle was split into.
    split_from: tuple[str, str] | None = None

    @property
    def images(self) -> list[Image]:
        raise NotImplementedError


class Image(Described, Part):
    """A cubin, a PTX text, a code object. This class itself serves for what nobody can decode.

    `location.span` is the content, decompressed where `stored_form` is given.
    """

    kind: ImageKind = ImageKind.UNKNOWN
    # What the container states about the image, where it does.
    source_name: str | None = None
    stated_options: str | None = None
    stated_version: tuple[int, int] | None = None  # for PTX, the ISA version
    entry_address: str | None = None  # the container's record of it, counted from the container
    _has_paid_for_kernels = False
    opaque: str | None = None  # why the content is the stored bytes, and can't be decoded

    def __init__(
        self, location: Location, target: Target | None, stored_form: StoredForm | None = None
    ) -> None:
        super().__init__(location)
        self.target = target
        self.size = location.span.size
        self.compression, self.stored, self.shares_stream = stored_form or StoredForm(
            None, location.span
        )
        if location.span.start or location.span.size != location.span.source.size:
            self.span = location.span.framed("decompressed image" if stored_form else "image")
        self._kernels: KernelList | None = None

    @classmethod
    def target_of(cls, content: Span) -> Target | None:
        """The target that the content itself states."""
        return None

    @classmethod
    def extent_of(cls, content: Span) -> int:
        """The length of the image that starts `content`, without what follows it."""
        return content.size

    @classmethod
    def on_its_own(cls, location: Location) -> Image:
        """For content that no container describes."""
        try:
            return cls(location, cls.target_of(location.span))
        except FormatError as error:
            image = cls(location, None)
            image.damage = (str(error),)
            return image

    @property
    def stored_size(self) -> int | None:
        return None if self.shares_stream else self.stored.size

    @property
    def container(self) -> Alternatives | None:
        """The fatbin or bundle that offers this image."""
        return self.parent if isinstance(self.parent, Alternatives) else None

    def has_findings(self) -> bool:
        return True

    def __dir__(self) -> list[str]:
        return [*IMAGE_KEYS, "kernels", "read", "to_dict"]

    def to_dict(self) -> dict[str, Any]:
        """Its row of `list --json`."""
        return _plain_row(self, IMAGE_KEYS)

    def read(self) -> bytes:
        """The image as a file of its own: decompressed, without the container's padding."""
        content = self.span.loaded()
        return content.read(0, content.size if self.opaque else self.extent_of(content))

    @property
    def kernels(self) -> KernelList:
        """Its entry points. Those that can't be read are in the binary's `problems` instead."""
        if self._kernels is None:
            self._kernels = KernelList(self.adopt_kernels(self.scan_kernels()))
        return self._kernels

    @property
    def is_whole_file(self) -> bool:
        return self.parent is None or is_member(self.name)

    @once
    def launch(self) -> TritonLaunch | None:
        found: TritonLaunch | None = (
            self.session.registry.launch_of(self) if self.is_whole_file else None
        )
        return found

    @once
    def kernels_address(self) -> str:
        return join(self.address, KERNELS_STEP)

    def scan_kernels(self, hashes: bool = False) -> KernelScan:
        """The costly half of `kernels`. It changes nothing, so a worker process can do it."""
        found: list[KernelRow] = []
        damage: list[str] = []
        try:
            if not self.opaque:
                for item in self._read_kernels():
                    if not isinstance(item, tuple):
                        damage.append(item)
                    elif hashes:
                        found.append((*(facts := facts_of(item))[:-1], code_digest(self, facts)))
                    else:
                        found.append(item[:])  # as a plain tuple
        except Exception as error:
            damage.append(cause_of(error))
        return found, damage

    def adopt_kernels(self, scan: KernelScan) -> list[Kernel]:
        found, damage = scan
        for message in damage:
            self.report(message)
        try:
            if not self._has_paid_for_kernels:
                self.input.budget.spend(_KERNEL_WEIGHT * len(found))
                self._has_paid_for_kernels = True
        except LimitError as refusal:
            self.report(str(refusal))
            return []
        # Triton makes an image for each kernel.
        if len(found) == 1 and (launch := self.launch) and launch.kernel in (None, found[0][0]):
            alone, shared = facts_of(found[0]), launch.dynamic_shared_bytes
            found = [alone._replace(dynamic_shared_bytes=shared, warps=launch.warps)]
        return [Kernel(self, index, row) for index, row in enumerate(found)]

    def _read_kernels(self) -> Iterable[KernelRow | str]:
        """Each kernel, and a message for any damage that reading can go on after.

        Names should be interned: one recurs for every target, with up to thousands of characters.
        """
        return ()

    def functions(self) -> Sequence[Function]:
        """Its kernels, then its device functions. Damage is reported by `kernels`, not here."""
        return ()

    def contents(self, functions: Sequence[Function] | None = None) -> Contents:
        """Its device functions, variables and strings. `functions` saves a call of that."""
        return Contents()

    def unresolved_symbols(self) -> list[str]:
        """What it uses that neither it nor the loader defines."""
        return []

    def loader_target(self) -> Target | None:
        """Its target as the loader reads it, which may be narrower than the compiler meant."""
        return self.target

    def toolchain(self) -> Toolchain:
        return Toolchain(options=self.stated_options)

    def try_toolchain(self) -> tuple[Toolchain, str | None]:
        """With why it could not be read, if so."""
        try:
            return (
                Toolchain(options=self.stated_options) if self.opaque else self.toolchain()
            ), None
        except Exception as error:
            return Toolchain(), cause_of(error)

    def kernel_code(self) -> tuple[list[Code], list[str]]:
        """Where the code of each of `kernels` is, and any damage. A format may know a shortcut."""
        found, damage = self.scan_kernels()
        return code_in(found), damage

    @property
    def role(self) -> str:
        """What its bytes count as, where they are not told apart."""
        name = KINDS[self.kind][0]
        return name if self.kind is ImageKind.UNKNOWN else name.removesuffix(" image")

    def regions(self, code: list[Code] | None = None) -> list[Region]:
        """Where its bytes go; they sum to `size`. `code` saves a call of `kernel_code`."""
        role = self.role
        code = self.kernel_code()[0] if code is None else code
        entries = [Region(role, size, name) for name, _, size in code]
        return [*entries, Region(role, self.size - sum(entry.size for entry in entries))]

    def stretches(self) -> Iterator[Stretch]:
        """Where `regions` lie. A byte that several cover belongs to the first."""
        for index, (name, at, size) in enumerate(self.kernel_code()[0]):
            yield Stretch(at, at + size, self.role, name, join(self.kernels_address, index))
        yield Stretch(0, self.span.size, self.role)

    @property
    def label(self) -> str:
        target = self.target if self.target and self.target not in self.title else None
        words = (self.title, target, self.kind, self.compression, byte_size(self.size))
        return "  ".join(filter(None, words))

    @property
    def is_leaf(self) -> bool:
        return bool(self.opaque) or self.kind not in (*MACHINE_CODE, ImageKind.PTX)

    def _fields(self) -> Iterator[Field]:
        yield derived_field("target", self.target and str(self.target), "image.target")
        yield derived_field("kind", self.kind, "image.kind")
        if self.opaque:
            yield derived_field("content", self.opaque, "image.opaque")
        yield from self._build_fields()
        yield size_field(self.size, "image.size")
        yield self._stored_field()
        yield derived_field("origin", self.origin, "image.origin")

    def _build_fields(self) -> Iterator[Field]:
        known_damage = self.damage
        yield from super()._fields()
        toolchain, failure = self.try_toolchain()
        if failure:
            self.report(failure)
        if toolchain.toolkit:
            yield derived_field("toolkit", toolchain.toolkit, "image.toolkit")
        if toolchain.options:
            yield derived_field("options", toolchain.options, "image.options")
        if self.source_name:
            yield derived_field("source", self.source_name, "image.source")
        if not self.is_leaf:
            count = len(self.kernels) if self.kernels or not self.damage else None
            link = self.kernels_address if count else None
            yield derived_field("kernels", count, "image.kernels", link=link)
        yield from (error_field(message) for message in self.damage if message not in known_damage)

    def _stored_field(self) -> Field:
        if self.shares_stream:
            text = f"in a {self.compression} stream of {self.stored.size:,} bytes, with others"
        else:
            text = f"{self.stored.size:,} bytes, {self.compression or 'not compressed'}"
        text += f", at {self.stored.start:#x}"
        link = None
        if self.parent and self.entry_address:
            link = join(self.parent.address, self.entry_address)
        return derived_field("stored_size", self.stored_size, "image.stored_size", text, link=link)


class Kernel(Described, ResourceUsage):
    """An entry point of an image."""

    __slots__ = ("decoded", "image", "index")

    def __init__(self, image: Image, index: int, row: KernelRow) -> None:
        self.image = image
        self.index = index
        self.row = row
        self.decoded = NOT_ASKED  # until `analysis.instructions` fills it in

    def __repr__(self) -> str:
        return f"<Kernel {inert(self.address)} {inert(ellipsis(self.name, _LONGEST_NAME_IN_REPR))}>"

    def __dir__(self) -> list[str]:
        return [*KERNEL_KEYS, *CODE_KEYS, "code_sha256", "read", "to_dict"]

    def to_dict(self, *, instructions: bool = False) -> dict[str, Any]:
        """Its row of `kernels --json`, or with `instructions` of `kernels --instructions`."""
        return _plain_row(self, [*KERNEL_KEYS, *CODE_KEYS] if instructions else KERNEL_KEYS)

    @property
    def address(self) -> str:
        return f"{self.image.kernels_address}/{self.index}"

    @property
    def file(self) -> str:
        return self.image.file

    @property
    def target(self) -> Target | None:
        return self.image.target

    @property
    def origin(self) -> Origin:
        return self.image.origin

    @property
    def function(self) -> Function:
        """Raises `FormatError` where the image is too damaged to tell more than its resources."""
        for function in self.image.functions():
            if function.kernel_index == self.index:
                return function
        raise FormatError(f"{self.address}: the image does not say where this kernel's code is")

    @property
    def demangled(self) -> str:
        """The C++ signature, or the name itself where it is not mangled."""
        return self.image.session.demangle(self.name)

    @property
    def qualified_name(self) -> str:
        """The demangled name without result and parameters."""
        from elfgpu_core.demangle import split_signature

        return split_signature(self.demangled)[0]

    def read(self) -> bytes:
        """Its machine code, or its text in PTX."""
        if self.facts.code_offset is None or self.code_bytes is None:
            raise FormatError(f"{self.address}: the image does not say where this kernel's code is")
        return self.image.span.read(self.facts.code_offset, self.code_bytes, "the kernel's code")

    @property
    def code_sha256(self) -> str | None:
        return (facts := self.facts).code_sha256 or code_digest(self.image, facts)

    # These decode its code when they are first asked for. None is unknown.

    def _decoded_for(self, fact: str) -> CodeFacts:
        if fact not in self.decoded.asked:
            # Counting is quick, so one pass serves its image's other kernels too.
            others = () if fact == "loops" else self.image.kernels
            self.image.session.registry.decode([*dict.fromkeys([self, *others])], [fact])
        return self.decoded

    @property
    def instructions(self) -> int | None:
        """How many it has, padding included. `elfgpu_core.disassemble` lists them."""
        return self._decoded_for("instructions").instructions

    @property
    def opcodes(self) -> dict[str, int] | None:
        """How often each mnemonic occurs, the most frequent first."""
        counts = self._decoded_for("opcodes").opcodes
        return None if counts is None else counts.most_first()

    @property
    def uses(self) -> list[str] | None:
        """The features that its instructions prove, such as `tensor`, `tma` or `fp64`."""
        features = self._decoded_for("uses").uses
        return None if features is None else list(features)

    @property
    def loops(self) -> int | None:
        """How many it has, inner ones included."""
        return self._decoded_for("loops").loops

    @property
    def loop_spills(self) -> int | None:
        """How many of its spill sites lie in a loop."""
        return self._decoded_for("loop_spills").loop_spills


class ImageList(RecordList[Image]):
    """A list of images, with `to_records()`."""

    __slots__ = ()
    _noun = "image"


class KernelList(RecordList[Kernel]):
    """A list of kernels, with `where()` and `to_records()`."""

    __slots__ = ()
    _noun = "kernel"

    def where(self, filter: str) -> KernelList:  # noqa: A002
        """Those that match a filter of `kernels --where`, such as `flash regs>128 uses:tensor`.

        It warns of kernels that may match but for a value that is unknown.
        """
        import warnings

        if not self:
            return KernelList()
        found, remarks = self[0].image.session.registry.filter_kernels(self, filter)
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)
        return KernelList(found)

    def to_records(self, *, instructions: bool = False) -> list[dict[str, Any]]:
        """The rows of `kernels --json`, as pandas takes them. `instructions` adds its keys."""
        self._demangle_together()
        if instructions and self:
            self[0].image.session.registry.decode([*dict.fromkeys(self)], CODE_KEYS)
        return [kernel.to_dict(instructions=instructions) for kernel in self]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        self._demangle_together()
        return super().__reduce_ex__(protocol)

    def _demangle_together(self) -> None:
        for session, kernels in groupby(self, key=lambda kernel: kernel.image.session):
            session.demangle.prepare(kernel.name for kernel in kernels)


def _plain_row(subject: Image | Kernel, keys: list[str]) -> dict[str, Any]:
    """A part stands as its address, and a target or the member of an enum as its text."""
    values = zip(keys, attrgetter(*keys)(subject), strict=True)
    return {key: str(value) if isinstance(value, str | Part) else value for key, value in values}


def code_digest(image: Image, facts: KernelFacts) -> str | None:
    import hashlib

    if facts.code_offset is None or facts.code_bytes is None:
        return None
    return hashlib.sha256(image.span.read(facts.code_offset, facts.code_bytes)).hexdigest()
