"""A cubin as nodes."""

from elfgpu_core.formats.elf.tree import Content, ImageTree
from elfgpu_core.formats.nvidia import cubin_elf as cubin
from elfgpu_core.formats.nvidia import records
from elfgpu_core.formats.nvidia.cubin_index import CubinIndex
from elfgpu_core.formats.nvidia.kernel_details import KernelView
from elfgpu_core.formats.nvidia.payload_layouts import PARAMETER_BANK
from elfgpu_core.model import Image, Kernel
from elfgpu_core.model.kernel_nodes import KernelDetails
from elfgpu_core.span import Span


class CubinTree(ImageTree):
    elf: cubin.CubinElf

    def __init__(self, file: cubin.CubinElf, image: Image) -> None:
        super().__init__(file, image)
        self.index = CubinIndex(self, file, image)

    def kernel_details(self, kernel: Kernel) -> KernelDetails:
        return KernelView(self, kernel).details()

    def parameter_area(self, index: int) -> Span | None:
        section = self.elf.sections[index]
        table = self.index.function_records(section.sh_info)
        for record in table.intact_records() if table else ():
            if record.decoded_code == records.PARAM_CBANK:
                _, offset, size = PARAMETER_BANK.read(record.payload.span)
                return self.elf.span.clip(section.sh_offset, section.sh_size).clip(offset, size)
        return None

    def section_content(self, index: int, span: Span) -> Content:
        if self.elf.sections[index].sh_type in (cubin.SHT_INFO, cubin.SHT_COMPAT):
            return Content("nv.info", lambda: self.index.record_table(index).nodes())
        return super().section_content(index, span)
