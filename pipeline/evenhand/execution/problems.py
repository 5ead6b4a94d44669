"""Findings as rows of the `problems` table, and as summaries that quote no cell."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import ProblemSummary, StepOutput
from evenhand.execution.run_schemas import ProblemsModel
from evenhand.ingestion.findings import Finding
from evenhand.validation.messages import MAX_EXAMPLES_PER_KIND, MAX_QUOTE_LENGTH

if TYPE_CHECKING:
    from evenhand.execution.raw_records import RawRecords

_PROBLEMS_SQL = Path(__file__).with_name("sql") / "problems.sql"
_FINDINGS_SCHEMA = pa.schema(
    dict.fromkeys(["finding_index", "line", "column_number"], pa.int64())
    | dict.fromkeys(["column_name", "severity", "kind", "detail", "remedy"], pa.string())
)
_NO_RECORDS = pa.schema(
    {"row_number": pa.int64(), "line": pa.int64(), "column_1": pa.string()}
).empty_table()


def attach_problems[O: StepOutput](
    output: O,
    findings: Sequence[Finding],
    raw_records: RawRecords | None,
    backend: ParquetBackend,
) -> O:
    """Return `output` with `findings`. Those that list rows take their cells from `raw_records`."""
    if not findings:
        return output
    column_names = raw_records.column_names if raw_records else ()
    column_numbers = {name: number for number, name in enumerate(column_names, 1)}
    described = [
        {
            "finding_index": index,
            "line": finding.line,
            "column_number": column_numbers.get(finding.column or ""),
            "column_name": finding.column or None,
            "severity": finding.severity,
            "kind": finding.kind,
            "detail": finding.detail or finding.kind,
            "remedy": finding.full_remedy or None,
        }
        for index, finding in enumerate(findings)
    ]
    row_counts = [len(finding.rows) for finding in findings]
    finding_rows = {
        "finding_index": np.repeat(np.arange(len(findings)), row_counts),
        "row_number": np.concatenate([finding.rows for finding in findings]) + 1,
    }
    tables = {
        "findings": pa.Table.from_pylist(described, _FINDINGS_SCHEMA),
        "finding_rows": pa.table(finding_rows),
        "raw_records": raw_records.records if raw_records else _NO_RECORDS,
    }
    parameters = {"max_quote_length": MAX_QUOTE_LENGTH}
    problems = backend.compute_query(ProblemsModel, _PROBLEMS_SQL, [tables], parameters)
    # `problems` has one row for each listed row of a finding, or one where it lists none.
    lines = problems.read_arrow(["line"]).column(0)
    summaries, offset = [], 0
    for finding, row_count in zip(findings, row_counts, strict=True):
        first_lines = lines.slice(offset, min(row_count or 1, MAX_EXAMPLES_PER_KIND)).drop_null()
        offset += row_count or 1
        summaries.append(
            ProblemSummary(
                finding.check,
                finding.severity,
                finding.kind,
                finding.remedy,
                finding.column,
                row_count,
                tuple(first_lines.to_pylist()),
            )
        )
    return replace(output, problems=problems, problem_summaries=tuple(summaries))
