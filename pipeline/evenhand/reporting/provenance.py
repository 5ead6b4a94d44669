"""Content common to every report: subtitle, cautions, privacy note and provenance section."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from evenhand.config.flattening import flatten_settings
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Section, Table
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_date

_FILTER_KEYS = ("include", "exclude")


def build_cautions(context: ReportContext, cautions_by_check: Mapping[str, str]) -> list[str]:
    """Return one caution for each failed check, generic if not in `cautions_by_check`."""
    return [
        cautions_by_check.get(
            check_name, f"The check {check_name} did not pass. Ask the analyst for details."
        )
        for check_name in context.failed_checks
    ]


def get_title(context: ReportContext, default_title: str) -> str:
    """Return the audit file's `title`, or `default_title` if it has none."""
    return context.settings.get("title") or default_title


def format_subtitle(context: ReportContext) -> str:
    """Return the audit's name and the date of its data, or of the audit if the data has none."""
    run_record = context.run_record
    day = format_date(run_record["snapshot"])
    date_text = f"data as of {day}"
    if not run_record["is_dated"]:
        date_text = f"audited on {day} (the data is undated)"
    return f"{run_record['audit']} · {date_text}"


def format_privacy_note(context: ReportContext) -> str:
    if (min_cell_size := context.disclosure.min_cell_size) == 1:
        return "Confidential: this audit hides no small group, so a figure may be one person's."
    return (
        f"“{SUPPRESSED_TEXT.capitalize()}” marks a figure that rests on fewer than "
        f"{min_cell_size} people, or that would give such a figure away by subtraction."
    )


def build_provenance_section(
    context: ReportContext, suppressed_key: str | None = None, filter_keys: Collection[str] = ()
) -> Section:
    """List the run's identifiers and settings, without the value of setting `suppressed_key`.

    `filter_keys` are the dotted keys of further settings that, like `include`, select rows.
    """
    run_record = context.run_record
    identifier_rows = [
        ("Run", run_record["run_id"]),
        ("Started", f"{run_record['started_at']:%Y-%m-%d %H:%M} UTC"),
        ("Evenhand version", run_record["version"]),
        ("Input file", run_record["input_file"]),
        ("SHA-256 of the input", run_record["input_sha256"]),
    ]
    setting_rows = [
        (key, SUPPRESSED_TEXT if key == suppressed_key else text)
        for key, text in _format_settings(context.settings, (*_FILTER_KEYS, *filter_keys))
    ]
    introduction = (
        f"The command “evenhand verify {run_record['run_id'][:8]}” checks the stored run against "
        "its hashes, and computes its tables again."
    )
    tables = [
        Table.from_rows((), identifier_rows, "text"),
        Table.from_rows((), setting_rows, "settings"),
    ]
    return Section("Record and settings", [introduction], tables=tables)


def _format_settings(
    settings: Mapping[str, Any], filter_keys: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the formatted value of each setting that is set."""
    for key, value in flatten_settings(settings, leaf_keys=filter_keys).items():
        # Show only a filter's column names: its values can be ids or personal names.
        if key in filter_keys:
            if value:
                yield key, f"by {', '.join(value)}"
        elif value not in (None, []):
            yield key, _format_setting_value(value)


def _format_setting_value(value: Any) -> str:
    match value:
        case list():
            return ", ".join(map(_format_setting_value, value))
        case dict():
            texts = {key: _format_setting_value(item) for key, item in value.items() if item}
            return " ".join(
                text if key == "column" else f"({key} {text})" for key, text in texts.items()
            )
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.15g}"
    return str(value)
