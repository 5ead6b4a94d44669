"""Points (a) to (g) of one entity's joint pay assessment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from evenhand.pay import terms
from evenhand.pay.compliance.disclosed_pay import DisclosedCategory, GroupPay, compute_gap
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.disclosure import DisclosurePolicy
from evenhand.reporting.document import Cell, Table
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_headcount,
    format_money,
    format_optional,
    format_percent,
)

_ABSENT_TEXT = "–"
_FORM_FIELD = Cell("To supply", is_form_field=True)


@dataclass(frozen=True)
class Point:
    title: str
    text: str
    table: Table | None = None
    missing: str = ""  # what the employer must still supply


@dataclass(frozen=True)
class EntityRecords:
    context: ReportContext
    categories: Sequence[DisclosedCategory]
    counts: Row  # over every category of the entity, listed or not
    leave: Mapping[str, Row]  # the rows of `leave_returns`, by group
    first_gaps: Mapping[str, Cell]  # by category, where disclosed

    @cached_property
    def policy(self) -> DisclosurePolicy:
        return self.context.disclosure.get_member_policy()

    def select_assessed(self, *statuses: str) -> list[DisclosedCategory]:
        """Return the categories with one of `statuses` whose groups are large enough to name."""
        return [
            category
            for category in self.categories
            if category.row["status"] in statuses
            and self.policy.meets_min_size(category.row["headcount_a"], category.row["headcount_b"])
        ]

    def get_pay_components(self) -> tuple[str, ...]:
        has_variable_pay = self.context.settings["columns"]["variable"]
        return ("basic", "variable", "total") if has_variable_pay else ("total",)


def build_points(records: EntityRecords) -> list[Point]:
    builders = (
        _build_shares,
        _build_pay_levels,
        _build_differences,
        _build_reasons,
        _build_leave,
        _build_measures,
        _build_effects,
    )
    return [build_point(records) for build_point in builders]


def _build_table(
    headings: Sequence[str],
    categories: Sequence[DisclosedCategory],
    build_cells: Callable[[DisclosedCategory], Sequence[str | Cell]],
    css_class: str = "numbers",
) -> Table | None:
    rows = [[category.title, *build_cells(category)] for category in categories]
    return Table.from_rows([terms.CATEGORY, *headings], rows, css_class) if rows else None


def _move_dates_to_row_headers(table: Table | None) -> Table | None:
    """Print a row's date once, where every figure in the row has the same one."""

    def move_date(row: Sequence[Cell]) -> Sequence[Cell]:
        details = {cell.detail for cell in row[1:] if cell.text[-1].isdigit() or cell.detail}
        if len(details) != 1:
            return row
        return [Cell(row[0].text, details.pop()), *(Cell(cell.text) for cell in row[1:])]

    return table and replace(table, rows=list(map(move_date, table.rows)))


def _describe_omissions(total_count: int, listed_count: int) -> str:
    omitted_count = total_count - listed_count
    return f" Categories left out of this copy: {omitted_count:,}." if omitted_count else ""


def _format_date_detail(group: GroupPay | None) -> str:
    return f"as of {group.snapshot}" if group and group.snapshot else ""


def _build_gap_cell(category: DisclosedCategory, component: str = "total") -> Cell:
    if not (category.row["headcount_a"] and category.row["headcount_b"]):
        return Cell(_ABSENT_TEXT)
    gap = compute_gap(category.groups, attrgetter(component))
    if gap is None or not (component == "total" or category.is_itemized):
        return Cell(SUPPRESSED_TEXT)
    return Cell(format_percent(gap), _format_date_detail(category.groups[0]))


def _build_text_cell(text: str | None) -> Cell:
    return Cell(text) if text else _FORM_FIELD


def _build_shares(records: EntityRecords) -> Point:
    def build_cells(category: DisclosedCategory) -> list[str]:
        row = category.row
        return [
            *(f"{row[name]:,}" for name in ("headcount", "headcount_a", "headcount_b")),
            *(f"{row[name]:.1%}" for name in ("women_share", "men_share")),
        ]

    headings = ("People", "Women", "Men", "Share of women", "Share of men")
    return Point(
        "(a) Women and men in each category",
        "Each person counts once, whatever their working time."
        + _describe_omissions(records.counts["category_count"], len(records.categories)),
        _build_table(headings, records.categories, build_cells),
    )


def _build_pay_levels(records: EntityRecords) -> Point:
    components, run = records.get_pay_components(), records.context.run_record

    def build_cell(category: DisclosedCategory, component: str, index: int) -> Cell:
        group = category.groups[index]
        if not category.row[("headcount_a", "headcount_b")[index]]:
            return Cell(_ABSENT_TEXT)
        if not group or not (component == "total" or category.is_itemized):
            return Cell(SUPPRESSED_TEXT)
        amount = getattr(group, component)
        text = f"{amount:z,.0f}" if group.total >= 1000 else format_money(amount)
        return Cell(text, _format_date_detail(group))

    headings = [f"{x.capitalize()}, {sex}" for x in components for sex in ("women", "men")]
    table = _build_table(
        headings,
        records.categories,
        lambda category: [build_cell(category, x, i) for x in components for i in (0, 1)],
    )
    currency = f" in {run['currency']}" if run["currency"] else ""
    return Point(
        "(b) Average pay",
        f"Mean full-time pay{currency} per {run['pay_period']}, before any proposed raise. Each "
        "mean is over everybody of that sex in the category.",
        _move_dates_to_row_headers(table),
        ""
        if "variable" in components
        else "Complementary or variable pay, if there is any. The audit names no such column.",
    )


def _build_differences(records: EntityRecords) -> Point:
    components = records.get_pay_components()

    def describe_status(row: Row) -> str:
        if not (row["headcount_a"] and row["headcount_b"]):
            return _ABSENT_TEXT
        if not records.policy.meets_min_size(row["headcount_a"], row["headcount_b"]):
            return SUPPRESSED_TEXT
        if row["is_overdue"]:
            return terms.ACTION_LABELS["overdue"]
        return terms.ASSESSMENT_LABELS.get(row["status"], "Under 5%")

    return Point(
        "(c) Differences in average pay",
        "A gap is (men − women) / men in the means of point (b), so it is negative where women "
        "earn more. The status is always that of this snapshot.",
        _build_table(
            [*(f"Gap in {component} pay" for component in components), "Status"],
            records.categories,
            lambda x: [*(_build_gap_cell(x, name) for name in components), describe_status(x.row)],
        ),
    )


def _build_reasons(records: EntityRecords) -> Point:
    title, counts = "(d) Reasons for the differences", records.counts
    if not (flagged_count := counts["open_count"] + counts["justified_count"]):
        return Point(title, "No category has a gap of 5% or more.")
    categories = records.select_assessed("open", "justified")
    return Point(
        title,
        "The reasons are the employer's own words. They must be objective, gender-neutral, and "
        "established jointly with the workers' representatives."
        + _describe_omissions(flagged_count, len(categories)),
        _build_table(
            ("Gap", "Reason"),
            categories,
            lambda x: [_build_gap_cell(x), _build_text_cell(x.row["reason"])],
            "prose",
        ),
        f"A reason, if there is one, for each open category ({counts['open_count']:,})."
        if counts["open_count"]
        else "",
    )


def _build_leave(records: EntityRecords) -> Point:
    title, settings = "(e) Pay after family leave", records.context.settings["leave"]
    text = (
        "The share of each sex whose pay improved on return from maternity, paternity, parental "
        "or carers' leave, where pay in their category improved during the leave."
    )
    if not settings:
        return Point(title, text, missing="These shares. The audit has no “leave” setting.")

    def format_count(count: int) -> str:
        return f"{count:,}" if records.policy.is_safe(count) else SUPPRESSED_TEXT

    def build_row(group_name: str) -> list[str | Cell]:
        row = records.leave.get(group_name, {"leave_count": 0, "eligible_count": 0})
        cells: list[str | Cell] = [group_name.capitalize(), format_count(row["leave_count"])]
        if not settings["pay_improved"]:
            return [*cells, _FORM_FIELD, _FORM_FIELD]
        if not (eligible_count := row["eligible_count"]):
            return [*cells, "0", _ABSENT_TEXT]
        share = row["improved_share"] if records.policy.is_safe(eligible_count) else None
        return [*cells, format_count(eligible_count), format_optional(share, "{:.0%}".format)]

    run = records.context.run_record
    headings = ("Sex", "Took leave", "Returned after an improvement", "Share who benefited")
    return Point(
        title,
        text,
        Table.from_rows(headings, [build_row(run[x]) for x in ("group_a", "group_b")], "numbers"),
        "" if settings["pay_improved"] else "Who benefited, as the column “leave.pay_improved”.",
    )


def _build_measures(records: EntityRecords) -> Point:
    title, counts = "(f) Measures", records.counts
    if not counts["open_count"]:
        return Point(title, "No category has an unjustified gap of 5% or more.")
    categories = records.select_assessed("open")

    def build_cells(category: DisclosedCategory) -> list[str | Cell]:
        row = category.row
        raised_count = row["people_raised"]
        is_count_safe = records.policy.is_safe(raised_count)
        return [
            _build_text_cell(row["measure"]),
            _build_text_cell(row["owner"]),
            _build_text_cell(row["due_date"] and str(row["due_date"])),
            Cell(str(row["deadline"]), "overdue" if row["is_overdue"] else ""),
            format_headcount(raised_count) if is_count_safe else SUPPRESSED_TEXT,
        ]

    return Point(
        title,
        "The six months are counted from the snapshot that first showed the gap. The raises are "
        f"proposals of the {records.context.run_record['method']} method, and remedy nothing until "
        "they are paid." + _describe_omissions(counts["open_count"], len(categories)),
        _build_table(
            ("Measure", "Owner", "Due", "Six months end", "Raises for"),
            categories,
            build_cells,
            "prose measures",
        ),
        f"A measure for each open category that has none ({counts['unplanned_count']:,})."
        if counts["unplanned_count"]
        else "",
    )


def _build_effects(records: EntityRecords) -> Point:
    title, snapshot = "(g) The effect of earlier measures", records.context.run_record["snapshot"]
    if not records.counts["followed_count"]:
        missing = "The evaluation of any assessment that was made outside this audit."
        return Point(title, "No gap is carried over from an earlier snapshot.", missing=missing)
    assessed = records.select_assessed("open", "justified", "remedied")
    categories = [category for category in assessed if category.row["first_flagged"] < snapshot]

    def build_cells(category: DisclosedCategory) -> list[str | Cell]:
        row, first_gap = category.row, None
        # A category that is suppressed to protect a remainder has no earlier gap either.
        if any(category.groups):
            first_gap = records.first_gaps.get(row["category"])
        return [
            row["previous_measure"] or "None recorded",
            first_gap or SUPPRESSED_TEXT,
            _build_gap_cell(category),
            terms.ASSESSMENT_LABELS[row["status"]],
        ]

    headings = ("Earlier measure", "Gap when flagged", "Gap now", "Status")
    return Point(
        title,
        "Each category that an earlier snapshot flagged. A gap also moves when people join or "
        "leave." + _describe_omissions(records.counts["followed_count"], len(categories)),
        _build_table(headings, categories, build_cells, "prose measures"),
        "The joint evaluation of whether the measures caused these changes.",
    )
