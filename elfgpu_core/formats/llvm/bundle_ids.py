"""Bundle entry ids, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`."""

import re

from elfgpu_core.target import Target

# Target ids hold dashes themselves, so the cut is at the first of these, never at the last dash.
_TARGET = re.compile(r"-((?:gfx|amdgcnspirv|sm_\d).*)", re.DOTALL)


def is_host(entry_id: str) -> bool:
    return entry_id.startswith("host-")


def target_id(typed: str) -> Target:
    """In today's spelling: v2 and v3 wrote `gfx906+xnack`, and features have a fixed order."""
    if ":" not in typed:
        typed = re.sub(r"\+([\w-]+)", lambda old: f":{old[1].replace('-', '')}+", typed)
    processor, *features = typed.split(":")
    return Target(":".join([processor, *sorted(features)]))


def target_of(entry_id: str) -> Target | None:
    match = _TARGET.search(entry_id)
    return target_id(match[1]) if match else None


def stated_kind(entry_id: str) -> str | None:
    """The kind of image, where the id alone settles it."""
    if entry_id.startswith("hipv4-amdgcn-"):
        return "code-object"
    return None
