"""All-or-nothing writing of confidential files into a directory that the user names."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.core.termination import clean_up_on_signal
from evenhand.errors import EvenhandError, SettingsError
from evenhand.storage.files import TEMPORARY_SUFFIX, restrict_permissions

_BACKUP_DIRECTORY = "replaced"
_NAMES_FILE = "names.json"


@contextmanager
def write_files_atomically(
    output_directory: Path, file_names: Collection[str], *, force: bool
) -> Iterator[Path]:
    """Yield a private staging directory, in which the block must create each of `file_names`.

    If the block succeeds, they move to `output_directory` with mode 600. Otherwise that directory
    stays as it was, or absent. An existing file of `file_names` is replaced only with `force`, and
    other files are never touched. An OSError in the block is raised as an EvenhandError.
    """
    with convert_write_errors(output_directory):
        is_new = not os.path.lexists(output_directory)
        # The staging directory must be on the file system of `output_directory`.
        parent_directory = output_directory.parent if is_new else output_directory
        if not parent_directory.is_dir():
            raise SettingsError(f"{parent_directory} is not a directory. Specify another path.")
        _check_conflicts(output_directory, file_names, force)
        with TemporaryDirectory(TEMPORARY_SUFFIX, ".", parent_directory) as temporary_directory:
            staging_directory = Path(temporary_directory, "new")
            staging_directory.mkdir()
            yield staging_directory
            restrict_permissions(staging_directory, group_readable=False)
            if is_new:
                staging_directory.rename(output_directory)
            else:
                _check_conflicts(output_directory, file_names, force)
                _move_files(staging_directory, output_directory, file_names)


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Raise an OSError in the block as an EvenhandError about the file or directory `path`."""
    try:
        yield
    except OSError as error:
        raise EvenhandError(
            f"{path} could not be written: {error.strerror or error}. Close any open file there, "
            "or specify another path."
        ) from None


def require_replaceable(path: Path, *, force: bool) -> None:
    """Raise `SettingsError` if `path` is a directory, or if it exists without `force`."""
    if path.is_dir():
        raise SettingsError(f"{path} is a directory. Move it, or specify another path.")
    if os.path.lexists(path) and not force:
        raise SettingsError(f"{path} exists. Specify another path, or pass --force to replace it.")


def _check_conflicts(output_directory: Path, file_names: Collection[str], force: bool) -> None:
    if output_directory.exists():
        for name in file_names:
            require_replaceable(output_directory / name, force=force)


def _move_files(
    staging_directory: Path, output_directory: Path, file_names: Collection[str]
) -> None:
    """Move `file_names` to `output_directory`. On any exception or signal, undo the moves."""
    backup_directory = staging_directory.with_name(_BACKUP_DIRECTORY)
    backup_directory.mkdir()
    # A cleanup call's arguments must fit on a command line, so the names are in a file.
    staging_directory.with_name(_NAMES_FILE).write_text(json.dumps(list(file_names)))
    with clean_up_on_signal(_undo_moves, staging_directory, output_directory):
        try:
            for name in file_names:
                if os.path.lexists(path := output_directory / name):
                    path.rename(backup_directory / name)
                (staging_directory / name).rename(path)
        except BaseException:
            _undo_moves(staging_directory, output_directory)
            raise


def _undo_moves(staging_directory: Path, output_directory: Path) -> None:
    """Reverse each rename of `_move_files`. It is idempotent, since a signal may repeat it."""
    for name in json.loads(staging_directory.with_name(_NAMES_FILE).read_text()):
        path = output_directory / name
        if not (staging_directory / name).exists():
            path.rename(staging_directory / name)
        if os.path.lexists(backup_path := staging_directory.with_name(_BACKUP_DIRECTORY) / name):
            backup_path.rename(path)
