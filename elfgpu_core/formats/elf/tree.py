"""An ELF file as nodes. Cubins and code objects subclass this to add what is theirs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from elfgpu_core.address import Names, escape, join
from elfgpu_core.errors import FormatError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.elf import names
from elfgpu_core.formats.elf.reader import Elf, Note
from elfgpu_core.formats.elf.symbol_nodes import SymbolTable
from elfgpu_core.layout import Bits, flag_names, named
from elfgpu_core.lazy import once
from elfgpu_core.model import Kernel, Part
from elfgpu_core.model.kernel import KERNELS_STEP
from elfgpu_core.model.kernel_nodes import KernelDetails
from elfgpu_core.node import Field, Node, error_field, error_node, fact, with_gaps
from elfgpu_core.span import Span, c_string
from elfgpu_core.text import byte_size

VISIBILITY = Bits("visibility", 0, 2, named(names.VISIBILITIES))


class Content(NamedTuple):
    """What a section holds."""

    term: str
    children: Callable[[], Iterable[Node]] | None = None
    fields: Callable[[], Iterable[Field]] = tuple


def section_steps(file: Elf) -> list[str]:
    """Each section's step in addresses."""
    taken = Names(KERNELS_STEP, "header", "segments", "sections")
    return [taken.unique(escape(name) or str(i)) for i, name in enumerate(file.section_names)]


class ElfTree:
    section_types: Mapping[int, str] = names.SECTION_TYPES
    section_flags: Mapping[int, str] = names.SECTION_FLAGS
    symbol_types: Mapping[int, str] = names.SYMBOL_TYPES
    special_sections: Mapping[int, str] = names.SPECIAL_SECTIONS

    def __init__(self, file: Elf, part: Part) -> None:
        self.elf = file
        self.part = part
        self.demangle = part.session.demangle
        self._symbol_tables: dict[int, SymbolTable] = {}

    # What subclasses change

    def header_texts(self) -> dict[str, str]:
        return {}

    def flag_bits(self) -> Sequence[Bits]:
        """Those of `e_flags`."""
        return ()

    def symbol_other_bits(self, symbol: elf.Symbol) -> Sequence[Bits]:
        return (VISIBILITY,)

    def section_group(self, index: int) -> str | None:
        return None

    def section_content(self, index: int, span: Span) -> Content:
        section = self.elf.sections[index]
        if section.sh_type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
            return Content("elf.symbols", self.symbol_table(index).nodes)
        if section.sh_type == elf.SHT_NOTE:
            boundary = 8 if section.sh_addralign == 8 else 4
            return Content("elf.notes", partial(self._note_nodes, span, boundary))
        return Content("elf.section")

    def note_content(self, note: Note) -> tuple[str, Content]:
        """What the note is called, and what its descriptor holds."""
        raw = note.descriptor.peek(0, 64).hex(" ")
        unknown = Field(
            "descriptor", None, f"unknown: {raw}", "elf.note.descriptor", note.descriptor
        )
        return f"type {note.type}", Content("elf.note", fields=lambda: [unknown])

    # Names and links

    @once
    def steps(self) -> list[str]:
        return section_steps(self.elf)

    def section_name(self, index: int) -> str:
        if not 0 <= index < self.elf.section_count:
            return f"no such section: there are {self.elf.section_count:,}"
        return self.elf.section_names[index]

    def section_link(self, index: int) -> str | None:
        return join(self.part.address, self.steps[index]) if 0 < index < len(self.steps) else None

    def symbol_table(self, index: int) -> SymbolTable:
        if index not in self._symbol_tables:
            self._symbol_tables[index] = SymbolTable(self, index)
        return self._symbol_tables[index]

    # Nodes

    def nodes(self) -> Iterator[Node]:
        """All of the file: headers, sections, and what lies between them."""
        return with_gaps(self.elf.span, self._claimed_nodes(), group="Padding")

    def _claimed_nodes(self) -> Iterator[Node]:
        yield from self.table_nodes()
        for index in range(1, self.elf.section_count):
            yield self.section_node(index)

    def table_nodes(self) -> Iterator[Node]:
        file = self.elf
        yield Node(
            "header", "ELF header", "elf.header", file.header_span, fields=self._header_fields
        )
        try:
            if file.segments:
                label = f"Program headers ({len(file.segments):,})"
                yield Node(
                    "segments", label, "elf.segments", file.segment_table, children=self._segments
                )
        except FormatError as error:
            yield error_node(file.span.clip(file.header.e_phoff, 0), str(error), "segments")
        if file.section_count:
            label = f"Section headers ({file.section_count:,})"
            table = file.section_table
            yield Node("sections", label, "elf.sections", table, children=self._section_headers)

    def _header_fields(self) -> Iterator[Field]:
        texts = self.header_texts()
        yield from elf.IDENT.fields(self.elf.span, texts=texts)
        yield from self.elf.layouts.header.fields(
            self.elf.span, elf.IDENT.size, texts=texts, bits={"e_flags": self.flag_bits()}
        )

    def _segments(self) -> Iterator[Node]:
        layout = self.elf.layouts.segment
        for index, segment in enumerate(self.elf.segments):
            span = layout.span(self.elf.segment_table, index * layout.size)
            kind = named(names.SEGMENT_TYPES)(segment.p_type)
            flags = flag_names(names.SEGMENT_FLAGS)(segment.p_flags)
            fields = partial(layout.fields, span, texts={"p_type": kind, "p_flags": flags})
            yield Node(index, f"{index}  {kind}  {flags}", layout.term, span, fields=fields)

    def _section_headers(self) -> Iterator[Node]:
        layout = self.elf.layouts.section
        for index in range(self.elf.section_count):
            span = layout.span(self.elf.section_table, index * layout.size)
            fields = partial(self.section_header_fields, index, span)
            yield Node(
                index, f"{index}  {self.section_name(index)}", layout.term, span, fields=fields
            )

    def section_header_fields(self, index: int, span: Span) -> Iterator[Field]:
        section = self.elf.sections[index]
        texts = {
            "sh_name": c_string(self.elf.section_strings, section.sh_name) or "no name",
            "sh_type": named(self.section_types)(section.sh_type),
            "sh_flags": flag_names(self.section_flags)(section.sh_flags),
        }
        links = {"sh_offset": self.section_link(index)}
        linked = {"sh_link": section.sh_link} if index else {}
        if section.sh_flags & elf.SHF_INFO_LINK or section.sh_type in (elf.SHT_REL, elf.SHT_RELA):
            linked["sh_info"] = section.sh_info
        for member, other in linked.items():
            if other:
                texts[member], links[member] = self.section_name(other), self.section_link(other)
        return self.elf.layouts.section.fields(span, texts=texts, links=links)

    def section_node(self, index: int) -> Node:
        section, name = self.elf.sections[index], self.section_name(index)
        try:
            span = self.elf.content(section, f"section {index}")
            content = self.section_content(index, span)
        except FormatError as error:
            span = self.elf.span.clip(section.sh_offset, section.sh_size)
            content = Content("elf.section", fields=partial(list, [error_field(str(error))]))
        return Node(
            self.steps[index],
            f"{name or f'section {index}'}  {byte_size(section.sh_size)}",
            "section",
            span,
            fields=lambda: (*self.section_facts(index), *content.fields()),
            children=content.children if span.size else None,
            term=content.term,
            group=self.section_group(index),
        )

    def section_facts(self, index: int) -> Iterator[Field]:
        section = self.elf.sections[index]
        header = join(self.part.address, "sections", index)
        yield fact("index", index, "elf.section.index", f"section header {index}", link=header)
        kind = named(self.section_types)(section.sh_type)
        yield fact("type", section.sh_type, "elf.section.sh_type", kind)
        flags = flag_names(self.section_flags)(section.sh_flags)
        yield fact("flags", section.sh_flags, "elf.section.sh_flags", flags)
        in_file = self.elf.has_bytes(section.sh_type, section.sh_flags)
        place = "" if in_file else ", none of them in the file"
        yield fact(
            "size", section.sh_size, "elf.section.sh_size", f"{section.sh_size:,} bytes{place}"
        )

    def _note_nodes(self, span: Span, boundary: int) -> Iterator[Node]:
        for index, note in enumerate(self.elf.notes(span, boundary)):
            title, content = self.note_content(note)
            yield Node(
                index,
                f"{index}  {note.owner}  {title}",
                "elf.note",
                note.span,
                fields=partial(self._note_fields, note, title, content),
                children=content.children,
                term=content.term,
            )

    def _note_fields(self, note: Note, title: str, content: Content) -> Iterator[Field]:
        yield from self.elf.layouts.note.fields(note.span, texts={"n_type": title})
        yield Field("owner", note.owner, note.owner, "elf.note.owner", note.owner_span)
        yield from content.fields()


class ImageTree(ElfTree):
    def kernel_details(self, kernel: Kernel) -> KernelDetails:
        """What the format knows of a kernel beyond the model's figures."""
        raise NotImplementedError
