"""The model: containers, images and kernels. Small and typed, for tables and answers."""

from elfgpu_core.model.container import Container, Damage, Unit
from elfgpu_core.model.image import KINDS, Image, Region, Toolchain
from elfgpu_core.model.kernel import Kernel, KernelFacts
from elfgpu_core.model.part import Embedded, Part

__all__ = [
    "KINDS",
    "Container",
    "Damage",
    "Embedded",
    "Image",
    "Kernel",
    "KernelFacts",
    "Part",
    "Region",
    "Toolchain",
    "Unit",
]
