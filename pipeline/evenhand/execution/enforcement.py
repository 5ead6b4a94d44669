"""Validation of a batch against its Pandera model, before the batch is written.

A full validation costs about a millisecond for each column, whatever the row count. So it runs
only on a batch that fails a cheaper test with the same verdict.
"""

from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pandera.errors import SchemaError
from pandera.pyarrow import Check

from evenhand.errors import EvenhandError
from evenhand.execution.table_model import TableModel, find_column

# A check of a bound passes on a column if it passes on this aggregate of the column.
_BOUND_AGGREGATES = {
    "greater_than": min,
    "greater_than_or_equal_to": min,
    "less_than": max,
    "less_than_or_equal_to": max,
}
# The deciding values on which each check has passed, by its name with its arguments.
_PASSED_VALUES: dict[str | None, set[Any]] = {}
# Pandera registers its backends on first use, without a lock.
_PANDERA_LOCK = Lock()


def enforce_schema(model: type[TableModel], batch: pa.Table) -> None:
    """Raise EvenhandError unless `batch`, already cast to the types of `model`, satisfies it."""
    schema, names = model.to_schema(), set(batch.column_names)
    required_names = {x.name for x in schema.columns.values() if x.required and not x.regex}
    columns = sorted(required_names - names) + [
        name for name in batch.column_names if not _is_valid(find_column(model, name), batch[name])
    ]
    if not (columns or schema.checks or schema.unique):
        return
    decoded = batch.cast(pa.schema((x.name, _get_value_type(x.type)) for x in batch.schema))
    try:
        with _PANDERA_LOCK:
            schema.validate(decoded)
    except SchemaError as error:
        # Pandera's message quotes cells, so only names and its reason code are kept.
        reason = error.reason_code.name.lower().replace("_", " ")
    else:
        return
    raise EvenhandError(
        f"The table {schema.name} violates its schema ({reason}) in columns={columns}. "
        "Nothing was published. This is a fault in Evenhand; please report it."
    )


def _get_value_type(data_type: pa.DataType) -> pa.DataType:
    return data_type.value_type if pa.types.is_dictionary(data_type) else data_type


def _is_valid(column: Any, values: pa.ChunkedArray) -> bool:
    """Return True if `values` satisfy the Pandera `column`, and False if they may not."""
    if column is None or column.unique or (values.null_count and not column.nullable):
        return False
    if pa.types.is_dictionary(values.type):  # an unused entry can only make the test stricter
        values = pa.chunked_array([x.dictionary for x in values.chunks], values.type.value_type)
    is_constrained = column.checks or not column.nullable
    if is_constrained and values.type == pa.float64() and pc.any(pc.is_nan(values)).as_py():
        return False
    return all(_passes_check(check, values) for check in column.checks)


def _passes_check(check: Check, values: pa.ChunkedArray) -> bool:
    """Run `check` on the few `values` that decide it, unless it has already passed on them."""
    passed_values = _PASSED_VALUES.get(check.error, set())
    if check.name == "isin":
        deciding_values = {*pc.unique(values).to_pylist(), *passed_values} - {None}
    elif check.name in _BOUND_AGGREGATES:
        extremes = {*pc.min_max(values).as_py().values(), *passed_values} - {None}
        deciding_values = {_BOUND_AGGREGATES[check.name](extremes)} if extremes else set()
    else:
        return False
    if deciding_values != passed_values:
        with _PANDERA_LOCK:
            if not check(pa.table({"value": list(deciding_values)}), "value").check_passed.item():
                return False
        _PASSED_VALUES[check.error] = deciding_values
    return True
