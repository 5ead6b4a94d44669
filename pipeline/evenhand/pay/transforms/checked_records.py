"""The `checked_records` transform: from text cells to typed, sorted and partitioned records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.core.partitioning import PoolPartition
from evenhand.core.segments import BoolArray, IntArray
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.input_batches import DistinctCells, split_into_batches, validate_batches
from evenhand.execution.outputs import BlockedError
from evenhand.execution.problems import attach_problems
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.side_inputs import SideTable
from evenhand.execution.sorted_runs import read_in_row_order
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.compliance.justifications import validate_compliance_inputs
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.validation import validate_filing_inputs
from evenhand.pay.intermediate_schemas import (
    CategoryLabelsModel,
    CheckedRecordsModel,
    OverridesModel,
)
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.partitioning import PartitionedRecords, exclude_outliers
from evenhand.pay.transforms.record_batches import (
    CategoryDictionary,
    CheckedBatch,
    check_batch,
    sort_into_partitions,
)
from evenhand.pay.validation import numbers
from evenhand.pay.validation.categories import (
    Categories,
    find_commonest_labels,
    get_category_roles,
    take_by_category,
)
from evenhand.pay.validation.factors import FactorDescription
from evenhand.pay.validation.overrides import find_named_people, validate_overrides
from evenhand.pay.validation.records import compute_payroll, resolve_budget, validate_totals


@dataclass(frozen=True, kw_only=True)
class CheckedRecords(PartitionedRecords):
    records: ParquetTable
    category_labels: ParquetTable
    group_labels: Sequence[str]  # `group_names`, then the groups whose rows all lack a category
    entity_labels: Sequence[str]  # by `entity_index`
    reasons: Sequence[str]  # by `reason_index`
    override_rows: ParquetTable  # empty without `overrides`
    factor_descriptions: Sequence[FactorDescription]  # in model order
    has_log_pay: bool  # whether every compared value is positive


def check_records(
    raw_records: RawRecords, config: PayAuditConfig, snapshot_date: date, backend: ParquetBackend
) -> CheckedRecords:
    """Validate and normalise every row, sort the audited people, and find the outliers."""
    with TemporaryDirectory(dir=backend.directory) as directory:
        output, findings = _validate_and_sort(
            raw_records, config, snapshot_date, Path(directory), backend
        )
    is_justified, optional_findings = backend.run_task(
        _validate_optional_inputs, raw_records, output, snapshot_date, config
    )
    output, findings = replace(output, is_justified=is_justified), findings + optional_findings
    if config.overrides:
        output, override_findings = _attach_overrides(output, raw_records, config, backend)
        findings += override_findings
    if any(finding.severity == "error" for finding in findings):
        raise BlockedError(findings)
    output = exclude_outliers(output, config, backend)
    outlier_rows = output.get_dataset(backend).map_partitions(_find_outlier_rows)
    outliers = np.sort(np.concatenate(outlier_rows))
    if len(outliers):
        kind = "the pay is an outlier among the person's peers, so it gets no raise"
        remedy = "Check for part-year or hourly pay. `outlier_ratio` sets the limit."
        findings.append(
            Finding(numbers.CHECK, "warning", kind, remedy, config.columns.value, outliers)
        )
    counts = {
        "headcount": output.headcount,
        "rows_set_aside": output.headline["rows_set_aside"],
        "outliers": len(outliers),
    }
    override_count = 0 if output.overrides is None else len(output.overrides.row_index)
    output = replace(
        output,
        metadata=counts | {"partitions": len(outlier_rows)},
        headline={**counts, **output.headline, "overrides": override_count},
    )
    return attach_problems(output, findings, raw_records, backend)


def _validate_and_sort(
    raw_records: RawRecords,
    config: PayAuditConfig,
    snapshot_date: date,
    scratch_directory: Path,
    backend: ParquetBackend,
) -> tuple[CheckedRecords, list[Finding]]:
    """Return the records without outliers, overrides and justifications, and the findings."""
    category_columns = list(get_category_roles(config))
    cells = backend.run_task(DistinctCells.from_records, raw_records, category_columns, backend)
    dictionary = backend.run_task(CategoryDictionary.from_cells, cells, config)
    distinct_rows = cells.index_rows(raw_records, backend)
    readers = split_into_batches(
        raw_records, distinct_rows, config.columns.id, scratch_directory, backend
    )
    validate = partial(check_batch, dictionary, config, snapshot_date, scratch_directory, backend)
    result, batches = validate_batches(validate, readers, raw_records, config, backend)
    groups = validate_totals([batch.groups for batch in batches], config, result)
    if result.blocked:
        raise BlockedError(result.findings)
    batches = [
        batch.apply_global_codes(mapping, result.reasons)
        for batch, mapping in zip(batches, groups.code_mappings, strict=True)
    ]
    records = backend.compute_table(
        CheckedRecordsModel,
        read_in_row_order,
        raw_records.list_row_ranges(),
        [batch.records for batch in batches],
    )
    categories, group_names = dictionary.categories, groups.compared_names
    sorted_records, category_bounds = sort_into_partitions(
        [batch.audited_records for batch in batches], categories.category_pools, backend
    )
    payroll = compute_payroll([batch.payroll_terms for batch in batches])
    budget = resolve_budget(config, lambda: payroll)
    label_arguments = (raw_records, records, config, backend)
    output = CheckedRecords(
        records=records,
        sorted_records=sorted_records,
        category_bounds=category_bounds,
        category_pools=categories.category_pools,
        category_labels=backend.compute_table(
            CategoryLabelsModel, _label_categories, [categories], *label_arguments
        ),
        entity_labels=categories.row_entities.labels.to_pylist() if categories.row_entities else (),
        group_names=group_names,
        group_labels=groups.labels.to_pylist(),
        reasons=result.reasons,
        override_rows=backend.create_table(OverridesModel, iter([])),
        level_counts=batches[0].level_counts,
        factor_descriptions=batches[0].factor_descriptions,
        interpolation=config.method.quantiles,
        headcount=result.count_rows().kept,
        budget=budget,
        has_log_pay=min(batch.min_value for batch in batches) > 0,
        warnings=_check_variable_pay_period(batches),
        headline={
            "rows_set_aside": sum(batch.set_aside_count for batch in batches),
            "smallest_group": groups.headcounts[:2].min(),
            "method": config.method.name,
            "pay_period": config.pay_period,
            "currency": batches[0].currency,
            "group_a": group_names[0],
            "group_b": group_names[1],
            "payroll": payroll,
            "budget": budget,
        },
    )
    return output, result.findings


def _validate_optional_inputs(
    raw_records: RawRecords, checked: CheckedRecords, snapshot_date: date, config: PayAuditConfig
) -> tuple[BoolArray | None, list[Finding]]:
    is_justified, findings = validate_compliance_inputs(
        raw_records, checked.records, checked.category_labels, checked.group_names, config
    )
    findings += validate_filing_inputs(raw_records, checked.records, snapshot_date, config)
    return is_justified, findings


def _attach_overrides(
    output: CheckedRecords, raw_records: RawRecords, config: PayAuditConfig, backend: ParquetBackend
) -> tuple[CheckedRecords, list[Finding]]:
    table = raw_records.read_side_input("overrides", config)
    people = pd.concat(backend.map_tasks(_read_named_people, output.records.split_files(), table))
    overrides, reasons, findings = validate_overrides(table, people, output.budget, config)
    if not findings:
        rows = backend.create_table(OverridesModel, vars(overrides) | {"reason": reasons})
        output = replace(output, overrides=overrides, override_rows=rows)
    return output, findings


def _read_named_people(records: ParquetTable, overrides: SideTable) -> pd.DataFrame:
    rows = records.read_arrow(["row_index", "id", "counted"])
    people = find_named_people(overrides, rows["id"].to_pandas(), np.asarray(rows["counted"]))
    return people.set_axis(np.asarray(rows["row_index"])[people.index])


def _find_outlier_rows(partition: PoolPartition) -> IntArray:
    return np.delete(partition.columns["row_index"], partition.read_compared_positions())


def _label_categories(
    categories: Categories,
    raw_records: RawRecords,
    records: ParquetTable,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> dict[str, Any]:
    row_categories, category_count = categories.row_categories, len(categories.category_pools)
    columns = dict.fromkeys(("pool", "entity", "label"), pa.nulls(category_count))
    if categories.pool_labels is not None:
        columns["pool"] = categories.pool_labels.take(categories.category_pools)
    if entities := categories.row_entities:
        columns["entity"] = entities.labels.take(take_by_category(row_categories, entities.codes))
    if label_column := config.columns.category_label:
        is_combined = config.columns.id and config.duplicate_ids == "combine"
        parameters = {
            "name": raw_records.get_stored_column(label_column),
            "person_key": "primary_row_index" if is_combined else "row_index",
        }
        tables = {"records": records, "raw_records": raw_records.records}
        counts = pa.Table.from_batches(
            backend.stream_query(SQL_DIRECTORY / "category_label_counts.sql", tables, parameters)
        )
        columns["label"] = find_commonest_labels(
            EncodedColumn(np.asarray(counts["category_index"]), row_categories.labels),
            EncodedColumn.from_series(counts["cell"].to_pandas()),
            np.asarray(counts["headcount"]),
        )
    return {
        "category_index": np.arange(category_count),
        "category": row_categories.labels,
    } | columns


def _check_variable_pay_period(batches: Sequence[CheckedBatch]) -> dict[str, str]:
    basic_total, variable_total = np.sum([batch.absolute_totals for batch in batches], axis=0)
    if variable_total <= basic_total:
        return {}
    return {
        "variable_pay_is_plausible": "Variable pay adds up to more than basic pay. If it is "
        "for another period, give its column a `period`, or the gaps in total pay are wrong."
    }
