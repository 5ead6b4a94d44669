"""The list of raises, as payroll and as a manager may read it."""

from dataclasses import replace

from evenhand.pay import terms
from evenhand.pay.queries.workbook_columns import (
    SOURCE_AMOUNTS,
    define_adjustment_columns,
    define_attribute_columns,
    define_label_columns,
    has_converted_pay,
)
from evenhand.pay.unit_labels import format_run_unit
from evenhand.reporting.worksheets import SheetColumn
from evenhand.storage.database import quote_literal
from evenhand.storage.runs import Run

# Under `direction: both` the cost includes reductions.
IS_ADJUSTED_SQL = "adjustment <> 0"
# False for the rows that `include`, `exclude` or `ignore_groups` left out.
IS_IN_SCOPE_SQL = (
    "NOT regexp_matches(coalesce(reason, ''), "
    "'^(left out by `(in|ex)clude` on |listed in `ignore_groups`)')"
)

_RANK_REASON = "Paid less than another group at the same rank in the category"
_REASONS_BY_METHOD = {
    "calibrated": "The evidence shows an unexplained gap against the person's group",
    "threshold": "The category has an unexplained gap, and its gap is over the limit",
    "pooled": _RANK_REASON,
    "envelope": _RANK_REASON,
    "reference": "Paid less than the reference group at the same rank in the category",
}
# It names no method, comparator or outlier, and quotes no override: each describes others' pay.
_MANAGER_REASON = SheetColumn(
    "Reason",
    f"""CASE
        WHEN {IS_ADJUSTED_SQL} THEN 'Pay equity adjustment'
        WHEN status IN ('pooled', 'local') THEN 'No raise proposed'
        ELSE 'Not compared'
    END""",
    "Whether the audit proposes a raise, proposes none, or could not compare the person's pay.",
)
_CSV_COLUMNS = (
    *("id", "row_number", "entity", "category", "pay_basis", "currency"),
    *SOURCE_AMOUNTS,
    *SOURCE_AMOUNTS.values(),
)


def define_payroll_columns(run: Run) -> list[SheetColumn]:
    """Return the columns of the Raises sheet."""
    row_number = define_adjustment_columns(run)["row_number"]
    return [*_define_raise_columns(run, _define_payroll_reason(run)), row_number]


def define_manager_columns(run: Run) -> list[SheetColumn]:
    """Return the columns that show nothing but the person's own pay and raise."""
    return _define_raise_columns(run, _MANAGER_REASON)


def define_csv_columns(run: Run) -> list[SheetColumn]:
    """Return columns whose headers and order are the same for every run, then the attributes."""
    columns = define_adjustment_columns(run)
    return [
        *(replace(columns[name], header=name) for name in _CSV_COLUMNS),
        replace(_define_payroll_reason(run), header="raise_reason"),
        *define_attribute_columns(run),
    ]


def _define_raise_columns(run: Run, reason: SheetColumn) -> list[SheetColumn]:
    columns = define_adjustment_columns(run)
    names: tuple[str, ...] = (*SOURCE_AMOUNTS.values(), "relative_adjustment")
    if has_converted_pay(run.settings):
        currency = ["currency"] * bool(run.headline.get("currency") or _has_column(run, "currency"))
        names = (*currency, "pay_basis", *SOURCE_AMOUNTS, "relative_adjustment", "adjustment")
        header = f"{terms.COST} ({format_run_unit(run)})"
        columns["adjustment"] = replace(columns["adjustment"], header=header)
    return [
        columns["id"],
        *[columns["entity"]] * _has_column(run, "entity"),
        columns["category"],
        *define_label_columns(run),
        *(columns[name] for name in names),
        reason,
        *define_attribute_columns(run),
    ]


def _has_column(run: Run, role: str) -> bool:
    return bool(run.settings["columns"].get(role))


def _define_payroll_reason(run: Run) -> SheetColumn:
    method = run.headline["method"]
    expression = f"""CASE
        WHEN override_reason IS NOT NULL THEN 'Override: ' || override_reason
        WHEN adjustment < 0 THEN 'Paid more than the {terms.TARGET_PAY.lower()}'
        WHEN {method == "pooled"} AND pool_part > gap_part
            THEN 'Paid less than related categories at the same rank'
        ELSE {quote_literal(_REASONS_BY_METHOD[method])}
    END"""
    description = "What accounts for most of the raise. `evenhand explain ID` works through it."
    return SheetColumn("Reason", expression, description)
