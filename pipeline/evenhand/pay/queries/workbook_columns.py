"""The headers, units and number formats of the pay views' columns in a workbook."""

from dataclasses import replace
from typing import Any

from evenhand.pay import terms
from evenhand.pay.unit_labels import format_run_unit
from evenhand.reporting import number_formats as formats
from evenhand.reporting.terminal_text import format_decimal
from evenhand.reporting.worksheets import ColumnStyle, SheetColumn
from evenhand.storage.database import quote_literal
from evenhand.storage.runs import Run

# The columns of `adjustments` in the row's own unit, each with its twin in the audit's unit.
SOURCE_AMOUNTS = {
    "source_value": "value",
    "source_adjustment": "adjustment",
    "source_adjusted_value": "adjusted_value",
}

_RANGE = terms.LIKELY_RANGE
_AMOUNT_HEADERS = {
    "value": terms.BASIC_PAY,
    "adjustment": terms.RAISE,
    "adjusted_value": terms.NEW_PAY,
    "variable": terms.VARIABLE_PAY,
    "target": terms.TARGET_PAY,
    "gap_part": "Part due to the category",
    "pool_part": "Part due to related categories",
    "expected_value": terms.EXPECTED_PAY,
    "expected_low": f"{_RANGE} of expected pay, from",
    "expected_high": f"{_RANGE} of expected pay, to",
    "cost": terms.COST,
    "expected_pay": terms.EXPECTED_PAY,
    "pay_before": terms.BASIC_PAY,
    "pay_after": terms.NEW_PAY,
    "colleague_expected_pay": f"Colleague's {terms.EXPECTED_PAY.lower()}",
    "colleague_pay_before": f"Colleague's {terms.BASIC_PAY.lower()}",
    "colleague_pay_after": f"Colleague's {terms.NEW_PAY.lower()}",
}
# Any other column's header is its name in words.
_HEADERS = {
    "id": "ID",
    "row_number": "Data row",
    "entity": terms.ENTITY,
    "category": terms.CATEGORY,
    "label": terms.CATEGORY_LABEL,
    "pool": "Pool of related categories",
    "group_name": terms.GROUP,
    "pay_basis": "Paid per",
    "relative_adjustment": f"{terms.RAISE} (%)",
    "fte": "Share of full time",
    "hours": "Hours per week",
    "counted": "Counts in the employer's figures",
    "pay_share": "Share of the person's pay",
    "headcount": terms.HEADCOUNT,
    "people_raised": terms.PEOPLE_RAISED,
    "evidence_size": "People in the second largest group",
    "local_weight": "Weight of the category's own target",
    "mean_gap": terms.MEAN_GAP,
    "median_gap": terms.MEDIAN_GAP,
    "mean_gap_after": f"{terms.MEAN_GAP} after the raises",
    "needs_assessment": "Gap of 5% or more",
    "variable_gap": f"Gap in {terms.VARIABLE_PAY.lower()}",
    "basic_gap": f"Gap in {terms.BASIC_PAY.lower()}",
    "gap_low": f"{_RANGE} of the gap in basic pay, from",
    "gap_high": f"{_RANGE} of the gap in basic pay, to",
    "p_value": "p-value, basic pay",
    "q_value": "q-value, basic pay",
    "finding": f"{terms.VERDICT}, basic pay",
    "adjusted_gap": terms.UNEXPLAINED_GAP,
    "adjusted_gap_low": f"{_RANGE}, from",
    "adjusted_gap_high": f"{_RANGE}, to",
    "adjusted_p_value": "p-value",
    "adjusted_q_value": "q-value",
    "adjusted_finding": terms.VERDICT,
    "main_factor": terms.MAIN_FACTOR,
    "group_a": "Group A",
    "group_b": "Group B",
    "scope": "Pay band",
    "colleague_row_number": "Colleague's data row",
    "colleague_id": "Colleague's ID",
    "type": "Read as",
    "coefficient": "Effect of one unit (log points)",
    "log_gap": "Part of the gap (log points)",
    "comparator": "Compared with",
    "comparator_job_value": "Its job value",
    "is_overdue": "Overdue",
    "previous_gap": "Gap in the previous snapshot",
    "first_gap": "Gap when first flagged",
    "first_group_size": "Smaller group when first flagged",
}
_NUMBER_FORMATS = {
    "log_gap": formats.DECIMAL,
    **dict.fromkeys(("fte", "hours", "*job_value"), formats.SHORT_DECIMAL),
    **dict.fromkeys(("*gap", "*gap_low", "*gap_high", "*gap_after"), formats.GAP),
    **dict.fromkeys(("relative_adjustment", "*share"), formats.PERCENT),
    **dict.fromkeys(("[pq]_value", "*_[pq]_value"), formats.P_VALUE),
}
_VALUE_LABELS = {
    "status": terms.STATUS_LABELS | terms.ASSESSMENT_LABELS,
    "finding": terms.VERDICT_LABELS,
    "adjusted_finding": terms.VERDICT_LABELS,
    "kind": {"equal_value": "Work of equal value", "lower_value": "Work of lower value"},
    "stage": {"before": "Before the raises", "after": "After the raises"},
}


def _count_amount_decimals(run: Run) -> int:
    """Return the decimals of the run's `round_to`, and at least two."""
    return len(format_decimal(run.settings["round_to"], 6).partition(".")[2])


def format_total(run: Run, amount: float, unit: str | None = None) -> str:
    """Format the sum of a column with that column's decimals, in `unit` or else the run's."""
    return f"{format_decimal(amount, _count_amount_decimals(run))} {unit or format_run_unit(run)}"


def build_column_style(run: Run) -> ColumnStyle:
    amount_format = formats.NumberFormat(f"#,##0.{'0' * _count_amount_decimals(run)}")
    unit, headline = format_run_unit(run), run.headline
    headers = {
        **_HEADERS,
        **{name: f"{header} ({unit})" for name, header in _AMOUNT_HEADERS.items()},
        **{
            name: f"{_AMOUNT_HEADERS[twin]} (own currency and period)"
            for name, twin in SOURCE_AMOUNTS.items()
        },
        "headcount_a": f"{terms.HEADCOUNT}: {headline['group_a']}",
        "headcount_b": f"{terms.HEADCOUNT}: {headline['group_b']}",
    }
    amount_formats = dict.fromkeys((*_AMOUNT_HEADERS, *SOURCE_AMOUNTS), amount_format)
    return ColumnStyle(headers, amount_formats | _NUMBER_FORMATS, _VALUE_LABELS)


def has_converted_pay(settings: dict[str, Any]) -> bool:
    """Return whether the `source_` columns can differ from their twins."""
    columns = settings["columns"]
    return settings.get("duplicate_ids") == "combine" or any(
        (
            *map(columns.get, ("pay_basis", "hourly_rate", "currency")),
            settings.get("value_is_full_time"),
        )
    )


def define_adjustment_columns(run: Run) -> dict[str, SheetColumn]:
    """Return the columns of `adjustments`. Runs of version 0.1 stored only the audit's unit."""
    columns = build_column_style(run).define_columns("adjustments")
    defaults = SOURCE_AMOUNTS | {"pay_basis": quote_literal(run.headline["pay_period"])}
    return columns | {
        name: replace(columns[name], expression=f"coalesce({name}, {default})")
        for name, default in defaults.items()
    }


def define_attribute_columns(run: Run) -> list[SheetColumn]:
    """Return a text column for each of the run's `attributes`."""

    def define_column(name: str) -> SheetColumn:
        # As a JSON pointer, since DuckDB reads a key that starts with $ or / as a path.
        pointer = quote_literal("/" + name.replace("~", "~0").replace("/", "~1"))
        description = f"The cell of the export's column {name}."
        return SheetColumn(
            name, f"(attributes ->> {pointer})", description, view_column="attributes"
        )

    return list(map(define_column, dict.fromkeys(run.settings["columns"].get("attributes", ()))))


def define_label_columns(
    run: Run, code_column: str = "category", header: str = terms.CATEGORY_LABEL
) -> list[SheetColumn]:
    """Return the label of the category in `code_column`, if the run has labels. It is a join."""
    if not run.settings["columns"].get("category_label"):
        return []
    expression = f"(SELECT label FROM categories WHERE categories.category = sheet.{code_column})"
    return [SheetColumn(header, expression, "The commonest `category_label` of its people.")]
