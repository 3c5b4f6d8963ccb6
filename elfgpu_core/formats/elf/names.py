"""The names of ELF's standard codes."""

SECTION_TYPES = {
    0: "NULL",
    1: "PROGBITS",
    2: "SYMTAB",
    3: "STRTAB",
    4: "RELA",
    5: "HASH",
    6: "DYNAMIC",
    7: "NOTE",
    8: "NOBITS",
    9: "REL",
    11: "DYNSYM",
    14: "INIT_ARRAY",
    15: "FINI_ARRAY",
    16: "PREINIT_ARRAY",
    17: "GROUP",
    18: "SYMTAB_SHNDX",
    19: "RELR",
    0x6FFF4C03: "LLVM_ADDRSIG",
    0x6FFF4C0B: "LLVM_OFFLOADING",
    0x6FFFFFF6: "GNU_HASH",
    0x6FFFFFFD: "GNU_VERDEF",
    0x6FFFFFFE: "GNU_VERNEED",
    0x6FFFFFFF: "GNU_VERSYM",
}
SECTION_FLAGS = {
    0x1: "WRITE",
    0x2: "ALLOC",
    0x4: "EXECINSTR",
    0x10: "MERGE",
    0x20: "STRINGS",
    0x40: "INFO_LINK",
    0x80: "LINK_ORDER",
    0x200: "GROUP",
    0x400: "TLS",
    0x800: "COMPRESSED",
    0x80000000: "EXCLUDE",
}
SEGMENT_TYPES = {
    0: "NULL",
    1: "LOAD",
    2: "DYNAMIC",
    3: "INTERP",
    4: "NOTE",
    6: "PHDR",
    7: "TLS",
    0x6474E550: "GNU_EH_FRAME",
    0x6474E551: "GNU_STACK",
    0x6474E552: "GNU_RELRO",
    0x6474E553: "GNU_PROPERTY",
}
SEGMENT_FLAGS = {0x4: "R", 0x2: "W", 0x1: "X"}
SYMBOL_TYPES = {0: "NOTYPE", 1: "OBJECT", 2: "FUNC", 3: "SECTION", 4: "FILE", 5: "COMMON", 6: "TLS"}
HOST_SYMBOL_TYPES = {**SYMBOL_TYPES, 10: "GNU_IFUNC"}
SYMBOL_BINDINGS = {0: "LOCAL", 1: "GLOBAL", 2: "WEAK", 10: "GNU_UNIQUE"}
VISIBILITIES = {0: "DEFAULT", 1: "INTERNAL", 2: "HIDDEN", 3: "PROTECTED"}
SPECIAL_SECTIONS = {0: "undefined", 0xFFF1: "absolute", 0xFFF2: "common"}

GNU_NOTES = {1: "ABI tag", 3: "build id", 4: "gold version", 5: "properties"}


def numbered(names: str, first: int = 0, prefix: str = "") -> dict[int, str]:
    """A `-` stands for a number that has no name."""
    return {code: prefix + name for code, name in enumerate(names.split(), first) if name != "-"}


DYNAMIC_TAGS = {
    **numbered(
        "NULL NEEDED PLTRELSZ PLTGOT HASH STRTAB SYMTAB RELA RELASZ RELAENT STRSZ SYMENT INIT FINI "
        "SONAME RPATH SYMBOLIC REL RELSZ RELENT PLTREL DEBUG TEXTREL JMPREL BIND_NOW INIT_ARRAY "
        "FINI_ARRAY INIT_ARRAYSZ FINI_ARRAYSZ RUNPATH FLAGS - PREINIT_ARRAY PREINIT_ARRAYSZ "
        "SYMTAB_SHNDX RELRSZ RELR RELRENT"
    ),
    0x6FFFFEF5: "GNU_HASH",
    0x6FFFFEF6: "TLSDESC_PLT",
    0x6FFFFEF7: "TLSDESC_GOT",
    0x6FFFFFF0: "VERSYM",
    **numbered("RELACOUNT RELCOUNT FLAGS_1 VERDEF VERDEFNUM VERNEED VERNEEDNUM", 0x6FFFFFF9),
}
DYNAMIC_FLAGS = {
    0x1: "ORIGIN",
    0x2: "SYMBOLIC",
    0x4: "TEXTREL",
    0x8: "BIND_NOW",
    0x10: "STATIC_TLS",
}
DYNAMIC_FLAGS_1 = {0x1: "NOW", 0x2: "GLOBAL", 0x8: "NODELETE", 0x80: "ORIGIN", 0x8000000: "PIE"}

# By e_machine. For AArch64, only those that a linked file has.
HOST_RELOCATIONS = {
    62: numbered(
        "NONE 64 PC32 GOT32 PLT32 COPY GLOB_DAT JUMP_SLOT RELATIVE GOTPCREL 32 32S 16 PC16 8 PC8 "
        "DTPMOD64 DTPOFF64 TPOFF64 TLSGD TLSLD DTPOFF32 GOTTPOFF TPOFF32 PC64 GOTOFF64 GOTPC32 "
        "GOT64 GOTPCREL64 GOTPC64 GOTPLT64 PLTOFF64 SIZE32 SIZE64 GOTPC32_TLSDESC TLSDESC_CALL "
        "TLSDESC IRELATIVE RELATIVE64 - - GOTPCRELX REX_GOTPCRELX",
        prefix="R_X86_64_",
    ),
    183: {
        0: "R_AARCH64_NONE",
        **numbered("ABS64 ABS32 ABS16 PREL64 PREL32 PREL16", 257, "R_AARCH64_"),
        **numbered(
            "COPY GLOB_DAT JUMP_SLOT RELATIVE TLS_DTPMOD64 TLS_DTPREL64 TLS_TPREL64 TLSDESC "
            "IRELATIVE",
            1024,
            "R_AARCH64_",
        ),
    },
}

# What follows `.debug_` in a section's name.
DWARF_SECTIONS = {
    "abbrev": "the shapes of the entries in .debug_info",
    "addr": "the addresses that entries refer to by index",
    "aranges": "which unit covers which addresses",
    "frame": "how to unwind the stack from each instruction",
    "info": "functions, variables and types",
    "line": "the source line of each instruction",
    "line_str": "the file and folder names of the line tables",
    "loc": "where variables live as the code runs",
    "loclists": "where variables live as the code runs",
    "macinfo": "macro definitions",
    "macro": "macro definitions",
    "names": "an index of names",
    "pubnames": "an index of global names",
    "pubtypes": "an index of global types",
    "ranges": "address ranges that are not contiguous",
    "rnglists": "address ranges that are not contiguous",
    "str": "the strings of the entries",
    "str_offsets": "the strings that entries refer to by index",
    "types": "type units",
}
