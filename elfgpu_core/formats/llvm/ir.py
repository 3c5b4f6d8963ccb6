"""Intermediate code, which is listed and exported but not decoded."""

from elfgpu_core.model import Image
from elfgpu_core.session import Format


class Bitcode(Image):
    kind = "bitcode"


class SpirV(Image):
    kind = "spirv"


BITCODE = Format(lambda head: head.startswith(b"BC\xc0\xde"), Bitcode.on_its_own)
SPIRV = Format(
    lambda head: head[:4] in (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03"), SpirV.on_its_own
)
