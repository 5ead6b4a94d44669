"""The sheets and the summary of a selection or repair audit's workbook."""

from evenhand.disparate_impact.report.formatting import format_level, format_rate
from evenhand.disparate_impact.terms import VALUE_LABELS, build_column_labels
from evenhand.reporting import number_formats as formats
from evenhand.reporting.worksheets import ColumnStyle, SheetDefinition, WorkbookLayout
from evenhand.reporting.xlsx_writer import TextRow
from evenhand.storage.runs import Run

# The title and description of each view's sheet. A workbook has those that the run stored.
_SHEETS = {
    "attribute_results": (
        "Attributes",
        "The lowest impact ratio by each protected attribute, and whether it meets the 80% rule.",
    ),
    "selection_rates": (
        "Selection rates",
        "Who is selected in each group, as given and at each strength of repair.",
    ),
    "impact_tests": (
        "Impact tests",
        "Each group against its reference group, overall and in each stratum, with the tests.",
    ),
    "repair_levels": ("Repair levels", "What each strength of repair gains and costs."),
    "proxies": ("Proxies", "Which features give the group away, as given and repaired."),
    "feature_distributions": (
        "Feature distributions",
        "How each feature is spread in each group, as given and repaired.",
    ),
}
_NUMBER_FORMATS = {
    "level": formats.PERCENT,
    "shortfall": formats.SHORT_DECIMAL,
    "*rate": formats.PERCENT,
    "*share": formats.PERCENT,
    "p_value": formats.P_VALUE,
    "*ratio*": formats.IMPACT_RATIO,
}


def build_impact_workbook_layout(run: Run) -> WorkbookLayout:
    headers = build_column_labels(run.settings)
    style = ColumnStyle(headers, _NUMBER_FORMATS, VALUE_LABELS)
    sheets = [
        SheetDefinition(title, description, name, list(style.define_columns(name).values()))
        for name, (title, description) in _SHEETS.items()
    ]
    headline, ratio_label = run.headline, f"Lowest {headers['impact_ratio'].lower()}"
    rows: list[TextRow] = [(ratio_label, format_rate(headline.get("impact_ratio_before")))]
    if headline.get("level") is not None:
        rows += [
            (headers["level"], format_level(headline["level"])),
            (f"{ratio_label}, repaired", format_rate(headline["impact_ratio_after"])),
        ]
    if "repaired.csv" in run.files:
        rows.append(("Repaired rows", "In repaired.csv, in the run's directory"))
    return WorkbookLayout(sheets, rows)
