"""The `impact_tests` transform of a selection audit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.config import SelectionAuditConfig
from evenhand.disparate_impact.impact_tests import describe_lowest_ratio, measure_decisions
from evenhand.disparate_impact.schemas import AttributeResultsModel, ImpactTestsModel
from evenhand.disparate_impact.transforms.checked_records import CheckedApplicants, read_array
from evenhand.disparate_impact.validation import build_groupings, filter_rows
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.tables import ParquetTable

_RULE_WARNING = "A group's impact ratio is below 0.8. See the view `attribute_results`."


@dataclass(frozen=True, kw_only=True)
class ImpactTests(StepOutput):
    tests: ParquetTable
    attribute_results: ParquetTable


def measure_selections(
    checked_records: CheckedApplicants, config: SelectionAuditConfig, backend: ParquetBackend
) -> ImpactTests:
    """Compare the groups of each attribute and of their intersection, overall and by stratum."""
    return backend.run_task(_measure_records, checked_records, config, backend)


def _measure_records(
    checked_records: CheckedApplicants, config: SelectionAuditConfig, backend: ParquetBackend
) -> ImpactTests:
    is_audited = checked_records.read_audited_mask()
    columns = [name for name in checked_records.stored_names if name != config.id]
    frame = filter_rows(checked_records.read_frame(columns), is_audited)
    selected = read_array(checked_records.decisions, "selected")[is_audited]
    truth = read_array(checked_records.decisions, "truth")[is_audited] if config.truth else None
    candidate_count = int(np.count_nonzero(checked_records.read_candidate_mask()))
    groupings, tables, results = build_groupings(frame, config), [], []
    for grouping in groupings:
        rates, table = measure_decisions(grouping, selected, truth)
        tables.append(table)
        result: dict[str, Any] = {
            "attribute": grouping.attribute,
            "headcount": grouping.headcount,
            "unknown": candidate_count - grouping.headcount,
        }
        is_judged = rates.lowest_cell is not None
        results.append(result | describe_lowest_ratio(grouping, rates) if is_judged else result)
    ratio = min((row["impact_ratio"] for row in results if "impact_ratio" in row), default=None)
    tests = pd.concat(tables, ignore_index=True)
    return ImpactTests(
        tests=backend.create_table(ImpactTestsModel, dict(tests.items())),
        attribute_results=backend.create_table_from_rows(AttributeResultsModel, results),
        headline={
            "impact_ratio_before": ratio,
            "smallest_group": min(item.min_compared_size for item in groupings if item.headcount),
        },
        metadata={"comparisons": int(tests["judged"].sum())},
        warnings={"meets_rule": _RULE_WARNING}
        if ratio is not None and ratio < MIN_IMPACT_RATIO
        else {},
    )
