"""Parsing of the `justifications` file."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.execution.side_inputs import SideTable
from evenhand.ingestion.dates import DAYS_PER_YEAR, compute_years_since
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import is_missing, normalize_text
from evenhand.pay.compliance.names import CHECK, describe_closest_names, find_names
from evenhand.reporting.formula_escaping import escape_formula

NO_JUSTIFICATIONS = pa.schema(
    dict.fromkeys(("category", "reason", "measure", "owner"), pa.string())
    | {"due_date": pa.date32()}
).empty_table()
# Dates are parsed relative to this one, which places a two-digit year before 2070.
_REFERENCE_DATE = date(2069, 1, 1)
# Suggestions compare an entry with every category, so only this many entries get them.
_MAX_SUGGESTED_ENTRIES = 10


def parse_justifications(table: SideTable, categories: pa.Array) -> tuple[pa.Table, list[Finding]]:
    """Return the entries, with their names as in `categories`, and the errors in `table`."""
    names, known_names = table.frame["category"].fillna(""), categories.to_pandas()
    indices = find_names(names, known_names)
    indices = np.where(indices >= 0, indices, find_names(_unescape_cells(names), known_names))
    is_unknown, details = indices < 0, names.map(repr).tolist()
    for row in np.flatnonzero(is_unknown)[:_MAX_SUGGESTED_ENTRIES].tolist():
        details[row] = describe_closest_names(names[row], known_names.tolist())
    due_dates, findings = _parse_due_dates(table)
    findings += table.report_rows(
        is_unknown,
        CHECK,
        "a justification matches no category",
        "Use the name in the `categories` view, or delete the entry.",
        details,
    )
    findings += table.report_rows(
        pd.Series(indices).duplicated().to_numpy() & ~is_unknown,
        CHECK,
        "a category has more than one justification",
        "Keep one row for each category.",
        details,
    )
    columns = {
        "category": categories.take(pa.array(indices, mask=is_unknown)),
        **{name: _parse_text(table.frame[name]) for name in ("reason", "measure", "owner")},
        "due_date": due_dates,
    }
    return pa.table(columns).cast(NO_JUSTIFICATIONS.schema), findings


def _unescape_cells(cells: pd.Series) -> pd.Series:
    """Invert `escape_formula`."""

    def unescape_formula(text: str) -> str:
        return text[1:] if escape_formula(text[1:]) == text else text

    return cells.map(unescape_formula, na_action="ignore").astype("str")


def _parse_text(cells: pd.Series) -> pa.Array:
    """Return `cells`, with null for each that is blank or a placeholder such as N/A."""
    texts = normalize_text(_unescape_cells(cells))
    return texts.take(pa.array(np.arange(len(texts)), mask=is_missing(texts)))


def _parse_due_dates(table: SideTable) -> tuple[pa.Array, list[Finding]]:
    texts = _parse_text(table.frame["due_date"])
    elapsed = compute_years_since(texts, _REFERENCE_DATE)
    is_invalid = np.isnan(elapsed.values) | elapsed.is_ambiguous
    days = np.rint(np.nan_to_num(elapsed.values) * DAYS_PER_YEAR).astype("timedelta64[D]")
    findings = table.report_rows(
        is_invalid & np.asarray(texts.is_valid()),
        CHECK,
        "due_date can be read in two ways" if elapsed.is_ambiguous else "due_date is not a date",
        "Write it as YYYY-MM-DD.",
        list(map(repr, texts.to_pylist())),
    )
    return pa.array(np.datetime64(_REFERENCE_DATE) - days, mask=is_invalid), findings
