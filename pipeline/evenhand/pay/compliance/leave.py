"""The columns that `leave` names, for Article 10(2)(e)."""

import numpy as np
import pyarrow as pa

from evenhand.core.segments import BoolArray
from evenhand.execution.raw_records import InputBatch, RawRecords
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.compliance.config import LeaveConfig

_YES_LABELS, _NO_LABELS = ("yes", "y", "true", "1"), ("no", "n", "false", "0")


def read_leave(raw_records: RawRecords, config: LeaveConfig) -> pa.Table:
    """Return the `row_number`, `is_improved` and `is_invalid` of each row with leave."""
    return pa.concat_tables(
        _read_batch(InputBatch(raw_records.read_rows(rows), raw_records.column_names), config)
        for rows in raw_records.list_row_ranges()
    )


def _read_batch(batch: InputBatch, config: LeaveConfig) -> pa.Table:
    leave = EncodedColumn.from_series(batch.read_column(config.column))
    took_leave = leave.broadcast_to_rows(
        leave.match_labels(config.types) if config.types else ~leave.match_labels(_NO_LABELS)
    )
    is_yes = is_no = is_filled = np.zeros_like(took_leave)
    if config.pay_improved:
        answers = EncodedColumn.from_series(batch.read_column(config.pay_improved))
        is_yes, is_no = answers.match_rows(_YES_LABELS), answers.match_rows(_NO_LABELS)
        is_filled = answers.codes >= 0
    rows, is_answered = np.flatnonzero(took_leave), is_yes | is_no
    columns = {
        "row_number": np.asarray(batch.table["row_index"])[rows] + 1,
        "is_improved": pa.array(is_yes[rows], mask=~is_answered[rows]),
        "is_invalid": (is_filled & ~is_answered)[rows],
    }
    return pa.table(columns)


def validate_leave(
    raw_records: RawRecords, counted: BoolArray, config: LeaveConfig
) -> list[Finding]:
    leave = read_leave(raw_records, config)
    invalid_rows = np.asarray(leave["row_number"].filter(leave["is_invalid"])) - 1
    if not len(rows := invalid_rows[counted[invalid_rows]]):
        return []
    remedy = "Write yes or no, or leave the cell empty where the question does not apply."
    return [Finding("", "error", "the cell is not yes or no", remedy, config.pay_improved, rows)]
