"""File hashing, permissions, and writes that a crash cannot leave incomplete."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

TEMPORARY_SUFFIX = ".unfinished"


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_file_signature(path: Path) -> tuple[int, int]:
    """Return the size and the modification time of `path`, in bytes and nanoseconds."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class ExportFile:
    """An export, with its hash and the signature that it had before it was hashed."""

    path: Path
    signature: tuple[int, int]
    sha256: str

    @classmethod
    def from_path(cls, path: Path) -> ExportFile:
        return cls(path, get_file_signature(path), compute_sha256(path))

    def has_changed(self) -> bool:
        return get_file_signature(self.path) != self.signature


def set_permissions(path: Path, *, group_readable: bool = False) -> None:
    """Make a file or a directory accessible to its owner alone, or also readable by its group."""
    mode = (0o750 if group_readable else 0o700) & (0o777 if path.is_dir() else 0o666)
    # chmod always updates the change time, and the hash cache skips a recently changed file.
    if stat.S_IMODE(path.stat().st_mode) != mode:
        path.chmod(mode)


def share_with_group(path: Path, directory: Path) -> None:
    """Make `path` readable by the group of `directory`, which may not be the user's primary one."""
    if path.stat().st_gid != (group_id := directory.stat().st_gid):
        os.chown(path, -1, group_id)
    set_permissions(path, group_readable=True)


def is_group_readable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IRGRP)


def create_private_directory(path: Path) -> None:
    """Create `path` and its missing parents for the owner alone. Existing ones are not changed."""
    if not path.parent.exists():
        create_private_directory(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def write_atomically(path: Path, *, group_readable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` as a private file if the block succeeds.

    The temporary path is in a directory that only the owner can enter. Whatever the umask, no
    other user can open the file, or any other file that the writer creates beside it.
    """
    with TemporaryDirectory(TEMPORARY_SUFFIX, ".", path.parent) as directory:
        temporary_path = Path(directory) / path.name
        yield temporary_path
        if group_readable:
            share_with_group(temporary_path, path.parent)
        else:
            set_permissions(temporary_path)
        temporary_path.replace(path)


def restrict_permissions(directory: Path, *, group_readable: bool) -> None:
    """Apply `set_permissions` to the files of `directory`, and then to `directory`."""
    for path in (*directory.iterdir(), directory):
        set_permissions(path, group_readable=group_readable)


def sync_to_disk(path: Path) -> None:
    """Call fsync on a file or a directory, so that it survives a power failure."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
