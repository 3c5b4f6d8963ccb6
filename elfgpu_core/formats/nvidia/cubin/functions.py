"""A cubin's kernels and device functions, each with the sections and records that describe it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from elfgpu_core.errors import FormatError, LimitError
from elfgpu_core.formats.elf import layouts as elf
from elfgpu_core.formats.elf.image import ElfFunction
from elfgpu_core.formats.elf.regions import section_roles
from elfgpu_core.formats.nvidia.cubin.elf_file import CubinElf
from elfgpu_core.formats.nvidia.cubin.kernels import KernelReader
from elfgpu_core.formats.nvidia.cubin.resource_sources import ResourceSources, Source
from elfgpu_core.formats.nvidia.nv_info import payloads, reader as records
from elfgpu_core.formats.nvidia.nv_info.context import RecordContext
from elfgpu_core.formats.nvidia.nv_info.payload_layouts import PARAMETER_BANK
from elfgpu_core.formats.nvidia.nv_info.table import Record, RecordTable
from elfgpu_core.lazy import once
from elfgpu_core.model.function import Parameter
from elfgpu_core.model.kernel import facts_of
from elfgpu_core.model.source_lines import SourceLines
from elfgpu_core.storage.span import Span


class CubinFunction(ElfFunction):
    sources: Mapping[str, Source] = {}  # for a kernel, by the key of each resource
    host: "CubinFunction | None" = None
    are_spills_known = False  # even if none is recorded
    may_spill_to_shared = False

    def content(self, role: str) -> Span | None:
        """The bytes of one of its `sections`."""
        if role not in self.sections:
            return None
        section = self.file.sections[self.sections[role]]
        return self.file.span.clip(section.sh_offset, section.sh_size)

    def source_lines(self) -> SourceLines | None:
        if self.code is None or b"debug_line" not in self.file.section_strings:
            return None
        from elfgpu_core.formats.dwarf.reader import source_lines

        return source_lines(self)

    @once
    def _records(self) -> list[Record]:
        info, context = self.content(".nv.info"), RecordContext(is_kernel=True)
        return list(RecordTable(info, context=context).intact_records()) if info else []

    @property
    def parameters(self) -> list[Parameter]:
        found = (r.payload for r in self._records if r.decoded_code in records.PARAMETERS)
        return sorted(map(payloads.parameter_of, found), key=lambda parameter: parameter[:3])

    @property
    def parameter_bank(self) -> tuple[int, int] | None:
        for record in self._records:
            span = record.payload.span
            if record.decoded_code == records.PARAM_CBANK and span.size >= PARAMETER_BANK.size:
                return PARAMETER_BANK.read(span)[1:]
        return None

    @property
    def annotations(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for record in self._records:
            with suppress(FormatError):  # the record's node shows it
                for offset, mark in payloads.sites_of(record.payload):
                    found[offset].append(mark)
        return dict(found)

    def _payloads(self, attribute: int) -> Iterator[tuple[int, payloads.Payload]]:
        """Of the records about its section, each with the offset of its own code in that."""
        host = self.host or self
        start = self.code.start - host.code.start if self.code and host.code else 0
        return ((start, r.payload) for r in host._records if r.decoded_code == attribute)

    @property
    def indirect_targets(self) -> Mapping[int, Sequence[int]]:
        found = {}
        for start, payload in self._payloads(records.INDIRECT_BRANCH_TARGETS):
            with suppress(FormatError):  # the branch then stays unresolved
                for site, targets in payloads.branch_targets(payload):
                    found[site - start] = [target - start for target in targets]
        return found

    @property
    def spill_sites(self) -> list[int] | None:
        try:
            sites = [
                site - start
                for start, payload in self._payloads(records.ANNOTATIONS)
                for site in records.spill_offsets(payload.span.read())
            ]
        except FormatError:
            return None
        if not sites or self.code is None:
            return [] if (self.host or self).are_spills_known else None
        code = self.code.read()
        if self.host:
            sites = [site for site in sites if 0 <= site < len(code)]
        if not (self.host or self).may_spill_to_shared:
            return sites
        shared = (records.STS, records.LDS)
        return [site for site in sites if site >= len(code) or code[site] not in shared]


def read_functions(file: CubinElf) -> list[CubinFunction]:
    reader, functions = KernelReader(file), list[CubinFunction]()
    kernels: dict[int | None, int] = {}  # by symbol index
    known_facts = {}
    with suppress(FormatError, LimitError):  # reading the image's kernels reports the damage
        rows = (row for row in reader.kernels() if not isinstance(row, str))
        for index, facts in enumerate(map(facts_of, rows)):
            kernels[facts.symbol_index] = index
            known_facts[facts.symbol_index] = facts
    with suppress(FormatError, LimitError):
        sources = ResourceSources(reader)
        for function in _defined_functions(file, kernels):
            functions.append(function)
            if known := known_facts.get(function.symbol_index):
                if known.code_offset is not None:  # or else its records could not be read
                    symbol, text = function.symbol_index or 0, function.section or 0
                    function.sources = sources.of(known, symbol, text)
                function.are_spills_known = known.spill_sites is not None
                function.may_spill_to_shared = bool(known.shared_spill_sites)
            elif function.sections and function.section:
                function.are_spills_known = reader.marks_spills(function.section)
    _nest(functions)
    return sorted(functions, key=lambda function: function.kernel_index is None)


def _nest(functions: list[CubinFunction]) -> None:
    """Ties the functions that share a section to the one that it belongs to."""
    hosts = {function.section: function for function in functions if function.sections}
    inner: dict[int | None, dict[int, str]] = defaultdict(dict)
    for function in functions:
        host = hosts.get(function.section)
        if host is function:
            function.inner_functions = inner[function.section]
        elif host and host.code and function.code:
            function.host, function.inner_functions = host, {}
            inner[function.section][function.code.start - host.code.start] = function.name


def _defined_functions(file: CubinElf, kernels: dict[int | None, int]) -> Iterator[CubinFunction]:
    if not (table := file.symbol_table):
        return
    serving = defaultdict(list)
    for _, index, _, _, serves in section_roles(file):
        serving[serves].append(index)
    names, allowance = file.strings(table.sh_link), file.allowance("names of the symbols")
    for index, symbol in enumerate(file.symbols(table)):
        if elf.SYMBOL_TYPE.of(symbol.st_info) != elf.STT_FUNC or not symbol.st_shndx:
            continue
        text = file.extended_index(index) if symbol.st_shndx == elf.SHN_XINDEX else symbol.st_shndx
        name = allowance.string(names, symbol.st_name)
        function = CubinFunction(file, name, index, kernels.get(index))
        if text < file.section_count:
            function.section, section = text, file.sections[text]
            function.code = file.span.clip(section.sh_offset, section.sh_size)
            # The compiler puts a kernel's own copy of a callee into the kernel's section.
            if index not in kernels and symbol.st_value:
                function.code = function.code.clip(symbol.st_value, symbol.st_size)
            else:
                suffix, titles = f".{function.name}", file.section_names
                own = serving.pop(text, [])
                own += [i for bank in own for i in serving.pop(bank, ())]  # a bank's relocations
                function.sections = {titles[i].removesuffix(suffix): i for i in own}
        yield function
