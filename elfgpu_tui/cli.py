"""The entry point. It imports next to nothing until it knows the command."""

import sys

from elfgpu_tui import __version__


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        print(f"elfgpu-tui {__version__}")
        return 0
    try:
        from elfgpu_tui.commands import run

        return run(arguments)
    except KeyboardInterrupt:
        print("elfgpu-tui: interrupted", file=sys.stderr)
        return 130
