"""The checks of a selection or repair audit that concern all its parsed rows together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.core.segments import BoolArray, FloatArray
from evenhand.disparate_impact.config import (
    OUTCOME_FOLD_COUNT,
    ImpactAuditConfig,
    RecordedOutcome,
    RepairAuditConfig,
    SelectionAuditConfig,
)
from evenhand.disparate_impact.estimators.columns import GroupingColumn, format_labels
from evenhand.disparate_impact.groups import Grouping, find_unknown_rows, list_attribute_sets
from evenhand.disparate_impact.impact_tests import select_above_median
from evenhand.disparate_impact.rules import (
    NO_QUOTA,
    build_selection_rule,
    encode_rankings,
    find_quotas,
)
from evenhand.errors import DataError
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import EncodedColumn
from evenhand.validation.exclusions import ColumnReader, ValidationResult

# A repair audit fits two models for each group at every repair level.
MAX_GROUP_COUNT = 50
_MAX_LISTED_LABELS = 12
_BINNING_REMEDY = "cut a numeric column, as in {column: age, at_most: 25}"


@dataclass(frozen=True)
class ObservedDecisions:
    """Each array has an element for every input row."""

    selected: BoolArray  # by the recorded outcome, the median score or the rule
    truth: FloatArray | None  # 1, 0 or NaN


def validate_applicants(
    frame: pd.DataFrame,
    is_audited: BoolArray,
    is_candidate: BoolArray,
    read_column: ColumnReader,
    config: ImpactAuditConfig,
    result: ValidationResult,
) -> ObservedDecisions:
    """Validate the groups and decisions of `frame`, and record the findings in `result`.

    `frame` has the parsed columns of every input row, and `read_column` reads the raw ones.
    """
    selected, truth = np.zeros(len(frame), dtype=bool), None
    audited_rows = filter_rows(frame, is_audited)
    _validate_groups(audited_rows, config, result)
    if config.outcome:
        outcomes = read_column(config.outcome.column)[is_audited]
        selected[is_audited] = _select_by_outcome(outcomes, config.outcome, config, result)
    if isinstance(config, RepairAuditConfig):
        _validate_features(audited_rows, config, result)
        if config.rule:
            candidates, has_group = filter_rows(frame, is_candidate), is_audited[is_candidate]
            selected[is_candidate] = _select_by_rule(candidates, has_group, config, result)
    elif isinstance(config, SelectionAuditConfig):
        if config.score:
            selected[is_candidate] = _select_by_score(frame[config.score][is_candidate], result)
        if config.truth:
            truths = read_column(config.truth.column).where(is_audited)
            truth = _read_truth(truths, config.truth, result)
    return ObservedDecisions(selected, truth)


def filter_rows(frame: pd.DataFrame, row_mask: BoolArray) -> pd.DataFrame:
    """Return `frame[row_mask]`, without a copy if that is every row."""
    return frame if row_mask.all() else frame[row_mask]


def build_groupings(frame: pd.DataFrame, config: ImpactAuditConfig) -> list[Grouping]:
    """Return the groupings that the audit compares. A repair audit has only the intersection."""
    protected = [GroupingColumn(item.column, item.at_most) for item in config.protected]
    within = [GroupingColumn(column) for column in config.within]
    is_repair = isinstance(config, RepairAuditConfig)
    return [
        Grouping.from_frame(
            frame,
            attributes,
            within,
            config.reference_group,
            config.min_group_size,
            config.ignore_groups,
        )
        for attributes in ([protected] if is_repair else list_attribute_sets(protected))
    ]


def _validate_features(
    frame: pd.DataFrame, config: RepairAuditConfig, result: ValidationResult
) -> None:
    for column in config.features:
        if frame[column].isna().all():
            result.record_input_error(
                "features", f"{column} is empty", "Remove it from `features`."
            )


def _validate_groups(
    frame: pd.DataFrame, config: ImpactAuditConfig, result: ValidationResult
) -> None:
    try:
        groupings = build_groupings(frame, config)
    except DataError as error:
        kind = "`reference_group` names no group that is large enough"
        remedy = "Type the label as the file has it, or remove `reference_group`."
        result.record_input_error("groups", kind, remedy, str(error))
        return
    # The intersection of a selection audit may be sparse, or have any number of groups.
    for grouping in groupings[: len(config.protected)]:
        cells, group_count = grouping.cells, grouping.compared_group_count
        needs_strata = isinstance(config, RepairAuditConfig) and cells.is_stratified
        if not (cells.is_judged & ~(cells.is_overall & needs_strata)).any():
            kind = f"no two groups have {config.min_group_size} people each"
            kind += " in one stratum of `within`" if needs_strata else ""
            result.record_input_error(
                "groups",
                kind,
                f"Check `protected`, lower `min_group_size`, or {_BINNING_REMEDY}.",
                f"{kind}: the groups of {grouping.attribute!r} are "
                f"{format_labels(grouping.group_names) or 'all unknown'}",
            )
        elif group_count > MAX_GROUP_COUNT:
            result.record_input_error(
                "groups",
                f"`protected` makes {group_count:,} groups, "
                f"and an audit compares up to {MAX_GROUP_COUNT}",
                f"Name fewer columns, or {_BINNING_REMEDY}.",
            )


def _select_by_outcome(
    raw_values: pd.Series,
    outcome: RecordedOutcome,
    config: ImpactAuditConfig,
    result: ValidationResult,
) -> BoolArray:
    """Return the mask of favourable outcomes, and validate that both classes occur."""
    encoded = EncodedColumn.from_series(raw_values)
    is_favourable = encoded.match_labels(outcome.favourable)
    selected = encoded.broadcast_to_rows(is_favourable)
    trains_model = isinstance(config, RepairAuditConfig)
    if len(encoded.labels) == 1:
        kind = "the outcome has only one value"
        remedy = "Audit rows with both favourable and unfavourable outcomes."
    elif is_favourable.all() or not is_favourable.any():
        kind = f"`favourable` matches {'every' if is_favourable.any() else 'no'} row"
        remedy = "List the good outcomes, and only those, as the file has them."
    elif trains_model and np.bincount(selected).min() < OUTCOME_FOLD_COUNT:
        kind = f"fewer than {OUTCOME_FOLD_COUNT} rows have one of the two outcomes"
        remedy = "A model needs more examples of each. Audit a longer period."
    else:
        if np.count_nonzero(~is_favourable) > 1:
            kind = "several outcomes count as unfavourable"
            detail = f"{kind}: {_format_labels(encoded.labels.filter(~is_favourable))}"
            remedy = "Add any good one to `favourable`, and `exclude` undecided cases."
            result.findings.append(Finding("decisions", "warning", kind, remedy, detail=detail))
        return selected
    detail = f"{kind}: column {outcome.column!r} holds {_format_labels(encoded.labels)}"
    result.record_input_error("decisions", kind, remedy, detail)
    return selected


def _read_truth(
    raw_values: pd.Series, truth: RecordedOutcome, result: ValidationResult
) -> FloatArray:
    """Return 1 for a favourable truth, 0 for another, and NaN where it is absent or unknown."""
    encoded = EncodedColumn.from_series(raw_values)
    is_favourable = encoded.match_rows(truth.favourable)
    if not is_favourable.any():
        kind = "`truth.favourable` matches no row"
        detail = f"{kind}: column {truth.column!r} holds {_format_labels(encoded.labels)}"
        result.record_input_error(
            "decisions", kind, "List the labels as the file has them.", detail
        )
    return np.where(find_unknown_rows(raw_values, ()), np.nan, is_favourable)


def _select_by_score(scores: pd.Series, result: ValidationResult) -> BoolArray:
    selected = select_above_median(scores.to_numpy())
    if not selected.any():
        result.record_input_error(
            "decisions",
            "no score is above the median, because at least half equal the highest",
            "Use `outcome`, and list the scores that pass under `favourable`.",
        )
    return selected


def _select_by_rule(
    candidates: pd.DataFrame,
    has_group: BoolArray,
    config: RepairAuditConfig,
    result: ValidationResult,
) -> BoolArray:
    """Return whether the rule selects each candidate, and validate that both classes occur."""
    assert config.rule is not None
    if isinstance(top := config.rule.top, dict):
        _validate_quotas(encode_rankings(candidates, config), top, result)
    rule = build_selection_rule(candidates, has_group, config)
    selected = rule.select_candidates(rule.original_scores)
    is_any_selected = selected[has_group].any()
    if not result.blocked and (selected[has_group].all() or not is_any_selected):
        subject = "everybody" if is_any_selected else "nobody"
        if top is None:
            kind = f"{subject} reaches the pass mark"
            remedy = "Check the rule's `weights` and `pass_mark`. A cell such as 70% counts as 0.7."
        else:
            kind = f"`top` selects {subject} of the {len(candidates):,} candidates"
            remedy = "Set `top` above 0 and below the number of candidates."
        result.record_input_error("decisions", kind, remedy)
    return selected


def _validate_quotas(
    rankings: EncodedColumn, top: dict[str, int], result: ValidationResult
) -> None:
    quotas = find_quotas(rankings, top)
    if (is_omitted := quotas == NO_QUOTA).any():
        kind = "`top` omits a stratum"
        detail = f"{kind}: {_format_labels(rankings.labels.filter(is_omitted))}"
        remedy = "Give each stratum a number, or leave it out with `exclude`."
        result.record_input_error("decisions", kind, remedy, detail)
    for kind, labels in {
        "`top` names a stratum without candidates": pa.array(
            [name for name in top if not rankings.match_labels([name]).any()], pa.string()
        ),
        "`top` selects every candidate of a stratum": rankings.labels.filter(
            quotas >= np.bincount(rankings.codes)
        ),
    }.items():
        if len(labels):
            detail = f"{kind}: {_format_labels(labels)}"
            result.findings.append(
                Finding("decisions", "warning", kind, "Check `top`.", detail=detail)
            )


def _format_labels(labels: pa.Array) -> str:
    """List the first labels. One more than are listed is converted, to mark the truncation."""
    return format_labels(labels[: _MAX_LISTED_LABELS + 1].to_pylist(), _MAX_LISTED_LABELS)
