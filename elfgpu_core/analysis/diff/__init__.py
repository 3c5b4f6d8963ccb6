"""What changed between two builds. docs/size-and-diff.md has the rules."""

from elfgpu_core.analysis.diff.alignment import Pair, align
from elfgpu_core.analysis.diff.builds import Build, Record, build_of, only_ptx_has_kernels
from elfgpu_core.analysis.diff.changes import BuildChange, Diff, KernelChange, TargetChange
from elfgpu_core.analysis.diff.comparison import compare
from elfgpu_core.analysis.diff.saved import saved_build

__all__ = [
    "Build",
    "BuildChange",
    "Diff",
    "KernelChange",
    "Pair",
    "Record",
    "TargetChange",
    "align",
    "build_of",
    "compare",
    "only_ptx_has_kernels",
    "saved_build",
]
