"""Will it run on this GPU, and why."""

from elfgpu_core.analysis.check.judge import check, loaded_images
from elfgpu_core.analysis.check.results import FileResult, Finding, Load, Need, Result, Scan, Stub

__all__ = [
    "FileResult",
    "Finding",
    "Load",
    "Need",
    "Result",
    "Scan",
    "Stub",
    "check",
    "loaded_images",
]
