"""The report's section on work of equal value."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evenhand.pay.compliance.config import EqualValueConfig
from evenhand.pay.compliance.disclosed_pay import DisclosedCategory, read_disclosed_categories
from evenhand.pay.unit_labels import format_cost_heading
from evenhand.reporting.charts import ScatterChart, Series
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Cell, Figure, Section, Table
from evenhand.reporting.formatting import format_percent, format_rounded_money
from evenhand.reporting.svg import Axis, format_number_tick

MAX_LISTED_COMPARISONS, MAX_CHARTS = 20, 6
_TITLE = "Work of equal value"


@dataclass(frozen=True)
class _Job:
    category: DisclosedCategory
    pay: float  # the mean over the sexes whose current means are disclosed


def count_underpaid_jobs(context: ReportContext) -> int | None:
    """Return the number of jobs with a comparator, or None if the run has no job values."""
    if not context.fetch_rows("FROM duckdb_views() WHERE view_name = 'equal_value_comparisons'"):
        return None
    [row] = context.fetch_rows(
        "SELECT count(DISTINCT category) AS job_count FROM equal_value_comparisons"
    )
    return int(row["job_count"])


def build_compliance_sections(context: ReportContext) -> list[Section]:
    """Return the section on equal value, or no section if the run has no job values."""
    if (underpaid_count := count_underpaid_jobs(context)) is None:
        return []
    [counts] = context.fetch_rows(
        """SELECT count(*) AS job_count, count(*) FILTER (is_female_dominated) AS dominated_count
        FROM category_pay"""
    )
    settings = EqualValueConfig.model_validate(context.settings["equal_value"] or {})
    introduction = (
        f"A job is female-dominated where women are at least {settings.dominance * 100:g}% of it: "
        f"{counts['dominated_count']:,} of {counts['job_count']:,} jobs. Its comparators are the "
        "better-paid jobs that are not female-dominated, and whose value is within "
        f"{settings.tolerance * 100:g}% of its own or lower. Jobs with a comparator: "
        f"{underpaid_count:,}."
    )
    jobs_by_entity = {
        entity: members
        for entity, categories in read_disclosed_categories(context).items()
        if (members := _select_jobs(categories))
    }
    jobs = {job.category.row["category"]: job for x in jobs_by_entity.values() for job in x}
    charted = sorted(jobs_by_entity.items(), key=lambda item: -len(item[1]))[:MAX_CHARTS]
    figures = [_build_figure(entity, x) for entity, x in charted if len(x) > 1]
    paragraphs, tables = [introduction], []
    if rows := _build_comparison_rows(context, jobs):
        cost_heading = format_cost_heading(context.run_record)
        tables.append(Table.from_rows(("Job", "Comparator", "Gap", cost_heading), rows, "wide"))
        paragraphs.append(
            "The table gives each such job's best-paid comparator, and the rough cost of matching "
            "its mean total pay. These costs are not part of the proposed raises."
        )
    note = (
        "The means on this page leave out a sex with fewer than "
        f"{context.disclosure.min_cell_size} people in the job, and jobs whose current means are "
        "withheld. The confidential view equal_value_comparisons counts everybody."
    )
    if omitted_count := underpaid_count - len(rows):
        note += f" Jobs with a comparator that this page does not list: {omitted_count:,}."
    return [Section(_TITLE, paragraphs, figures, tables, [note])]


def _select_jobs(categories: Sequence[DisclosedCategory]) -> list[_Job]:
    jobs = []
    for category in categories:
        groups = [group for group in category.groups if group]
        if groups and not any(group.snapshot for group in groups):
            pay = fmean([group.total for group in groups], [group.headcount for group in groups])
            jobs += [_Job(category, pay)] if pay > 0 else []
    return jobs


def _build_comparison_rows(context: ReportContext, jobs: dict[str, _Job]) -> list[list[str | Cell]]:
    """Return the costliest comparisons between `jobs`, one for each category."""
    comparisons = context.fetch_rows(
        "SELECT category, comparator, kind FROM equal_value_comparisons "
        "WHERE list_contains($1, category) AND list_contains($1, comparator) ORDER BY ALL",
        list(jobs),
    )
    # The last entry of a category, which is its best-paid comparator, replaces the others.
    comparisons.sort(key=lambda row: jobs[row["comparator"]].pay)
    rows: list[tuple[float, list[str | Cell]]] = []
    for name, comparison in {row["category"]: row for row in comparisons}.items():
        own, other = jobs[name], jobs[comparison["comparator"]]
        if other.pay <= own.pay:
            continue
        row, other_row = own.category.row, other.category.row
        cost = (other.pay - own.pay) * row["fte"]
        details = (row["entity"], f"value {row['job_value']:g}", f"{row['women_share']:.0%} women")
        other_detail = f"({comparison['kind'].replace('_', ' ')}: {other_row['job_value']:g})"
        cells: list[str | Cell] = [
            Cell(own.category.title, ", ".join(filter(None, details))),
            Cell(other.category.title, other_detail),
            format_percent(1 - own.pay / other.pay),
            format_rounded_money(cost, 2),
        ]
        rows.append((cost, cells))
    rows.sort(key=lambda row: -row[0])
    return [cells for _, cells in rows[:MAX_LISTED_COMPARISONS]]


def _build_figure(entity: str | None, jobs: Sequence[_Job]) -> Figure:
    base_pay = fmean(job.pay for job in jobs)
    all_series = [
        Series.from_palette(
            style_index,
            label,
            [
                (job.category.row["job_value"], round(100 * job.pay / base_pay))
                for job in jobs
                if job.category.row["is_female_dominated"] == is_dominated
            ],
        )
        for style_index, label, is_dominated in (
            (0, "Other jobs", False),
            (1, "Female-dominated", True),
        )
    ]
    values, indices = zip(*(point for series in all_series for point in series.points), strict=True)
    chart = ScatterChart(
        Axis.from_values("Job value", values, format_number_tick),
        Axis.from_values("Pay index", indices, format_number_tick),
        all_series,
    )
    title = "Pay against job value" + (f": {entity}" if entity else "")
    return Figure(title, chart, "Each mark is one job. The mean of the jobs shown is 100.")
