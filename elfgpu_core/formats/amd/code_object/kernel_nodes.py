"""What a code object knows of one kernel, gathered from its metadata, descriptor and symbols."""

from collections.abc import Iterator

from elfgpu_core.decoding.field import Field, derived_field
from elfgpu_core.decoding.items import Item, KeyedItem, Shape
from elfgpu_core.decoding.layout import in_bytes
from elfgpu_core.formats.amd.code_object.index import CodeObjectIndex
from elfgpu_core.formats.amd.code_object.symbol_nodes import SymbolNodes
from elfgpu_core.formats.amd.code_object.symbols import DESCRIPTOR_SUFFIX
from elfgpu_core.formats.amd.hsa_metadata import keys
from elfgpu_core.formats.amd.hsa_metadata.nodes import KERNEL_TERM, MetadataNodes, shown
from elfgpu_core.formats.amd.hsa_metadata.parameter_nodes import parameters_node
from elfgpu_core.formats.amd.hsa_metadata.reader import KernelEntry, modern_entries
from elfgpu_core.formats.amd.kernel_descriptor.layouts import DESCRIPTOR, KERNEL_CODE
from elfgpu_core.model import Kernel
from elfgpu_core.model.address import join
from elfgpu_core.model.kernel_nodes import Evidence, KernelDetails
from elfgpu_core.model.node import Node
from elfgpu_core.text import byte_size

_RESOURCE_KEYS = {
    "name": ".name",
    "registers": ".vgpr_count",
    "shared_bytes": ".group_segment_fixed_size",
    "stack_bytes": ".private_segment_fixed_size",
    "param_bytes": ".kernarg_segment_size",
    "sgprs": ".sgpr_count",
    "agprs": ".agpr_count",
    "vgpr_spills": ".vgpr_spill_count",
    "sgpr_spills": ".sgpr_spill_count",
    "wavefront_size": ".wavefront_size",
}
_LAUNCH_KEYS = {
    "max_threads": ".max_flat_workgroup_size",
    "required_block": ".reqd_workgroup_size",
    "cluster_shape": ".cluster_dims",
    **{f"max_blocks_{axis}": f".max_num_workgroups_{axis}" for axis in "xyz"},
    "dynamic_stack": ".uses_dynamic_stack",
    "wgp_mode": ".workgroup_processor_mode",
    "kernel_kind": ".kind",
}


class GatheredKernel:
    def __init__(
        self,
        lookup: CodeObjectIndex,
        nodes: MetadataNodes,
        kernel: Kernel,
        found: KernelEntry | None,
        link: str,
    ) -> None:
        """`link` is the address of its entry in the metadata."""
        self._lookup, self._nodes, self._kernel = lookup, nodes, kernel
        self._entry, self._link = found.entry if found else None, link
        self._stated = modern_entries(found.entry.item) if found else {}
        self._function = lookup.functions[kernel.index]
        self._code = lookup.code_at.get(self._function.code.start) if self._function.code else None
        by_symbol = found.stated.symbol.removesuffix(DESCRIPTOR_SUFFIX) if found else kernel.name
        self._descriptor = lookup.descriptors.get(by_symbol) or lookup.descriptors.get(kernel.name)

    def details(self) -> KernelDetails:
        return KernelDetails(dict(self._evidence()), self._fields(), self._children)

    def _link_to(self, entry: KeyedItem) -> str:
        for group in (self._stated.get(".attrs"), self._stated.get(".code_props")):
            if group and group.item.shape is Shape.MAP and group.item.span.contains(entry.span):
                return join(self._link, group.key)
        return self._link

    def _evidence(self) -> Iterator[tuple[str, Evidence]]:
        for resource, key in _RESOURCE_KEYS.items():
            entry, text = self._stated.get(key), self._remark(resource)
            if entry:
                yield resource, Evidence(entry.item.span, self._link_to(entry), text)
            else:
                is_stated = getattr(self._kernel, resource) is not None
                link = self._lookup.link(self._descriptor) if is_stated else None
                yield resource, Evidence(link=link, text=text)
        code, symbols = self._code, self._lookup.main_symbols
        if code is None or self._kernel.code_bytes is None:
            yield "code_bytes", Evidence(text="unknown: no symbol gives the size of its code")
        elif symbols:
            size = symbols.member_span(code.symbol, "st_size")
            text = None
            if not symbols.symbols[code.symbol].st_size:
                how = "inferred from where the next symbol starts or the section ends"
                text = f"{in_bytes(self._kernel.code_bytes)}, {how}"
            yield "code_bytes", Evidence(size, symbols.link(code.symbol), text)

    def _remark(self, resource: str) -> str | None:
        kernel, generation = self._kernel, self._lookup.generation
        if resource == "agprs" and kernel.agprs is None and generation and not generation.has_agprs:
            return "this processor has none"
        if resource == "registers" and kernel.understates_registers:
            stated = "not recorded" if kernel.registers is None else f"{kernel.registers:,}"
            return f"{stated} in the metadata; the descriptor allocates {kernel.allocated_vgprs:,}"
        shares = generation and generation.shares_registers
        if resource == "registers" and shares and kernel.registers and kernel.agprs:
            return f"{kernel.registers:,} with the {kernel.agprs:,} AGPRs"
        dynamic = self._stated.get(".uses_dynamic_stack")
        if (
            resource == "stack_bytes"
            and dynamic
            and dynamic.item.value
            and kernel.stack_bytes is not None
        ):
            return f"{in_bytes(kernel.stack_bytes)}, and a stack that the compiler could not bound"
        return None

    def _fields(self) -> Iterator[Field]:
        if self._kernel.facts.lacks_metadata:
            text = "none: HIP can't launch it without an .amdgpu_metadata block"
            yield derived_field("metadata", None, KERNEL_TERM, text)
        descriptor, count = self._descriptor, self._kernel.allocated_vgprs
        if descriptor and count:
            is_v2 = descriptor.kind == KERNEL_CODE.term
            layout, span = KERNEL_CODE if is_v2 else DESCRIPTOR, descriptor.span
            term = "amd.allocated_vgprs"
            link = join(self._kernel.address, "descriptor")
            source = layout.member_span(span, "compute_pgm_rsrc1")
            yield derived_field("allocated_vgprs", count, term, link=link, source=source)
        for name, key in _LAUNCH_KEYS.items():
            if (entry := self._stated.get(key)) and (found := shown(entry)):
                value, text = found
                if entry.item.shape is Shape.LIST:
                    text = text.replace(", ", " × ")
                link, source = self._link_to(entry), entry.item.span
                yield derived_field(name, value, keys.term_of(key), text, link=link, source=source)

    def _children(self) -> Iterator[Node]:
        symbols = SymbolNodes(self._lookup)
        if self._entry:
            nothing, parameters = self._entry.span.sub(0, 0), self._function.parameters
            no_arguments = KeyedItem("", nothing, Item(nothing, Shape.LIST))
            listed = self._stated.get(keys.ARGUMENTS) or no_arguments
            yield parameters_node(parameters, listed, self._kernel.demangled, self._nodes)
            yield self._nodes.node("metadata", "Metadata", self._entry, KERNEL_TERM)
        if self._descriptor:
            yield symbols.node(self._descriptor, "descriptor", "Descriptor")
        if self._code:
            yield symbols.node(self._code, "code", f"Code  {byte_size(self._code.span.size)}")
