"""GPUs by the names that people know them under. A name that is in doubt matches nothing."""

import re
from functools import cache

from elfgpu_core.data import table
from elfgpu_core.hardware.targets import Target

_BRANDS = {
    **dict.fromkeys("nvidia geforce tesla quadro jetson grid dgx hgx rtx gtx gt".split(), "nvidia"),
    **dict.fromkeys("amd radeon instinct rx".split(), "amd"),
}
_FILLERS = frozenset(("r", "tm", "gpu", "corporation", "station"))
# After a known name, these make it another product: GTX 960 M, A10-7850K, RTX 4000 Pro.
_OTHER_MODEL = re.compile(r"m|s|ada|pro|\d{4}[a-z]?")
_MOST_WORDS = 12
_RESPELLINGS = (
    (r"^gpu ?\[?\d+\]?\s*:\s*(?:card series:)?", ""),  # from `nvidia-smi -L` and `rocm-smi`
    (r"^\d\d? ?[x×] ?", ""),  # 8x H100
    (r"\btitan rtx\b|\brtx titan\b", "titanrtx"),
    (r"\bgtx titan x\b", "gtx titanx"),  # Maxwell's; without GTX it may be Pascal's
    (r"\b(rtx|gtx?|rx)(?=a?\d|pro)|(?<=\d)(?=(?:ti|xtx?|gre|super|ada)\b)", r"\g<0> "),
    (r"\bpro(?=\d)|\bwx(?=\d)|\b3050(?=a\b)", r"\g<0> "),
    (r"\b(mi|mx|gh|gb|[abhlptv])[\s-]+(?=\d)", r"\1"),
    (r"\bgrid rtx (?=[68]000\b(?!.ada))", "quadro rtx "),
    (r"\bquadro (?=\d)", "quadro quadro"),  # a Quadro 4000 is no Quadro RTX 4000
    # What follows names editions of one chip.
    (r"\b([2-5]0[5-9]0)[dms]\b", r"\1"),
    (r"\b([ahv][18]00|[ahk][1-4]0|l40|t400|a4000)(?:dx|xm|[bcdehlmx])\b", r"\1"),
    (r"\b(?:ai )?pro (?=[rvw]\d|wx)", ""),
    (r"(ryzen [\w +]{1,8}) pro\b", r"\1"),
)
_VENDOR_SIGNS = {
    "amd": r"\b(?:gfx|mi ?\d|w\d{4}|ryzen|navi|vega|firepro|[cr]dna)",
    "nvidia": r"\b(?:sm|compute|titan|(?:g[bh]|mx|[abhklpt]) ?\d)",
}


def _respelled(text: str) -> str:
    text = text.lower()
    for spelling, plain in _RESPELLINGS:
        text = re.sub(spelling, plain, text)
    return text


def _words(respelled: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", respelled)[:_MOST_WORDS]


def _tokens(name: str) -> list[str]:
    """`RTX4090` and `RTX 4090` come out the same."""
    return _words(_respelled(name))


def _model(tokens: list[str]) -> tuple[str, ...]:
    return tuple(word for word in tokens if word not in _BRANDS and word not in _FILLERS)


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
def _by_model() -> dict[tuple[str, ...], list[str]]:
    """Both vendors have used numbers such as 780M. AMD's are the newer ones, and come first."""
    names: dict[tuple[str, ...], list[str]] = {}
    all_respelled = _respelled(";".join(products()))  # one by one would slow every `--gpu`
    for name, respelled in zip(products(), all_respelled.split(";"), strict=True):
        names.setdefault(_model(_words(respelled)), []).insert(0, name)
    return names


def _of_brand(names: list[str], tokens: list[str]) -> list[str]:
    """A GTX 780M is no Radeon 780M."""
    vendors = {_BRANDS[word] for word in tokens if word in _BRANDS}
    return [name for name in names if vendors <= {products()[name].vendor}]


def _leading(words: tuple[str, ...], tokens: list[str]) -> tuple[str | None, tuple[str, ...]]:
    """The longest name that `words` start with, and the words after it."""
    for length in range(len(words), 0, -1):
        if names := _of_brand(_by_model().get(words[:length], []), tokens):
            return names[0], words[length:]
    return None, ()


def find_product(typed: str) -> str | None:
    """The product that `typed` starts with, so that `H100 80GB HBM3` is an H100."""
    # From lspci: Navi 31 [Radeon RX 7900 XTX] [1002:744c] (rev c8)
    if bracketed := re.findall(r"\[(?!AMD/ATI|\d+\])([^\]:]{2,})\]", typed):
        typed = bracketed[-1]
    typed = re.split(r"(?i) (?:w/|with) (?=radeon \d)", typed)[-1]  # a CPU's name ends in its GPU's
    tokens = _tokens(typed.partition("(UUID")[0])
    name, rest = _leading(_model(tokens), tokens)
    if name is None:
        return None
    # An RTX 6000 may be a Quadro, an Ada or a PRO.
    if name.startswith("Quadro RTX") and "quadro" not in tokens:
        return None
    others = {other for at in range(len(rest)) if (other := _leading(rest[at:], [])[0])}
    if any(products()[other] != products()[name] for other in others):
        return None
    return None if rest and not others and _OTHER_MODEL.fullmatch(rest[0]) else name


def vendor_of(typed: str) -> str | None:
    """Whose name this looks like, though it is no known one."""
    tokens = _tokens(typed)
    signs = (vendor for vendor, sign in _VENDOR_SIGNS.items() if re.search(sign, " ".join(tokens)))
    return next((_BRANDS[word] for word in tokens if word in _BRANDS), next(signs, None))


def products_like(typed: str) -> list[str]:
    """The few products whose names have all of the typed words."""
    tokens = _tokens(typed)
    words = set(_model(tokens))
    holding = [name for model, names in _by_model().items() if words <= {*model} for name in names]
    found = _of_brand(holding, tokens)
    return found if words and len(found) <= 4 else []
