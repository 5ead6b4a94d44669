"""The `checked_records` transform of a selection or repair audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from evenhand.core.segments import BoolArray
from evenhand.disparate_impact.config import ImpactAuditConfig, RepairAuditConfig
from evenhand.disparate_impact.intermediate_schemas import (
    CheckedApplicantsModel,
    ObservedDecisionsModel,
)
from evenhand.disparate_impact.parsing import parse_applicants
from evenhand.disparate_impact.validation import validate_applicants
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.input_batches import split_into_batches, validate_batches
from evenhand.execution.outputs import BlockedError, StepOutput
from evenhand.execution.problems import attach_problems
from evenhand.execution.raw_records import InputBatch, RawRecords
from evenhand.execution.sorted_runs import SortedRun, read_in_row_order
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding
from evenhand.validation.batches import BatchResult
from evenhand.validation.exclusions import ValidationResult


def read_array(table: ParquetTable, name: str) -> NDArray[Any]:
    """Return the column `name`, with NaN for null."""
    return np.asarray(table.read_arrow([name]).column(0))


@dataclass(frozen=True, kw_only=True)
class ParsedRecords(StepOutput):
    records: ParquetTable  # a file for each of `RawRecords.list_row_ranges`
    stored_names: Mapping[str, str]  # the column of `records` for each configured name

    def read_audited_mask(self) -> BoolArray:
        """Return, for each input row, whether it is not set aside."""
        return np.asarray(self.records.read_arrow(["reason"]).column(0).is_null())

    def read_candidate_mask(self) -> BoolArray:
        return read_array(self.records, "is_candidate")

    def read_frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the columns `names` of every input row, by default all but outcome and truth."""
        names = list(self.stored_names if names is None else names)
        table = self.records.read_arrow([self.stored_names[name] for name in names])
        return table.rename_columns(names).to_pandas(split_blocks=True)

    def split_files(self) -> list[ParsedRecords]:
        return [
            ParsedRecords(records=records, stored_names=self.stored_names)
            for records in self.records.split_files()
        ]


@dataclass(frozen=True, kw_only=True)
class CheckedApplicants(ParsedRecords):
    decisions: ParquetTable


def check_applicants(
    raw_records: RawRecords, config: ImpactAuditConfig, backend: ParquetBackend
) -> CheckedApplicants:
    """Parse and validate the groups, features and decisions of every row."""
    with TemporaryDirectory(dir=backend.directory) as directory:
        readers = split_into_batches(raw_records, None, config.id, Path(directory), backend)
        parse = partial(_parse_batch, config, Path(directory))
        result, batches = validate_batches(parse, readers, raw_records, config, backend)
        result.validate_row_counts()
        if result.blocked:
            raise BlockedError(result.findings)
        row_ranges, runs = raw_records.list_row_ranges(), [run for run, _ in batches]
        records = backend.compute_table(CheckedApplicantsModel, read_in_row_order, row_ranges, runs)
    parsed = ParsedRecords(records=records, stored_names=batches[0][1])
    decisions, findings = backend.run_task(_check_all_rows, raw_records, parsed, config, backend)
    result.findings += findings
    if result.blocked:
        raise BlockedError(result.findings)
    headcount = result.count_rows().kept
    counts = {"headcount": headcount, "rows_set_aside": raw_records.row_count - headcount}
    output = CheckedApplicants(
        records=records,
        stored_names=parsed.stored_names,
        decisions=decisions,
        headline=counts,
        metadata=counts,
    )
    return attach_problems(output, result.findings, raw_records, backend)


def _parse_batch(
    config: ImpactAuditConfig, directory: Path, batch: InputBatch, result: BatchResult
) -> tuple[SortedRun, dict[str, str]]:
    """Write the parsed rows of `batch` to `directory`. Also return the stored column names."""
    applicants = parse_applicants(batch.read_column, result, config)
    columns: dict[str, Any] = {
        "row_index": result.row_indices,
        "is_candidate": applicants.is_candidate,
        "reason": pa.array(result.reasons, pa.string()).take(
            pa.array(result.reason, mask=result.kept)
        ),
    }
    stored_names = {}
    for index, (name, values) in enumerate(applicants.columns.items()):
        stored_names[name] = f"{'number' if values.dtype.kind == 'f' else 'label'}_{index}"
        columns[stored_names[name]] = pa.array(values, from_pandas=True)
    [rows] = pa.table(columns).combine_chunks().to_batches()
    return SortedRun.write_batch(directory, rows, "row_index"), stored_names


def _check_all_rows(
    raw_records: RawRecords,
    parsed: ParsedRecords,
    config: ImpactAuditConfig,
    backend: ParquetBackend,
) -> tuple[ParquetTable, list[Finding]]:
    # Ids, the largest column, only break ties at the cut of a ranking.
    needs_ids = isinstance(config, RepairAuditConfig) and config.rule and config.rule.top
    frame = parsed.read_frame([x for x in parsed.stored_names if needs_ids or x != config.id])
    masks, result = (
        (parsed.read_audited_mask(), parsed.read_candidate_mask()),
        ValidationResult(0, config),
    )
    decisions = validate_applicants(frame, *masks, raw_records.read_column, config, result)
    columns = {name: values for name, values in vars(decisions).items() if values is not None}
    return backend.create_table(ObservedDecisionsModel, columns), result.findings
