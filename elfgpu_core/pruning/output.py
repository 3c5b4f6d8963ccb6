"""Writes the copy beside its place, reads it again, and only then gives it its name."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from elfgpu_core.errors import UsageError, WriteError
from elfgpu_core.pruning.copying import write_new
from elfgpu_core.pruning.plans import FilePlan, Plan
from elfgpu_core.pruning.refusals import DamagedInput
from elfgpu_core.storage.disk import file_key

Progress = Callable[[str, int, int], None]


class PrunedFile(NamedTuple):
    file: str  # the input
    path: str  # its copy
    old_bytes: int
    new_bytes: int
    images_kept: int
    images_dropped: int


def destination(source: str, output: str, force: bool) -> str:
    """The path of the copy. As with `cp`, a file that is sent to a folder keeps its name."""
    if not output:
        raise UsageError("the name of the output is empty")
    is_folder = os.path.isdir(source)
    if not is_folder and (os.path.isdir(output) or output.endswith(("/", os.sep))):
        output = os.path.join(output, os.path.basename(source))
    real_source, real_output = Path(os.path.realpath(source)), Path(os.path.realpath(output))
    if file_key(source) == file_key(output):
        raise UsageError(f"{output} is the input, which is never changed: choose another name")
    if real_source.is_relative_to(real_output) or real_output.is_relative_to(real_source):
        raise UsageError(f"{output} and the input lie in one another: choose another place")
    if os.path.lexists(output):
        _refuse_to_replace(source, output, force)
    return os.fspath(Path(output))


def _refuse_to_replace(source: str, output: str, force: bool) -> None:
    is_folder = os.path.isdir(source)
    if not (
        os.path.isdir(output) if is_folder else os.path.isfile(output) or os.path.islink(output)
    ):
        raise UsageError(
            f"{output} exists, and is not a {'folder' if is_folder else 'regular file'}"
        )
    # The copy takes the folder's place in one step, which the system or a shell would not follow.
    is_current = file_key(output) == file_key(os.curdir)
    if is_folder and (is_current or os.path.ismount(os.path.realpath(output))):
        raise UsageError(
            f"{output} {'is the current folder' if is_current else 'is a mount point'}, and "
            f"can't be replaced: name a new folder, such as {os.path.join(output, 'pruned')}"
        )
    if not force and not (is_folder and not os.listdir(output)):
        raise UsageError(f"{output} exists already; --force replaces it")
    # A mistyped name must not cost a folder of other files.
    for path in Path(output).rglob("*") if is_folder else ():
        if not os.path.lexists(Path(source, path.relative_to(output))):
            raise UsageError(
                f"{output} is no earlier copy of {source}, since it holds {path}; "
                "choose another folder, or delete it yourself"
            )


def _write_file(plan: Plan, file: FilePlan, path: str, progress: Progress) -> None:
    if content := file.content:
        doing = f"Writing {file.part.title}"
        write_new(content, path, plan.jobs, lambda done: progress(doing, done, content.size))
    elif file.members:
        from elfgpu_core.pruning.wheel import write_zip

        write_zip(file.part.file, path, file.members, progress)
    else:
        shutil.copyfile(file.part.file, path)
    shutil.copymode(file.part.file, path)
    if file.changes.hosts:
        from elfgpu_core.pruning.verification import verify

        progress(f"Checking the copy of {file.part.title}", 0, 0)
        verify(plan, file, path)


def _write_folder(plan: Plan, source: str, folder: str, progress: Progress) -> None:
    from elfgpu_core.pruning.wheel import is_record, pieces_of, updated_records

    changed = {file_key(file.part.file): file for file in plan.files if file.changes.hosts}
    copies: dict[object, str] = {}
    records: dict[str, bytes] = {}

    def new_content(relative: str) -> Iterator[bytes] | None:
        key = file_key(os.path.join(source, relative))
        return pieces_of(open(copies[key], "rb")) if key in changed else None

    def copy(old: str, new: str) -> None:
        key, relative = file_key(old), Path(old).relative_to(source).as_posix()
        progress(f"Copying {relative}", 0, 0)
        if is_record(relative) and os.path.isfile(old):
            records[relative] = Path(old).read_bytes()
            Path(new).touch()  # now, since its folder may become read-only
        elif key in copies:
            os.link(copies[key], new)  # hard links stay one file
        elif key in changed:
            _write_file(plan, changed[key], new, progress)
        elif os.path.isfile(old):
            shutil.copy2(old, new)
        else:
            raise UsageError(f"{old} is a pipe, socket or device, which can't be copied")
        copies[key] = new

    shutil.copytree(source, folder, symlinks=True, copy_function=copy, dirs_exist_ok=True)
    for relative, record in updated_records(records, new_content).items():
        Path(folder, relative).write_bytes(record)
        shutil.copymode(Path(source, relative), Path(folder, relative))


def _remove(folder: str) -> None:
    """`TemporaryDirectory` unlocks read-only folders too, but also what their links lead to."""
    if os.path.isdir(folder):
        for inner, _, _ in os.walk(folder):
            with suppress(OSError):
                os.chmod(inner, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _replace_folder(copy: str, output: str) -> None:
    """All three names are in one folder: a read-only one can't be moved to another."""
    if not os.path.lexists(output):
        return os.rename(copy, output)
    put_aside = f"{copy}.old"
    try:
        os.rename(output, put_aside)
        os.rename(copy, output)
    finally:
        if not os.path.lexists(output):
            os.rename(put_aside, output)
        _remove(put_aside)


def write(
    plan: Plan, source: str, output: str, force: bool = False, progress: Progress | None = None
) -> list[PrunedFile]:
    """`source` is the one file or folder that the plan's binary was opened on."""
    output, is_folder = destination(source, output, force), os.path.isdir(source)
    tell = progress or (lambda *_: None)
    try:
        # A link to a folder is followed, as it may lead to the disk that has room.
        folder, name = os.path.split(os.path.realpath(output) if is_folder else output)
        os.makedirs(folder := folder or os.curdir, exist_ok=True)
        scratch = tempfile.mkdtemp(".part", ".", folder)
        try:
            copy = scratch if is_folder else os.path.join(scratch, "new")
            if is_folder:
                _write_folder(plan, source, copy, tell)
            else:
                _write_file(plan, plan.files[0], copy, tell)
            if changes := plan.binary.changes():
                raise DamagedInput(str(changes[0]))
            destination(source, output, force)  # it may have appeared in the meantime
            publish = _replace_folder if is_folder else os.replace
            publish(copy, os.path.join(folder, name))
        finally:
            _remove(scratch)
    except shutil.Error as failure:
        raise WriteError(f"{output}: cannot write: {failure.args[0][0][2]}") from None
    except OSError as error:
        raise WriteError(f"{output}: cannot write: {error.strerror or error}") from None
    return [_row(file, source, output) for file in plan.files if os.path.isfile(file.part.file)]


def _row(file: FilePlan, source: str, output: str) -> PrunedFile:
    old = file.part.file
    path = os.path.join(output, os.path.relpath(old, source)) if os.path.isdir(source) else output
    old_bytes = os.path.getsize(old)
    new_bytes = os.path.getsize(path) if file.changes.hosts else old_bytes
    return PrunedFile(old, path, old_bytes, new_bytes, file.images_kept, file.images_dropped)
