"""GPUs by the names that people know them under."""

import re
from functools import cache

from elfgpu_core.tables import table
from elfgpu_core.target import Target

_BRANDS = frozenset(
    "nvidia geforce tesla quadro jetson amd radeon instinct rtx gtx rx r tm gpu".split()
)
_MODEL_WORDS = frozenset(("ada", "blackwell"))


def _words(name: str) -> tuple[str, ...]:
    """`RTX4090` and `GeForce RTX 4090` come out the same."""
    spaced = re.sub(
        r"\b(rtx|gtx|rx)(?=\d)|(?<=\d)(?=(?:ti|xtx?|gre|super|ada)\b)", r"\g<0> ", name.lower()
    )
    joined = re.sub(r"\b(mi|gh|gb|[abhlptv])[\s-]+(?=\d)", r"\1", spaced)
    return tuple(word for word in re.findall(r"[a-z0-9]+", joined) if word not in _BRANDS)


@cache
def products() -> dict[str, Target]:
    nvidia = ((row["products"], f"sm_{row['sm']}") for row in table("nvidia_gpus"))
    amd = ((row["products"], row["processor"]) for row in table("amd_processors"))
    return {
        name: Target(target)
        for names, target in (*nvidia, *amd)
        if names not in ("-", "unknown")
        for name in names.split(";")
    }


@cache
def _by_words() -> dict[tuple[str, ...], str]:
    return {_words(name): name for name in products()}


def find_product(typed: str) -> str | None:
    """The product that `typed` starts with, so that `H100 80GB HBM3` is an H100."""
    words = _words(typed)
    for length in range(len(words), 0, -1):
        if name := _by_words().get(words[:length]):
            # An RTX 3000 Ada is no Quadro RTX 3000.
            is_other_model = "Quadro" in name and _MODEL_WORDS.intersection(words[length:])
            return None if is_other_model else name
    return None
