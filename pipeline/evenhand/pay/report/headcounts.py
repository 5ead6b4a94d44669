"""Headcounts from one scan of `adjustments`, and the disclosure decisions that depend on them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from evenhand.reporting.context import ReportContext
from evenhand.reporting.disclosure import Counts, DisclosurePolicy, Precision

# The inclusive upper edges of the histogram bins of adjustments, as fractions of pay.
RAISE_BIN_EDGES = (0.01, 0.02, 0.05, 0.10, 0.20)


@dataclass(frozen=True)
class Stratum:
    """Aggregates over the rows of `adjustments` that are equal in the first five fields."""

    group_name: str | None
    status: str
    reason: str | None
    counted: bool  # whether the rows are included in the employer-wide figures
    bin_number: int | None  # 1, 2, ... for raises; -1, -2, ... for cuts; None if unadjusted
    headcount: int
    recipient_count: int  # rows with non-zero variable pay
    hours_count: int  # rows with hours
    converted_count: int  # rows whose pay differs from their full-time pay
    non_positive_count: int
    gap_part_count: int
    pool_part_count: int
    override_count: int
    proposed_count: int  # adjusted rows without an override
    non_pooled_count: int  # rows whose adjustment differs from `pooled_adjustment`
    cost: float
    pool_part: float


@dataclass(frozen=True)
class Headcounts:
    """Unsuppressed counts. The `is_*_visible` properties decide what other modules can show."""

    strata: list[Stratum]
    group_pair: tuple[str, str]  # groups A and B of every gap
    disclosure: DisclosurePolicy

    @classmethod
    def read(cls, context: ReportContext) -> Headcounts:
        # The tolerance keeps a raise of exactly 5%, once rounded to cents, in the lower bin.
        exceeded_edges = " + ".join(
            f"(abs(relative_adjustment) > {edge + 1e-6})::INT" for edge in RAISE_BIN_EDGES
        )
        bin_sql = f"sign(adjustment) * coalesce(1 + {exceeded_edges}, {len(RAISE_BIN_EDGES) + 1})"
        rows = context.fetch_rows(
            f"""SELECT group_name, status, reason, counted,
                CASE WHEN adjustment != 0 THEN ({bin_sql})::INT END AS bin_number,
                count(*) AS headcount,
                count(*) FILTER (variable != 0) AS recipient_count,
                count(hours) AS hours_count,
                count(*) FILTER (fte != 1) AS converted_count,
                count(*) FILTER (value <= 0) AS non_positive_count,
                count(*) FILTER (gap_part != 0) AS gap_part_count,
                count(*) FILTER (pool_part != 0) AS pool_part_count,
                count(override_reason) AS override_count,
                count(*) FILTER (adjustment != 0 AND override_reason IS NULL) AS proposed_count,
                count(*) FILTER (abs(adjustment - pooled_adjustment) > 1e-6) AS non_pooled_count,
                fsum(adjustment) AS cost, fsum(pool_part) AS pool_part
            FROM adjustments GROUP BY ALL ORDER BY ALL"""
        )
        group_pair = context.run_record["group_a"], context.run_record["group_b"]
        return cls([Stratum(**row) for row in rows], group_pair, context.disclosure)

    def sum_by_group(
        self, field_name: str, predicate: Callable[[Stratum], bool] = lambda stratum: True
    ) -> Counter[str]:
        """Sum `field_name` by group, over the counted strata that satisfy `predicate`."""
        sums: Counter[str] = Counter()
        for stratum in self.strata:
            if stratum.counted and stratum.group_name is not None and predicate(stratum):
                sums[stratum.group_name] += getattr(stratum, field_name)
        return sums

    def sum_for_pair(self, field_name: str) -> tuple[int, int]:
        """Return the sums of `field_name` for groups A and B."""
        sums = self.sum_by_group(field_name)
        return sums[self.group_pair[0]], sums[self.group_pair[1]]

    def format_pair_sizes(self, sizes: Counts) -> str:
        """Return a phrase such as `women: 20, men: 31`."""
        pairs = zip(self.group_pair, sizes, strict=True)
        return ", ".join(f"{name}: {size:,}" for name, size in pairs)

    @cached_property
    def adjusted_counts(self) -> Counter[str]:
        return self.sum_by_group("headcount", lambda stratum: stratum.bin_number is not None)

    @cached_property
    def is_pay_converted(self) -> bool:
        """Whether anybody's pay was converted to full time."""
        return self.sum_by_group("converted_count").total() > 0

    @cached_property
    def gap_precision(self) -> Precision:
        return self.disclosure.get_precision(self.group_pair)

    @cached_property
    def cost_precision(self) -> Precision:
        return self.disclosure.get_precision(self.group_pair, "cost")

    @cached_property
    def raise_precision(self) -> Precision:
        """The precision of figures that depend on one group's adjustments."""
        return self.disclosure.get_precision(self.group_pair, "group_cost")

    @cached_property
    def is_gap_visible(self) -> bool:
        return self.disclosure.meets_min_size(*self.sum_for_pair("headcount"))

    @cached_property
    def is_basic_gap_visible(self) -> bool:
        """False if total minus basic pay would disclose the variable pay of a few recipients."""
        recipient_count = sum(self.sum_for_pair("recipient_count"))
        smaller_size = min(self.sum_for_pair("headcount"))
        return self.is_gap_visible and self.disclosure.is_safe_subset(recipient_count, smaller_size)

    @cached_property
    def is_target_safe(self) -> bool:
        """False if a small group's pay can be the target, which any cost would disclose."""
        compared_counts = self.sum_by_group(
            "headcount", lambda stratum: stratum.status in ("pooled", "local")
        )
        large_group_count = sum(map(self.disclosure.meets_min_size, compared_counts.values()))
        return large_group_count >= 2 or not compared_counts

    @cached_property
    def has_few_overrides(self) -> bool:
        """Whether a cost without the overrides, less the cost, would disclose a few raises."""
        return not self.disclosure.is_safe(self.sum_by_group("override_count").total())

    @cached_property
    def is_cost_visible(self) -> bool:
        return self.is_target_safe and self.disclosure.is_safe(self.adjusted_counts.total())

    @cached_property
    def is_adjusted_gap_visible(self) -> bool:
        """False if the gaps before and after, with the cost, would disclose a few raises."""
        group_sizes = zip(self.group_pair, self.sum_for_pair("headcount"), strict=True)
        are_groups_safe = all(
            self.disclosure.is_safe_subset(self.adjusted_counts[group_name], size)
            for group_name, size in group_sizes
        )
        return self.is_gap_visible and self.is_cost_visible and are_groups_safe
