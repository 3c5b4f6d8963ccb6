"""Whether code for one target fits a GPU, by their names alone."""

from functools import lru_cache

from elfgpu_core.hardware.processors import facts_of
from elfgpu_core.hardware.targets import Target

SPIRV = "amdgcnspirv"


def generic_target(processor: str) -> str | None:
    return facts_of(Target(processor)).get("generic")


@lru_cache(1024)  # a library has few targets, and thousands of images
def can_load(gpu: Target, target: Target) -> bool:
    """A feature that `gpu` leaves open fits either setting."""
    if gpu.sm is not None and target.sm is not None:
        return _nvidia_fits(gpu.sm, target.sm, target)
    if gpu.vendor != "amd":
        return False
    if target.processor not in (gpu.processor, generic_target(gpu.processor), SPIRV):
        return False
    return all(gpu.features.get(name, on) == on for name, on in target.features.items())


def _nvidia_fits(gpu: int, sm: int, target: Target) -> bool:
    if target.startswith("lto"):
        return False  # only nvJitLink takes it
    if target.suffix == "a":
        return gpu == sm
    if target.startswith("compute") and not target.suffix:
        return gpu >= sm
    # sm_101 became sm_110, and is outside the 10.x family.
    return gpu == sm or (gpu // 10 == sm // 10 and gpu > sm and 101 not in (gpu, sm))
