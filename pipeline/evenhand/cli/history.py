"""The commands that read stored runs."""

import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evenhand.cli.terminal import StoreOption, print_message
from evenhand.errors import EvenhandError, SettingsError
from evenhand.reporting.text_table import format_text_table

if TYPE_CHECKING:
    from evenhand.storage.inventory import RunEntry
    from evenhand.storage.runs import Run
    from evenhand.storage.store import Store

RunOption = Annotated[
    str | None,
    typer.Option("--run", metavar="RUN", help="A run's id, or its start. Default: the latest."),
]
AuditOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this audit.")]


def open_store(store_path: Path | None) -> Store:
    from evenhand.storage.store import Store

    return Store.open(store_path)


def load_intact_run(store_path: Path | None, run_id: str | None, audit_name: str | None) -> Run:
    """Return the selected run after checking its tables' hashes, since payroll acts on them."""
    store = open_store(store_path)
    run = store.get_run(run_id) if run_id else store.get_latest_run(audit_name)
    run.require_intact_tables()
    return run


def format_run_list(store: Store, entries: list[RunEntry]) -> str:
    """Return a table with one row for each of `entries`, then a paragraph for each damaged run."""
    from evenhand.cli.summary import SUMMARY_FORMATTERS
    from evenhand.storage.hash_cache import open_hash_cache

    with open_hash_cache(store.root) as hash_file:
        errors = [entry.find_error(hash_file) for entry in entries]
    header = ("run", "audit", "snapshot", "started (UTC)", "status", "rows", "result")
    rows: list[Sequence[object]] = [header]
    for entry, error in zip(entries, errors, strict=True):
        results: Sequence[object] = ("damaged", None, None)
        if (run := entry.run) and not error:
            result = SUMMARY_FORMATTERS[run.settings["kind"]].format_result(run)
            results = (run.status, run.headline["rows_read"], result)
        started_at = entry.started_at[:19].replace("T", " ")
        rows.append((entry.path.name[:8], entry.audit, entry.snapshot, started_at, *results))
    table = format_text_table(rows, [name == "rows" for name in header])
    return "\n\n".join([table, *map(str, filter(None, errors))])


def runs(store: StoreOption = None, audit: AuditOption = None) -> None:
    """List the runs, oldest snapshot first, and mark the damaged ones."""
    opened = open_store(store)
    print_message(format_run_list(opened, opened.read_inventory(audit)))


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY")],
    store: StoreOption = None,
    output_format: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
    is_raw: Annotated[
        bool, typer.Option("--raw", help="With --format csv: do not escape formulas in text cells.")
    ] = False,
) -> None:
    """Query the views. SHOW TABLES lists them."""
    import duckdb

    from evenhand.cli.query_results import print_query_result
    from evenhand.storage.runs import DAMAGE_MESSAGE_PATTERN

    if not query.strip("; \t\n"):
        raise SettingsError("The query is empty. Try: evenhand sql 'FROM latest_runs'")
    if is_raw and output_format != "csv":
        raise SettingsError(f"--raw requires --format csv; got --format {output_format}.")
    if sys.platform != "win32":
        # Exit without an error message when the reader closes the pipe, as `head` does.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        print_query_result(open_store(store).execute_query(query), output_format, is_raw=is_raw)
    except duckdb.Error as error:
        if damage := DAMAGE_MESSAGE_PATTERN.search(str(error)):
            raise EvenhandError(damage[0]) from None
        raise SettingsError(f"The query failed. {error}") from None


def explain(
    person_id: Annotated[str, typer.Argument(metavar="ID")],
    run_id: RunOption = None,
    audit: AuditOption = None,
    store: StoreOption = None,
    worker_only: Annotated[
        bool, typer.Option("--worker", help="Only the answer that the worker may be handed.")
    ] = False,
) -> None:
    """Explain one person's adjustment, step by step."""
    from evenhand.pay.queries.explanation import explain_adjustment

    run = load_intact_run(store, run_id, audit)
    print_message(explain_adjustment(run, person_id, worker_only=worker_only))


def diff(
    old_run_id: Annotated[str, typer.Argument(metavar="RUN")],
    new_run_id: Annotated[str, typer.Argument(metavar="RUN")],
    store: StoreOption = None,
) -> None:
    """Show what changed between two runs, why, and how much of the raises was paid."""
    from evenhand.audits.diff.comparison import compare_runs

    run_store = open_store(store)

    def recompute_run_cost(run: Run, settings: dict[str, Any]) -> float | None:
        # This import loads pandas, and most comparisons recompute nothing.
        from evenhand.audits.verification import recompute_cost

        return recompute_cost(run_store, run, settings)

    old_run, new_run = run_store.get_run(old_run_id), run_store.get_run(new_run_id)
    for run in (old_run, new_run):
        run.require_intact_tables()
    print_message(compare_runs(old_run, new_run, recompute_run_cost))
