"""The executor tasks of `checked_records`: validating a batch, and writing the two row orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evenhand.core.partitioning import assign_partitions
from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.input_batches import DISTINCT_INDEX, DistinctCells
from evenhand.execution.raw_records import InputBatch
from evenhand.execution.sorted_runs import SortedRun, count_keys, read_key_range
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.intermediate_schemas import SortedRecordsModel
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.partitioning import select_sort_columns
from evenhand.pay.transforms.result_columns import select_conversion_columns
from evenhand.pay.validation.categories import Categories, read_categories
from evenhand.pay.validation.factors import FactorDescription
from evenhand.pay.validation.groups import GroupSummary
from evenhand.pay.validation.records import ValidatedBatch, validate_batch
from evenhand.pay.validation.schema import build_pay_schema
from evenhand.validation.batches import BatchResult, RecordedChecks
from evenhand.validation.ids import parse_text
from evenhand.validation.validator import SchemaValidator


@dataclass(frozen=True)
class CategoryDictionary:
    """The categories of the whole input, from validating each distinct row of their columns."""

    categories: Categories  # whose rows are the distinct ones
    checks: RecordedChecks

    @classmethod
    def from_cells(cls, cells: DistinctCells, config: PayAuditConfig) -> CategoryDictionary:
        checks = RecordedChecks(config)
        validator = SchemaValidator(build_pay_schema(config, {}), checks)
        return cls(read_categories(cells.read_column, config, validator), checks)

    def look_up_rows(self, batch: InputBatch, result: BatchResult) -> Categories:
        """Return the categories of the rows of `batch`, and record their violations in `result`."""
        indices, entities = np.asarray(batch.table[DISTINCT_INDEX]), self.categories.row_entities
        self.checks.replay_checks(indices, result)
        return replace(
            self.categories,
            row_categories=self.categories.row_categories.take_rows(indices),
            row_entities=entities.take_rows(indices) if entities else None,
        )


@dataclass(frozen=True)
class CheckedBatch:
    """The rows of a validated batch in scratch files, and a summary of them."""

    records: SortedRun  # the columns of `CheckedRecordsModel`, by row
    audited_records: SortedRun  # the sort keys of the rows that are not set aside, by category
    groups: GroupSummary
    reasons: Sequence[str]
    payroll_terms: FloatArray
    min_value: float  # of the audited people
    absolute_totals: tuple[float, float]  # of the counted people's basic and variable pay
    set_aside_count: int
    # The remaining members are equal in every batch.
    currency: str | None
    level_counts: tuple[int, ...]
    factor_descriptions: Sequence[FactorDescription]

    def apply_global_codes(self, group_mapping: IntArray, reasons: Sequence[str]) -> CheckedBatch:
        """Return a batch whose runs give the whole input's group and reason indices."""
        groups = {"group_index": group_mapping.astype(np.int8)}
        reason_mapping = np.array([*map(reasons.index, self.reasons), -1])
        return replace(
            self,
            records=replace(self.records, code_mappings=groups | {"reason_index": reason_mapping}),
            audited_records=replace(self.audited_records, code_mappings=groups),
        )


def check_batch(
    dictionary: CategoryDictionary,
    config: PayAuditConfig,
    snapshot_date: date,
    directory: Path,
    backend: ParquetBackend,
    batch: InputBatch,
    result: BatchResult,
) -> CheckedBatch:
    """Validate `batch`, and write its rows to `directory`."""
    records = validate_batch(
        batch.read_column,
        result,
        config,
        batch.list_screened_columns(),
        snapshot_date,
        lambda _: dictionary.look_up_rows(batch, result),
    )
    columns = _select_record_columns(records)
    if config.columns.attributes:
        columns["attributes"] = _encode_attributes(batch, config.columns.attributes, backend)
    amounts, is_kept, counted = records.amounts, result.kept, records.counted
    return CheckedBatch(
        records=SortedRun.write_batch(directory, _build_arrow_batch(columns), "row_index"),
        audited_records=SortedRun.write_batch(
            directory, _select_sort_keys(records), "category_index"
        ),
        groups=records.group_summary,
        reasons=result.reasons,
        payroll_terms=records.sum_payroll_terms(),
        min_value=float(amounts.value[is_kept].min(initial=np.inf)),
        absolute_totals=(
            float(np.abs(amounts.value[counted]).sum()),
            0.0 if amounts.variable is None else float(np.abs(amounts.variable[counted]).sum()),
        ),
        set_aside_count=int(np.count_nonzero(~records.take_primary_rows(is_kept))),
        currency=amounts.units.currency,
        level_counts=records.factors.level_counts if records.factors else (),
        factor_descriptions=records.factor_descriptions,
    )


def _build_arrow_batch(columns: Mapping[str, Any]) -> pa.RecordBatch:
    arrays = {
        name: column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)
        for name, column in columns.items()
    }
    return pa.record_batch(
        {k: x.combine_chunks() if isinstance(x, pa.ChunkedArray) else x for k, x in arrays.items()}
    )


def _select_record_columns(records: ValidatedBatch) -> dict[str, Any]:
    amounts, units, result = records.amounts, records.amounts.units, records.validation
    entities, currencies = records.categories.row_entities, units.row_currencies
    split = amounts.split
    columns = {
        "row_index": result.get_input_rows(np.arange(len(records.counted))),
        "id": records.ids,
        "category_index": records.take_primary_rows(records.categories.row_categories.codes),
        "group_index": records.groups.codes,
        "reason_index": records.take_primary_rows(result.reason),
        "value": amounts.value,
        "fte": amounts.fte,
        "hours": amounts.hours,
        "variable": amounts.variable,
        **{f"variable_part_{index}": part for index, part in enumerate(amounts.variable_parts)},
        "counted": records.counted,
        "entity_index": records.take_primary_rows(entities.codes) if entities else None,
        "basis_index": None if isinstance(units.basis, int) else units.basis,
        "currency": currencies.to_arrow().dictionary_decode() if currencies else None,
        "primary_row_index": result.get_input_rows(split.primary_rows) if split else None,
        **select_conversion_columns(records),
    }
    return {name: column for name, column in columns.items() if column is not None}


def _encode_attributes(
    batch: InputBatch, names: Sequence[str], backend: ParquetBackend
) -> pa.Array:
    """Return the cells of the columns `names` as one JSON object for each row."""
    names = list(dict.fromkeys(names))
    cells = pa.table(
        {
            f"cell_{index}": pa.array(parse_text(batch.read_column(name)), pa.string())
            for index, name in enumerate(names)
        }
    )
    sql_file = SQL_DIRECTORY / "attributes.sql"
    results = backend.stream_query(sql_file, {"cells": cells}, {"names": names})
    return pa.concat_arrays([result.column(0) for result in results])


def _select_sort_keys(records: ValidatedBatch) -> pa.RecordBatch:
    """Return the input of `sort_records.sql`. DuckDB sorts 32-bit keys three times as fast."""
    rows, categories = np.flatnonzero(records.validation.kept), records.categories.row_categories
    rows = rows[argsort_by_segment(categories.codes[rows], len(categories.labels))]
    columns: dict[str, Any] = select_sort_columns(records, rows)
    columns["category_index"] = columns["category_index"].astype(np.int32)
    columns["group_index"] = records.groups.codes[rows]  # not yet limited to `MAX_GROUP_COUNT`
    if records.ids is not None:
        columns["id"] = records.ids.take(rows)
    columns["row_index"] = records.validation.get_input_rows(rows).astype(np.int32)
    return _build_arrow_batch(columns)


def sort_into_partitions(
    runs: Sequence[SortedRun], category_pools: IntArray, backend: ParquetBackend
) -> tuple[ParquetTable, IntArray]:
    """Return the rows of `runs` sorted by DuckDB, in a file for each partition, and the bounds."""
    category_sizes = backend.run_task(count_keys, runs, len(category_pools))
    bounds = assign_partitions(category_sizes, category_pools)
    # There are about as many tasks as runs, and each sorts some consecutive partitions.
    first_rows = np.append(0, np.cumsum(category_sizes))[bounds]
    task_indices = first_rows * len(runs) // first_rows[-1]
    task_starts = np.unique(task_indices, return_index=True)[1].tolist()
    items = [bounds[start : stop + 1] for start, stop in pairwise(task_starts)]
    parts = backend.map_tasks(_sort_partitions, items, runs, backend)
    return ParquetTable.concatenate_files(parts), bounds


def _sort_partitions(
    bounds: IntArray, runs: Sequence[SortedRun], backend: ParquetBackend
) -> ParquetTable:
    records = read_key_range(runs, range(bounds[0], bounds[-1])).combine_chunks()
    batches = backend.stream_query(SQL_DIRECTORY / "sort_records.sql", {"records": records})
    table = pa.Table.from_batches(batches).select([x for x in records.column_names if x != "id"])
    offsets = np.asarray(table["category_index"]).searchsorted(bounds).tolist()
    return ParquetTable.concatenate_files(
        [backend.create_table(SortedRecordsModel, table[a:b]) for a, b in pairwise(offsets)]
    )
