"""Base classes of the Pandera models that declare every intermediate and published table."""

import re
from functools import cache
from typing import Any

import pandera.pyarrow as pandera
import pyarrow as pa

from evenhand.storage.table_definitions import ColumnDefinition, TableDefinition

# The Arrow and DuckDB type for each Pandera type, by the name of the latter.
_TYPES = {
    "Boolean": (pa.bool_(), "BOOLEAN"),
    "Datetime": (pa.timestamp("us"), "TIMESTAMP"),
    "Date": (pa.date32(), "DATE"),
    "Float64": (pa.float64(), "DOUBLE"),
    "Int8": (pa.int8(), "TINYINT"),
    "Int64": (pa.int64(), "BIGINT"),
    "String": (pa.string(), "VARCHAR"),
}


def declare_column(description: str, *, nullable: bool = True, **options: Any) -> Any:
    """Return a Pandera field. `options` are Pandera's, such as `ge=0` or `isin=[...]`."""
    return pandera.Field(description=description, nullable=nullable, **options)


class TableModel(pandera.DataFrameModel):
    """A table that one step persists for later steps. A `T | None` column may be omitted."""

    class Config:
        strict = True


class PublishedTableModel(TableModel):
    """A table that publication copies into the run, as the view `Config.name`."""


def _get_types(column: Any) -> tuple[pa.DataType, str]:
    return _TYPES[str(column.dtype.type).partition("(")[0]]


@cache
def get_arrow_schema(model: type[TableModel]) -> pa.Schema:
    """Return the Arrow types of the columns that `model` declares by name, not by pattern."""
    columns = model.to_schema().columns
    return pa.schema(
        (name, _get_types(column)[0]) for name, column in columns.items() if not column.regex
    )


@cache
def find_column(model: type[TableModel], name: str) -> Any:
    """Return the Pandera column of `model` that declares `name`, or None if there is none."""
    columns = model.to_schema().columns
    matches = (x for pattern, x in columns.items() if x.regex and re.fullmatch(pattern, name))
    return columns.get(name) or next(matches, None)


@cache
def find_arrow_type(model: type[TableModel], name: str) -> pa.DataType | None:
    """Return the type that `model` declares for the column `name`, by name or by pattern."""
    column = find_column(model, name)
    return None if column is None else _get_types(column)[0]


@cache
def describe_model(model: type[TableModel]) -> TableDefinition:
    """Return the name, the docstring and the SQL columns of `model`."""
    schema = model.to_schema()
    columns = tuple(
        ColumnDefinition(name, _get_types(column)[1], column.description)
        for name, column in schema.columns.items()
    )
    return TableDefinition(str(schema.name), " ".join(str(model.__doc__).split()), columns)
