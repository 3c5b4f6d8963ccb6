"""What holds for all commands alike."""

import re

import pytest

from tests.support import DEMO, fixture, renamed

OLD, NEW = fixture("diff.old.fatbin"), fixture("diff.new.fatbin")
HOSTILE = "\x1b]0;x\x07\r\u202e\x9b\x7f[/]"

# Keys may be added, but never renamed or removed. A dot leads into the first row of a list.
JSON_KEYS = [
    (["archs", DEMO], "targets"),
    (["export", DEMO, "-o", "out"], "files.file files.address files.path files.sha256"),
    (
        ["check", DEMO, "--gpu", "H100"],
        "results.gpu results.verdict results.containers.file results.containers.address "
        "results.containers.how results.containers.image results.containers.reason",
    ),
    (["size", DEMO], "file_bytes rows.name rows.stored_bytes rows.bytes"),
    (
        ["diff", OLD, NEW],
        "targets_added targets_removed kernels_added kernels_removed "
        "kernels_changed.name kernels_changed.target kernels_changed.changes",
    ),
    (["find", DEMO, "saxpy"], "hits.file hits.address hits.kind hits.name hits.target hits.field"),
    (
        [DEMO],
        "toolkits targets.target targets.images targets.kernels targets.containers "
        "targets.stored_bytes targets.bytes",
    ),
    (["explain", "spill"], "entries.term entries.text"),
    (["devices"], "driver_version cuda_version devices"),
]


def key_paths(value, prefix=""):
    if isinstance(value, list) and value:
        yield from key_paths(value[0], prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            yield from key_paths(inner, f"{prefix}{key}.")


@pytest.mark.parametrize(
    ("arguments", "keys"), JSON_KEYS, ids=[keys.split()[0] for _, keys in JSON_KEYS]
)
def test_the_json_keys(cli, tmp_path, monkeypatch, arguments, keys):
    """Those of list, kernels and show are with their other tests."""
    monkeypatch.chdir(tmp_path)
    answer = cli(*arguments, "--json").json
    assert (answer["schema"], answer["problems"]) == (1, [])
    assert set(keys.split()) - set(key_paths(answer)) == set()


@pytest.mark.parametrize(
    "command",
    [
        "FILE",
        "list FILE FILE",
        "kernels FILE",
        "kernels FILE --json",
        "kernels FILE --csv",
        "show FILE --depth all",
        "show FILE --depth 3 --json",
        "size FILE --by kernel",
        "check FILE --gpu sm_75 --verbose",
        "diff FILE CLEAN",
        "find FILE ;x",
    ],
)
def test_names_from_a_file_do_not_act_on_the_terminal(cli, tmp_path, command):
    path, name = tmp_path / f"file{HOSTILE}".replace("/", ""), b"_Z11local_arrayPii"
    path.write_bytes(renamed("sm_90.cubin", name, HOSTILE.encode().ljust(len(name), b"_")))
    files = {"FILE": path, "CLEAN": fixture("sm_90.cubin")}
    outcome = cli(*(files.get(word, word) for word in command.split()))
    assert outcome.status in (0, 1)
    assert "]0;x" in outcome.out + outcome.err
    assert "".join(re.split("[\t\n]", outcome.out + outcome.err)).isprintable()


def test_json_gives_such_a_name_back_unchanged(cli, tmp_path):
    name = HOSTILE.encode().ljust(18, b"_")
    (path := tmp_path / "a").write_bytes(renamed("sm_90.cubin", b"_Z11local_arrayPii", name))
    assert name.decode() in [row["name"] for row in cli("kernels", path, "--json").json["kernels"]]


def test_what_was_typed_does_not_act_on_the_terminal_either(cli):
    for arguments in ([DEMO, HOSTILE], [HOSTILE], [DEMO, f"--{HOSTILE}"]):
        message = cli("show", *arguments).err
        assert "]0;x" in message
        assert message[:-1].isprintable()
