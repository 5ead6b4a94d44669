"""The `category_pay` and `equal_value_comparisons` tables."""

import numpy as np
import pyarrow as pa

from evenhand.core.equal_value import find_comparisons
from evenhand.core.segments import divide_safely
from evenhand.core.statutory import compute_relative_gap
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.table_model import get_arrow_schema
from evenhand.execution.tables import ParquetTable, convert_to_numpy
from evenhand.pay.compliance.config import EqualValueConfig
from evenhand.pay.compliance.job_values import read_job_values
from evenhand.pay.compliance.schemas import CategoryPayModel, EqualValueComparisonsModel
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.transforms.category_statistics import select_occupied_categories
from evenhand.pay.transforms.checked_records import CheckedRecords


def build_category_pay(
    raw_records: RawRecords,
    checked_records: CheckedRecords,
    category_statistics: ParquetTable,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> ParquetTable:
    labels = checked_records.category_labels.read_arrow(["category", "entity"])
    job_values = np.full(len(labels), np.nan)
    if config.has_job_values:
        names = labels["category"].combine_chunks()
        job_values, _ = read_job_values(raw_records, checked_records.records, names, config)
    statistics = convert_to_numpy(category_statistics.read_arrow())
    women_share, men_share = (
        divide_safely(statistics[name], statistics["headcount"])
        for name in ("headcount_a", "headcount_b")
    )
    dominance = (config.equal_value or EqualValueConfig()).dominance
    columns = statistics | {
        "category": labels["category"],
        "entity": labels["entity"],
        "women_share": women_share,
        "men_share": men_share,
        "women_basic_pay": statistics["basic_pay_a"],
        "men_basic_pay": statistics["basic_pay_b"],
        "women_variable_pay": statistics["variable_pay_a"],
        "men_variable_pay": statistics["variable_pay_b"],
        "is_female_dominated": women_share >= dominance,
        "job_value": job_values,
    }
    rows = select_occupied_categories(columns, get_arrow_schema(CategoryPayModel).names)
    return backend.create_table(CategoryPayModel, rows)


def build_comparisons(
    category_pay: ParquetTable, config: PayAuditConfig, backend: ParquetBackend
) -> ParquetTable:
    table = category_pay.read_arrow()
    entity = table["entity"].combine_chunks().dictionary_encode(null_encoding="encode").indices
    job_value, pay, fte = (np.asarray(table[name]) for name in ("job_value", "mean_pay", "fte"))
    pairs = find_comparisons(
        np.asarray(entity, dtype=np.intp),
        job_value,
        pay,
        np.asarray(table["is_female_dominated"]),
        (config.equal_value or EqualValueConfig()).tolerance,
    )
    own, other = pairs.category, pairs.comparator
    columns = {
        "category": table["category"].take(own),
        "entity": table["entity"].take(own),
        "comparator": table["category"].take(other),
        "kind": pa.array(["equal_value", "lower_value"]).take(pairs.is_lower_value.astype(np.intp)),
        "job_value": job_value[own],
        "comparator_job_value": job_value[other],
        "gap": compute_relative_gap(pay[own], pay[other]),
        "cost": ((pay[other] - pay[own]) * fte[own]).round(6),
    }
    return backend.create_table(EqualValueComparisonsModel, columns)
