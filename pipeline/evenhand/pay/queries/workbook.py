"""The sheets and the summary of a pay audit's workbook."""

from collections.abc import Iterator
from dataclasses import replace

import duckdb

from evenhand.pay import terms
from evenhand.pay.queries.raises import IS_ADJUSTED_SQL, define_payroll_columns
from evenhand.pay.queries.workbook_columns import (
    SOURCE_AMOUNTS,
    build_column_style,
    define_adjustment_columns,
    define_attribute_columns,
    define_label_columns,
    format_total,
    has_converted_pay,
)
from evenhand.pay.unit_labels import format_pay_unit
from evenhand.reporting import number_formats as formats
from evenhand.reporting.formatting import format_percent
from evenhand.reporting.terminal_text import format_count
from evenhand.reporting.worksheets import SheetColumn, SheetDefinition, WorkbookLayout
from evenhand.reporting.xlsx_writer import TextRow
from evenhand.storage.runs import Run

_CATEGORY_COLUMNS = (
    *("category", "label", "entity", "headcount", "people_raised", "cost", "mean_gap"),
    *("needs_assessment", "adjusted_gap", "adjusted_gap_low", "adjusted_gap_high"),
    *("adjusted_finding", "main_factor", "mean_gap_after"),
)
_IS_PERCENTAGE_SQL = "regexp_matches(indicator, '(gap(_low|_high)?|share)$')"


def build_pay_workbook_layout(database: duckdb.DuckDBPyConnection, run: Run) -> WorkbookLayout:
    return WorkbookLayout(list(_define_sheets(run)), list(_iterate_summary_rows(database, run)))


def _define_sheets(run: Run) -> Iterator[SheetDefinition]:
    style, has_labels = build_column_style(run), bool(define_label_columns(run))

    def define_sheet(
        title: str, description: str, table_name: str, columns: dict[str, SheetColumn] | None = None
    ) -> SheetDefinition:
        """Define a sheet of `columns`, or else of the whole view, with labels beside the codes."""
        columns = columns or style.define_columns(table_name)
        label_columns = {
            "category": [] if "label" in columns else define_label_columns(run),
            "comparator": define_label_columns(run, "comparator", "Its name"),
        }
        sheet_columns = [
            sheet_column
            for name, column in columns.items()
            for sheet_column in (column, *label_columns.get(name, ()))
        ]
        has_join = len(sheet_columns) > len(columns)
        return SheetDefinition(title, description, table_name, sheet_columns, has_join=has_join)

    yield SheetDefinition(
        "Raises",
        "For payroll: each person who is raised, with current pay, raise, new pay and the reason.",
        "adjustments",
        define_payroll_columns(run),
        row_filter=IS_ADJUSTED_SQL,
        has_join=has_labels,
        keeps_empty_columns=True,
        csv_command=f"evenhand export raises.csv --run {run.run_id}",
    )
    yield define_sheet(
        "Categories",
        "Each category's gaps, the evidence for them, and the cost of its raises.",
        "categories",
        style.define_columns("categories", _CATEGORY_COLUMNS),
    )
    yield define_sheet(
        "Assessments",
        "The categories with a gap of 5% or more, with their reasons, measures and deadlines.",
        "assessments",
    )
    indicators = define_sheet(
        "Indicators",
        "The statutory figures, before and after the raises. A gap is (men − women) / men.",
        "indicators",
        _split_indicator_values(style.define_columns("indicators")),
    )
    note = "There is no Indicators sheet: it needs groups named women and men."
    yield replace(indicators, omission_note=note)
    yield define_sheet(
        "Equal value",
        "Female-dominated categories against better-paid ones of equal or lower value.",
        "equal_value_comparisons",
    )
    yield define_sheet(
        "Factor effects",
        "How each factor affects pay, and its part of the employer's gap.",
        "factor_effects",
    )
    yield define_sheet(
        "Inversions",
        "To review: people whom the raises put behind a colleague with lower expected pay. "
        "Amounts are for full time.",
        "inversions",
    )
    yield define_sheet(
        "All people",
        "Every row of the export, raised or not, with its status, target and expected pay.",
        "adjustments",
        _define_person_columns(run),
    )


def _define_person_columns(run: Run) -> dict[str, SheetColumn]:
    """Return the results of `adjustments`. `explain` and the view have the steps to a target."""
    settings, columns = run.settings, define_adjustment_columns(run)
    columns["reason"] = replace(columns["reason"], header="Why not compared")
    is_converted = has_converted_pay(settings)
    has_working_time = any(map(settings["columns"].get, ("fte", "hours", "paid_hours")))
    names = (
        *("id", "entity", "category", "group_name", *SOURCE_AMOUNTS.values()),
        *("relative_adjustment", "status", "reason", "override_reason", "target"),
        *("gap_part", "pool_part") * (run.headline["method"] == "pooled"),
        *("expected_value", "expected_low", "expected_high", "variable", "hours"),
        *("fte",) * (has_working_time or is_converted),
        *("pay_share", "counted") * (settings.get("duplicate_ids") == "combine"),
        *("currency", "pay_basis", *SOURCE_AMOUNTS) * is_converted,
        "row_number",
    )
    attributes = {f"attributes.{x.header}": x for x in define_attribute_columns(run)}
    return {name: columns[name] for name in names} | attributes


def _split_indicator_values(columns: dict[str, SheetColumn]) -> dict[str, SheetColumn]:
    """Replace `value`, whose unit depends on the row, with a column for each number format."""
    others = {name: column for name, column in columns.items() if name != "value"}
    return others | {
        "percentage": SheetColumn(
            "Percentage",
            f"CASE WHEN {_IS_PERCENTAGE_SQL} THEN value END",
            "The figure, if it is a gap or a share.",
            formats.GAP,
            "value",
        ),
        "number": SheetColumn(
            "Number",
            f"CASE WHEN NOT {_IS_PERCENTAGE_SQL} THEN value END",
            "Any other figure: a number of people, or Logib's coefficient or rating.",
            formats.GENERAL,
            "value",
        ),
    }


def _iterate_summary_rows(database: duckdb.DuckDBPyConnection, run: Run) -> Iterator[TextRow]:
    headline, method = run.headline, run.headline["method"]
    max_gap = headline.get("max_gap")
    purpose = terms.format_cost_name(method, *([] if max_gap is None else [max_gap]))
    yield terms.PLAN, f"{purpose} (the {method} method)"
    yield terms.PEOPLE_RAISED, f"{headline['people_raised']:,}"
    yield terms.COST, format_total(run, headline["cost"])
    if has_converted_pay(run.settings):
        columns = define_adjustment_columns(run)
        for currency, basis, total, row_count in database.execute(
            f"SELECT currency, {columns['pay_basis'].expression}, "
            f"fsum({columns['source_adjustment'].expression}), count(*) "
            f"FROM adjustments WHERE {IS_ADJUSTED_SQL} GROUP BY ALL ORDER BY ALL"
        ).fetchall():
            amount = format_total(run, total, format_pay_unit(basis, currency))
            yield "Of which, in own units", f"{amount}, in {format_count(row_count, 'row')}"
    if headline["mean_gap"] is not None:
        yield terms.MEAN_GAP, format_percent(headline["mean_gap"])
    group_a, group_b = headline["group_a"], headline["group_b"]
    yield "Gaps", f"({group_b} − {group_a}) / {group_b}, on full-time pay"
