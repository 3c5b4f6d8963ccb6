"""Writes a copy of a library, wheel or folder with only the code that some GPUs would load.

    choice          which images stay, by the rules of `check`
    fat_binaries    a fatbin or bundle with only those
    hosts           a file with those fatbins, through `elf_host` and `static_library`
    plans           all of that for every input, with nothing written yet
    output          the copy on disk, through `copying` or `wheel`; `verification` reads it again

A new file is a `Span` that is joined from parts of the old one, so its size is known before a byte
of it is read. See docs/prune.md.
"""

from elfgpu_core.pruning.choice import Options
from elfgpu_core.pruning.output import PrunedFile, destination, write
from elfgpu_core.pruning.plans import Plan, plan
from elfgpu_core.pruning.refusals import DamagedInput, Refusal, WouldNotRun

__all__ = [
    "DamagedInput",
    "Options",
    "Plan",
    "PrunedFile",
    "Refusal",
    "WouldNotRun",
    "destination",
    "plan",
    "write",
]
