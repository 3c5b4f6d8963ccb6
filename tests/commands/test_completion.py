"""Each script in its real shell. zsh and fish count as tools of the small tier."""

import shlex
import subprocess

import pytest

from elfgpu_tui.commands import COMMANDS

BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_elfgpu_tui
printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only in its line editor: this presses a key in one, and prints what is offered.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "autoload -U compinit; compinit -uD; source $1"
zpty -w shell 'compadd() { local -a all; [[ " $* " == *\ -[OAD]* ]] || builtin compadd -O all "$@";
  for word in $all; print -r -- "<""offer>$word</>"; builtin compadd "$@" }'
zpty -w shell 'finish() { zle list-choices; print "<""end>" }; zle -N finish; bindkey "^T" finish'
zpty -w shell 'LISTMAX=9999; print "<""ready>"'
zpty -r shell output '*<ready>*'
zpty -n -w shell "$2"$'\C-t'
zpty -r shell output '*<end>*'
zpty -d shell
print -r -- $output | sed -n 's|.*<offer>\(.*\)</>.*|\1|p'
"""


@pytest.fixture(
    params=["bash", *(pytest.param(shell, marks=pytest.mark.small) for shell in ("zsh", "fish"))]
)
def complete(request, cli, tmp_path):
    shell, script, folder = request.param, tmp_path / "script", tmp_path / "work"
    script.write_text(cli("completion", shell).out)
    (folder / "my-folder").mkdir(parents=True)
    (folder / "my-library.so").touch()

    def offered(typed):
        line = f"elfgpu-tui {typed}"
        command = {
            "bash": ["bash", "-c", BASH, "bash", script, *line.split(" ")],
            "zsh": ["zsh", "-fc", ZSH, "zsh", script, line],
            "fish": ["fish", "-Nc", f"source {script}; complete -C {shlex.quote(line)}"],
        }[shell]
        output = subprocess.check_output(command, cwd=folder, text=True, timeout=60)
        return {line.split("\t")[0].rstrip("/=") for line in output.splitlines() if line}

    return offered


def test_the_first_word_is_a_command_or_a_file(complete):
    assert complete("") == {*COMMANDS, "my-folder", "my-library.so"}


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        ("kern", "kernels"),
        ("--dem", "--demo"),
        ("list my-l", "my-library.so"),
        ("list my-library.so --ker", "--kernel"),
        ("list x --kind cu", "cubin"),
        ("kernels x --target gfx95", "gfx950"),
        ("export x -o my", "my-folder"),
        ("export x --forc", "--force"),
        ("archs x --forc", ""),
        ("show x --depth a", "all"),
        ("size x --by tem", "template"),
        ("kernels x --sort s", "shared stack spills"),
        ("diff a b --fail-on t", "targets"),
        ("diff my-library.so my-l", "my-library.so"),
        ("completion ", "bash zsh fish"),
    ],
)
def test_what_is_offered(complete, typed, offers):
    assert complete(typed) == set(offers.split())


def test_an_unknown_shell_is_refused(cli):
    outcome = cli("completion", "csh")
    assert (outcome.status, outcome.out) == (2, "")
    assert "bash" in outcome.err
