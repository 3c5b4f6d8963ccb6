"""PTX: NVIDIA's virtual assembly, as text."""

import re
from collections.abc import Iterator

from elfgpu_core.errors import FormatError
from elfgpu_core.model import Embedded, Image, KernelFacts
from elfgpu_core.model.kernel_nodes import KernelDetails, kernels_node
from elfgpu_core.node import Node
from elfgpu_core.session import Format
from elfgpu_core.span import Span, decode
from elfgpu_core.target import Target

_BLANK = rb"(?:\s|//[^\n]*+|/\*.*?\*/)*+"
_HEAD = re.compile(
    rb"(?:\xef\xbb\xbf)?%s\.version\s+(\d{1,4})\.(\d{1,4})%s\.target\s+(?:\w+\s*,\s*)*?(?:sm|compute)_(\d{1,4}[af]?)\b"
    % (_BLANK, _BLANK),
    re.DOTALL,
)
_HEAD_BYTES = 4096
_TOKEN = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"|\.entry\s+([\w$%]+)|[{};]', re.DOTALL)


class Ptx(Image):
    kind = "ptx"

    @classmethod
    def target_of(cls, content: Span) -> Target:
        return Target(f"compute_{decode(_head(content)[3])}")

    @classmethod
    def extent_of(cls, content: Span) -> int:
        return content.search(re.compile(rb"\0"), 0, 1)

    @classmethod
    def on_its_own(cls, found: Embedded) -> Image:
        image, head = super().on_its_own(found), _head(found.span)
        image.stated_version = (int(head[1]), int(head[2]))
        return image

    def _read_kernels(self) -> Iterator[KernelFacts]:
        name, start, depth = None, 0, 0
        for token in _TOKEN.finditer(self.read()):
            if token[1]:
                name, start, depth = decode(token[1]), token.start(), 0
            elif token[0] == b"{":
                depth += 1
            elif token[0] == b"}":
                depth -= 1
                if name and depth == 0:
                    yield KernelFacts(name, code_bytes=token.end() - start, code_offset=start)
                    name = None

    def _children(self) -> Iterator[Node]:
        if self.kernels:
            yield kernels_node(self, lambda kernel: KernelDetails({}))


def _head(content: Span) -> re.Match[bytes]:
    if match := _HEAD.match(content.peek(0, _HEAD_BYTES)):
        return match
    raise FormatError("the PTX does not start with .version and .target")


FORMAT = Format(lambda head: bool(_HEAD.match(head)), Ptx.on_its_own)
