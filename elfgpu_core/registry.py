"""Every format, recognised by content. A module is imported when its turn first comes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast

from elfgpu_core.decoding.field import Field
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.host.unknown import UnknownFile
from elfgpu_core.formats.scan.sequence import FatBinarySequence
from elfgpu_core.model import Container, Image, ImageKind, Location, Part
from elfgpu_core.model.image import TritonLaunch
from elfgpu_core.model.node import Node
from elfgpu_core.model.session import HEAD_BYTES
from elfgpu_core.storage.span import Span

if TYPE_CHECKING:
    from elfgpu_core.system.links import Links

# Little-endian, whole headers, for EM_CUDA and EM_AMDGPU.
_CUBIN, _CODE_OBJECT = (rb"\x7fELF.[^\x02].{12}%b\0.{44}" % code for code in (b"\xbe", b"\xe0"))
_LTO_IR, _OPTIX_IR = (rb"\xed\x43\x4e\x7f.{10}%b\0" % level for level in (b"\x01", b"\x02"))
_PTX = "nvidia.ptx.text:match_head"
_LINKER_SCRIPT = "archives.pointers:LINKER_SCRIPT.match"
_BLANK_START = rb"(\xef\xbb\xbf)?(\s|/[/*]|\.version)"  # comments may push PTX's head far back
# Each kind of image: its class, and where its content can tell, a test of its first bytes:
# a pattern, or the name of a function of the format's module.
_IMAGES: dict[ImageKind, tuple[str, bytes | str | None]] = {
    ImageKind.CUBIN: ("nvidia.cubin.reader:Cubin", _CUBIN),
    ImageKind.CODE_OBJECT: ("amd.code_object.reader:CodeObject", _CODE_OBJECT),
    ImageKind.BITCODE: ("llvm.bitcode:Bitcode", rb"BC\xc0\xde"),
    ImageKind.SPIRV: ("llvm.spirv:SpirV", rb"\x03\x02\x23\x07|\x07\x23\x02\x03"),
    ImageKind.PTX: ("nvidia.ptx.reader:Ptx", _PTX),
    ImageKind.LTO_IR: ("nvidia.fatbin.reader:LtoIr", None),
    ImageKind.TILE_IR: ("nvidia.fatbin.reader:TileIr", None),
    ImageKind.OPTIX_IR: ("nvidia.nvvm_container.reader:OptixIr", _OPTIX_IR),
}
# What follows one another in a section or a file, by magic: what opens it, and what the scan
# demands after the magic before it opens one.
_FAT_BINARIES = {
    b"\x50\xed\x55\xba": ("nvidia.fatbin.reader:Fatbin", rb"\x01\0\x10\0.{5}\0{3}..\x01\x01"),
    b"__CLANG_OFFLOAD_BUNDLE__": (
        "llvm.offload_bundle.reader:Bundle.open",
        rb"[^\0]\0{7}.{16}[^\0]\0{7}[a-z]",
    ),
    b"CCOB": ("llvm.offload_bundle.reader:open_compressed", rb"[\x01-\x03]\0[\0\x01]\0"),
    b"\x10\xff\x10\xad": (
        "llvm.offload_binary.reader:OffloadBinaries",
        rb"[^\0]\0{3}.{5}\0{3}.\0{7}[^\0]\0{7}",
    ),
}
# Sections that are known by the start of their name.
_SECTIONS = {
    "__CLANG_OFFLOAD_BUNDLE__": "llvm.offload_bundle.entry_section:EntrySection",
    ".rocm_kpack_ref": "amd.kpack.marker:Marker",
    ".kpackrf": "amd.kpack.marker:Marker",
}
# Whole files: what opens one, and the tests that it must pass. The first that fits counts, and
# patterns come first, so that a library need not wait for the import of all the other formats.
# What opens one may look further, and give None to pass it on.
_FILES: dict[str, tuple[bytes | str, ...]] = {
    "nvidia.cubin.reader:Cubin.on_its_own": (_CUBIN,),
    "amd.code_object.reader:CodeObject.on_its_own": (_CODE_OBJECT,),
    "host.unopened:open_package": (rb"\x7fELF.{4}AI",),
    "host.elf_host:ElfHost": (rb"\x7fELF",),
    "host.pe:PeHost": (rb"MZ", "host.pe:is_image"),
    "archives.ar:Ar": (rb"!<(arch|thin)>\n",),
    "amd.kpack.reader:Kpack": (rb"KPAK\x01\0\0\0",),
    "amd.aks2.reader:Aks2": (rb"AKS2.{12}\xfd7zXZ|AKS2.{7}\0",),
    "amd.kdb.reader:KernelDatabase.open": (rb"SQLite format 3\0",),
    "nvidia.nvvm_container.reader:OptixIr.on_its_own": (_OPTIX_IR,),
    "nvidia.nvvm_container.reader:open_lto_ir": (_LTO_IR,),
    "archives.rpm:Rpm": (rb"\xed\xab\xee\xdb",),
    "archives.zip_archive:Zip": (rb"PK\x03\x04|PK\x05\x06",),
    "archives.container_image.reader:open_tar": ("archives.tar:may_be_container_image",),
    "archives.tar:Tar": ("archives.tar:is_tar",),
    "archives.compressed:open_compressed": ("archives.compressed:codec_of",),
    "nvidia.ptx.reader:Ptx.on_its_own": (_PTX,),
    "host.coff:CoffHost": ("host.coff:is_object",),
    "archives.pointers:lfs_pointer": (
        rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/",
    ),
    "archives.pointers:linker_script": (_LINKER_SCRIPT,),
    "archives.zip_archive:Zip.behind_a_script": (rb"#!|[\t\n\r -~]{4}",),
}
# By the kind of a part, the function that makes the nodes of its own structures, such as headers.
_NODES: dict[str, str] = {
    ImageKind.CUBIN: "nvidia.cubin.tree:cubin_nodes",
    ImageKind.PTX: "nvidia.ptx.nodes:ptx_nodes",
    ImageKind.CODE_OBJECT: "amd.code_object.tree:code_object_nodes",
    "fatbin": "nvidia.fatbin.nodes:structure_nodes",
    "bundle": "llvm.offload_bundle.nodes:bundle_nodes",
    "offload": "llvm.offload_binary.nodes:offload_nodes",
    "kpack": "amd.kpack.nodes:kpack_nodes",
    "aks2": "amd.aks2.nodes:aks2_nodes",
    "kdb": "amd.kdb.nodes:kdb_nodes",
    "rpm": "archives.rpm_nodes:rpm_nodes",
    ImageKind.OPTIX_IR: "nvidia.nvvm_container.nodes:optix_nodes",
    "elf": "host.elf_nodes:elf_nodes",
    "coff": "host.coff_nodes:coff_nodes",
    "pe": "host.coff_nodes:coff_nodes",
}
# Likewise for fields that take more decoding than the model needs.
_FIELDS: dict[str, str] = {
    ImageKind.PTX: "nvidia.ptx.nodes:directive_fields",
    "kpack.marker": "amd.kpack.nodes:marker_fields",
}
# How a file of interest may start although it is ASCII without NUL, be it only for being cut short.
_NOTABLE_START = (
    rb".{0,7}[\x01-\x08\x0e-\x1f\x7f]|#!|!<|BZh|version https:|CCOB|__CLANG_OFFLOAD_BUNDLE__"
)
_LARGEST_PLAIN_TEXT = 1 << 20
_ANY_FAT_BINARY = re.compile(b"|".join(map(re.escape, _FAT_BINARIES)))
_LONGEST_MAGIC = max(map(len, _FAT_BINARIES))


@cache
def _load(reference: str) -> Any:
    module, name = reference.split(":")
    return attrgetter(name)(import_module(f"elfgpu_core.formats.{module}"))


@cache
def _compiled(test: bytes | str) -> Any:
    return re.compile(test, re.DOTALL).match if isinstance(test, bytes) else _load(test)


def _passes(test: bytes | str, head: bytes) -> bool:
    return bool(_compiled(test)(head))


def links_of(location: Location) -> "Links | None":
    """Of an ELF or PE file, and None for any other."""
    head = location.span.peek(0, HEAD_BYTES)
    if head.startswith(b"\x7fELF"):
        return cast(
            "Links", _load("host.elf_links:elf_links")(_load("elf.reader:Elf")(location.span))
        )
    if _passes("host.pe:is_image", head):
        return cast("Links", _load("host.pe_links:pe_links")(_load("host.pe:PeHost")(location)))
    return None


def _is_followed(part: Part, head: bytes) -> bool:
    """Whether this is an ELF image with another after it, as in a dump or from `cat`."""
    if not (isinstance(part, Image) and head.startswith(b"\x7fELF")):
        return False
    try:
        end = part.span.skip_zeros(part.extent_of(part.span))
    except FormatError:
        return False
    return part.span.peek(end, 4) == head[:4]


def _holds_fat_binaries(location: Location) -> bool:
    """Tells a library with a damaged header from the image that it passes for."""
    return location.span.search(_ANY_FAT_BINARY) < location.span.size


class Formats:
    def __init__(self) -> None:
        self.fat_binary_signatures = {
            magic: re.escape(magic) + row[1] for magic, row in _FAT_BINARIES.items()
        }

    def open_file(self, location: Location) -> Part:
        """A whole file or member. One in no known format is an `UnknownFile`."""
        session = location.input.session
        session.limits.check_depth(location.depth)
        if (source := location.span.source).title == "folder":
            return cast(
                Part, _load("archives.container_image.reader:open_folder")(location, source)
            )
        head = location.span.peek(0, HEAD_BYTES)
        if _ANY_FAT_BINARY.match(head):
            return FatBinarySequence(location)
        for reference, tests in _FILES.items():
            # Each of a wheel's thousands of files fails the first test of every row.
            if _compiled(tests[0])(head) and all(_passes(test, head) for test in tests[1:]):
                try:
                    part: Part | None = _load(reference)(location)
                except FormatError as error:
                    return UnknownFile(location, str(error))
                if part is None:
                    continue
                if isinstance(part, Image) and part.damage and _holds_fat_binaries(location):
                    return UnknownFile(location, part.damage[0])
                return UnknownFile(location) if session.scan and _is_followed(part, head) else part
        if _passes(_BLANK_START, head) and _passes(
            _PTX, _load("scan.embedded_ptx:image_head")(location.span)
        ):
            return self.image_class(ImageKind.PTX).on_its_own(location)
        # Only a file that was named: packages are full of shaders and of device libraries.
        if not location.parent and location.input.folder is None:
            kind = self.image_kind(head)
            is_bitcode = kind is ImageKind.BITCODE and _load("llvm.bitcode:is_for_gpu")(
                location.span
            )
            if is_bitcode or kind is ImageKind.SPIRV:
                return self.image_class(kind).on_its_own(location)
        return _load("host.unopened:open_package")(location) or UnknownFile(location)

    def is_plain_text(self, content: Span) -> bool:
        """Then `open_file` would find nothing. Most members of a wheel are such source files.

        A format that can be plain ASCII needs its start in `_NOTABLE_START`.
        """
        from stringzilla import find

        if content.size > _LARGEST_PLAIN_TEXT:
            return False
        text = content.read()
        return (
            text.isascii()
            and 0 not in text
            and not _passes(_NOTABLE_START, text)
            and not _passes(_LINKER_SCRIPT, text[:HEAD_BYTES])
            and find(text, b".version") < 0
        )

    def open_section(self, location: Location, name: str) -> Part:
        reference = next(value for start, value in _SECTIONS.items() if name.startswith(start))
        return cast(Part, _load(reference)(location, name))

    def open_fat_binary(self, location: Location) -> Part | None:
        """The fatbin or bundle that starts `location.span`. Its own span tells where it ends."""
        if not (magic := _ANY_FAT_BINARY.match(location.span.peek(0, _LONGEST_MAGIC))):
            return None
        location.input.session.limits.check_depth(location.depth)
        return cast(Part, _load(_FAT_BINARIES[magic[0]][0])(location))

    def open_remains(self, location: Location) -> Part | None:
        """A fatbin without its header, if its entries can be told by themselves."""
        return cast(Part | None, _load("nvidia.fatbin.reader:remains")(location))

    def scan(self, parent: Container, span: Span) -> Iterator[Part]:
        return cast(Iterator[Part], _load("scan.scanner:scan")(parent, span))

    def next_fat_binary(self, span: Span, at: int) -> int:
        """Where reading can resume after damage."""
        return span.search(_ANY_FAT_BINARY, at)

    def image_kind(self, head: bytes) -> ImageKind:
        kinds = (kind for kind, (_, test) in _IMAGES.items() if test and _passes(test, head))
        return next(kinds, ImageKind.UNKNOWN)

    def image_class(self, kind: ImageKind) -> type[Image]:
        return cast(type[Image], _load(_IMAGES[kind][0])) if kind in _IMAGES else Image

    def launch_of(self, image: Image) -> TritonLaunch | None:
        return cast(TritonLaunch | None, _load("triton:launch_of")(image))

    def structure_nodes(self, part: Part) -> Iterable[Node]:
        return _load(_NODES[part.kind])(part) if part.kind in _NODES else ()

    def structure_fields(self, part: Part) -> Iterable[Field]:
        return _load(_FIELDS[part.kind])(part) if part.kind in _FIELDS else ()
