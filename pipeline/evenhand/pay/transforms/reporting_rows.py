"""The rows of `adjustments`, in input order. Each task joins one file of records to its results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.normalization import PERIODS
from evenhand.core.partitioning import Columns
from evenhand.core.payroll import Status
from evenhand.core.segments import IntArray
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.sorted_runs import SortedRun
from evenhand.execution.tables import ParquetTable, convert_to_numpy, repeat_encoded
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.schemas import AdjustmentsModel
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.counted_people import CountedPeopleModel, select_counted_people
from evenhand.pay.transforms.result_columns import (
    EXPECTED_COLUMNS,
    TARGET_COLUMNS,
    derive_result_columns,
    derive_source_columns,
    split_over_rows,
)
from evenhand.pay.transforms.row_lookup import RowLookup

LARGE_RAISE = 0.20
# The results of a person who is not compared.
UNCOMPARED_RESULTS: Columns = {
    "status_code": np.array([-1], dtype=np.int8),
    **dict.fromkeys((*TARGET_COLUMNS, *EXPECTED_COLUMNS), np.array([np.nan])),
    **dict.fromkeys(("adjustment", "gap_part", "pooled_adjustment"), np.zeros(1)),
}
_TEXT_COLUMNS = ("id", "currency", "attributes")


def write_rows(
    checked_records: CheckedRecords,
    lookup: RowLookup,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> tuple[ParquetTable, ParquetTable, Counter[str]]:
    """Return the tables `adjustments` and `counted_people`, and the sums of `_count_totals`."""
    category_labels = backend.run_task(
        _write_label_file, checked_records.category_labels, backend.directory
    )
    task = _FileTask(
        lookup,
        category_labels,
        checked_records.override_rows,
        checked_records.group_labels,
        checked_records.entity_labels,
        checked_records.reasons,
        config,
        backend,
    )
    results = backend.map_tasks(task.write_file, checked_records.records.split_files())
    category_labels.path.unlink()
    tables, people, file_totals = zip(*results, strict=True)
    totals: Counter[str] = Counter()
    for counts in file_totals:
        totals.update(counts)
    return ParquetTable.concatenate_files(tables), ParquetTable.concatenate_files(people), totals


def _write_label_file(category_labels: ParquetTable, directory: Path) -> SortedRun:
    """Copy the labels to a file from which a task can take some without decoding them all."""
    table = category_labels.read_arrow(["category_index", "category", "pool"])
    pools = table["pool"].combine_chunks().dictionary_encode()
    columns = {name: table[name].combine_chunks() for name in ("category_index", "category")}
    return SortedRun.write_batch(
        directory, pa.record_batch(columns | {"pool": pools}), "category_index"
    )


@dataclass(frozen=True)
class _FileTask:
    lookup: RowLookup
    category_labels: SortedRun
    override_rows: ParquetTable
    group_labels: Sequence[str]
    entity_labels: Sequence[str]
    reasons: Sequence[str]
    config: PayAuditConfig
    backend: ParquetBackend

    def write_file(
        self, records: ParquetTable
    ) -> tuple[ParquetTable, ParquetTable, dict[str, int]]:
        table = records.read_arrow()
        texts = {name: table[name] for name in _TEXT_COLUMNS if name in table.column_names}
        rows = convert_to_numpy(table.drop_columns([*texts]))
        person_row_index = rows.get("primary_row_index", rows["row_index"])
        category_index = np.where(rows["reason_index"] < 0, rows["category_index"], -1)
        rows |= self.lookup.read_rows(person_row_index, category_index, UNCOMPARED_RESULTS)
        texts["override_reason"] = self._apply_overrides(rows, person_row_index)
        if self.config.method.name == "pooled":
            rows["pooled_adjustment"] = rows["adjustment"]
        if "fte" in rows:
            rows |= {name: rows[name] * rows["fte"] for name in EXPECTED_COLUMNS}
        people = select_counted_people(rows, self.config)
        rows = split_over_rows(rows, self.config.round_to)
        results = derive_result_columns(rows, self.reasons)
        return (
            self.backend.create_table(AdjustmentsModel, self._build_columns(rows, results) | texts),
            self.backend.create_table(CountedPeopleModel, people),
            _count_totals(results, rows["counted"]),
        )

    def _apply_overrides(self, rows: Columns, person_row_index: IntArray) -> pa.ChunkedArray:
        """Write the overrides into `rows`, and return each row's reason."""
        overrides = self.override_rows.read_arrow()
        matches = pc.index_in(person_row_index, overrides["row_index"])
        is_overridden = rows["is_overridden"] = np.asarray(matches.is_valid())
        amounts = np.asarray(overrides["adjustment"].take(matches.drop_null()))
        rows["adjustment"][is_overridden] = rows["gap_part"][is_overridden] = amounts
        return overrides["reason"].take(matches)

    def _build_columns(self, rows: Columns, results: dict[str, Any]) -> dict[str, Any]:
        """Return every column, with the defaults of those that the records hold as text."""
        row_number, config = rows["row_index"] + 1, self.config
        nulls, ones = pa.nulls(len(row_number)), repeat_encoded(1.0, len(row_number))
        source = derive_source_columns(rows)
        if "conversion_factor" in rows:
            source |= {name: round_amount(source[name]) for name in [*source][1:]}
        labels = {"group_name": _encode_labels(rows["group_index"], self.group_labels)}
        if "entity_index" in rows:
            labels["entity"] = _encode_labels(rows["entity_index"], self.entity_labels)
        if "basis_index" in rows:
            labels["pay_basis"] = _encode_labels(rows["basis_index"], PERIODS)
        return results | {
            "row_number": row_number,
            "id": row_number,
            "fte": rows.get("fte", rows.get("pay_share", ones)),
            "hours": rows.get("hours", nulls),
            "variable": rows.get("variable", nulls),
            "gap_part": round_amount(results["gap_part"]),
            "pool_part": round_amount(results["pool_part"]),
            "status": results["status"].to_arrow(),
            "reason": results["reason"].to_arrow(),
            "entity": nulls,
            "pay_share": rows.get("pay_share", ones),
            "pay_basis": repeat_encoded(config.pay_period, len(row_number)),
            "currency": repeat_encoded(config.currency, len(nulls)) if config.currency else nulls,
            "attributes": nulls,
            **{name: rows[name] for name in ("counted", *EXPECTED_COLUMNS, "pooled_adjustment")},
            **source,
            **labels,
            **self._label_categories(rows["category_index"]),
        }

    def _label_categories(self, category_index: IntArray) -> dict[str, pa.Array]:
        """Return `category` and `pool`. The file stores only the labels that occur in it."""
        labels = self.category_labels.map_batch()
        categories = EncodedColumn(category_index, labels["category"]).drop_absent_labels()
        category_pools = np.asarray(labels["pool"].indices.fill_null(-1), dtype=np.intp)
        pool_codes = np.append(category_pools, -1)[category_index]
        pools = EncodedColumn(pool_codes, labels["pool"].dictionary).drop_absent_labels()
        return {"category": categories.to_arrow(), "pool": pools.to_arrow()}


def _encode_labels(codes: IntArray, labels: Sequence[str]) -> pa.Array:
    return EncodedColumn(codes, pa.array(labels, pa.string())).to_arrow()


def _count_totals(results: dict[str, Any], is_counted: np.ndarray) -> dict[str, int]:
    """Return the headline's sums. As integers, they do not depend on the order of the rows."""
    status, adjustment = results["status"].codes[is_counted], results["adjustment"]
    is_large = results["relative_adjustment"] > LARGE_RAISE + 1e-9
    is_uncompared = (status == Status.single_group) | (status == Status.insufficient_evidence)
    return {
        "cost_millionths": int(np.rint(adjustment * 10**6).sum()),
        "raised_count": int(np.count_nonzero(is_counted & (adjustment > 0))),
        "large_raise_count": int(np.count_nonzero(is_counted & is_large)),
        "uncompared_count": int(np.count_nonzero(is_uncompared)),
        "headcount": int(np.count_nonzero(status != Status.set_aside)),
    }
