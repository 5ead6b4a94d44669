"""Differences between the inputs of two runs: settings, data and software versions."""

import json
from dataclasses import dataclass
from typing import Any

from evenhand.audits.config_loading import parse_audit_config
from evenhand.config.flattening import flatten_settings
from evenhand.errors import SettingsError
from evenhand.reporting.run_comparison import RunComparator, build_input_cell_list, build_table_scan
from evenhand.reporting.terminal_text import format_count
from evenhand.storage.runs import INPUT_FILE, Run


@dataclass(frozen=True)
class DataChange:
    """Whether the input data of two runs differs, and the lines that describe how."""

    differs: bool | None  # None if the stored columns do not determine it
    lines: list[str]


def list_version_changes(old_run: Run, new_run: Run) -> list[list[str]]:
    """Return [package, old version, new version] for each package whose version differs."""
    return [
        [package, old_version, new_run.versions[package]]
        for package, old_version in old_run.versions.items()
        if new_run.versions.get(package, old_version) != old_version
    ]


def list_setting_changes(old_run: Run, new_run: Run) -> list[list[str]]:
    """Return [key, old value, new value] for each changed setting other than `name`."""
    old_settings, new_settings = (
        flatten_settings(_upgrade_settings(run)) for run in (old_run, new_run)
    )
    changes = [
        [key, _format_setting(old_settings.get(key)), _format_setting(new_settings.get(key))]
        for key in old_settings | new_settings
        if key != "name" and old_settings.get(key) != new_settings.get(key)
    ]
    # The first two groups are A and B of every gap, so their order affects the results.
    old_order, new_order = (list(run.settings.get("groups", ())) for run in (old_run, new_run))
    if old_order != new_order and sorted(old_order) == sorted(new_order):
        changes.append(["groups (order)", _format_setting(old_order), _format_setting(new_order)])
    return changes


def _upgrade_settings(run: Run) -> dict[str, Any]:
    """Return the settings with the defaults of keys added since, so that those are no change."""
    try:
        config = parse_audit_config(run.settings | {"input": INPUT_FILE}, run.run_id)
    except SettingsError:
        return run.settings
    return config.dump_result_settings()


def _format_setting(value: Any) -> str:
    if value is None or value == []:
        return "not set"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_setting, value))}]"
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def detect_data_change(comparator: RunComparator, has_same_settings: bool) -> DataChange:
    """Compare the stored inputs as multisets of rows, over the columns that both runs read."""
    old_run, new_run = comparator.runs
    if old_run.input_sha256 and old_run.input_sha256 == new_run.input_sha256:
        return DataChange(False, ["The same file, byte for byte."])
    if not all(INPUT_FILE in run.files for run in comparator.runs):
        return DataChange(None, ["The files differ. One was unreadable, so no rows are compared."])
    common_columns = [name for name in old_run.input_columns if name in new_run.input_columns]
    if not common_columns:
        return DataChange(None, ["The files differ, and the runs read no column in common."])
    removed_count, added_count = comparator.count_unmatched_rows(
        lambda run: (
            f"SELECT {build_input_cell_list(run, common_columns)} "
            f"FROM {build_table_scan(run, 'input')}"
        )
    )
    if not removed_count and not added_count:
        if unshared_columns := sorted({*old_run.input_columns} ^ {*new_run.input_columns}):
            lines = [
                "The columns that both runs read hold the same rows.",
                f"Only one run read {', '.join(unshared_columns)}, so a change there cannot be "
                "seen.",
            ]
            return DataChange(None, lines)
        return DataChange(False, ["The same rows. Only their order, or what is not read, differs."])
    are_both_published = old_run.status == new_run.status == "published"
    if are_both_published and has_same_settings and comparator.has_equal_parsed_rows():
        return DataChange(False, ["The same rows, with some cells typed in another way."])
    removed_rows = format_count(removed_count, "row")
    line = f"{removed_rows} only in the old data, and {added_count:,} only in the new."
    return DataChange(True, [line])
