"""The filters that commands share: by target, by kind and by kernel name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import compress
from typing import TYPE_CHECKING

from elfgpu_core.errors import UsageError
from elfgpu_core.hardware.compatibility import can_load
from elfgpu_core.hardware.targets import Target, hardware_order
from elfgpu_core.hardware.typed_targets import TypedTarget, parse_targets
from elfgpu_core.model import KINDS, Image, ImageKind, Kernel
from elfgpu_core.text import did_you_mean
from elfgpu_core.workers import load_kernels

if TYPE_CHECKING:
    from elfgpu_core.analysis.check.loaded import LoadedImages


def target_matches(wanted: TypedTarget, target: Target) -> bool:
    if wanted.stands_for == "gpu":
        return can_load(wanted.target, target)
    if wanted.stands_for == "generation":
        return target.processor.removesuffix(target.suffix) == wanted.target
    if not fnmatchcase(target.processor, wanted.target.processor):
        return False
    return wanted.target.features.items() <= target.features.items()


def parse_kinds(typed: str) -> list[str]:
    spellings = {kind.replace("-", ""): kind for kind in KINDS}
    spellings |= {"lto": ImageKind.LTO_IR, "sass": ImageKind.CUBIN}
    spellings |= dict.fromkeys(("hsaco", "co"), ImageKind.CODE_OBJECT)
    kinds = []
    for item in re.split("[,;]", typed):
        plain = re.sub("[^a-z]", "", item.lower())
        if not (kind := spellings.get(plain) or spellings.get(plain.removesuffix("s"))):
            hint = did_you_mean(item, KINDS) or f"; the kinds are {', '.join(KINDS)}"
            raise UsageError(f"{item.strip() or 'an empty value'} is not a kind of image{hint}")
        kinds.append(kind)
    return kinds


def _nearest(wanted: Target, targets: list[Target]) -> str:
    if wanted.sm is None:
        return did_you_mean(wanted, targets)
    distances = {target: abs(target.sm - wanted.sm) for target in targets if target.sm is not None}
    return f"; did you mean {min(distances, key=distances.__getitem__)}?" if distances else ""


def _name_matcher(pattern: str) -> Callable[[str, str], bool]:
    from elfgpu_core.analysis.names.pattern import NamePattern

    return NamePattern(pattern).matches_kernel


class Selection:
    """Several values of one filter are alternatives. Different filters must all hold."""

    def __init__(
        self, targets: Sequence[str] = (), kinds: Sequence[str] = (), kernels: Sequence[str] = ()
    ) -> None:
        self.targets = [target for typed in targets for target in parse_targets(typed)]
        self.kinds = {kind for typed in kinds for kind in parse_kinds(typed)}
        self.patterns = list(kernels)
        self._matchers = list(map(_name_matcher, kernels))
        self.wants_target = cache(self._match_target)
        self.loaded: LoadedImages | None = None  # if set, only these images
        self._wanted_names: dict[str, bool] = {}
        # What came by, to explain an empty result.
        self._seen: set[tuple[Target | None, str]] = set()
        self._seen_names: set[str] = set()
        self._unloaded_targets: set[Target | None] = set()

    @property
    def is_active(self) -> bool:
        return bool(self.targets or self.kinds or self.patterns or self.loaded)

    @property
    def saw_images(self) -> bool:
        return bool(self._seen or self._unloaded_targets)

    def _match_target(self, target: Target | None) -> bool:
        if not self.targets:
            return True
        return target is not None and any(target_matches(t, target) for t in self.targets)

    def admits(self, image: Image) -> bool:
        """By target and kind, which needs no decompression."""
        if self.loaded and image not in self.loaded:
            self._unloaded_targets.add(image.target)
            return False
        self._seen.add((image.target, image.kind))
        return self.wants_target(image.target) and (not self.kinds or image.kind in self.kinds)

    def matches_name(self, name: str, demangled: str) -> bool:
        self._seen_names.add(demangled)
        return any(matches(name, demangled) for matches in self._matchers)

    def matching(self, kernels: list[Kernel]) -> list[Kernel]:
        """Those of one image's kernels whose names match."""
        if not self._matchers or not kernels:
            return kernels
        names, wanted = [kernel.name for kernel in kernels], self._wanted_names
        if new := [name for name in names if name not in wanted]:
            demangled = kernels[0].image.session.demangle.each(new)
            wanted.update(zip(new, map(self.matches_name, new, demangled), strict=True))
        return list(compress(kernels, map(wanted.__getitem__, names)))

    def images(self, images: Iterable[Image], jobs: int | None = None) -> Iterator[Image]:
        admitted = filter(self.admits, images)
        if not self._matchers:
            return admitted
        return (image for image, kernels in load_kernels(admitted, jobs) if self.matching(kernels))

    def kernels(
        self,
        images: Iterable[Image],
        jobs: int | None = None,
        hashes: bool = False,
        decode: frozenset[str] = frozenset(),
    ) -> Iterator[list[Kernel]]:
        """The matching kernels, image by image. PTX counts only where it was asked for."""
        admitted = (i for i in images if self.admits(i) and (i.kind != ImageKind.PTX or self.kinds))
        if decode:
            from elfgpu_core.analysis.instructions import load_decoded

            loaded = load_decoded(admitted, jobs, hashes, decode)
        else:
            loaded = load_kernels(admitted, jobs, hashes)
        for _, kernels in loaded:
            if matching := self.matching(kernels):
                yield matching

    def name_hint(self) -> str:
        """The nearest names, to append to a message, after a pass in which no name matched."""
        from elfgpu_core.analysis.names.nearest import nearest_names

        hints = (nearest_names(pattern, self._seen_names) for pattern in self.patterns)
        return next(filter(None, hints), "")

    def why_no_target(self, present: Iterable[Target | None]) -> str:
        targets = sorted(set(filter(None, present)), key=hardware_order)
        wanted = ", ".join(dict.fromkeys(t.product or t.target for t in self.targets))
        hint = _nearest(self.targets[0].target, targets) or "."
        return f"no image for {wanted}{hint} The targets are: {' '.join(targets) or 'unknown'}"

    def why_nothing(self) -> str:
        """Call it after a pass that selected nothing."""
        if not self.loaded:
            return self._why_no_match()
        gpus = self.loaded.title
        if self._seen:
            return f"in what {gpus} would load, {self._why_no_match()}"
        targets = " ".join(sorted(filter(None, self._unloaded_targets), key=hardware_order))
        return f"{gpus} would load none of these images, which are for {targets or 'no known GPU'}"

    def _why_no_match(self) -> str:
        kinds = sorted({kind for target, kind in self._seen if self.wants_target(target)})
        if not kinds:
            return self.why_no_target(target for target, _ in self._seen)
        if self.kinds and not self.kinds.intersection(kinds):
            return f"no image of kind {', '.join(sorted(self.kinds))}, only {', '.join(kinds)}"
        if self._seen_names:
            return f"no kernel matches {', '.join(self.patterns)}{self.name_hint()}"
        if ImageKind.PTX in kinds and not self.kinds:
            return "these images have no kernels; --kind ptx lists the entry points of PTX"
        if {ImageKind.OPTIX_IR, ImageKind.LTO_IR}.intersection(kinds):
            return "no kernel was found; those of OptiX IR and LTO IR can't be listed"
        return "these images have no kernels"
