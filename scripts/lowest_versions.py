"""Print the dependencies of pyproject.toml, each pinned to the oldest version that it allows."""

import sys
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"

if __name__ == "__main__":
    for requirement in tomllib.loads(PROJECT.read_text())["project"]["dependencies"]:
        if ">=" not in requirement:
            sys.exit(f"{PROJECT.name}: {requirement} has no lower bound")
        print(requirement.replace(">=", "==", 1))
