"""The `pay_components` table: each pay column's mean in groups A and B."""

from evenhand.execution.backends import ParquetBackend
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.schemas import PayComponentsModel
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.checked_records import CheckedRecords


def build_pay_components(
    checked_records: CheckedRecords, config: AdjustmentConfig, backend: ParquetBackend
) -> ParquetTable:
    """Return the rows of basic pay, then those of each variable pay column."""
    variable_names = [entry.column for entry in config.columns.variable]
    names_by_field = {"value": config.columns.value} | {
        f"variable_part_{index}" if len(variable_names) > 1 else "variable": name
        for index, name in enumerate(variable_names)
    }
    aggregates = backend.fetch_rows(
        SQL_DIRECTORY / "pay_components.sql",
        {"records": checked_records.records},
        {"field_pattern": f"^({'|'.join(names_by_field)})$"},
    )
    rows = [
        {
            "component": "basic" if field == "value" else "variable",
            "column_name": name,
            "group_name": checked_records.group_names[row["group_index"]],
            **{key: row[key] for key in ("mean_amount", "recipients", "sketch")},
        }
        for field, name in names_by_field.items()
        for row in aggregates
        if row["field"] == field
    ]
    return backend.create_table_from_rows(PayComponentsModel, rows)
