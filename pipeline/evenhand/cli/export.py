"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.history import AuditOption, RunOption, load_intact_run
from evenhand.cli.terminal import StoreOption, print_message
from evenhand.errors import SettingsError


def export(
    output_path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="FILE.xlsx, FILE.csv, or a directory with --split-by."),
    ],
    split_column: Annotated[
        str | None,
        typer.Option(
            "--split-by", metavar="COLUMN", help="Write a workbook for each manager or unit."
        ),
    ] = None,
    run_id: RunOption = None,
    audit: AuditOption = None,
    store: StoreOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    is_raw: Annotated[
        bool, typer.Option("--raw", help="With FILE.csv: do not escape formulas in text cells.")
    ] = False,
) -> None:
    """Write the confidential workbook, the raises as CSV, or a workbook for each manager."""
    from evenhand.audits.export.raises_csv import export_raises_csv
    from evenhand.audits.export.split_workbooks import export_split_workbooks
    from evenhand.audits.export.workbook import export_workbook
    from evenhand.reporting.output_directory import require_replaceable
    from evenhand.reporting.terminal_text import format_count

    suffix = output_path.suffix.lower()
    is_file = suffix in (".xlsx", ".csv")
    if is_file and split_column is not None:
        raise SettingsError(f"--split-by needs a directory; got the file name {output_path}.")
    if not is_file and split_column is None:
        raise SettingsError(
            f"{output_path} does not end in .xlsx or .csv. Specify such a file, or pass "
            "--split-by COLUMN to write a directory of workbooks."
        )
    if is_raw and suffix != ".csv":
        raise SettingsError(f"--raw requires a .csv file; got {output_path}.")
    if is_file:
        require_replaceable(output_path, force=force)
    run = load_intact_run(store, run_id, audit)
    message = f"Wrote {output_path}. Keep it confidential."
    if split_column is not None:
        count, notes = export_split_workbooks(run, output_path, split_column, force=force)
        message = f"Wrote {format_count(count, 'confidential workbook')} to {output_path}."
    elif suffix == ".csv":
        notes = export_raises_csv(run, output_path, is_raw=is_raw)
    else:
        notes = export_workbook(run, output_path)
    for line in (*notes, message):
        print_message(line)
