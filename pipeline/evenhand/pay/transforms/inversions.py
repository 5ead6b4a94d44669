"""The `inversions` table: people whom the raises put behind a colleague with lower expected pay."""

from collections.abc import Sequence

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.inversions import find_inversions
from evenhand.core.partitioning import Columns, PoolPartition
from evenhand.core.segments import FloatArray
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.tables import ParquetTable
from evenhand.pay.schemas import InversionsModel
from evenhand.pay.transforms import SQL_DIRECTORY


def build_inversions_table(
    inverted_rows: Sequence[ParquetTable], adjustments: ParquetTable, backend: ParquetBackend
) -> ParquetTable:
    if not inverted_rows:
        return backend.create_table_from_rows(InversionsModel, [])
    tables = {
        "inverted_rows": ParquetTable.concatenate_files(inverted_rows),
        "adjustments": adjustments,
    }
    return backend.compute_query(InversionsModel, SQL_DIRECTORY / "inversions.sql", [tables])


def find_inverted_rows(
    partition: PoolPartition, expected: FloatArray, adjustment: FloatArray
) -> Columns:
    """Return the columns of `InvertedRowsModel`. Both arrays have an entry for each record."""
    columns = partition.columns
    before = columns["pay"]
    after = before + adjustment / columns.get("fte", 1.0)
    people, colleagues = find_inversions(columns["category_index"], expected, before, after)
    values = {
        "row_number": columns["row_index"] + 1,
        "expected_pay": expected,
        "pay_before": round_amount(before),
        "pay_after": round_amount(after),
    }
    return {name: column[people] for name, column in values.items()} | {
        f"colleague_{name}": column[colleagues] for name, column in values.items()
    }
