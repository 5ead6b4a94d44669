"""The categories with a gap that is significant or at least 5%, after disclosure control."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD
from evenhand.pay import terms
from evenhand.pay.category_verdicts import (
    CATEGORY_ACTIONS_SQL,
    PRIORITY_ORDER_SQL,
    list_factor_names,
)
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.unit_labels import format_cost_heading
from evenhand.reporting.charts import IntervalPlot
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.disclosure import Counts
from evenhand.reporting.document import Cell, Section, Table
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_category,
    format_column_name,
    format_list,
    format_optional,
    format_percent,
    format_rounded_money,
    null_to_nan,
)
from evenhand.reporting.svg import Axis

MAX_LISTED_CATEGORIES = 30
_TITLE = "Categories that need attention"
_ACTION_REASONS = {
    "overdue": "still 5% or more after its due date or six months",
    "remedy": "the gap is 5% or more, and more than chance",
    "review": "the gap is under 5%, but more than chance",
    "justify": "the gap is 5% or more, but is not shown to be more than chance",
    "record": "the factors take the gap under 5%",
    "justified": "the employer has recorded a reason",
}


@dataclass(frozen=True)
class ListedCategory:
    name: str
    title: str  # `name` with its label
    action: str  # a key of `terms.ACTION_LABELS`
    entity: str | None
    group_sizes: tuple[int, int]
    mean_gap: float | None
    verdict: str
    adjusted_gap: tuple[float, float, float] | None  # estimate, lower bound, upper bound
    main_factor: str | None
    basic_gap: float | None
    is_flagged_by_basic_pay: bool  # whether only the test on basic pay flags the category
    variable_gap: float | None
    cost: float | None
    is_withheld: bool = False  # whether too few of its people differ from another run
    gap_snapshot: date | None = None  # the date of `mean_gap`, if it repeats an earlier run's


@dataclass(frozen=True)
class CategorySummary:
    comparable_count: int  # categories that contain both groups
    assessment_count: int  # categories with a gap at or above the assessment threshold
    action_counts: Counter[str]  # by key of `terms.ACTION_LABELS`
    remaining_count: int | None  # open categories that the raises leave at the threshold or above
    flagged_count: int  # categories that need assessment or have a significant gap
    small_flagged_count: int  # flagged categories with a group below `min_cell_size`
    is_within_gap_visible: bool  # applies to every aggregate over the comparable categories
    listed_categories: list[ListedCategory]


def read_category_summary(context: ReportContext, headcounts: Headcounts) -> CategorySummary:
    disclosure = context.disclosure
    meets_min_size_sql = f"least(headcount_a, headcount_b) >= {disclosure.min_cell_size}"
    [counts] = context.fetch_rows(
        f"""SELECT count(mean_gap) AS comparable_count,
            count(*) FILTER (needs_assessment) AS assessment_count,
            histogram(action) AS action_counts,
            count(*) FILTER (
                needs_assessment AND action != 'justified'
                AND abs(mean_gap_after) >= {ASSESSMENT_THRESHOLD}
            ) AS remaining_count,
            count(action) AS flagged_count,
            count(action) FILTER (NOT {meets_min_size_sql}) AS small_flagged_count,
            coalesce(sum(headcount_a) FILTER (headcount_b > 0), 0) AS compared_a,
            coalesce(sum(headcount_b) FILTER (headcount_a > 0), 0) AS compared_b
        FROM {CATEGORY_ACTIONS_SQL}"""
    )
    compared_counts = counts.pop("compared_a"), counts.pop("compared_b")
    counts["action_counts"] = Counter(counts["action_counts"])
    are_raises_visible = headcounts.is_adjusted_gap_visible and headcounts.raise_precision.is_exact
    if not (are_raises_visible and headcounts.adjusted_counts.total()):
        counts["remaining_count"] = None
    candidates = context.fetch_rows(
        f"""WITH candidates AS (
            FROM {CATEGORY_ACTIONS_SQL} WHERE action IS NOT NULL AND {meets_min_size_sql}
            ORDER BY {PRIORITY_ORDER_SQL} LIMIT {MAX_LISTED_CATEGORIES}
        )
        FROM candidates JOIN (
            SELECT category, count(*) FILTER (adjustment != 0) AS adjusted_count,
                count(*) FILTER (adjustment != 0 AND group_name = $1) AS adjusted_a,
                count(*) FILTER (adjustment != 0 AND group_name = $2) AS adjusted_b,
                count(*) FILTER (variable != 0 AND group_name = $1) AS recipients_a,
                count(*) FILTER (variable != 0 AND group_name = $2) AS recipients_b
            FROM adjustments SEMI JOIN candidates USING (category)
            WHERE status != 'set_aside' AND counted GROUP BY category
        ) USING (category)
        ORDER BY {PRIORITY_ORDER_SQL}""",
        *headcounts.group_pair,
    )
    # Caches the cells with one query, so that `_apply_precision` needs none.
    disclosure.read_cells("category", [row["category"] for row in candidates])
    return CategorySummary(
        **counts,
        is_within_gap_visible=disclosure.meets_min_size(*compared_counts),
        listed_categories=[
            _apply_precision(category, headcounts)
            for category in _apply_disclosure_control(candidates, headcounts, compared_counts)
        ],
    )


def _apply_precision(category: ListedCategory, headcounts: Headcounts) -> ListedCategory:
    """Withhold what other runs make unsafe, and repeat the gap that was last disclosed."""
    disclosure, group_pair, names = headcounts.disclosure, headcounts.group_pair, [category.name]
    if not disclosure.get_precision(group_pair, "cost", "category", names).is_exact:
        category = replace(category, cost=None)
    if disclosure.get_precision(group_pair, "pay", "category", names).is_exact:
        return category
    category = replace(
        category,
        mean_gap=None,
        adjusted_gap=None,
        main_factor=None,
        basic_gap=None,
        variable_gap=None,
        is_withheld=True,
    )
    cells = {cell["group_name"]: cell for cell in disclosure.read_cells("category", names)}
    averages = [cells[name]["averages"] for name in group_pair]
    if not all(averages):
        return category
    mean_a, mean_b = (row["mean_basic_pay"] + row["mean_variable_pay"] for row in averages)
    gap = (mean_b - mean_a) / mean_b if mean_b else math.nan
    return replace(category, mean_gap=gap, gap_snapshot=cells[group_pair[0]]["averages_snapshot"])


def _get_pair_counts(row: Row, prefix: str) -> list[int]:
    return [row[f"{prefix}_a"], row[f"{prefix}_b"]]


def _apply_disclosure_control(
    candidates: Sequence[Row], headcounts: Headcounts, compared_counts: tuple[int, int]
) -> list[ListedCategory]:
    """Return the `candidates` whose gap is visible, with None for each suppressed value."""
    disclosure, adjusted_counts = headcounts.disclosure, headcounts.adjusted_counts
    recipient_counts = headcounts.sum_for_pair("recipient_count")

    def select_visible(
        eligible_names: set[str],
        get_counts: Callable[[Row], Counts],
        totals: Counts,
        primary_dimension_count: int | None = None,
    ) -> set[str]:
        """Return the `eligible_names` that pass primary and secondary suppression.

        Primary suppression tests the first `primary_dimension_count` counts, by default all.
        """
        cells = {
            row["category"]: get_counts(row)
            for row in candidates
            if row["category"] in eligible_names
            and disclosure.is_safe(*get_counts(row)[:primary_dimension_count])
        }
        return disclosure.apply_secondary_suppression(cells, totals)

    names_with_gap = select_visible(
        {row["category"] for row in candidates},
        lambda row: _get_pair_counts(row, "headcount") * 2,
        [*headcounts.sum_for_pair("headcount"), *compared_counts],
    )
    names_with_basic_gap = select_visible(
        names_with_gap,
        lambda row: [sum(_get_pair_counts(row, "recipients"))],
        [sum(recipient_counts)],
    )
    names_with_variable_gap = select_visible(
        names_with_basic_gap, lambda row: _get_pair_counts(row, "recipients"), recipient_counts
    )
    # A small third group can set the target, in which case the cost discloses its pay.
    names_without_small_group = {
        row["category"]
        for row in candidates
        if disclosure.is_safe(row["headcount"] - sum(_get_pair_counts(row, "headcount")))
    }
    names_with_cost = select_visible(
        names_with_gap & names_without_small_group if headcounts.is_cost_visible else set(),
        lambda row: [row["adjusted_count"], *_get_pair_counts(row, "adjusted")],
        [adjusted_counts.total(), *(adjusted_counts[name] for name in headcounts.group_pair)],
        primary_dimension_count=1,
    )
    return [
        ListedCategory(
            name,
            format_category(name, row["label"]),
            row["action"],
            row["entity"],
            (row["headcount_a"], row["headcount_b"]),
            null_to_nan(row["mean_gap"]),
            row["verdict"],
            (
                null_to_nan(row["adjusted_gap"]),
                null_to_nan(row["adjusted_gap_low"]),
                null_to_nan(row["adjusted_gap_high"]),
            ),
            row["main_factor"],
            null_to_nan(row["basic_gap"]) if name in names_with_basic_gap else None,
            row["verdict"] != row["adjusted_finding"],
            null_to_nan(row["variable_gap"]) if name in names_with_variable_gap else None,
            row["cost"] if name in names_with_cost else None,
        )
        for row in candidates
        if (name := row["category"]) in names_with_gap
    ]


def build_categories_section(
    context: ReportContext, headcounts: Headcounts, summary: CategorySummary
) -> Section:
    group_a, group_b = headcounts.group_pair
    if not summary.comparable_count:
        return Section(
            _TITLE, [f"No category holds both {group_a} and {group_b}, so none has a gap."]
        )
    if not summary.is_within_gap_visible:
        return Section(
            _TITLE, [f"The categories' gaps are {SUPPRESSED_TEXT}: too few people are compared."]
        )
    introduction = (
        "A category is a set of people who do equal work. It needs attention where the mean pay "
        f"of {group_a} and {group_b} differs by 5% or more, either way, or by more than chance. "
    )
    if not summary.flagged_count:
        return Section(_TITLE, [introduction + "None does."])
    introduction += (
        f"That holds for {summary.flagged_count:,} of the {summary.comparable_count:,} with both "
        "groups."
    )
    paragraphs = [introduction, _describe_omitted_categories(context, summary)]
    if not summary.listed_categories:
        return Section(_TITLE, paragraphs)
    note = (
        f"A gap is positive where {group_a} are paid less than {group_b}. The cost is that of the "
        "proposed raises. "
    )
    if context.settings["columns"]["variable"]:
        note += "The gap in variable pay is among those who get any. "
    if factor_names := list_factor_names(context.settings):
        note += (
            f"The unexplained gap is what remains after allowing for {format_list(factor_names)}. "
            "The main factor accounts for most of the difference between the two. "
        )
    note += (
        "The dot is the gap, the line its likely range (95% interval), and the upright mark is no "
        f"gap. “{terms.VERDICT_LABELS['gap']}” asks for more than a range clear of the mark, since "
        "among many categories some stand out by luck alone."
    )
    tables = _build_category_tables(context, headcounts, summary)
    notes = [note]
    if any(category.is_withheld for category in summary.listed_categories):
        notes.append(
            "Where only a few of a category's people differ from another run of this audit, its "
            "current figures are withheld. A gap with a date is the last one that could be shown."
        )
    return Section(_TITLE, paragraphs, tables=tables, notes=notes)


def _describe_omitted_categories(context: ReportContext, summary: CategorySummary) -> str:
    workbook_sentence = (
        "Every category is in the confidential workbook, which “evenhand export” writes."
    )
    listed_count = len(summary.listed_categories)
    omitted_count = summary.flagged_count - listed_count
    if not omitted_count:
        return workbook_sentence
    sentence = f"This page lists {listed_count or 'none'}"
    if listed_count == MAX_LISTED_CATEGORIES:
        sentence += ", the most urgent first,"
    sentence += f" and leaves out {omitted_count:,}"
    if small_count := summary.small_flagged_count:
        subject = f"{small_count:,} of those" if small_count < omitted_count else "each of those"
        subject = "that one" if omitted_count == 1 else subject
        sentence += (
            f". In {subject}, a group has fewer than {context.disclosure.min_cell_size} people"
        )
    return f"{sentence}. {workbook_sentence}"


def _build_gap_axis(categories: list[ListedCategory]) -> Axis:
    """Build the interval plots' shared axis, clipped to twice the largest absolute estimate.

    Without clipping, one wide interval would compress all the others.
    """
    values_by_category = [
        [0.0, *filter(math.isfinite, category.adjusted_gap or ())] for category in categories
    ]
    limit = 2 * max(abs(gap) for values in values_by_category for gap in values[:2]) or 1.0
    clipped_values = (
        min(max(value, -limit), limit) for values in values_by_category for value in values
    )
    return Axis.from_values("", clipped_values, str)


def _build_category_tables(
    context: ReportContext, headcounts: Headcounts, summary: CategorySummary
) -> list[Table]:
    """Return one table for each action."""
    axis = _build_gap_axis(summary.listed_categories)
    columns = context.settings["columns"]
    has_variable_pay, has_factors = bool(columns["variable"]), bool(columns["factors"])

    def build_raw_gap_cell(category: ListedCategory) -> Cell:
        detail = f"as of {category.gap_snapshot}" if category.gap_snapshot else ""
        return Cell(format_optional(category.mean_gap), detail)

    def build_verdict_cell(category: ListedCategory) -> Cell:
        detail = "in basic pay" if category.is_flagged_by_basic_pay else ""
        return Cell(terms.VERDICT_LABELS[category.verdict], detail)

    def build_adjusted_gap_cell(category: ListedCategory) -> Cell:
        if category.adjusted_gap is None:
            return Cell(SUPPRESSED_TEXT) if has_factors else build_raw_gap_cell(category)
        gap, low, high = category.adjusted_gap
        if not math.isfinite(gap + low + high):
            return Cell(format_percent(gap))
        interval_text = f"({format_percent(low)} to {format_percent(high)})"
        return Cell(format_percent(gap), interval_text, IntervalPlot(axis, gap, low, high))

    def build_name_cell(category: ListedCategory) -> Cell:
        return Cell(category.title, headcounts.format_pair_sizes(category.group_sizes))

    builders: dict[str, Callable[[ListedCategory], str | Cell]] = {terms.CATEGORY: build_name_cell}
    if has_variable_pay:
        builders["Gap in basic pay"] = lambda category: format_optional(category.basic_gap)
        builders["Gap in variable pay"] = lambda category: format_optional(category.variable_gap)
    raw_heading = "Gap in total pay" if has_variable_pay else "Gap in pay"
    if has_factors:
        builders[raw_heading] = build_raw_gap_cell
        builders[terms.UNEXPLAINED_GAP] = build_adjusted_gap_cell
        builders[terms.MAIN_FACTOR] = lambda x: format_column_name(x.main_factor or "")
    else:
        builders[raw_heading] = build_adjusted_gap_cell  # without factors the two gaps are equal
    builders[terms.VERDICT] = build_verdict_cell
    cost_heading = format_cost_heading(context.run_record)
    builders[cost_heading] = lambda category: format_optional(category.cost, format_rounded_money)
    return [
        Table.from_rows(
            list(builders),
            [[build_cell(category) for build_cell in builders.values()] for category in categories],
            "wide",
            f"{terms.ACTION_LABELS[action]}: {_ACTION_REASONS[action]}",
        )
        for action, categories in groupby(summary.listed_categories, lambda x: x.action)
    ]
