"""A code object as nodes."""

from elfgpu_core.formats.elf.tree import ImageTree
from elfgpu_core.model import Kernel
from elfgpu_core.model.kernel_nodes import Evidence, KernelDetails, code_span


class CodeObjectTree(ImageTree):
    def kernel_details(self, kernel: Kernel) -> KernelDetails:
        return KernelDetails({"code_bytes": Evidence(code_span(kernel))})
