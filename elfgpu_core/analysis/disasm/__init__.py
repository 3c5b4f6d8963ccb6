"""A kernel's instructions, through nvdisasm or llvm-objdump."""

from elfgpu_core.analysis.disasm.listing import DisassemblerError, Line, Listing
from elfgpu_core.analysis.disasm.run import disassemble

__all__ = ["DisassemblerError", "Line", "Listing", "disassemble"]
