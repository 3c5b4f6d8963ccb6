"""What an image was compiled for."""

import re
from functools import lru_cache

_NVIDIA = re.compile(r"(?:sm|compute|lto)_(\d{1,10})([a-z]?)")
# A library has few targets, and asks about them for each of thousands of images.
_remembered = lru_cache(256)


def fatbin_noun(vendor: str | None) -> str:
    """What the vendor calls a set of images of which its runtime loads one."""
    return "bundle" if vendor == "amd" else "fatbin"


class Target(str):
    """`sm_90a`, `compute_90` (PTX), `lto_90` or `gfx90a:xnack-`. It compares and sorts as text."""

    __slots__ = ()

    @property
    @_remembered
    def vendor(self) -> str | None:
        """`nvidia`, `amd`, or None for a target that is neither's."""
        if _NVIDIA.fullmatch(self):
            return "nvidia"
        return "amd" if self.startswith(("gfx", "amdgcn")) else None

    @property
    def processor(self) -> str:
        """The name without features: `gfx90a`, `sm_90a`."""
        return self.partition(":")[0]

    @property
    def features(self) -> dict[str, bool]:
        """The AMD features that are switched on or off. One that is absent may be either."""
        return {feature[:-1]: feature.endswith("+") for feature in self.split(":")[1:]}

    @property
    @_remembered
    def sm(self) -> int | None:
        """The NVIDIA compute capability as one number: 90 for 9.0."""
        match = _NVIDIA.fullmatch(self)
        return int(match[1]) if match else None

    @property
    @_remembered
    def suffix(self) -> str:
        """`a` for one NVIDIA architecture only, `f` for its family, or empty."""
        match = _NVIDIA.fullmatch(self)
        return match[2] if match else ""


@lru_cache(256)
def hardware_order(target: Target | None) -> tuple[int, int, str]:
    """A sort key for people: by vendor, then oldest first, so that sm_90 is before sm_100."""
    if target is None:
        return (3, 0, "")
    if target.sm is not None:
        return (0, target.sm, ("0" if target.startswith("sm") else "1") + target)
    if match := re.fullmatch(r"gfx([0-9a-f]{3,8})", target.processor):
        return (1, int(match[1], 16), target)
    return (2, 0, target)


def target_id(typed: str) -> Target:
    """In today's spelling: v2 and v3 wrote `gfx906+xnack`, and features have a fixed order."""
    if ":" not in typed:
        typed = re.sub(r"\+([\w-]+)", lambda old: f":{old[1].replace('-', '')}+", typed)
    processor, *features = typed.split(":")
    return Target(":".join([processor, *sorted(features)]))
