"""A kernel's resources as the cells of a table, where one number would tell only half."""

from elfgpu_core import Kernel

# By a column's key, what a cell with two numbers means.
NOTES = {
    "registers": "REGS with a slash: the count in the metadata, and what the descriptor allocates",
    "spills": "SPILLS with a plus: the sites that use local memory, and those for shared memory",
}


def resource_cell(kernel: Kernel, key: str) -> int | str | None:
    value: int | None = getattr(kernel, key)
    if key == "registers" and kernel.understates_registers:
        return f"{'-' if value is None else value}/{kernel.allocated_vgprs}"
    if key == "spills" and kernel.shared_spill_sites:
        return f"{value}+{kernel.shared_spill_sites}"
    return value
