"""The United Kingdom's gender pay gap report (SI 2017/172)."""

import math
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from evenhand.config.base import Label, Labels, NonEmptyLabels
from evenhand.pay.filings.interface import (
    SEXES,
    EntityResults,
    Filing,
    Indicator,
    PersonColumns,
    UnmetRequirement,
    count_by_sex,
)
from evenhand.reporting.formatting import SUPPRESSED_TEXT

if TYPE_CHECKING:
    from evenhand.pay.filings.payroll import FilingPayroll
    from evenhand.reporting.document import Table

_WEEKS_BY_PERIOD = {"year": 365.25 / 7, "quarter": 3 * 30.44 / 7, "month": 30.44 / 7, "week": 1.0}
_MIN_HEADCOUNT = 250
# From this headcount, a step of one percentage point in a gap is at least one mean salary.
_MIN_SIZE_MASKED_BY_WHOLE_PERCENT = 100
_BAND_LABELS = {"4": "Upper", "3": "Upper middle", "2": "Lower middle", "1": "Lower"}
_STATISTICS = ("mean", "median")


class UkFiling(Filing):
    title = "United Kingdom: gender pay gap report"
    introduction = (
        "These are the six figures of the Equality Act 2010 (Gender Pay Gap Information) "
        f"Regulations 2017, which apply from {_MIN_HEADCOUNT} employees. A gap is positive where "
        "women are paid less. Staff on reduced pay count only in the bonus figures. Whole "
        "percentages are shown where a decimal could give away a few people's pay."
    )

    ordinary_pay: NonEmptyLabels
    bonus: Labels = ()
    period_bonus: dict[Label, Literal["year", "quarter", "month", "week"]] = Field(
        default_factory=dict
    )
    reduced_pay: dict[Label, NonEmptyLabels] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _validate_distinct_columns(self) -> Self:
        for names in (self.bonus, self.period_bonus):
            if len({*self.ordinary_pay, *names}) < len(self.ordinary_pay) + len(names):
                raise ValueError("names a column twice as pay, which would count it twice")
        if self.period_bonus and not self.bonus:
            raise ValueError("`period_bonus` needs `bonus`, the bonuses of the last twelve months")
        return self

    def get_numeric_columns(self) -> tuple[str, ...]:
        return (*self.ordinary_pay, *self.bonus, *self.period_bonus)

    def get_used_columns(self) -> tuple[str, ...]:
        return (*self.get_numeric_columns(), *self.reduced_pay)

    def read_people(self, payroll: FilingPayroll) -> PersonColumns:
        import numpy as np

        config = payroll.config
        if config.depends_on_working_time and not (config.has_weekly_hours or config.columns.fte):
            payroll.warn_of_input(
                "the hourly rate needs weekly hours, so everybody is taken to work full time",
                "Name a column as `columns.hours`, or set `full_time_hours` if that is right.",
            )
        is_reduced = payroll.find_people_with_labels(self.reduced_pay)
        hours = payroll.compute_weekly_hours(_WEEKS_BY_PERIOD)
        weekly_pay, bonus = np.zeros((2, len(hours)))
        basic_columns = [x for x in self.ordinary_pay if payroll.is_basic_pay(x)]
        for column in basic_columns[:1] + [x for x in self.ordinary_pay if x not in basic_columns]:
            weekly_pay += payroll.read_weekly_pay(column, "ordinary pay", hours, _WEEKS_BY_PERIOD)
        has_rate = payroll.has_plausible_pay & (weekly_pay > 0) & (hours > 0)
        payroll.warn_of_rows(
            ~has_rate & ~is_reduced,
            self.ordinary_pay[0],
            "the row has no valid ordinary pay or weekly hours, so it counts only in the bonus "
            "figures",
            "Fill them in, or list the leave under `filings.uk.reduced_pay`.",
        )
        for column, period in self.period_bonus.items():
            weekly_pay += payroll.read_amount(column, "the bonus") / _WEEKS_BY_PERIOD[period]
        for column in self.bonus:
            bonus += payroll.read_amount(column, "the bonus")
        hourly_rate = payroll.average_by_person(weekly_pay / hours, hours, has_rate & ~is_reduced)
        return {"hourly_rate": hourly_rate, "bonus": payroll.sum_by_person(bonus)}

    def compute_indicators(self, people: PersonColumns) -> Iterator[Indicator | UnmetRequirement]:
        import numpy as np

        from evenhand.core.segments import divide_safely
        from evenhand.core.statutory import compute_mean_and_median_gap
        from evenhand.core.uk_pay_gap import count_band_members

        is_female, hourly_rate, bonus = people["is_female"], people["hourly_rate"], people["bonus"]
        is_full_pay, has_bonus = hourly_rate > 0, bonus > 0
        if len(is_female) < _MIN_HEADCOUNT:
            yield UnmetRequirement(
                f"has fewer than {_MIN_HEADCOUNT} women and men, and the regulations apply from "
                f"{_MIN_HEADCOUNT} employees",
                "The figures are computed for voluntary use. Check that the export has all staff.",
            )
        if is_female[is_full_pay].all() or not is_female[is_full_pay].any():
            yield UnmetRequirement(
                "has no hourly pay gap, which needs both women and men on full pay",
                "Check `filings.uk.ordinary_pay` and `filings.uk.reduced_pay`.",
            )
        band_counts = count_band_members(hourly_rate[is_full_pay], is_female[is_full_pay])
        band_shares = divide_safely(band_counts, band_counts.sum(axis=1, keepdims=True))
        for band, shares in enumerate(band_shares.tolist(), 1):
            for sex, share in zip(SEXES, shares, strict=True):
                yield Indicator("uk_quartile_share", share, sex, str(band))
        for measure, pay, rows in ("hourly", hourly_rate, is_full_pay), ("bonus", bonus, has_bonus):
            gaps = compute_mean_and_median_gap(pay[rows], (~is_female[rows]).astype("int8"))
            for statistic, [gap] in zip(_STATISTICS, gaps.tolist(), strict=True):
                yield Indicator(f"uk_{statistic}_{measure}_gap", gap)
        headcounts = count_by_sex("uk_headcount", is_female)
        recipient_counts = count_by_sex("uk_bonus_headcount", is_female[has_bonus])
        counts = np.array([[x.value for x in row] for row in (recipient_counts, headcounts)])
        for sex, share in zip(SEXES, divide_safely(counts[0], counts[1]).tolist(), strict=True):
            yield Indicator("uk_bonus_share", share, sex)
        yield from headcounts
        yield from count_by_sex("uk_full_pay_headcount", is_female[is_full_pay])
        yield from recipient_counts

    def build_tables(self, results: EntityResults) -> list[Table]:
        from evenhand.reporting.document import Table

        disclosure, precision = results.disclosure, results.precision
        sizes = results.get_headcounts("uk_headcount")
        full_pay_sizes = results.get_headcounts("uk_full_pay_headcount")
        recipient_counts = results.get_headcounts("uk_bonus_headcount")
        hourly_decimals = _select_hourly_decimals(results)
        is_exact = precision.is_exact and disclosure.meets_min_size(*sizes)
        are_bands_visible = (
            is_exact
            and hourly_decimals is not None
            and disclosure.meets_min_size(sum(full_pay_sizes) // len(_BAND_LABELS))
        )

        def format_shares(indicator: str, scope: str, is_visible: bool) -> list[str]:
            shares = (results.get_value(indicator, sex, scope) for sex in reversed(SEXES))
            return [format_submitted(share, 1 if is_visible else None) for share in shares]

        def format_gaps(measure: str, decimals: int | None) -> list[str]:
            gaps = (results.get_value(f"uk_{statistic}_{measure}_gap") for statistic in _STATISTICS)
            return [format_submitted(gap, decimals) for gap in gaps]

        is_bonus_visible = is_exact and disclosure.is_safe(*recipient_counts)
        share_rows = [
            [
                f"{label} hourly pay quarter",
                *format_shares("uk_quartile_share", band, are_bands_visible),
            ]
            for band, label in _BAND_LABELS.items()
        ]
        share_rows.append(
            ["Received bonus pay", *format_shares("uk_bonus_share", "all", is_bonus_visible)]
        )
        gap_rows = [
            ["Hourly pay", *format_gaps("hourly", hourly_decimals)],
            ["Bonus pay", *format_gaps("bonus", 1 if is_bonus_visible else None)],
        ]
        return [
            Table.from_rows((f"{results.name}: {sum(sizes):,} staff", "Men", "Women"), share_rows),
            Table.from_rows((f"{results.name}: gender pay gap", "Mean", "Median"), gap_rows),
        ]


def _select_hourly_decimals(results: EntityResults) -> int | None:
    """Return the decimals to which the hourly gaps can be shown, or None to withhold them."""
    disclosure, precision = results.disclosure, results.precision
    sizes = results.get_headcounts("uk_full_pay_headcount")
    if not disclosure.meets_min_size(*sizes) or not (precision.is_exact or precision.ratio_step):
        return None
    if not results.differs_from_audit_by_few(sizes):
        return 0 if precision.round_detail(0) is None else 1
    return 0 if min(sizes) >= _MIN_SIZE_MASKED_BY_WHOLE_PERCENT else None


def format_submitted(fraction: float, decimals: int | None) -> str:
    """Format a percentage with halves rounded away from zero. `decimals=None` withholds it."""
    if decimals is None:
        return SUPPRESSED_TEXT
    if math.isnan(fraction):
        return "n/a"
    percent = Decimal(f"{100 * fraction:.9f}").quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)
    return f"{percent:z}%".replace("-", "−")
