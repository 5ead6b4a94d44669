import stat
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand.errors import EvenhandError, SettingsError
from evenhand.reporting.output_directory import write_files_atomically

FILE_NAMES = ["a", "b", "c"]


def write_files(output_directory, force=False, error=None):
    with write_files_atomically(output_directory, FILE_NAMES, force=force) as staging_directory:
        for name in FILE_NAMES:
            (staging_directory / name).write_text("new")
        if error:
            raise error


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_new_directory_and_its_files_are_private(tmp_path):
    write_files(tmp_path / "output")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"output": 0o700, "a": 0o600, "b": 0o600, "c": 0o600}


def test_existing_file_is_replaced_only_with_force_and_other_files_stay(tmp_path):
    for name in ("b", "other"):
        (tmp_path / name).write_text("old")
    with pytest.raises(SettingsError, match=r"b exists.*--force"):
        write_files(tmp_path)
    assert read_files(tmp_path) == {"b": "old", "other": "old"}
    write_files(tmp_path, force=True)
    assert read_files(tmp_path) == dict.fromkeys(FILE_NAMES, "new") | {"other": "old"}


def test_file_that_appears_while_writing_is_not_replaced(tmp_path):
    def write_concurrently():
        with write_files_atomically(tmp_path, ["a"], force=False) as staging_directory:
            (staging_directory / "a").write_text("new")
            (tmp_path / "a").write_text("concurrent")

    with pytest.raises(SettingsError, match="a exists"):
        write_concurrently()
    assert read_files(tmp_path) == {"a": "concurrent"}


def test_symbolic_link_is_replaced_and_its_target_is_unchanged(tmp_path):
    (tmp_path / "target").write_text("old")
    (tmp_path / "a").symlink_to("target")
    write_files(tmp_path, force=True)
    assert read_files(tmp_path) == dict.fromkeys(FILE_NAMES, "new") | {"target": "old"}


def test_invalid_paths_raise_settings_error(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "c").mkdir()
    for path, message in [
        ("file", "file is not a directory"),
        ("absent/output", "absent is not a directory"),
        (".", "c is a directory"),
    ]:
        with pytest.raises(SettingsError, match=message):
            write_files(tmp_path / path, force=True)


@pytest.mark.parametrize("path", [".", "output"])
def test_failed_block_leaves_no_output(tmp_path, path):
    with pytest.raises(EvenhandError, match="No space left"):
        write_files(tmp_path / path, error=OSError(28, "No space left on device"))
    assert read_files(tmp_path) == {}


@pytest.mark.parametrize("rename_count", range(1, 6))
def test_interrupt_after_any_rename_restores_the_earlier_files(tmp_path, monkeypatch, rename_count):
    rename, renamed_paths = Path.rename, []

    def rename_and_interrupt(source, target):
        renamed_paths.append(rename(source, target))
        if len(renamed_paths) == rename_count:
            raise KeyboardInterrupt

    for name in ("a", "c"):
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "rename", rename_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, force=True)
    assert read_files(tmp_path) == {"a": "old", "c": "old"}


def test_signal_between_renames_restores_the_earlier_files(tmp_path):
    script = """
from evenhand.core.termination import install_signal_watcher
install_signal_watcher()
import os, signal, sys, threading
from pathlib import Path
from evenhand.reporting.output_directory import write_files_atomically

def terminate_before_last_rename(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith("new/c"):
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()

sys.addaudithook(terminate_before_last_rename)
with write_files_atomically(Path(sys.argv[1]), "abc", force=True) as staging_directory:
    for name in "abc":
        (staging_directory / name).write_text("new")
"""
    for name in ("a", "c"):
        (tmp_path / name).write_text("old")
    assert subprocess.run([sys.executable, "-c", script, tmp_path], timeout=60).returncode == 143
    assert read_files(tmp_path) == {"a": "old", "c": "old"}
