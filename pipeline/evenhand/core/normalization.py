"""Converts pay to one currency, period and full-time week, and combines a person's rows.

Arrays have shape (rows,). A period is an index into `PERIODS`. NaN is an absent entry.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from evenhand.core.segments import (
    FloatArray,
    IntArray,
    get_segment_indices,
    get_segment_starts,
)

PERIODS = ("year", "month", "week", "hour")
HOUR = PERIODS.index("hour")
WEEKS_PER_YEAR = 52.0
DEFAULT_FULL_TIME_HOURS = 40.0
# A person's weekly hours are a candidate for the full-time week only within this range.
_FULL_TIME_HOURS_RANGE = (30.0, 60.0)
# `hours` and `fte` are compared where either is at most this share of full time.
_MAX_PART_TIME_SHARE = 0.8
# Full-time weeks differ by up to this fraction within one employer, as 35 and 42 hours do.
_MAX_HOURS_DEVIATION = 0.2

# The number of rows with each full-time week, for each source of them, the preferred first.
type WeekCounts = list[Counter[float]]


def count_periods_per_year(full_time_hours: float) -> FloatArray:
    """Return the number of each of `PERIODS` in a year of full-time work."""
    return np.array([1.0, 12.0, WEEKS_PER_YEAR, WEEKS_PER_YEAR * full_time_hours])


def _coalesce_values(*candidates: FloatArray | float | None) -> FloatArray:
    """Return the first entry that is not NaN. At least one candidate must not be None."""
    arrays = (np.asarray(candidate) for candidate in candidates if candidate is not None)
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), arrays)


def _count_values(values: FloatArray) -> Counter[float]:
    distinct, counts = np.unique(values[~np.isnan(values)].round(2), return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def find_commonest_week(summaries: Sequence[WeekCounts]) -> float:
    """Return the commonest full-time week, the longest on a tie, or `DEFAULT_FULL_TIME_HOURS`."""
    for batch_counts in zip(*summaries, strict=True):
        counts = sum(batch_counts, Counter[float]())
        if mode := max(zip(counts.values(), counts, strict=True), default=(0, 0.0))[1]:
            return float(mode)
    return DEFAULT_FULL_TIME_HOURS


@dataclass(frozen=True)
class WorkingTime:
    """The working time columns. Each is None if it is not configured, and has no zeros."""

    hours: FloatArray | None = None
    fte: FloatArray | None = None
    full_time_hours: FloatArray | None = None  # the week that the row's `fte` refers to
    paid_hours: FloatArray | None = None

    def count_full_time_weeks(self) -> WeekCounts:
        """Count the stated full-time weeks, and those that `hours` imply."""
        sources = [] if self.full_time_hours is None else [self.full_time_hours]
        if (weeks := self.hours) is not None:
            weeks = weeks if self.fte is None else _coalesce_values(weeks / self.fte, weeks)
            shortest, longest = _FULL_TIME_HOURS_RANGE
            sources.append(weeks[(weeks >= shortest) & (weeks <= longest)])
        return list(map(_count_values, sources))

    def count_contradictions(self, full_time_hours: float) -> tuple[int, int]:
        """Return the count of part-time rows where `hours` and `fte` disagree, and of all such."""
        if self.hours is None or self.fte is None:
            return 0, 0
        hours_share = self.hours / _coalesce_values(self.full_time_hours, full_time_hours)
        is_part_time = np.minimum(hours_share, self.fte) <= _MAX_PART_TIME_SHARE
        deviation = np.abs(hours_share / self.fte - 1)
        disagrees = is_part_time & (deviation > _MAX_HOURS_DEVIATION + 1e-9)
        return int(disagrees.sum()), int(is_part_time.sum())

    def compute_share(
        self, full_time_hours: float, basis: IntArray | int, period: int
    ) -> FloatArray | None:
        """Return each row's share of `full_time_hours`, or None if no column gives one."""
        fte = self.fte
        if self.full_time_hours is not None:
            week_ratio = _coalesce_values(self.full_time_hours / full_time_hours, 1.0)
            if fte is not None:
                fte = fte * week_ratio
            elif self.hours is None and self.paid_hours is None:
                return week_ratio
        shares = [None if self.hours is None else self.hours / full_time_hours, fte]
        if self.paid_hours is not None:
            # An hourly rate has no period of its own, so its paid hours cover the audit's.
            periods_per_year = count_periods_per_year(full_time_hours)
            paid_period_count = periods_per_year[np.where(basis == HOUR, period, basis)]
            shares.append(self.paid_hours * paid_period_count / periods_per_year[HOUR])
        return None if all(share is None for share in shares) else _coalesce_values(*shares)

    def compute_paid_fraction(self, full_time_hours: float) -> FloatArray:
        """Return the fraction of the row's own full-time rate that it is paid.

        It is 1 where only `paid_hours` gives the working time, since the pay is for those hours.
        """
        own_week = _coalesce_values(self.full_time_hours, full_time_hours)
        return _coalesce_values(
            self.fte, None if self.hours is None else self.hours / own_week, 1.0
        )


@dataclass(frozen=True)
class PayConverter:
    """Gives the factors from an amount in the export to pay as paid, in the audit's units."""

    period: int
    full_time_hours: float
    exchange_rate: FloatArray | float
    share: FloatArray | None  # of full time; None means 1

    def compute_factor(self, basis: IntArray | int) -> FloatArray:
        """Return the factor for amounts per `basis`. It has shape () if no input varies by row."""
        periods_per_year = count_periods_per_year(self.full_time_hours)
        factor = self.exchange_rate * (periods_per_year[basis] / periods_per_year[self.period])
        if self.share is not None and np.any(basis == HOUR):
            factor = factor * np.where(basis == HOUR, self.share, 1.0)
        return np.asarray(factor)


@dataclass(frozen=True)
class Assignments:
    """The rows of each person. A person's *primary row* is their largest assignment."""

    order: IntArray  # the rows by person, each person's primary row first
    sizes: IntArray  # (people,), the number of rows of each person

    @classmethod
    def from_person_codes(cls, person: IntArray, rank_keys: Sequence[np.ndarray]) -> Assignments:
        """Group rows by `person`, and rank each person's rows by descending `rank_keys`."""
        order = np.lexsort([*(-key for key in reversed(rank_keys)), person])
        return cls(order, np.unique(person, return_counts=True)[1])

    def _broadcast_to_rows[T: np.ndarray](self, person_values: T) -> T:
        row_values: T = self._restore_row_order(person_values[get_segment_indices(self.sizes)])
        return row_values

    def _restore_row_order[T: np.ndarray](self, sorted_values: T) -> T:
        values: T = np.empty_like(sorted_values)
        values[self.order] = sorted_values
        return values

    def find_primary_rows(self) -> IntArray:
        """Return the index of the primary row of each row's person."""
        return self._broadcast_to_rows(self.order[get_segment_starts(self.sizes)])

    def sum_by_person(self, values: FloatArray) -> FloatArray:
        """Return, for each row, the sum of `values` over the rows of its person."""
        return self._broadcast_to_rows(
            np.add.reduceat(values[self.order], get_segment_starts(self.sizes))
        )

    def accumulate_shares(self, shares: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the bounds of each row's interval, when a person's `shares` divide [0, 1]."""
        starts = get_segment_starts(self.sizes)
        lower = np.cumsum(shares[self.order]) - shares[self.order]
        lower -= np.repeat(lower[starts], self.sizes)
        upper = np.roll(lower, -1)
        upper[starts + self.sizes - 1] = 1.0
        return self._restore_row_order(lower), self._restore_row_order(upper)


def split_amount(
    amount: FloatArray, lower: FloatArray, upper: FloatArray, unit: float
) -> FloatArray:
    """Return the part of `amount` from `lower` to `upper`, in multiples of `unit`.

    The parts of a person's rows add up to `amount`, and the first is positive if `amount` is.
    """
    unit_count = np.round(amount / unit)
    start, stop = (np.ceil(np.round(unit_count * bound, 2)) for bound in (lower, upper))
    part: FloatArray = (stop - start) * unit
    return part
