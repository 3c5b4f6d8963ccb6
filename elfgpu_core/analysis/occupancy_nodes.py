"""Occupancy as a child of a kernel's node."""

from collections.abc import Iterator

from elfgpu_core.model import Kernel
from elfgpu_core.node import Node


def occupancy_nodes(kernel: Kernel) -> Iterator[Node]:
    return iter(())
