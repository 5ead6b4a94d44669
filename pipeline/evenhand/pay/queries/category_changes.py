"""The sections of `evenhand diff` that list changed, new and removed categories."""

from evenhand.pay import terms
from evenhand.reporting.formatting import format_category
from evenhand.reporting.run_comparison import (
    COUNT_FORMAT,
    MONEY_FORMAT,
    PERCENT_FORMAT,
    KeyedRecords,
    format_signed_money,
    has_changed,
)
from evenhand.reporting.terminal_text import format_count, format_table_lines

# In ascending order of sort priority.
CATEGORY_COLUMNS = {"headcount": COUNT_FORMAT, "mean_gap": PERCENT_FORMAT, "cost": MONEY_FORMAT}

_MAX_LISTED_CATEGORIES = 15
_HEADER = [
    *(terms.CATEGORY, terms.HEADCOUNT, terms.MEAN_GAP, terms.COST),
    *("Change", "Needs assessment"),
]
# Keyed by the old and the new value of `needs_assessment`.
_ASSESSMENT_LABELS = {(False, True): "newly", (True, False): "no longer", (True, True): "yes"}


def format_category_changes(
    old_categories: KeyedRecords, new_categories: KeyedRecords
) -> list[str]:
    """Return the sections, sorted by descending absolute change, or no lines if none changed."""

    def compute_difference(name: str, column: str) -> float:
        old_value, new_value = (
            categories.get(name, {}).get(column) or 0
            for categories in (old_categories, new_categories)
        )
        return float(new_value - old_value)

    def compute_sort_key(name: str) -> list[float]:
        return [-abs(compute_difference(name, column)) for column in reversed(CATEGORY_COLUMNS)]

    def format_row(name: str) -> list[str]:
        old_record = old_categories.get(name) or new_categories[name]
        new_record = new_categories.get(name) or old_record
        assessment_flags = old_record["needs_assessment"], new_record["needs_assessment"]
        return [
            format_category(name, new_record["label"]),
            *(
                metric_format.format_transition(old_record[column], new_record[column])
                for column, metric_format in CATEGORY_COLUMNS.items()
            ),
            format_signed_money(compute_difference(name, "cost")),
            _ASSESSMENT_LABELS.get(assessment_flags, ""),
        ]

    changed_names = [
        name
        for name, record in new_categories.items()
        if name in old_categories
        and any(
            has_changed(old_categories[name][column], record[column]) for column in CATEGORY_COLUMNS
        )
    ]
    lines = []
    for heading, names in (
        ("Changed categories", changed_names),
        ("New categories", [name for name in new_categories if name not in old_categories]),
        ("Vanished categories", [name for name in old_categories if name not in new_categories]),
    ):
        names.sort(key=compute_sort_key)
        rows = [format_row(name) for name in names[:_MAX_LISTED_CATEGORIES]]
        if unlisted_names := names[_MAX_LISTED_CATEGORIES:]:
            cost_change = sum(compute_difference(name, "cost") for name in unlisted_names)
            label = f"and {len(unlisted_names):,} more"
            rows.append([label, "", "", "", format_signed_money(cost_change), ""])
        if rows:
            lines += ["", f"{heading}: {len(names):,}", *format_table_lines([_HEADER, *rows])]
    if not lines:
        return []
    old_flagged_count, new_flagged_count = (
        sum(record["needs_assessment"] for record in categories.values())
        for categories in (old_categories, new_categories)
    )
    return [
        *lines,
        "",
        f"{format_count(new_flagged_count, 'category needs', 'categories need')} assessment, "
        f"against {old_flagged_count:,} before. The `categories` view has every figure.",
    ]
