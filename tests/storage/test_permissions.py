"""Whatever the umask, no other user can reach a file that holds pay."""

import os
import stat
import tempfile
from pathlib import Path

import pytest
from command_line import run_command
from helpers import TWO_JOBS, run_audit_with_catalog, write_audit

from evenhand.execution import publication
from evenhand.execution.backends import open_parquet_backend
from evenhand.storage.files import write_atomically
from evenhand.storage.store import Store

GROUP, OTHERS = 0o070, 0o007


@pytest.fixture(params=[0o000, 0o077], ids=["umask_000", "umask_077"])
def umask(request):
    original_umask = os.umask(request.param)
    yield request.param
    assert os.umask(original_umask) == request.param


def list_accessible_paths(directory, mask):
    """Return the paths under `directory` that the permission bits in `mask` give access to."""
    paths = set()
    for path in directory.iterdir():
        if path.lstat().st_mode & mask:
            paths |= {path, *(list_accessible_paths(path, mask) if path.is_dir() else ())}
    return paths


@pytest.mark.parametrize(
    ("umask", "readable_by"),
    [(0o000, "owner"), (0o000, "group"), (0o077, "group")],
    indirect=["umask"],
)
def test_commands_expose_only_what_readable_by_allows(tmp_path, monkeypatch, umask, readable_by):
    audit_file = write_audit(tmp_path / "input", TWO_JOBS, shuffles=19, readable_by=readable_by)
    (output_directory := tmp_path / "output").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(output_directory))
    root, exposed_paths, calls = output_directory / "results", set(), []
    copy_published_table = publication.copy_published_table

    def copy_and_inspect(*arguments):
        copy_published_table(*arguments)
        calls.append(arguments)
        exposed_paths.update(list_accessible_paths(output_directory, GROUP))
        assert not list_accessible_paths(output_directory, OTHERS)

    # `run`, `check` and `verify` each call this while their scratch files exist.
    monkeypatch.setattr(publication, "copy_published_table", copy_and_inspect)
    monkeypatch.setenv("EVENHAND_STORE", str(root))
    for command in (["run", audit_file], ["check", audit_file], ["verify"]):
        calls.clear()
        run_command(*command)
        assert calls
    run_command("export", output_directory / "raises.xlsx")
    assert list(root.glob("builds/*/*/*/raw_records/*.parquet"))
    assert not list_accessible_paths(output_directory, OTHERS)

    expected = set()
    if readable_by == "group":
        expected = {root, root / "store.json", root / "audits.duckdb", *root.glob("runs/**")}
    exposed_paths |= list_accessible_paths(output_directory, GROUP)
    assert exposed_paths - {root / ".hash-cache.json"} == expected
    for path in expected:
        assert stat.S_IMODE(path.stat().st_mode) == (0o750 if path.is_dir() else 0o640), path


def test_shared_run_belongs_to_the_group_of_the_store(tmp_path):
    other_groups = {54321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not other_groups:
        pytest.skip("the user has no supplementary group")
    root = Store.open(tmp_path / "results", create=True).root
    os.chown(root, -1, group_id := min(other_groups))
    run_audit_with_catalog(tmp_path, TWO_JOBS, readable_by="group")
    assert {path.stat().st_gid for path in list_accessible_paths(root, GROUP)} == {group_id}


def test_spill_directory_is_inside_the_private_staging_directory(tmp_path, umask):
    store = Store.open(tmp_path / "results", create=True)
    store.root.chmod(0o750)
    with (
        store.create_staging_directory("run") as directory,
        open_parquet_backend(directory) as backend,
    ):
        [(path,)] = backend.database.sql("SELECT current_setting('temp_directory')").fetchall()
        assert Path(path).parent == directory
        assert not list_accessible_paths(store.root, GROUP | OTHERS)


def test_atomic_write_is_private_throughout_and_leaves_nothing_on_failure(tmp_path, umask):
    path = tmp_path / "pay.txt"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("first")
        assert not list_accessible_paths(tmp_path, GROUP | OTHERS)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(FileNotFoundError), write_atomically(path):
        pass
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "first")
