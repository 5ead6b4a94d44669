"""The `evenhand` command. Subcommands import their dependencies lazily, to start faster."""

import gc
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from evenhand.cli import audits, export, history, init, letters, maintenance, offer, ui
from evenhand.cli.terminal import print_error
from evenhand.core.termination import clean_up_on_signal
from evenhand.errors import EvenhandError
from evenhand.orchestration.recovery import remove_unfinished_files


def _add_store_cleanup(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command`, so that a signal leaves no unfinished file in its store."""

    @wraps(command)
    def run_command(**options: Any) -> None:
        with clean_up_on_signal(remove_unfinished_files, options.get("store")):
            command(**options)

    return run_command


app = typer.Typer(
    help="Pay equity and disparate impact audits. Start with `evenhand demo`.",
    epilog="Exit status: 0 done, 1 the data failed its checks, 2 a wrong call or audit file, "
    "3 anything else, 130 Ctrl+C, 143 SIGTERM.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    audits.demo,
    init.init,
    audits.check,
    audits.run,
    ui.ui,
    history.runs,
    history.sql,
    history.explain,
    offer.offer,
    export.export,
    letters.letters,
    history.diff,
    maintenance.verify,
    maintenance.delete,
):
    app.command()(_add_store_cleanup(command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"evenhand {version('evenhand')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line, converting exceptions to messages and exit statuses."""
    # Importing Dagster and pandas allocates millions of long-lived objects, and few cycles.
    gc.set_threshold(1_000_000)
    try:
        app()
    except EvenhandError as error:
        print_error(str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        if os.environ.get("EVENHAND_DEBUG"):
            raise
        hint = "" if isinstance(error, OSError) else " Set EVENHAND_DEBUG=1 for details."
        print_error(f"{type(error).__name__}: {error}.{hint}")
        sys.exit(EvenhandError.exit_status)
    finally:
        # Exclude those objects from the garbage collection at interpreter exit.
        gc.freeze()
