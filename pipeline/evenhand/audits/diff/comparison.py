"""`evenhand diff`: the differences between two runs, and their cause."""

from collections.abc import Iterator

import duckdb

from evenhand.audits.diff.input_changes import (
    DataChange,
    detect_data_change,
    list_setting_changes,
    list_version_changes,
)
from evenhand.disparate_impact.queries.diff import ImpactRunComparator
from evenhand.disparate_impact.selection.queries import SelectionRunComparator
from evenhand.errors import SettingsError
from evenhand.pay import terms
from evenhand.pay.queries.diff import PayRunComparator
from evenhand.reporting.run_comparison import (
    COUNT_FORMAT,
    CostRecomputer,
    MetricChange,
    RunComparator,
    build_table_scan,
    has_changed,
)
from evenhand.reporting.terminal_text import (
    format_count,
    format_run_label,
    format_table_lines,
    join_lines,
)
from evenhand.storage.database import connect
from evenhand.storage.runs import Run

_COMPARATORS: dict[str, type[RunComparator]] = {
    "pay": PayRunComparator,
    "repair": ImpactRunComparator,
    "selection": SelectionRunComparator,
}


def compare_runs(old_run: Run, new_run: Run, recompute_cost: CostRecomputer | None = None) -> str:
    """Return the comparison of two runs of one audit kind as text.

    If both the data and the settings differ, `recompute_cost` is used to attribute the change.
    """
    old_kind, new_kind = old_run.settings["kind"], new_run.settings["kind"]
    if old_kind != new_kind:
        raise SettingsError(
            f"Run {format_run_label(old_run)} is a {old_kind} audit, and run "
            f"{format_run_label(new_run)} a {new_kind} audit. Select two runs of one kind."
        )
    with connect() as database:
        comparator = _COMPARATORS[old_kind](database, old_run, new_run)
        return join_lines(_generate_lines(comparator, recompute_cost))


def _generate_lines(
    comparator: RunComparator, recompute_cost: CostRecomputer | None
) -> Iterator[str]:
    old_run, new_run = comparator.runs
    labelled_runs = {"old": old_run, "new": new_run}
    setting_changes = list_setting_changes(old_run, new_run)
    version_changes = list_version_changes(old_run, new_run)
    data_change = detect_data_change(comparator, has_same_settings=not setting_changes)
    metric_changes = _list_metric_changes(comparator)
    are_both_published = old_run.status == new_run.status == "published"
    detail_lines = comparator.format_detail_sections() if are_both_published else []
    has_result_changed = old_run.status != new_run.status or (
        are_both_published
        and (
            bool(detail_lines)
            or any(has_changed(change.old_value, change.new_value) for change in metric_changes)
        )
    )

    for label, run in labelled_runs.items():
        yield (
            f"{label.capitalize()}: {format_run_label(run)}, {run.status}, "
            f"from {run.headline['input_file']}"
        )
    yield ""
    yield _describe_cause(
        data_change,
        has_setting_changes=bool(setting_changes),
        changed_packages=[package for package, *_ in version_changes],
        has_result_changed=has_result_changed,
        are_both_published=are_both_published,
    )
    if are_both_published:
        yield from comparator.describe_unit_mismatch()
        has_two_causes = bool(setting_changes) and data_change.differs is not False
        if recompute_cost and has_two_causes and has_result_changed:
            yield from comparator.attribute_change(recompute_cost)

    yield from ("", "Data", *(f"  {line}" for line in data_change.lines))
    yield from ("", "Settings", *_format_input_changes(setting_changes))
    if version_changes:
        yield from ("", "Software", *_format_input_changes(version_changes))
    for label, run in labelled_runs.items():
        if run.status == "blocked":
            yield from ("", f"The {label} run was blocked, so it has no figures")
            yield from _format_blocking_errors(comparator.database, run)
    yield from ("", "Overall", *_format_metric_changes(metric_changes))
    if are_both_published and data_change.differs is not False:
        changed_keys = [key for key, *_ in setting_changes]
        detail_lines = [*comparator.explain_data_change(changed_keys), *detail_lines]
    yield from detail_lines
    if detail_lines and comparator.notice:
        yield from ("", comparator.notice)


def _list_metric_changes(comparator: RunComparator) -> list[MetricChange]:
    """Return the headline metrics that at least one of the runs has."""
    changes = [
        comparator.compare_metric("rows_read", "Rows read", COUNT_FORMAT),
        comparator.compare_metric("rows_set_aside", "Rows set aside", COUNT_FORMAT),
        comparator.compare_metric("headcount", terms.HEADCOUNT, COUNT_FORMAT),
        *comparator.list_metric_changes(),
    ]
    return [change for change in changes if (change.old_value, change.new_value) != (None, None)]


def _format_metric_changes(changes: list[MetricChange]) -> list[str]:
    rows = [
        [
            label,
            metric_format.format_value(old_value),
            metric_format.format_value(new_value),
            metric_format.format_difference(old_value, new_value) if is_comparable else "",
        ]
        for label, metric_format, old_value, new_value, is_comparable in changes
    ]
    return format_table_lines([["", "Old", "New", "Change"], *rows])


def _format_input_changes(changes: list[list[str]]) -> list[str]:
    if not changes:
        return ["  The same."]
    return format_table_lines([["", "Old", "New"], *changes], label_column_count=3)


def _format_blocking_errors(database: duckdb.DuckDBPyConnection, run: Run) -> list[str]:
    errors = database.execute(
        "SELECT kind, column_name, count(row_number) AS row_count "
        f"FROM {build_table_scan(run, 'problems')} WHERE severity = 'error' "
        "GROUP BY ALL ORDER BY row_count DESC, kind, column_name"
    ).fetchall()
    return [
        (f"  column {column_name!r}: {kind}" if column_name else f"  {kind}")
        + (f" ({format_count(row_count, 'row')})" if row_count else "")
        for kind, column_name, row_count in errors
    ]


def _describe_cause(
    data_change: DataChange,
    *,
    has_setting_changes: bool,
    changed_packages: list[str],
    has_result_changed: bool,
    are_both_published: bool,
) -> str:
    """Return the conclusion. It names a sole cause only if no other input can differ."""
    candidates = {
        "the data": data_change.differs,
        "the settings": has_setting_changes,
        "the Evenhand version": "evenhand" in changed_packages,
    }
    causes = [name for name, differs in candidates.items() if differs]
    cause_list = " and ".join(causes)
    caveat = " The data may differ too." if data_change.differs is None else ""
    if not has_result_changed:
        outcome = "No summary figure changed" if are_both_published else "Both runs were blocked"
        if causes:
            return f"{outcome}, despite a change in {cause_list}.{caveat}"
        return f"{outcome}." if caveat else f"{outcome}: the data and the settings are the same."
    if len(causes) == 1 and not caveat:
        return f"Cause: {cause_list} alone."
    if causes:
        return f"Cause: a change in {cause_list}.{caveat}"
    if caveat:
        return "Cause: the file, since the settings and the Evenhand version are the same."
    if changed_packages:
        packages = ", ".join(changed_packages)
        return f"Cause: probably the versions of {packages}. Nothing else differs."
    return "The figures differ for no known cause. Check both runs with `evenhand verify`."
