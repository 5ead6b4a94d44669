"""The `repaired_records` transform: the view, repaired.csv and repair.npz."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand.core.repair.group_cells import LABEL_SEPARATOR
from evenhand.core.repair.methods import transform_in_blocks
from evenhand.core.repair.selection_rule import SelectionRule
from evenhand.core.segments import BoolArray, FloatArray
from evenhand.core.threads import map_on_threads
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.layout import FeatureEncoder
from evenhand.disparate_impact.estimators.remover import DisparateImpactRemover
from evenhand.disparate_impact.estimators.serialization import read_layout
from evenhand.disparate_impact.intermediate_schemas import RepairedValuesModel
from evenhand.disparate_impact.schemas import RepairedRecordsModel
from evenhand.disparate_impact.transforms.checked_records import (
    CheckedApplicants,
    ParsedRecords,
    read_array,
)
from evenhand.disparate_impact.transforms.fitted_repair import (
    UNREPAIRED_REASON,
    RepairFit,
    make_name_unique,
)
from evenhand.disparate_impact.transforms.repair_levels import NO_LEVEL_REASON, RepairLevels
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.table_model import get_arrow_schema
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.labels import EncodedColumn, join_columns
from evenhand.reporting.csv_export import write_csv

_RECORDS_SQL = Path(__file__).with_name("sql") / "repaired_records.sql"
_STATUSES = pa.array(["repaired", "unrepaired", "set_aside"])


@dataclass(frozen=True, kw_only=True)
class RepairedRecords(StepOutput):
    records: ParquetTable
    values: ParquetTable


@dataclass(frozen=True)
class _CsvPart:
    path: Path
    header_size: int  # in bytes


def repair_records(
    raw_records: RawRecords,
    checked_records: CheckedApplicants,
    fitted_repair: RepairFit,
    repair_levels: RepairLevels,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> RepairedRecords:
    """Write every input row with its repaired features, and the repair that produced them."""
    level, row_ranges = repair_levels.level, raw_records.list_row_ranges()
    values, files = backend.run_task(
        _apply_repair, checked_records, fitted_repair, row_ranges, level, config, backend
    )
    encoders = [] if config.method == "score" else read_layout(fitted_repair.repair_file).features
    partitions = zip(row_ranges, checked_records.split_files(), values.split_files(), strict=True)
    results = backend.map_tasks(
        _write_partition, partitions, raw_records, encoders, level, config, backend
    )
    files["repaired.csv"] = backend.run_task(
        _join_csv_parts, [part for _, part in results], backend
    )
    records = ParquetTable.concatenate_files([table for table, _ in results])
    return RepairedRecords(records=records, values=values, files=files)


def _apply_repair(
    checked_records: CheckedApplicants,
    fitted_repair: RepairFit,
    row_ranges: Sequence[range],
    level: float | None,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> tuple[ParquetTable, dict[str, Path]]:
    """Return the columns that depend on other rows, and the repair at `level` as repair.npz."""
    features, files = _repair_features(fitted_repair, level, backend)
    is_audited = checked_records.read_audited_mask()
    is_unrepaired = np.zeros(len(is_audited), dtype=bool)
    is_unrepaired[read_array(fitted_repair.unrepaired_rows, "row_index")] = True
    group_codes = read_array(fitted_repair.records.table, "group_code").astype(np.int32)
    columns: dict[str, Any] = {
        "is_unrepaired": is_unrepaired,
        "group_name": pa.DictionaryArray.from_arrays(
            _expand_rows(group_codes, is_audited), fitted_repair.grouping.group_names
        ),
    }
    if config.within:
        strata = [
            EncodedColumn.from_series(x)
            for _, x in checked_records.read_frame(config.within).items()
        ]
        columns["stratum"] = join_columns(strata, LABEL_SEPARATOR).to_arrow()
    if fitted_repair.candidates:
        is_candidate = checked_records.read_candidate_mask()
        decisions = _decide_candidates(fitted_repair.candidates.read_rule(config), features)
        columns |= {name: _expand_rows(values, is_candidate) for name, values in decisions.items()}
    columns |= {f"feature_{index}": _expand_rows(x, is_audited) for index, x in enumerate(features)}
    table = pa.table(columns)
    partitions = [table[rows.start : rows.stop] for rows in row_ranges]
    parts = map_on_threads(partial(backend.create_table, RepairedValuesModel), partitions)
    return ParquetTable.concatenate_files(parts), files


def _repair_features(
    fitted_repair: RepairFit, level: float | None, backend: ParquetBackend
) -> tuple[list[FloatArray], dict[str, Path]]:
    remover = DisparateImpactRemover.load(fitted_repair.repair_file)
    files: dict[str, Path] = {}
    if level is not None:
        files["repair.npz"] = backend.allocate_path(".npz")
        remover.set_params(level=level).save(files["repair.npz"])
    matrix = fitted_repair.records.read_matrix()
    [features] = transform_in_blocks(remover.repair_, matrix, [level or 0.0], remover.path)
    return list(features), files


def _decide_candidates(
    rule: SelectionRule, features: Sequence[FloatArray]
) -> dict[str, NDArray[Any]]:
    """Return each candidate's score, decision and rank, before and after the repair."""
    decisions: dict[str, NDArray[Any]] = {}
    for suffix, scores in (
        ("_before", rule.original_scores),
        ("", rule.compute_scores(features.__getitem__)),
    ):
        decisions[f"score{suffix}"] = scores
        decisions[f"selected{suffix}"] = rule.select_candidates(scores)
        decisions[f"rank{suffix}"] = rule.compute_ranks(scores)
    return decisions


def _expand_rows(values: NDArray[Any], row_mask: BoolArray) -> pa.Array:
    """Return `values` at the rows of `row_mask`, with null at the others and in place of NaN."""
    array = pa.array(values, from_pandas=True)
    return array if row_mask.all() else array.take(pa.array(row_mask.cumsum() - 1, mask=~row_mask))


def _write_partition(
    partition: tuple[range, ParsedRecords, ParquetTable],
    raw_records: RawRecords,
    encoders: Sequence[FeatureEncoder],
    level: float | None,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> tuple[ParquetTable, _CsvPart]:
    """Write the rows of one file of the checked records, for the view and as CSV."""
    rows, checked_records, values = *partition[:2], partition[2].read_arrow()
    user_columns = _build_user_columns(checked_records, values, encoders, config)
    if config.outcome:
        stored_name = raw_records.get_stored_column(config.outcome.column)
        user_columns[config.outcome.column] = raw_records.records.read_rows(rows, [stored_name])[0]
    added = (
        {"row_number": pa.array(np.arange(rows.start, rows.stop) + 1)}
        | {
            name: values[name]
            for name in values.column_names
            if name.startswith(("score", "selected", "rank"))
        }
        | _build_statuses(checked_records, values["is_unrepaired"], level)
    )
    renamed = [(make_name_unique(name, user_columns), column) for name, column in added.items()]
    csv_table = pa.table(dict([renamed[0], *user_columns.items(), *renamed[1:]]))
    write_csv(csv_table[:0], path := backend.allocate_path(".csv"))
    part = _CsvPart(path, path.stat().st_size)
    write_csv(csv_table, path)

    added |= {
        name: values[name] for name in ("group_name", "stratum") if name in values.column_names
    }
    if config.id:
        added["id"] = user_columns[config.id]
    # The user's columns become JSON, so that the view has the same columns for every audit.
    records = pa.table({"record": pa.table(user_columns).to_struct_array()})
    batches = backend.stream_query(_RECORDS_SQL, {"records": records})
    added["record"] = pa.chunked_array([batch.column(0) for batch in batches])
    columns = {
        field.name: added[field.name] if field.name in added else pa.nulls(len(values), field.type)
        for field in get_arrow_schema(RepairedRecordsModel)
    }
    return backend.create_table(RepairedRecordsModel, columns), part


def _build_user_columns(
    checked_records: ParsedRecords,
    values: pa.Table,
    encoders: Sequence[FeatureEncoder],
    config: RepairAuditConfig,
) -> dict[str, Any]:
    """Return the audit's parsed columns, which end with the repaired features."""
    frame, is_audited = checked_records.read_frame(), checked_records.read_audited_mask()
    features = {name: frame.pop(name) for name in config.features}
    for index, encoder in enumerate(encoders):
        name, repaired = str(encoder.column), np.asarray(values[f"feature_{index}"])
        if encoder.categories is None:
            features[name] = pd.Series(repaired, copy=False)
        else:
            original = encoder.encode_values(features[name].to_frame())
            features[name] = encoder.decode_categories(features[name], original, repaired)
    # A row that is set aside has no features, because they would be taken for repaired ones.
    series = dict(frame.items()) | {name: x.where(is_audited) for name, x in features.items()}
    return {str(name): pa.array(column) for name, column in series.items()}


def _build_statuses(
    checked_records: ParsedRecords, is_unrepaired: pa.ChunkedArray, level: float | None
) -> dict[str, Any]:
    reasons = checked_records.records.read_arrow(["reason"]).column(0)
    is_set_aside = np.asarray(reasons.is_valid())
    if level is None:
        reasons = reasons.fill_null(NO_LEVEL_REASON)
    else:
        reasons = pc.if_else(is_unrepaired, UNREPAIRED_REASON, reasons)
    codes = np.add(np.asarray(reasons.is_valid()), is_set_aside, dtype=np.int32)
    status = pa.DictionaryArray.from_arrays(codes, _STATUSES)
    return {"status": status, "reason": reasons.dictionary_encode()}


def _join_csv_parts(parts: Sequence[_CsvPart], backend: ParquetBackend) -> Path:
    """Concatenate `parts` under the header of the first."""
    with (path := backend.allocate_path(".csv")).open("wb") as output:
        for index, part in enumerate(parts):
            with part.path.open("rb") as stream:
                stream.seek(part.header_size if index else 0)
                shutil.copyfileobj(stream, output)
    return path
