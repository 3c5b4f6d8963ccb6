"""A cubin: NVIDIA machine code (SASS) for one compute capability, in an ELF file.

    ELF header           e_machine 190; e_flags holds the SM
    .symtab              a kernel is a function with bit 4 of st_other set
    .nv.info             attributes by symbol: registers, stack
    .nv.info.NAME        attributes of one function: parameters, spills    sh_info --+
    .nv.constant0.NAME   its constant bank 0, which holds the parameters   sh_info --+
    .nv.shared.NAME      its static shared memory, as a size only          sh_info --+
    .text.NAME           its instructions  <-----------------------------------------+

Source: measured, against what cuobjdump -elf prints. See docs/formats/cubin.md.
"""

from collections.abc import Iterator, Sequence

from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf.image import ElfImage
from elfgpu_core.formats.elf.layouts import EM_CUDA, ET_REL, STT_FUNC
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.formats.elf.wiped import wiped_tables
from elfgpu_core.formats.nvidia.cubin.elf_file import CubinElf
from elfgpu_core.formats.nvidia.cubin.kernels import KernelReader, code_of_kernels
from elfgpu_core.formats.nvidia.fatbin.layouts import POSSIBLE_SMS
from elfgpu_core.formats.nvidia.nv_info.reader import toolkit_name
from elfgpu_core.hardware.targets import Target
from elfgpu_core.model import Function, ImageKind, Toolchain
from elfgpu_core.model.contents import Contents
from elfgpu_core.model.image import Code
from elfgpu_core.model.kernel import KernelRow
from elfgpu_core.model.probe import Named, Probe
from elfgpu_core.storage.span import Span

_FROM_THE_DRIVER = ("vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile")
_DRIVERS_PREFIXES = ("__cuda_", "cnp", "cuda")


class Cubin(ElfImage):
    kind = ImageKind.CUBIN

    @classmethod
    def parse(cls, content: Span) -> CubinElf:
        return CubinElf(content, EM_CUDA)

    @classmethod
    def target_of(cls, content: Span) -> Target:
        file = cls.parse(content)
        if file.sm not in POSSIBLE_SMS:
            raise FormatError(f"the ELF header is for SM {file.sm}, which no GPU can be")
        return file.target

    def _read_kernels(self) -> Iterator[KernelRow | str]:
        file = self.parse(self.span.loaded())
        if self.target and self.target.sm != file.sm:
            yield f"its fatbin says {self.target}, but its ELF header says sm_{file.sm}"
        yield from wiped_tables(file)
        yield from KernelReader(file).kernels()

    def kernel_code(self) -> tuple[list[Code], list[str]]:
        """Without reading the attributes, which is most of the work."""
        return ([] if self.opaque else list(code_of_kernels(self.parse(self.span.loaded())))), []

    def unresolved_symbols(self) -> list[str]:
        file = self.parse(self.span)
        # ptxas leaves only the driver's own functions undefined, unless the code is relocatable.
        if file.header.e_type != ET_REL or not (table := file.symbol_table):
            return []
        names = file.undefined_symbols(table, STT_FUNC)
        return [
            n for n in names if n not in _FROM_THE_DRIVER and not n.startswith(_DRIVERS_PREFIXES)
        ]

    def functions(self) -> Sequence[Function]:
        from elfgpu_core.formats.nvidia.cubin.functions import read_functions

        return read_functions(self.parse(self.span))

    def contents(self, functions: Sequence[Function] | None = None) -> Contents:
        from elfgpu_core.formats.nvidia.cubin.variables import CubinContents

        return CubinContents(self.parse(self.span), self, functions)

    def toolchain(self) -> Toolchain:
        file = self.parse(self.span)
        toolkit, options = file.toolkit, "; ".join(dict.fromkeys(filter(None, file.arguments)))
        return Toolchain(toolkit_name(toolkit) if toolkit else None, options or None)

    def _find_attributes(self, file: Elf, probe: Probe) -> Iterator[Named]:
        from elfgpu_core.formats.nvidia.cubin.search import find_attributes

        return find_attributes(file, probe)
