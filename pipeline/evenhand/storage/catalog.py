"""`audits.duckdb`, which holds only views and can therefore be rebuilt at any time.

A client runs none of Evenhand's code, so each view checks in SQL that the catalog is still where
it was built, and that its files have the size and modification time that they had when hashed.
"""

import hashlib
import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

import duckdb

from evenhand.core.threads import map_on_threads
from evenhand.storage.database import (
    build_parquet_scan,
    connect,
    escape_glob,
    open_cursor,
    quote_literal,
)
from evenhand.storage.files import (
    create_private_directory,
    get_file_signature,
    is_group_readable,
    share_with_group,
    write_atomically,
)
from evenhand.storage.hash_cache import FileHasher, open_hash_cache
from evenhand.storage.inventory import (
    EMPTY_RUN,
    RUNS_DIRECTORY,
    RunEntry,
    list_run_directories,
    read_inventory,
)
from evenhand.storage.store_views import (
    View,
    build_check,
    build_null_columns,
    build_scans,
    build_union,
    build_values,
    check_entries,
    list_views,
)
from evenhand.storage.table_definitions import (
    DEFINITIONS_FILE,
    RUN_KEY_COLUMNS,
    RUN_KEY_NAMES,
    list_stored_tables,
)

CATALOG_FILE = "audits.duckdb"
_CHECKSUM_FILE = ".catalog-stamp"
# If the original store is gone, a view fails before any of its SQL runs, and DuckDB's error gives
# only the name of the first missing file. This is that file.
_LOCATION_FILE = "If the store was moved or copied, run `evenhand runs --store DIR`"
# DuckDB binds and comments one view at a time in each transaction.
_TRANSACTION_COUNT = 4


def is_catalog_current(root: Path, listing_hash: str | None = None) -> bool:
    with suppress(OSError):  # such as a missing file
        checksum = (root / _CHECKSUM_FILE).read_bytes()
        return checksum == _compute_checksum(root, listing_hash or _hash_listing(root))
    return False


def rebuild_catalog(root: Path) -> None:
    """Replace an outdated catalog. It is never written in place: any client blocks a writer."""
    create_private_directory(root / RUNS_DIRECTORY / EMPTY_RUN)
    # Listed before the files are hashed, so that a concurrent change outdates the catalog.
    if is_catalog_current(root, listing_hash := _hash_listing(root)):
        return
    entries, group_readable = read_inventory(root), is_group_readable(root)
    with open_hash_cache(root) as hash_file:
        scripts = [
            ";\n".join(view.build_statements(_build_branches(root, view, entries, hash_file)))
            for view in list_views()
        ]
    with (
        write_atomically(root / CATALOG_FILE, group_readable=group_readable) as temporary_path,
        connect() as database,
    ):
        # This storage version lets every DuckDB client from 1.0 open the file.
        database.execute(
            f"ATTACH {quote_literal(temporary_path)} AS audits "
            "(STORAGE_VERSION 'v1.0.0', RECOVERY_MODE 'no_wal_writes'); "
            f"CREATE SCHEMA audits.{_get_marker_schema(root)}; "
            "SET GLOBAL parquet_metadata_cache = true; SET threads = 1"
        )
        _write_empty_run(database, root)
        _execute_concurrently(database, scripts)
        database.execute("CHECKPOINT audits; DETACH audits")
        (root / f"{CATALOG_FILE}.wal").unlink(missing_ok=True)
    with write_atomically(root / _CHECKSUM_FILE) as temporary_path:
        temporary_path.write_bytes(_compute_checksum(root, listing_hash))


def _execute_concurrently(database: duckdb.DuckDBPyConnection, scripts: Sequence[str]) -> None:
    """Execute the independent `scripts` on the attached catalog."""

    def execute_transaction(index: int) -> None:
        script = ";\n".join(scripts[index::_TRANSACTION_COUNT])
        with open_cursor(database) as cursor:
            # No statement reads a row, so the optimizer only costs time.
            cursor.execute(f"PRAGMA disable_optimizer; USE audits; BEGIN; {script}; COMMIT")

    map_on_threads(execute_transaction, range(_TRANSACTION_COUNT))


def _hash_listing(root: Path) -> str:
    """Hash the name and signature of every run's files."""
    digest = hashlib.sha256()
    for directory in list_run_directories(root):
        digest.update(os.fsencode(directory.name))
        with suppress(OSError):  # the catalog reports an unreadable run as damaged
            digest.update(_describe_files(directory).encode())
    return digest.hexdigest()


def _describe_files(directory: Path) -> str:
    with os.scandir(directory) as files:
        statuses = {file.name: file.stat() for file in files}
    return repr(
        sorted(
            (name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            for name, status in statuses.items()
        )
    )


def _compute_checksum(root: Path, listing_hash: str) -> bytes:
    """Hash everything that determines the catalog's content and permissions."""
    state = (
        (str(root), is_group_readable(root), root.stat().st_gid, listing_hash),
        (version("evenhand"), DEFINITIONS_FILE.read_bytes()),
        (get_file_signature(root / CATALOG_FILE), _describe_files(_get_empty_run(root))),
    )
    return hashlib.sha256(repr(state).encode()).hexdigest().encode()


def _get_empty_run(root: Path) -> Path:
    return root / RUNS_DIRECTORY / EMPTY_RUN


def _write_empty_run(database: duckdb.DuckDBPyConnection, root: Path) -> None:
    directory, group_readable = _get_empty_run(root), is_group_readable(root)
    if group_readable:
        share_with_group(directory, root)
    tables = {f"{table.name}.parquet": table.columns for table in list_stored_tables()}
    tables[_LOCATION_FILE] = ()
    with ExitStack() as stack:
        statements = []
        for name, columns in tables.items():
            nulls = build_null_columns((*RUN_KEY_COLUMNS, *columns))
            writer = write_atomically(directory / name, group_readable=group_readable)
            path = quote_literal(stack.enter_context(writer))
            statements.append(f"COPY (SELECT {nulls} LIMIT 0) TO {path} (FORMAT parquet)")
        _execute_concurrently(database, statements)


def _build_branches(
    root: Path, view: View, entries: Sequence[RunEntry], hash_file: FileHasher
) -> list[str]:
    """Return the guard of `view`, and the query of its rows."""
    checks, intact_entries = check_entries(view, entries, hash_file)
    if intact_entries:
        checks.insert(0, _build_signature_check(root, view, intact_entries))
    scans = [*build_scans(view, intact_entries), _build_new_run_scan(root, view.file_name, entries)]
    rows = f"FROM {build_union(scans)}"
    if view.selection:
        rows += f" WHERE run_id NOT IN ({_build_unselected_ids(root, view, entries)})"
    return [view.build_guard([_build_location_check(root), *checks]), rows]


def _get_marker_schema(root: Path) -> str:
    """Return the name of an empty schema that identifies the catalog under any database name."""
    return f"evenhand_{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"


def _build_location_check(root: Path) -> str:
    catalog = quote_literal(root / CATALOG_FILE)
    source = (
        f"{build_parquet_scan(_get_empty_run(root) / _LOCATION_FILE)} RIGHT JOIN "
        "(SELECT path FROM duckdb_databases() JOIN duckdb_schemas() USING (database_name) "
        f"WHERE schema_name = '{_get_marker_schema(root)}') ON run_id = path"
    )
    # Old clients report the path as it was given, which may be relative.
    relative_path = "'/' || regexp_replace(replace(path, '\\', '/'), '^(\\.\\.?/)+', '')"
    is_original = (
        f"path = {catalog} OR ends_with({quote_literal((root / CATALOG_FILE).as_posix())}, "
        f"{relative_path})"
    )
    message = (
        f"path || ' is a copy of ' || {catalog} || ', and its views would read the original. "
        """Run `evenhand runs --store "' || coalesce(nullif(parse_dirpath(path), ''), '.') || '"`"""
        ", and then reconnect. If this path is a symbolic link, open its target instead.'"
    )
    return build_check(source, f"CASE WHEN NOT ({is_original}) THEN error({message}) END")


def _build_signature_check(root: Path, view: View, entries: Sequence[RunEntry]) -> str:
    files = [entry.path / view.file_name for entry in entries]
    rows = (
        (entry.path.name, entry.audit, entry.snapshot, size, modified_ns // 10**9)
        for entry, (size, modified_ns) in zip(entries, map(get_file_signature, files), strict=True)
    )
    pattern = quote_literal(f"{escape_glob(root / RUNS_DIRECTORY)}/*/{view.file_name}")
    source = (
        f"{build_values(rows, (*RUN_KEY_NAMES, 'bytes', 'seconds'))} "
        f"LEFT JOIN (SELECT filename, size, last_modified FROM read_blob({pattern})) "
        "ON run_id = parse_path(filename)[-2]"
    )
    is_unchanged = "size = bytes::BIGINT AND floor(epoch(last_modified)) = seconds::BIGINT"
    command = shlex.join(["evenhand", "runs", "--store", str(root)])
    message = quote_literal(
        f" may be damaged: {view.file_name} has changed since it was hashed. Run `{command}`, "
        "which checks it and rebuilds this catalog, and then reconnect."
    )
    failure = (
        f"CASE WHEN ({is_unchanged}) IS NOT TRUE THEN error('Run ' || run_id || {message}) END"
    )
    return build_check(source, failure, RUN_KEY_NAMES)


def _build_new_run_scan(
    root: Path, file_name: str, entries: Sequence[RunEntry], columns: str = "* EXCLUDE (filename)"
) -> str:
    """Return a query of the runs that are published while a client keeps this catalog open.

    Without `union_by_name`, DuckDB opens only the first file and those that pass the filter.
    """
    patterns = (
        escape_glob(_get_empty_run(root) / file_name),
        f"{escape_glob(root / RUNS_DIRECTORY)}/*/{file_name}",
    )
    known_ids = quote_literal("/".join(["", *(entry.path.name for entry in entries), ""]))
    return (
        f"SELECT {columns} FROM read_parquet([{', '.join(map(quote_literal, patterns))}]"
        ", filename = true, hive_partitioning = false) "
        f"WHERE NOT contains({known_ids}, '/' || parse_path(filename)[-2] || '/')"
    )


def _build_unselected_ids(root: Path, view: View, entries: Sequence[RunEntry]) -> str:
    """Return a query that applies `view.selection` to the selected `entries` and the new runs."""
    assert view.selection
    names = (*RUN_KEY_NAMES, "started_at", "status")
    candidates = [_build_new_run_scan(root, "runs.parquet", entries, ", ".join(names))]
    if rows := [
        (entry.path.name, entry.audit, entry.snapshot, entry.started_at[:26], entry.status)
        for entry in view.select_entries(entries)
        if entry.audit
    ]:
        candidates.append(
            "SELECT run_id, audit, snapshot::DATE AS snapshot, "
            "started_at::TIMESTAMP AS started_at, "
            f"status FROM {build_values(rows, names)}"
        )
    is_eligible = "status = 'published'" if view.selection.is_published_only else "true"
    return (
        f"SELECT run_id FROM {build_union(candidates)} QUALIFY NOT ({is_eligible}) OR row_number() "
        f"OVER (PARTITION BY {', '.join(view.selection.partition_columns)}, {is_eligible} "
        "ORDER BY snapshot DESC, started_at DESC, run_id DESC) > 1"
    )
