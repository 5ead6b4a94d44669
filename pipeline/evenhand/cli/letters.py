"""The `letters` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.history import AuditOption, RunOption, load_intact_run
from evenhand.cli.terminal import StoreOption, print_message
from evenhand.pay.letters import DEFAULT_TEMPLATE_PATH

if TYPE_CHECKING:
    from evenhand.pay.letters.writing import LetterCounts

_NOTE_LABELS = {
    "no_category": "without averages, since the worker's category has none",
    "withheld": "without current averages, since few people differ from an earlier run",
    "small_group": "without the average of a group under `min_cell_size`",
}


def _print_template(is_requested: bool) -> None:
    if is_requested:
        typer.echo(DEFAULT_TEMPLATE_PATH.read_bytes(), nl=False)
        raise typer.Exit


def letters(
    output_directory: Annotated[Path, typer.Argument(metavar="DIRECTORY")],
    run_id: RunOption = None,
    audit: AuditOption = None,
    store: StoreOption = None,
    template_path: Annotated[
        Path | None,
        typer.Option(
            "--template", metavar="FILE", help="A Jinja template, in place of the default."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the files that exist.")] = False,
    print_template: Annotated[
        bool,
        typer.Option(
            "--print-template",
            callback=_print_template,
            is_eager=True,
            help="Print the default template, to reword or translate.",
        ),
    ] = False,
) -> None:
    """Write every worker's Article 7 answer as a printable file."""
    from evenhand.pay.letters.writing import INDEX_FILE, write_letters
    from evenhand.reporting.terminal_text import format_count, format_run_label

    run = load_intact_run(store, run_id, audit)
    counts = write_letters(run, output_directory, template_path, force=force)
    print_message(
        f"Wrote {format_count(counts.letter_count, 'letter')} for run {format_run_label(run)} to "
        f"{output_directory}. Give each to its own worker alone."
    )
    print_message("\n".join(_describe_counts(counts, output_directory / INDEX_FILE)))


def _describe_counts(counts: LetterCounts, index_path: Path) -> Iterator[str]:
    for note, label in _NOTE_LABELS.items():
        if count := counts.note_counts[note]:
            yield f"  {count:,} {label}"
    if counts.omission_counts:
        yield f"Without a letter: {counts.omission_counts.total():,}"
        yield from (
            f"  {reason}: {count:,}" for reason, count in counts.omission_counts.most_common()
        )
    yield f"{index_path} gives each id's file, or the reason why it has none."
    if counts.other_file_count:
        yield (
            f"Other HTML files in the directory, which may be outdated letters: "
            f"{counts.other_file_count:,}. Send only the files in the index."
        )
