"""The indicators of Directive (EU) 2023/970, Article 9, for audits that compare women and men."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.core.statutory import BAND_COUNT
from evenhand.pay.report.headcounts import Headcounts
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Cell, Section, Table
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_optional,
    format_percent,
    null_to_nan,
)
from evenhand.reporting.provenance import format_privacy_note

_TITLE = "Statutory figures"
_BAND_LABELS = ("Lowest paid quarter", "Second quarter", "Third quarter", "Highest paid quarter")
_STAGES = ("before", "after")
# From this band size, rounding shares to 1% masks the presence of one person.
_MIN_BAND_SIZE_MASKED_BY_ROUNDING = 100


@dataclass(frozen=True)
class Indicator:
    name: str  # in `indicators`
    label: str
    article: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class StatutoryFigures:
    gaps: list[Indicator]
    variable_shares: list[Indicator]
    # For each band, lowest first: the shares of A and B before, then of A and B after adjustment.
    quartile_shares: list[list[float | None]]
    excludes_other_groups: bool  # whether `quartile_shares` are renormalised over A and B

    def find_gap(self, name: str) -> Indicator | None:
        return next((gap for gap in self.gaps if gap.name == name), None)


def read_statutory_figures(
    context: ReportContext, headcounts: Headcounts
) -> StatutoryFigures | None:
    """Return the indicators after disclosure control, or None if the run has none."""
    values = {
        (row["indicator"], row["stage"], row["scope"], row["group_name"]): null_to_nan(row["value"])
        for row in context.read_table("indicators")
        if row["entity"] is None
    }
    if not values:
        return None
    disclosure, columns = context.disclosure, context.settings["columns"]
    group_sizes = headcounts.sum_for_pair("headcount")
    recipient_counts = headcounts.sum_for_pair("recipient_count")

    def build_indicator(
        label: str, article: str, name: str, is_visible: bool, group_name: str | None = None
    ) -> Indicator:
        before, after = (values[name, stage, "all", group_name] for stage in _STAGES)
        is_after_visible = is_visible and (headcounts.is_adjusted_gap_visible or "variable" in name)
        precision, after_precision = headcounts.gap_precision, headcounts.raise_precision
        if "variable" in name or "hourly" in name:
            # The rounding steps are for all staff, and these figures can cover far fewer.
            is_visible &= precision.is_exact
            after_precision = precision if "variable" in name else after_precision
            is_after_visible &= after_precision.is_exact
        is_headline = name in ("mean_gap", "median_gap")
        round_before = precision.round_ratio if is_headline else precision.round_detail
        return Indicator(
            name,
            label,
            article,
            round_before(before) if is_visible else None,
            after_precision.round_detail(after) if is_after_visible else None,
        )

    # Each measure: label, indicator prefix, points of Article 9(1) for mean and median, visibility.
    measures = [
        ("total pay" if columns["variable"] else "pay", "", "ac", headcounts.is_gap_visible)
    ]
    variable_shares = []
    if columns["variable"]:
        is_visible = headcounts.is_gap_visible and disclosure.is_safe(*recipient_counts)
        measures += [
            ("basic pay", "basic_", "", headcounts.is_basic_gap_visible),
            ("variable pay, among those who get any", "variable_", "bd", is_visible),
            ("variable pay, over all staff", "all_staff_variable_", "bd", is_visible),
        ]
        for group_name, count in zip(headcounts.group_pair, recipient_counts, strict=True):
            label = f"Share of {group_name} who get variable pay"
            is_visible = headcounts.is_gap_visible and disclosure.is_safe(count)
            variable_shares.append(
                build_indicator(label, "9(1)(e)", "variable_share", is_visible, group_name)
            )
    if ("hourly_mean_gap", "before", "all", None) in values:
        hours_counts = headcounts.sum_for_pair("hours_count")
        is_visible = disclosure.meets_min_size(*hours_counts) and all(
            disclosure.is_safe_subset(size - hours_count, size)
            for size, hours_count in zip(group_sizes, hours_counts, strict=True)
        )
        measures.append(("hourly pay", "hourly_", "ac", is_visible))
        if columns["variable"]:
            is_visible &= headcounts.is_basic_gap_visible
            measures.append(("hourly basic pay", "hourly_basic_", "", is_visible))
    gaps = [
        build_indicator(
            f"{statistic.capitalize()} gap in {measure_label}",
            f"9(1)({article_points[index]})" if article_points else "",
            f"{prefix}{statistic}_gap",
            is_visible,
        )
        for measure_label, prefix, article_points, is_visible in measures
        for index, statistic in enumerate(("mean", "median"))
    ]

    def get_pair_shares(band: int, stage: str) -> list[float]:
        return [values["quartile_share", stage, str(band), name] for name in headcounts.group_pair]

    # One minus the shares of A and B would disclose the pay band of a small third group.
    total_headcount = headcounts.sum_by_group("headcount").total()
    bands, band_size = range(1, BAND_COUNT + 1), total_headcount // BAND_COUNT
    other_counts = (
        math.ceil((1 - sum(get_pair_shares(band, stage))) * total_headcount / BAND_COUNT - 1e-6)
        for stage in _STAGES
        for band in bands
    )
    excludes_others = not disclosure.is_safe(total_headcount - sum(group_sizes), *other_counts)
    are_bands_visible = (
        headcounts.is_gap_visible
        and headcounts.gap_precision.is_exact
        and disclosure.meets_min_size(band_size)
        and (not excludes_others or band_size >= _MIN_BAND_SIZE_MASKED_BY_ROUNDING)
    )

    def compute_visible_shares(band: int, stage: str) -> list[float | None]:
        is_after_visible = (
            headcounts.is_adjusted_gap_visible and headcounts.raise_precision.is_exact
        )
        if not are_bands_visible or (stage == "after" and not is_after_visible):
            return [None, None]
        shares = get_pair_shares(band, stage)
        return [round(share / sum(shares), 2) if excludes_others else share for share in shares]

    quartile_shares = [
        compute_visible_shares(band, "before") + compute_visible_shares(band, "after")
        for band in bands
    ]
    return StatutoryFigures(
        gaps, variable_shares, quartile_shares, excludes_others and are_bands_visible
    )


def build_statutory_section(
    context: ReportContext, headcounts: Headcounts, figures: StatutoryFigures | None
) -> Section:
    group_a, group_b = headcounts.group_pair
    if figures is None:
        explanation = (
            "The figures of the EU pay transparency directive compare women with men. This audit "
            "has other groups, so it gives none."
        )
        return Section(_TITLE, [explanation])
    indicator_rows: list[Sequence[str | Cell]] = [
        (
            Cell(indicator.label, indicator.article),
            format_optional(indicator.before),
            format_optional(indicator.after),
        )
        for indicator in (*figures.gaps, *figures.variable_shares)
    ]

    def format_pair_shares(share_a: float | None, share_b: float | None) -> str:
        if share_a is None or share_b is None:
            return SUPPRESSED_TEXT
        formatter = "{:.0%}".format if figures.excludes_other_groups else format_percent
        return f"{formatter(share_a)}\N{NO-BREAK SPACE}/\N{NO-BREAK SPACE}{formatter(share_b)}"

    band_rows: list[Sequence[str | Cell]] = [
        (label, format_pair_shares(*shares[:2]), format_pair_shares(*shares[2:]))
        for label, shares in zip(_BAND_LABELS, figures.quartile_shares, strict=True)
    ]
    introduction = (
        "These are the figures of Article 9 of the EU pay transparency directive (2023/970). Each "
        f"gap is ({group_b} − {group_a}) / {group_b}, so it is positive where {group_a} are paid "
        "less. The mean is the ordinary average, and the median is the pay in the middle."
    )
    notes = [f"National rules may define these figures otherwise. {format_privacy_note(context)}"]
    if any("n/a" in row for row in indicator_rows):
        notes.append(
            f"“n/a” marks a gap that does not exist, as where the figure for {group_b} is 0."
        )
    if figures.excludes_other_groups:
        notes.append(
            f"The quarters' shares are of {group_a} and {group_b} alone: the rest are too few to "
            "show."
        )
    stage_headings = ["Before the raises", "After the raises"]
    if headcounts.is_cost_visible and not headcounts.adjusted_counts.total():
        stage_headings = ["Value"]  # without raises, the second column repeats the first
    band_heading = f"Share of {group_a} / {group_b} in each quarter, 9(1)(f)"
    tables = [
        Table.from_rows((heading, *stage_headings), [x[: 1 + len(stage_headings)] for x in rows])
        for heading, rows in (("Figure", indicator_rows), (band_heading, band_rows))
    ]
    return Section(_TITLE, [introduction], tables=tables, notes=notes)
