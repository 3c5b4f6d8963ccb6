"""The target that a code object's ELF header states."""

from functools import cache

from elfgpu_core.layout import Bits, named
from elfgpu_core.tables import table
from elfgpu_core.target import Target

_OFF, _ON = 2, 3
_SETTING = named({0: "unsupported", 1: "any", _OFF: "off", _ON: "on"})


@cache
def _processors() -> dict[int, str]:
    return {int(row["mach"], 16): row["processor"] for row in table("amd_processors")}


def processor_name(mach: int) -> str:
    return _processors().get(mach, f"amdgcn-mach-{mach:#04x}")


# e_flags
MACH = Bits("mach", 0, 8, processor_name)
V3_XNACK, V3_SRAMECC = Bits("xnack", 8), Bits("sramecc", 9)
XNACK, SRAMECC = Bits("xnack", 8, 2, _SETTING), Bits("sramecc", 10, 2, _SETTING)


def target_of_flags(e_flags: int, version: int) -> Target:
    """Before v4 a set bit means on or any, so no feature is named."""
    name = processor_name(MACH.of(e_flags))
    for feature in (SRAMECC, XNACK) if version >= 4 else ():
        name += {_OFF: f":{feature.name}-", _ON: f":{feature.name}+"}.get(feature.of(e_flags), "")
    return Target(name)
