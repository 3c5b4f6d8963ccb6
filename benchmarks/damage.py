"""What survives in damaged libraries, for us and for the peers. docs/limits.md has the rules."""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.damage_mutations import Library, Mapped, Mutation
from benchmarks.peers import peer_tool
from scripts.fetch_corpus import cache_folder

LIBRARIES = (
    "libnvjpeg.so.11",  # LZ4 and plain entries
    "libnvjpeg.so.13",  # zstd
    "libbitsandbytes_cuda130.so",  # -rdc
    "libbitsandbytes_cuda130.dll",
    "libbitsandbytes_rocm64.so",  # compressed bundles
    "libbitsandbytes_rocm72.dll",
    "jax_rocm10_solver.so",
    "librocrand.so.1",  # a plain bundle
)
_SECONDS = 20
_VALID_TARGET = re.compile(r"(sm|compute|lto)_\d{2,3}[af]?|gfx\d[0-9a-f]{2,3}(:\w+[+-])*")
_LEAST_SHARE = 0.99

Row = tuple[Any, ...]  # for an image it starts with its kind and target


class Tool(NamedTuple):
    name: str
    command: list[str]
    rows: Callable[[str], list[Row]]
    lists: str  # images, targets or kernels
    is_ours: bool = False


class Answer(NamedTuple):
    outcome: str  # crash, hang, reported or silent
    rows: Counter[Row]


def _our_images(text: str) -> list[Row]:
    return list(map(itemgetter("kind", "target", "size", "origin"), json.loads(text)["images"]))


def _our_kernels(text: str) -> list[Row]:
    """The image's address, and all else that is not a place."""
    return [
        (row["image"], *(value for key, value in row.items() if key not in ("file", "address")))
        for row in json.loads(text)["kernels"]
    ]


def _cuobjdump_rows(text: str) -> list[Row]:
    found = re.findall(r"^(?:ELF|PTX) file .*\.sm_(\w+)\.(cubin|ptx)$", text, re.MULTILINE)
    return [(kind, f"{'compute' if kind == 'ptx' else 'sm'}_{sm}") for sm, kind in found]


def _objdump_rows(text: str) -> list[Row]:
    found = re.findall(r"^Extracting offload bundle: .*?\.hip.*?--(.*)$", text, re.MULTILINE)
    return [("code-object", target) for target in found]


def our_tools() -> list[Tool]:
    program = [sys.executable, "-m", "elfgpu_tui"]
    return [
        Tool("elfgpu-tui list", [*program, "list", "--json"], _our_images, "images", True),
        Tool("elfgpu-tui kernels", [*program, "kernels", "--json"], _our_kernels, "kernels", True),
    ]


def peer_tools() -> list[Tool]:
    cuobjdump, objdump, elfgpu = map(peer_tool, ("cuobjdump", "llvm-objdump", "elfgpu"))
    return [
        Tool("cuobjdump", [cuobjdump, "-all", "-lelf", "-lptx"], _cuobjdump_rows, "images"),
        Tool("llvm-objdump", [objdump, "--offloading"], _objdump_rows, "images"),
        Tool("elfgpu", [elfgpu], lambda text: [("", name) for name in text.split()], "targets"),
    ]


def answer_of(tool: Tool, status: int, out: str, err: str) -> Answer:
    if status < 0 or "Traceback (most" in err or "internal error, not" in err:
        return Answer("crash", Counter())
    # A peer is let off by any word of warning. Our "no GPU code" is an answer, and can be wrong.
    reported = status in (2, 3) if tool.is_ours else bool(status or err.strip())
    return Answer("reported" if reported else "silent", Counter(tool.rows(out)))


def ask(tool: Tool, path: Path) -> Answer:
    try:
        done = subprocess.run(
            [*tool.command, str(path)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Answer("hang", Counter())
    return answer_of(tool, done.returncode, done.stdout, done.stderr)


def _stays_valid(
    tool: Tool, library: Library, lost: Counter[Row], new: Counter[Row], touched: list[Mapped]
) -> bool:
    """No row is missing or extra, only those of touched images differ, and they look right."""
    if tool.lists == "kernels":
        spared = {image.address for image in library.images if image not in touched}
        return lost.total() == new.total() and not any(row[0] in spared for row in (*lost, *new))
    if not all(row[0] != "unknown" and _VALID_TARGET.fullmatch(str(row[1])) for row in new):
        return False
    if any(size >= 1 << 32 for row in new for size in row[2:3]):
        return False
    if tool.lists == "targets":  # a set: a changed image adds at most one, and takes at most one
        own = {image.row[1] for image in touched}
        return lost.total() <= new.total() <= len(touched) and all(row[1] in own for row in lost)
    width = len(next(iter(lost), ()))
    return lost.total() == new.total() and lost <= Counter(image.row[:width] for image in touched)


def judge(
    tool: Tool, library: Library, mutation: Mutation, clean: Answer, answer: Answer
) -> Counter[str]:
    touched = [image for image in library.images if mutation.touches(image.places, library.data)]
    lost, new = clean.rows - answer.rows, answer.rows - clean.rows
    outcome = answer.outcome
    if outcome == "silent" and (lost or new):
        outcome = "valid" if _stays_valid(tool, library, lost, new, touched) else "wrong"
    score = Counter({"runs": 1, outcome: 1})
    if tool.lists == "images":
        width = 3 if tool.is_ours else 2  # one that only the scan still finds has another origin
        untouched = Counter(i.row[:width] for i in library.images if i not in touched)
        listed = Counter(row[:width] for row in answer.rows.elements())
        score.update(untouched=untouched.total(), listed=(untouched & listed).total())
    return score


def mutation_of(libraries: list[Library], seed: int, number: int) -> tuple[Library, Mutation]:
    library = libraries[number % len(libraries)]
    return library, library.mutated(random.Random(f"{seed}/{number}"))


def _ask_each(tools: list[Tool], data: bytes) -> list[Answer]:
    # A folder of its own, since llvm-objdump writes the images beside the file.
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "library").write_bytes(data)
        return [ask(tool, path) for tool in tools]


def _print_table(tools: list[Tool], scores: dict[str, Counter[str]]) -> None:
    titles = "Tool|Runs|Crashes|Hangs|Silently wrong|Valid changes|Untouched images listed"
    print("| " + titles.replace("|", " | ") + " |", "|---" * 7 + "|", sep="\n")
    for tool in tools:
        score = scores[tool.name]
        counts = (f"{score[key]:,}" for key in ("runs", "crash", "hang", "wrong", "valid"))
        share = f"{score['listed'] / score['untouched']:.2%}" if score["untouched"] else "-"
        print("|", " | ".join((f"`{tool.name}`", *counts, share)), "|")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.damage", description=__doc__)
    parser.add_argument("--mutations", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    tools = our_tools() + ([] if given.no_peers else peer_tools())
    libraries = [Library(cache_folder() / name) for name in LIBRARIES]
    # A tool is asked only about the libraries that it reads when they are whole.
    clean = {
        (library.name, tool.name): answer
        for library in libraries
        for tool, answer in zip(tools, _ask_each(tools, library.data), strict=True)
        if answer.outcome == "silent" and answer.rows
    }

    def run(number: int) -> dict[str, Counter[str]]:
        library, mutation = mutation_of(libraries, given.seed, number)
        able = [tool for tool in tools if (library.name, tool.name) in clean]
        scores = {}
        for tool, answer in zip(able, _ask_each(able, mutation.data), strict=True):
            score = judge(tool, library, mutation, clean[library.name, tool.name], answer)
            scores[tool.name] = score
            if tool.is_ours and (missed := score.keys() & {"crash", "hang", "wrong"}):
                place = f"{mutation.how} at {mutation.changed.start:#x} ({mutation.area})"
                print(f"{number}: {tool.name} {library.name}, {place}: {missed.pop()}", flush=True)
        return scores

    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with ThreadPoolExecutor(given.jobs) as pool:
        for scores in pool.map(run, range(given.mutations)):
            for name, score in scores.items():
                totals[name] += score
    _print_table(tools, totals)
    ours = sum((totals[tool.name] for tool in tools if tool.is_ours), Counter[str]())
    is_sound = not ours["crash"] + ours["hang"] + ours["wrong"]
    return 0 if is_sound and ours["listed"] >= _LEAST_SHARE * ours["untouched"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
