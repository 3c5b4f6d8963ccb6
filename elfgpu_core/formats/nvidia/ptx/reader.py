"""PTX: NVIDIA's virtual assembly, as text that the driver compiles for the GPU at hand.

    .version 9.0                      the ISA version, which the driver must know
    .target sm_90                     the oldest GPU that it can be compiled for
    .entry NAME(.param ...) { ... }   a kernel
    .func NAME(...) { ... }           a device function
    00                                in a fatbin, a NUL ends the text

Source: NVIDIA's PTX ISA. See docs/formats/fatbin.md.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from math import prod
from sys import intern

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.nvidia.ptx import text as ptx_text
from elfgpu_core.formats.scan.embedded_ptx import image_head
from elfgpu_core.hardware.targets import Target
from elfgpu_core.model import Image, ImageKind, KernelFacts, Location, Toolchain
from elfgpu_core.model.function import Function, Parameter
from elfgpu_core.storage.limits import most_records, too_many
from elfgpu_core.storage.span import Span, decode

_NO_HEAD = "the PTX does not start with .version and .target"
_RELEASE = re.compile(rb"// Cuda compilation tools, release (\d{1,3}\.\d{1,3})")


class Ptx(Image):
    kind = ImageKind.PTX

    @classmethod
    def target_of(cls, content: Span) -> Target:
        return Target(f"compute_{ptx_text.architecture(head_of(content))}")

    @classmethod
    def extent_of(cls, content: Span) -> int:
        return content.search(re.compile(rb"\0"), 0, 1)

    @classmethod
    def on_its_own(cls, location: Location) -> Image:
        image = super().on_its_own(location)
        if not image.damage:
            head = head_of(location.span)
            image.stated_version = (int(head["major"]), int(head["minor"]))
        return image

    def _read_kernels(self) -> Iterator[KernelFacts | str]:
        text = self.read()
        if not ptx_text.match_head(text):
            yield _NO_HEAD
        most = most_records()
        for index, function in enumerate(ptx_text.functions(text)):
            if index == most:
                raise too_many("functions")
            try:
                if function.is_entry:
                    yield _facts(function)
            except FormatError as error:
                yield str(error)

    def functions(self) -> list["PtxFunction"]:
        found, entries = [], count()
        with suppress(FormatError):  # reading the kernels reports text that is cut short
            for definition in ptx_text.functions(self.read()):
                with suppress(FormatError):  # and a function without a name
                    found.append(PtxFunction(self.span, definition, entries))
        return sorted(found, key=lambda function: function.kernel_index is None)

    def toolchain(self) -> Toolchain:
        release = _RELEASE.search(image_head(self.span))
        return Toolchain(f"CUDA {decode(release[1])}" if release else None, self.stated_options)


class PtxFunction(Function):
    code: Span

    def __init__(self, text: Span, definition: ptx_text.Definition, entries: Iterator[int]) -> None:
        super().__init__(definition.name, None, next(entries) if definition.is_entry else None)
        self._text, self.definition = text, definition
        self.code = text.sub(definition.start, definition.end - definition.start)

    @property
    def parameters(self) -> list[Parameter]:
        return [
            Parameter(ordinal, offset, size, self._text.sub(start, len(text)))
            for ordinal, (start, text, offset, size) in enumerate(self.definition.parameters())
        ]


def _facts(entry: ptx_text.Definition) -> KernelFacts:
    blocks = (prod(t.values) for t in entry.tunings() if t.name in ("maxntid", "reqntid"))
    size = entry.end - entry.start
    most = min(blocks, default=None)
    return KernelFacts(
        intern(entry.name),
        code_bytes=size,
        param_bytes=entry.param_bytes,
        code_offset=entry.start,
        max_threads=most,
    )


def head_of(content: Span) -> re.Match[bytes]:
    if match := ptx_text.match_head(image_head(content)):
        return match
    raise FormatError(_NO_HEAD)
