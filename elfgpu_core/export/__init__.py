"""Writes images and nodes to a folder, with a manifest."""

from elfgpu_core.export.folder import MANIFEST, AlreadyThere, WriteError
from elfgpu_core.export.manifest import Exported
from elfgpu_core.export.run import ExportResult, chosen_by, export

__all__ = [
    "MANIFEST",
    "AlreadyThere",
    "ExportResult",
    "Exported",
    "WriteError",
    "chosen_by",
    "export",
]
