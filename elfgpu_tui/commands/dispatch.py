"""Finds the module of a command, parses its arguments and runs it."""

import argparse

# msgspec and numpy import this from C, where Ctrl-C would end in a crash or an ImportError.
import datetime  # noqa: F401
import sys
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from types import ModuleType
from typing import NoReturn

from elfgpu_core import Error
from elfgpu_core.storage.payloads import CACHE
from elfgpu_core.text import inert
from elfgpu_tui.commands import COMMANDS, options
from elfgpu_tui.output.report import USAGE, OutputError, Report

_CACHE_OF_ONE_PASS = 8 << 20  # a command does not come back to a payload, as the explorer does

# At Python's 5 ms, a worker stands idle while the thread that takes its results waits for the GIL.
_SECONDS_A_TURN = 0.0005

_STARTING_TOOLS = ("disasm", "diff")  # a disassembler must not outlive them


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE, f"{self.prog}: {inert(message)} (see {self.prog} --help)\n")


def module_of(name: str | None) -> ModuleType:
    """No name is the explorer."""
    return import_module(f"{__package__}.{name or 'explore'}_command")


def parser_of(name: str | None) -> argparse.ArgumentParser:
    module = module_of(name)
    parser = _Parser(
        prog=f"elfgpu-tui {name}" if name else "elfgpu-tui",
        description=module.__doc__,
        epilog="examples:" + module.EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break when a flag is added
    )
    module.configure(parser)
    return parser


def _reads_images(name: str | None, args: argparse.Namespace) -> bool:
    """Then finding the images is only the first half of the progress."""
    if name == "size" and args.by not in ("target", "file"):
        return True
    always = name in (None, "kernels", "opcodes", "occupancy", "find", "diff", "export")
    return always or bool(getattr(args, "kernel", None))


def _with_pasted_flags(arguments: list[str]) -> list[str]:
    """In `--gpu -arch=sm_86`, argparse would take the value for a flag of ours."""
    joined: list[str] = []
    for argument in arguments:
        is_flag = argument.startswith("-") and "=" in argument and "--" not in joined
        if is_flag and joined[-1:] in (["--gpu"], ["--target"], ["--keep"]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _parse_and_run(name: str | None, arguments: list[str]) -> int:
    parser, said = parser_of(name), StringIO()
    options.make_paths_optional(parser, arguments)
    parse = parser.parse_args if "--" in arguments else parser.parse_intermixed_args
    try:
        with redirect_stdout(said):
            args = parse(_with_pasted_flags(arguments))
    except SystemExit as stop:  # after --help, --version or a usage error
        report = Report(as_json=False)
        report.write(said.getvalue().encode())
        report.finish()
        return int(stop.code or 0)
    as_json, as_markdown = getattr(args, "json", False), getattr(args, "markdown", False)
    with Report(as_json, _reads_images(name, args), as_markdown) as report:
        try:
            if "paths_argument" in args:
                args.paths = options.inputs_of(args)
            module_of(name).run(args, report)
            if getattr(args, "deps", False):
                report.note("libraries that are loaded with dlopen are not seen; --pid sees them")
        except Error as error:
            report.fail(str(error))
        return report.finish()


def run(arguments: list[str]) -> int:
    name = arguments[0] if arguments and arguments[0] in COMMANDS else None
    if name:
        CACHE.resize(_CACHE_OF_ONE_PASS)
        sys.setswitchinterval(_SECONDS_A_TURN)
    try:
        if name in _STARTING_TOOLS:
            from elfgpu_tui.output.signals import unwinding_on_termination

            with unwinding_on_termination():
                return _parse_and_run(name, arguments[1:])
        return _parse_and_run(name, arguments[1:] if name else arguments)
    except OutputError as error:
        if error.is_closed_pipe:
            return error.status
        print(f"elfgpu-tui: cannot write the output: {error}", file=sys.stderr)
        return USAGE
