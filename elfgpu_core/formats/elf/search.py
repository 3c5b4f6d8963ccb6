"""Finds sections, symbols, functions, variables and strings by name, without making nodes."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import compress, count, repeat
from operator import and_

from stringzilla import find, translate

from elfgpu_core.formats.elf import layouts
from elfgpu_core.formats.elf.index import section_steps
from elfgpu_core.formats.elf.reader import Elf
from elfgpu_core.model import Image
from elfgpu_core.model.address import join
from elfgpu_core.model.contents import STRINGS_STEP, VARIABLES_STEP, quoted
from elfgpu_core.model.function import own_name
from elfgpu_core.model.probe import FUNCTION, SECTION, STRING, SYMBOL, VARIABLE, Named, Probe

_LOWER_CASE = bytes(range(256)).lower()
_FOLDED_BYTES = 1 << 18  # at a time, since a host may have 60 MB of names
_CUDA_ENTRY = 0x10  # in st_other
_DATA_SECTIONS = (b".rodata", b".nv.global.init", b".nv.constant3")


def _folded_if_holding(table: bytes, word: bytes) -> bytes | None:
    """The table in lower case. A large library has 600 MB of them, so this takes SIMD."""
    folded: bytes = translate(table, _LOWER_CASE)
    return folded if not word or find(folded, word) >= 0 else None


def _reaches_of(table: bytes, word: bytes) -> "array[int]":
    """The ranges of offsets at which a string with the word starts, as start, stop, start…

    They are ranges since a linker lets one name be the tail of another.
    """
    if not word:
        return array("Q", (0, len(table) + 1))
    bounds, base = array("Q"), 0
    while base < len(table):
        following = table.find(0, base + _FOLDED_BYTES) + 1 or len(table)
        folded, at = translate(table[base:following], _LOWER_CASE), 0
        while (first := find(folded, word, at)) >= 0:
            at = folded.find(0, first) + 1 or len(folded)
            start, last = folded.rfind(0, 0, first) + 1, folded.rfind(word, first, at)
            bounds.extend((base + start, base + last + 1))
        base = following
    return bounds


def find_names(file: Elf, probe: Probe) -> Iterator[Named]:
    steps = cache(lambda: section_steps(file))
    if SECTION in probe.kinds and _folded_if_holding(file.section_strings, probe.word) is not None:
        for name, step in list(zip(file.section_names, steps(), strict=True))[1:]:
            if probe.matches(name):
                yield Named(SECTION, name, step)
    if SYMBOL in probe.kinds and (table := file.symbol_table):
        strings = file.strings(table.sh_link)
        if not (reaches := _reaches_of(strings, probe.word)):
            return
        step = steps()[file.indexes_of_type(table.sh_type)[0]]
        allowance = file.allowance("names of the symbols")
        offsets, infos = file.layouts.symbol.arrays(file.content(table), "st_name", "st_info")
        # After an odd number of bounds, a name is within a reach. A host has a million symbols.
        bounds = reaches.tolist() if len(reaches) < len(offsets) else reaches  # faster, but larger
        bounds_before = map(bisect_right, repeat(bounds), offsets)
        for index in compress(count(), map(and_, bounds_before, repeat(1))):
            if offsets[index] and layouts.SYMBOL_TYPE.of(infos[index]) != layouts.STT_SECTION:
                yield Named(SYMBOL, allowance.string(strings, offsets[index]), f"{step}/{index}")


def _may_hold_string(file: Elf, word: bytes) -> bool:
    names, allowance = file.section_strings, file.allowance("sections")
    for index, (at,) in enumerate(file.layouts.section.columns(file.section_table, "sh_name")):
        if names.startswith(_DATA_SECTIONS, at):
            section = file.section(index)
            allowance.spend(size := file.held_bytes(section))
            if word in file.span.peek(section.sh_offset, size).lower():
                return True
    return False


def _may_hold_symbol(file: Elf, word: bytes) -> bool:
    """Whether the word is in the name of a function or an object that is not a kernel's own."""
    table = file.symbol_table
    if not table or (folded := _folded_if_holding(file.strings(table.sh_link), word)) is None:
        return False
    found, allowance = set(), file.allowance("names of the symbols")
    members = ("st_name", "st_info", "st_other", "st_shndx")
    for at, info, other, section in file.layouts.symbol.columns(file.content(table), *members):
        kind = layouts.SYMBOL_TYPE.of(info)
        is_entry = kind == layouts.STT_FUNC and other & _CUDA_ENTRY
        if section and kind not in (layouts.STT_NOTYPE, layouts.STT_SECTION) and not is_entry:
            found.add(own_name(allowance.string(folded, at)))
    # On AMD a kernel is a function with a descriptor.
    others = (name for name in found if not name.endswith(".kd") and f"{name}.kd" not in found)
    return any(word in name.encode(errors="replace") for name in others)


def find_contents(image: Image, file: Elf, probe: Probe) -> Iterator[Named]:
    """Reading an image's contents takes long, so a quick look rules most images out."""
    kinds = {*probe.kinds}
    if kinds & {FUNCTION, VARIABLE} and _may_hold_symbol(file, probe.word):
        contents = image.contents()
        for function in contents.device_functions if FUNCTION in kinds else ():
            if probe.word in (name := own_name(function.name)).lower().encode(errors="replace"):
                yield Named(FUNCTION, name, contents.steps_to(function))
        for index, variable in enumerate(contents.variables if VARIABLE in kinds else ()):
            if probe.word in variable.name.lower().encode(errors="replace"):
                yield Named(VARIABLE, variable.name, join(VARIABLES_STEP, index))
    if STRING in kinds and _may_hold_string(file, probe.word):
        for index, string in enumerate(image.contents().strings):
            # As it is printed, or as the source has it.
            if probe.matches(string.text) or probe.matches(quoted(string.text)):
                yield Named(STRING, quoted(string.text), join(STRINGS_STEP, index))
