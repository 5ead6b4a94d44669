"""Each category's job value, from `columns.job_value` or the `job_evaluation` file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import FloatArray, IntArray
from evenhand.execution.raw_records import InputBatch, RawRecords
from evenhand.execution.tables import ParquetTable, join_side_by_side
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import EncodedColumn, join_columns
from evenhand.ingestion.numbers import parse_numbers
from evenhand.pay.compliance.config import JobEvaluationConfig
from evenhand.pay.compliance.names import CHECK, describe_closest_names, find_names
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.validation.categories import find_commonest_labels

_MAX_LISTED_JOBS = 20
_INVALID_SCORE = "the score is not a number of at least 0"
_NO_SCORE, _SEVERAL_SCORES = "a job has no score", "a job has more than one score"


@dataclass(frozen=True)
class _DistinctRows:
    """One row for each distinct category and cells among the audited rows, in input order."""

    cells: InputBatch  # it also has each one's first `line`, and its `row_count`
    categories: EncodedColumn


def read_job_values(
    raw_records: RawRecords, records: ParquetTable, labels: pa.Array, config: PayAuditConfig
) -> tuple[FloatArray, list[Finding]]:
    """Return a value for each of the categories `labels`. `records` are the checked records."""
    if config.job_evaluation:
        rows = _read_distinct_rows(raw_records, records, labels, config.columns.category)
        return _evaluate_jobs(raw_records, rows, config.job_evaluation, config)
    if column := config.columns.job_value:
        return _read_score_column(raw_records, records, labels, column, config)
    return np.full(len(labels), np.nan), []


def _iter_audited_rows(
    raw_records: RawRecords, records: ParquetTable, stored_columns: Sequence[str]
) -> Iterator[pa.Table]:
    """Yield the `row_index`, `category_index`, `line` and `stored_columns` of each file's rows."""
    start = 0
    for file in records.split_files():
        table = file.read_arrow(["row_index", "category_index", "reason_index", "counted"])
        rows = range(start, start + len(table))
        cells, start = raw_records.records.read_rows(rows, ["line", *stored_columns]), rows.stop
        is_audited = pc.field("counted") & (pc.field("reason_index") < 0)
        yield join_side_by_side(table, cells).filter(is_audited)


def _read_distinct_rows(
    raw_records: RawRecords, records: ParquetTable, labels: pa.Array, columns: Sequence[str]
) -> _DistinctRows:
    stored_columns = [*dict.fromkeys(map(raw_records.get_stored_column, columns))]
    keys = ["category_index", *stored_columns]
    distinct: list[pa.Table] = []
    for table in _iter_audited_rows(raw_records, records, stored_columns):
        rows = table.select([*keys, "line"]).append_column("row_count", pa.repeat(1, len(table)))
        groups = pa.concat_tables([*distinct, rows]).group_by(keys, use_threads=False)
        merged = groups.aggregate([("line", "min"), ("row_count", "sum")])
        distinct = [merged.rename_columns(rows.column_names)]
    table = distinct[0].sort_by("line")
    categories = EncodedColumn(np.asarray(table["category_index"]), labels)
    return _DistinctRows(InputBatch(table, raw_records.column_names), categories)


def _read_score_column(
    raw_records: RawRecords,
    records: ParquetTable,
    labels: pa.Array,
    column: str,
    config: PayAuditConfig,
) -> tuple[FloatArray, list[Finding]]:
    distinct = _read_distinct_rows(raw_records, records, labels, [column])
    cells, codes = distinct.cells.read_column(column), distinct.categories.codes
    parsed = parse_numbers(cells, column, config.decimal)
    low, high = np.full((2, len(labels)), np.nan)
    if (is_invalid := parsed.unreadable | (parsed.values < 0)).any():
        name = raw_records.get_stored_column(column)
        has_invalid_cell = pc.field(name).isin(distinct.cells.table[name].filter(is_invalid))
        tables = _iter_audited_rows(raw_records, records, [name])
        rows = np.concatenate([x.filter(has_invalid_cell)["row_index"] for x in tables])
        remedy = "Give the job's points or numeric grade."
        return low, [Finding(CHECK, "error", _INVALID_SCORE, remedy, column, rows)]
    np.fmin.at(low, codes, parsed.values)
    np.fmax.at(high, codes, parsed.values)
    unscored_rows = np.flatnonzero(np.isnan(low)[codes])
    conflicting_rows = np.flatnonzero(parsed.values > low[codes])
    return low, [
        *_report_jobs(
            distinct,
            unscored_rows,
            _NO_SCORE,
            f"Fill in {column!r} for the job, or leave the job out with `exclude`.",
            lambda index: repr(labels[index].as_py()),
        ),
        *_report_jobs(
            distinct,
            conflicting_rows,
            _SEVERAL_SCORES,
            f"Give each job one score in {column!r}, or add that column to `columns.category`.",
            lambda index: f"{labels[index].as_py()!r} has {low[index]:g} and {high[index]:g}",
        ),
    ]


def _evaluate_jobs(
    raw_records: RawRecords,
    distinct: _DistinctRows,
    evaluation: JobEvaluationConfig,
    config: PayAuditConfig,
) -> tuple[FloatArray, list[Finding]]:
    table = raw_records.read_side_input("job_evaluation", config)
    names, findings = table.frame["category"].fillna(""), []
    totals = np.zeros(len(names))
    for factor, weight in evaluation.weights.items():
        scores = parse_numbers(table.frame[factor], factor, config.decimal).values
        remedy = f"Score each job on {factor!r}, or remove that factor from `weights`."
        findings += table.report_rows(
            ~(scores >= 0), CHECK, _INVALID_SCORE, remedy, names.map(repr)
        )
        totals += weight * scores
    findings += table.report_rows(
        find_names(names, names) != np.arange(len(names)),
        CHECK,
        _SEVERAL_SCORES,
        "Keep one row for each job.",
        names.map(repr),
    )
    # An entry with the category's full name takes precedence over one for the job in any entity.
    categories, job_names = distinct.categories, _read_job_names(distinct, config)
    entries = find_names(categories.labels.to_pandas(), names)
    entries = np.where(entries >= 0, entries, find_names(job_names, names))
    findings += _report_jobs(
        distinct,
        np.flatnonzero(categories.broadcast_to_rows(entries < 0)),
        _NO_SCORE,
        "Add the job to the `job_evaluation` file, or leave it out with `exclude`.",
        lambda index: describe_closest_names(job_names[index], names.tolist()),
    )
    return np.append(totals, np.nan)[entries].round(9), findings


def _read_job_names(distinct: _DistinctRows, config: PayAuditConfig) -> pd.Series:
    """Return each category's name without its entity and pool."""
    categories, row_counts = distinct.categories, np.asarray(distinct.cells.table["row_count"])
    if config.code:
        return categories.labels.to_pandas().str.rsplit(" / ", n=1).str[-1]
    columns = map(distinct.cells.read_column, config.columns.category)
    jobs = join_columns(list(map(EncodedColumn.from_series, columns)), " / ")
    return find_commonest_labels(categories, jobs, row_counts).to_pandas()


def _report_jobs(
    distinct: _DistinctRows,
    rows: IntArray,
    kind: str,
    remedy: str,
    describe_job: Callable[[int], str],
) -> list[Finding]:
    """Return an error for each category among `rows`, at the line of its first such row."""
    if not len(rows):
        return []
    indices, first_rows = np.unique(distinct.categories.codes[rows], return_index=True)
    lines = distinct.cells.table["line"].take(rows[first_rows]).to_pylist()
    findings = [
        Finding(CHECK, "error", kind, remedy, detail=f"{kind}: {describe_job(index)}", line=line)
        for index, line in zip(indices[:_MAX_LISTED_JOBS].tolist(), lines, strict=False)
    ]
    if (omitted_count := len(indices) - _MAX_LISTED_JOBS) > 0:
        detail = f"{kind}: {omitted_count:,} more jobs"
        findings.append(Finding(CHECK, "error", kind, remedy, detail=detail))
    return findings
