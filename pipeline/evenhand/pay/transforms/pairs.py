"""The `pairs` table: minimum-distance matches between groups A and B in each category."""

from itertools import batched

from evenhand.core.matching.pairs import match_within_categories
from evenhand.core.partitioning import Columns, PoolPartition
from evenhand.core.segments import divide_safely
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.tables import ParquetTable
from evenhand.pay.intermediate_schemas import MatchedRowsModel
from evenhand.pay.schemas import PairsModel
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.checked_records import CheckedRecords

# Each query sorts the pairs of this many partitions, and scans all rows' ids.
_PARTITIONS_PER_QUERY = 50


def build_pairs_table(
    checked_records: CheckedRecords,
    adjustments: Adjustments,
    with_replacement: bool,
    backend: ParquetBackend,
) -> ParquetTable:
    dataset = checked_records.get_dataset(backend)
    matched = backend.compute_partitions(
        MatchedRowsModel, dataset, match_partition, with_replacement
    )
    table_sets = [
        {
            "matched_rows": ParquetTable(MatchedRowsModel, files),
            "category_labels": checked_records.category_labels,
            "adjustments": adjustments.adjustments,
        }
        for files in batched(matched.files, _PARTITIONS_PER_QUERY, strict=False)
    ]
    group_a, group_b, *_ = checked_records.group_names
    parameters = {"group_a": group_a, "group_b": group_b}
    return backend.compute_query(PairsModel, SQL_DIRECTORY / "pairs.sql", table_sets, parameters)


def match_partition(partition: PoolPartition, with_replacement: bool) -> Columns:
    """Return the partition's pairs, as the columns of `MatchedRowsModel`."""
    columns, match_values = partition.columns, partition.stack_columns("match_value_")
    pairs = match_within_categories(
        partition.payroll, match_values if match_values.shape[1] else None, with_replacement
    )
    pay_a, pay_b = columns["pay"][pairs.a], columns["pay"][pairs.b]
    return {
        "category_index": columns["category_index"][pairs.a],
        "row_index_a": columns["row_index"][pairs.a],
        "row_index_b": columns["row_index"][pairs.b],
        "value_a": pay_a,
        "value_b": pay_b,
        "distance": pairs.distance,
        "gap": divide_safely(pay_b - pay_a, pay_b),
    }
