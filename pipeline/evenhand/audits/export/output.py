"""What every export needs: a database that spills privately, and an atomic output file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from evenhand.errors import SettingsError
from evenhand.reporting.output_directory import convert_write_errors
from evenhand.reporting.terminal_text import format_run_label, require_published
from evenhand.storage.database import MEMORY_LIMIT, quote_literal
from evenhand.storage.files import sync_to_disk, write_atomically
from evenhand.storage.runs import Run


def require_raises(run: Run, feature: str) -> None:
    """Raise `SettingsError` unless `run` is a published pay run, which `feature` needs."""
    require_published(run)
    if (kind := run.settings["kind"]) != "pay":
        raise SettingsError(
            f"{feature} needs a pay audit, and run {format_run_label(run)} is a {kind} audit. "
            "Export it to an .xlsx file, or use `evenhand sql --format csv`."
        )


@contextmanager
def write_output_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path in a private directory. It replaces `path` if the block succeeds."""
    if not path.parent.is_dir():
        raise SettingsError(
            f"{path.parent} is not a directory. Specify a file in an existing directory."
        )
    with convert_write_errors(path), write_atomically(path) as temporary_path:
        yield temporary_path
        sync_to_disk(temporary_path)


@contextmanager
def connect_with_spill(run: Run, private_directory: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open the views of `run`. Sorts and joins over the memory limit use `private_directory`."""
    with TemporaryDirectory(dir=private_directory) as spill_directory, run.connect() as database:
        database.execute(
            f"SET temp_directory = {quote_literal(spill_directory)}; "
            f"SET memory_limit = '{MEMORY_LIMIT}'"
        )
        try:
            yield database
        except duckdb.IOException as error:
            raise OSError(str(error)) from None
