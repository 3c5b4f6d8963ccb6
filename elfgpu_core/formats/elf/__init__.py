"""The ELF reader and its nodes, without anything that is particular to a vendor."""
