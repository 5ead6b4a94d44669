"""Parses and validates the group columns, and orders the groups with A and B first."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from evenhand.core.segments import BoolArray, IntArray
from evenhand.ingestion.labels import EncodedColumn, join_columns
from evenhand.pay.config import DEFAULT_GROUP_LABELS, AdjustmentConfig
from evenhand.pay.validation.categories import take_by_category
from evenhand.validation.checks import Violation
from evenhand.validation.exclusions import ColumnReader, ValidationResult, unite_sets
from evenhand.validation.near_duplicates import reject_near_duplicate_labels
from evenhand.validation.validator import SchemaValidator

CHECK = "group_columns"
MAX_GROUP_COUNT = 100
_MAX_LISTED_LABELS = 20

# Maps the name of each group to its labels in the input.
type GroupLabels = Mapping[str, Sequence[str]]


def read_group_columns(
    read_column: ColumnReader, config: AdjustmentConfig, result: ValidationResult
) -> dict[str, EncodedColumn]:
    """Encode each group column, and exclude the rows that match `ignore_groups`."""
    columns = {name: EncodedColumn.from_series(read_column(name)) for name in config.columns.group}
    if config.ignore_groups:
        for encoded in columns.values():
            ignored = encoded.match_rows(config.ignore_groups)
            result.exclude_rows(ignored, "listed in `ignore_groups`")
    return columns


def assign_groups_to_columns(
    columns: Mapping[str, EncodedColumn], config: AdjustmentConfig, result: ValidationResult
) -> dict[str, GroupLabels]:
    """Return the groups that each column encodes, or none if its labels are the group names."""
    if config.groups and len(columns) == 1:
        return dict.fromkeys(columns, config.groups)
    candidates: GroupLabels = config.groups or DEFAULT_GROUP_LABELS
    matched = {}
    for column, encoded in columns.items():
        present = encoded.find_present_labels(result.included)
        names = {
            name
            for name, labels in candidates.items()
            if (encoded.match_labels(labels) & present).any()
        }
        found = result.resolve_fact(f"groups in {column}", unite_sets, names)
        matched[column] = [name for name in candidates if name in found]
    if not config.groups:
        return {
            column: DEFAULT_GROUP_LABELS
            if len(matched[column]) == len(DEFAULT_GROUP_LABELS)
            else {}
            for column in columns
        }
    # M may mean men in one column and married in another, so each group is assigned only to the
    # column that matches the most groups.
    assigned: dict[str, GroupLabels] = {}
    unassigned = dict(candidates)
    for column in sorted(columns, key=lambda column: -len(matched[column])):
        assigned[column] = {
            name: unassigned.pop(name) for name in matched[column] if name in unassigned
        }
    return assigned


def validate_groups(
    columns: Mapping[str, EncodedColumn],
    groups_by_column: Mapping[str, GroupLabels],
    config: AdjustmentConfig,
    validator: SchemaValidator,
) -> list[EncodedColumn]:
    """Return `columns` with the name of each row's group in place of its label."""
    for column, encoded in columns.items():
        validator.validate_labels("group", column, encoded, only=Violation.ABSENT)
        if not (config.groups and groups_by_column[column]):  # else each label must be listed
            reject_near_duplicate_labels(encoded, column, CHECK, validator.result)
    renamed = []
    for column, encoded in columns.items():
        if group_labels := groups_by_column[column]:
            is_valid = validator.validate_labels("group", column, encoded, only=Violation.INVALID)
            renamed.append(_rename_to_groups(encoded, group_labels, is_valid))
        else:
            renamed.append(encoded)
    if config.groups:
        summary = [x.find_distinct_rows(validator.result.included) for x in columns.values()]
        validator.result.check_input(partial(_validate_listed_groups, config.groups), summary)
    return renamed


def join_groups(columns: Sequence[EncodedColumn]) -> EncodedColumn:
    """Return the group of each row. Several columns make joint groups, such as `women × Asian`."""
    return join_columns(columns, " × ")


def _concatenate_batches(batches: Sequence[Sequence[EncodedColumn]]) -> list[EncodedColumn]:
    return [EncodedColumn.concatenate_rows(parts) for parts in zip(*batches, strict=True)]


def _rename_to_groups(
    encoded: EncodedColumn, group_labels: GroupLabels, is_valid: BoolArray
) -> EncodedColumn:
    names = np.array(encoded.labels.to_pylist(), dtype=object)
    for name, labels in group_labels.items():
        names[encoded.match_labels(labels)] = name
    names[~is_valid] = None
    return encoded.rename_labels(pa.array(names, pa.large_string()))


def _validate_listed_groups(
    groups: GroupLabels, summaries: Sequence[list[EncodedColumn]], result: ValidationResult
) -> None:
    columns = _concatenate_batches(summaries)
    for name, labels in groups.items():
        if not any(encoded.match_rows(labels).any() for encoded in columns):
            result.record_input_error(
                CHECK,
                "a listed group matches nobody",
                "Correct its labels under `groups`.",
                f"the group {name!r}, listed as {', '.join(labels)}, matches nobody. "
                f"The labels found are {_format_labels(columns[0].labels.to_pylist())}",
                waivable=True,
            )


@dataclass(frozen=True)
class GroupSummary:
    """One entry for each of the groups of a batch, by its code in that batch."""

    columns: list[EncodedColumn]  # as `validate_groups` returns them
    has_kept_rows: BoolArray
    headcounts: IntArray  # of the counted rows

    @classmethod
    def from_rows(
        cls,
        groups: EncodedColumn,
        columns: Sequence[EncodedColumn],
        kept: BoolArray,
        counted: BoolArray,
    ) -> GroupSummary:
        def count_rows(row_mask: BoolArray) -> IntArray:
            codes = groups.codes if row_mask.all() else groups.codes[row_mask]
            return np.bincount(codes, minlength=len(groups.labels))

        has_group = groups.codes >= 0
        kept_counts = count_rows(kept & has_group)
        return cls(
            [
                EncodedColumn.from_labels(x.labels)
                if x is groups
                else EncodedColumn(take_by_category(groups, x.codes), x.labels)
                for x in columns
            ],
            kept_counts > 0,
            kept_counts + count_rows(counted & ~kept & has_group),
        )


@dataclass(frozen=True)
class OrderedGroups:
    """The groups of the whole input.

    Groups with kept rows come first. The others have only counted rows without a category, which
    still enter the employer's figures.
    """

    labels: pa.Array
    compared_count: int  # of the groups with kept rows
    headcounts: IntArray
    code_mappings: list[IntArray]  # for each batch, the index in `labels` of each code and of -1

    @property
    def compared_names(self) -> list[str]:
        return list(self.labels[: self.compared_count].to_pylist())


def order_groups(
    summaries: Sequence[GroupSummary], config: AdjustmentConfig, result: ValidationResult
) -> OrderedGroups:
    """Validate the set of groups in all batches, and put A and B first."""
    groups = join_groups(_concatenate_batches([summary.columns for summary in summaries]))
    names: list[str] = groups.labels.to_pylist()
    is_compared = groups.find_present_labels(np.concatenate([x.has_kept_rows for x in summaries]))
    counts = np.concatenate([summary.headcounts for summary in summaries])
    headcounts = np.bincount(groups.codes, counts, len(names)).astype(np.intp)
    compared = [int(code) for code in np.flatnonzero(is_compared)]
    sexes = (
        [*DEFAULT_GROUP_LABELS]
        if {*DEFAULT_GROUP_LABELS} <= {names[code].lower() for code in compared}
        else []
    )
    leading = [*sexes, *(name.lower() for name in config.groups)]
    compared.sort(key=lambda code: (*leading, names[code].lower()).index(names[code].lower()))
    uncompared = np.flatnonzero((headcounts > 0) & ~is_compared)
    if len(compared) + len(uncompared) > MAX_GROUP_COUNT and not result.blocked:
        remedy = "Check that `group` names the right column."
        result.record_input_error(CHECK, f"there are more than {MAX_GROUP_COUNT} groups", remedy)
    if not result.blocked:
        _validate_compared_groups([names[code] for code in compared], config, result)
    order = np.array([*compared, *uncompared], dtype=np.intp)
    groups = groups.select_labels(order)
    batch_ends = np.cumsum([len(summary.headcounts) for summary in summaries])
    mappings = [np.append(codes, -1) for codes in np.split(groups.codes, batch_ends[:-1])]
    return OrderedGroups(groups.labels, len(compared), headcounts[order], mappings)


def _validate_compared_groups(
    names: list[str], config: AdjustmentConfig, result: ValidationResult
) -> None:
    column = ", ".join(config.columns.group)
    if len(names) == 1:
        result.record_input_error(
            CHECK,
            "only one group",
            "Check the `group` column and the filters: a gap needs two groups.",
            f"{column} has only one group: {names[0]!r}",
        )
    elif len(names) > 2 and not config.groups and len(config.columns.group) == 1:
        yaml_lines = [
            f"  {_quote_yaml(name)}: "
            f"[{', '.join(map(_quote_yaml, DEFAULT_GROUP_LABELS.get(name, [name])))}]"
            for name in names[:_MAX_LISTED_LABELS]
        ]
        result.record_input_error(
            CHECK,
            "there are more than two groups, and `groups` does not list them",
            "List the groups under `groups`, and any other label under `ignore_groups`. "
            "`evenhand check` prints the lines to paste.",
            f"{column} holds more than two groups: {_format_labels(names)}",
            remedy_detail="Paste this into the audit file, and move any label that is no group to "
            "`ignore_groups`:\n" + "\n".join(["groups:", *yaml_lines, "ignore_groups: []"]),
        )
    elif len(names) > 2 and (setting := config.get_two_group_setting()):
        result.record_input_error(
            CHECK,
            f"{setting} takes two groups, and there are {len(names)}",
            "Compare two groups, with `groups` and `ignore_groups`.",
        )
    elif names and config.method.name == "reference" and config.find_reference_index(names) is None:
        result.record_input_error(
            CHECK,
            "`reference_group` is none of the groups",
            "Name one of them.",
            f"`reference_group` is {config.method.reference_group!r}, "
            f"but the groups are {_format_labels(names)}",
        )


def _format_labels(labels: list[str]) -> str:
    omitted_count = len(labels) - _MAX_LISTED_LABELS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(repr, labels[:_MAX_LISTED_LABELS])) + suffix


def _quote_yaml(label: str) -> str:
    return label if label.isalnum() else json.dumps(label, ensure_ascii=False)
