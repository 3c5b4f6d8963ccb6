"""ELF structures that hosts, cubins and code objects share."""
