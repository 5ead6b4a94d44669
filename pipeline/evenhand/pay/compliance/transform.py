"""The `compliance` transform."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.execution.backends import ParquetBackend
from evenhand.execution.publication import History, PagedOutput
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable
from evenhand.pay.compliance import SQL_DIRECTORY
from evenhand.pay.compliance.assessment_page import render_assessment
from evenhand.pay.compliance.assessments import (
    STATE_FILE,
    advance_assessments,
    check_overdue_measures,
    write_previous_state,
)
from evenhand.pay.compliance.equal_value import build_category_pay, build_comparisons
from evenhand.pay.compliance.justifications_file import NO_JUSTIFICATIONS, parse_justifications
from evenhand.pay.compliance.leave import read_leave
from evenhand.pay.compliance.schemas import AssessmentsModel, LeaveReturnsModel
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.transform import compute_filings
from evenhand.pay.statutory_groups import are_women_and_men
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.evidence import Evidence
from evenhand.reporting.context import ReportContext
from evenhand.reporting.csv_export import write_csv
from evenhand.storage.runs import ASSESSMENT_FILE

PREFILLED_FILE = "justifications.csv"
_EVIDENCE_COLUMNS = ("category", "label", "mean_gap", "adjusted_gap", "main_factor")
_FLAG_COLUMNS = ("entity", "needs_assessment", "headcount_a", "headcount_b")


@dataclass(frozen=True, kw_only=True)
class Compliance(PagedOutput):
    assessments: ParquetTable
    category_pay: ParquetTable | None  # None unless the groups are women and men
    comparisons: ParquetTable | None
    leave_returns: ParquetTable | None
    filings: ParquetTable | None

    def render_pages(self, context: ReportContext) -> Mapping[str, str]:
        return {ASSESSMENT_FILE: render_assessment(context)} if self.category_pay else {}


def assess_compliance(
    raw_records: RawRecords,
    checked_records: CheckedRecords,
    adjustments: Adjustments,
    evidence: Evidence,
    history: History,
    snapshot_date: date,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> Compliance:
    """Follow the flagged categories, compare work of equal value, and compute the filings."""
    group_a, group_b = checked_records.group_names[:2]
    categories = evidence.categories.read_arrow([*_EVIDENCE_COLUMNS, *_FLAG_COLUMNS])
    justifications = NO_JUSTIFICATIONS
    if config.justifications:
        names = checked_records.category_labels.read_arrow(["category"]).column(0).combine_chunks()
        table = raw_records.read_side_input("justifications", config)
        justifications, _ = parse_justifications(table, names)
    files = {PREFILLED_FILE: _write_prefilled_file(categories, justifications, backend)}
    # A recomputation has no history, and finds the state among the run's stored inputs.
    state_path = raw_records.files.get(STATE_FILE)
    if history and (state_path := write_previous_state(history, (group_a, group_b), backend)):
        files[STATE_FILE] = state_path
    state = pq.ParquetFile(state_path).read() if state_path else None
    assessments = advance_assessments(state, categories, justifications, snapshot_date, backend)

    category_pay = comparisons = leave_returns = None
    if are_women_and_men(group_a, group_b):
        statistics = adjustments.category_statistics
        category_pay = build_category_pay(raw_records, checked_records, statistics, config, backend)
        if config.has_job_values:
            comparisons = build_comparisons(category_pay, config, backend)
        if config.leave:
            leave = read_leave(raw_records, config.leave)
            batches = backend.stream_query(
                SQL_DIRECTORY / "leave_returns.sql",
                {"adjustments": adjustments.adjustments, "leave": leave},
                {"women": group_a, "men": group_b},
            )
            leave_returns = backend.create_table(LeaveReturnsModel, batches)
    return Compliance(
        assessments=backend.create_table(AssessmentsModel, assessments),
        category_pay=category_pay,
        comparisons=comparisons,
        leave_returns=leave_returns,
        filings=compute_filings(raw_records, checked_records, snapshot_date, config, backend),
        files=files,
        warnings=check_overdue_measures(assessments),
    )


def _write_prefilled_file(
    categories: pa.Table, justifications: pa.Table, backend: ParquetBackend
) -> Path:
    tables = {"categories": categories, "justifications": justifications}
    batches = backend.stream_query(SQL_DIRECTORY / "prefilled_justifications.sql", tables)
    schema = pa.unify_schemas([categories.select(_EVIDENCE_COLUMNS).schema, justifications.schema])
    rows = pa.Table.from_batches([x.select(schema.names).cast(schema) for x in batches], schema)
    write_csv(rows, path := backend.allocate_path(".csv"))
    return path
