"""The figures that answer a worker's request under Article 7 of Directive (EU) 2023/970.

They omit headcounts, gaps and overall means, from which a suppressed mean could be derived.
Letter templates read the fields of `WorkerAnswer`, so their names are public.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any, Literal

import duckdb

from evenhand.core.statutory import WEEKS_PER_PERIOD
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries import read_query
from evenhand.pay.queries.records import IS_FILTERED_SQL
from evenhand.pay.statutory_groups import are_women_and_men
from evenhand.reporting.differencing.decisions import build_disclosures_query
from evenhand.reporting.disclosure import DisclosurePolicy
from evenhand.storage.runs import Run

# `pay` replaces the first three where the audit has no variable pay.
type Component = Literal["basic", "variable", "total", "pay", "hourly"]
type Note = Literal[
    "no_category",
    "withheld",
    "small_group",
    "total_only",
    "missing_hours",
    "no_pay",
    "not_full_time",
    "other_currency",
]

_MAX_CACHED_COMPARISONS = 20_000


@dataclass(frozen=True)
class AuditDescription:
    """What all answers of one run share."""

    title: str
    date: date
    is_dated: bool | None  # False if `date` is the day of the audit; None before version 0.3
    currency: str
    pay_period: str
    is_full_time: bool  # whether amounts are converted to full time
    is_by_sex: bool
    min_cell_size: int


@dataclass(frozen=True)
class Worker:
    """The reader of an answer. Absent text is empty."""

    id: str
    category: str
    category_label: str
    entity: str
    attributes: Mapping[str, str]
    currency: str  # that in which the worker is paid
    exchange_rate: float  # units of the audit's currency for one unit of `currency`
    fte: float | None
    total_as_paid: float | None


@dataclass(frozen=True)
class PayRow:
    component: Component
    own: float | None  # None if unknown
    averages: tuple[float | None, ...]  # by `WorkerAnswer.groups`; None if suppressed


@dataclass(frozen=True)
class WorkerAnswer:
    """Everything that one worker may be told, and nothing else."""

    audit: AuditDescription
    worker: Worker
    groups: tuple[str, ...]
    rows: tuple[PayRow, ...]
    notes: tuple[Note, ...]
    averages_date: date | None  # the snapshot of the earlier means that replace withheld ones


@dataclass(frozen=True)
class _GroupAverages:
    """Headcounts and mean full-time pay of one group in a category, before suppression."""

    name: str
    policy: DisclosurePolicy  # that which applies to the reader
    headcount: int = 0
    variable_headcount: int = 0  # people with non-zero variable pay
    hourly_headcount: int = 0  # people with hours
    mean_basic_pay: float = math.nan
    mean_variable_pay: float = math.nan
    mean_pay_per_weekly_hour: float | None = None


@dataclass(frozen=True)
class _Comparison:
    """The part of an answer that all members of one group in one category share."""

    groups: tuple[str, ...]
    averages: dict[Component, tuple[float | None, ...]]
    notes: tuple[Note, ...]
    averages_date: date | None


def query_answer_records(
    database: duckdb.DuckDBPyConnection, run: Run, person_id: str | None = None
) -> duckdb.DuckDBPyRelation:
    """Return the one query for the answer to `person_id`, or for all answers of `run`."""
    query = read_query("worker_answers").format(
        is_filtered=IS_FILTERED_SQL, disclosures=build_disclosures_query(database, run)
    )
    return database.sql(query, params={"person_id": person_id})


class AnswerBuilder:
    """Applies the disclosure rules of `run` to the records of `query_answer_records`."""

    def __init__(
        self, run: Run, config: PayAuditConfig, cells_by_category: Mapping[str, str]
    ) -> None:
        self._cells_by_category = cells_by_category
        headline = run.headline
        self._compared_names = headline["group_a"], headline["group_b"]
        self._has_variable_pay = bool(config.columns.variable)
        self._week_count = (
            WEEKS_PER_PERIOD.get(config.pay_period) if config.has_weekly_hours else None
        )
        self._exchange_rates = config.exchange_rates
        self._policy = DisclosurePolicy(config.min_cell_size)
        self._get_comparison = lru_cache(_MAX_CACHED_COMPARISONS)(self._build_comparison)
        # A run whose headline lacks `currency` did not derive working time from the hours.
        uses_hours = config.has_weekly_hours and "currency" in headline
        self._audit = AuditDescription(
            title=config.title or "",
            date=date.fromisoformat(run.snapshot),
            is_dated=headline.get("is_dated"),
            currency=headline.get("currency") or "",
            pay_period=config.pay_period,
            is_full_time=bool(config.columns.fte) or uses_hours,
            is_by_sex=are_women_and_men(*self._compared_names),
            min_cell_size=config.min_cell_size,
        )

    def build_answer(self, record: Mapping[str, Any]) -> WorkerAnswer:
        comparison = self._get_comparison(record["category"] or "", record["group_name"])
        basic, variable, notes = record["basic_pay"], record["variable_pay"], comparison.notes
        total = None if basic is None else basic + variable
        own_pay = {"basic": basic, "variable": variable, "total": total, "pay": total}
        if self._week_count and record["pay_per_weekly_hour"] is not None:
            own_pay["hourly"] = record["pay_per_weekly_hour"] / self._week_count
        if basic is None:
            notes += ("no_pay",)
        elif not math.isclose(record["fte"], 1):
            notes += ("not_full_time",)
        currency = record["currency"] or self._audit.currency
        if basic is not None and currency != self._audit.currency:
            notes += ("other_currency",)
        attributes = json.loads(record["attributes"]) if record["attributes"] else {}
        worker = Worker(
            id=record["id"],
            category=record["category"] or "",
            category_label=record["category_label"] or "",
            entity=record["entity"] or "",
            attributes={name: cell or "" for name, cell in attributes.items()},
            currency=currency,
            exchange_rate=self._exchange_rates.get(currency, 1.0),
            fte=record["fte"],
            total_as_paid=record["total_as_paid"],
        )
        rows = tuple(
            PayRow(component, own_pay.get(component), averages)
            for component, averages in comparison.averages.items()
        )
        return WorkerAnswer(
            self._audit, worker, comparison.groups, rows, notes, comparison.averages_date
        )

    def _build_comparison(self, category: str, own_group_name: str | None) -> _Comparison:
        """Return what a member of `own_group_name` may see of the averages of `category`."""
        cells, policy = json.loads(self._cells_by_category.get(category) or "[]"), self._policy
        groups = [
            _GroupAverages(
                cell["group_name"],
                policy.get_member_policy() if cell["group_name"] == own_group_name else policy,
                **cell["averages"] or {},
            )
            for cell in cells
        ]
        disclosed = {x.name: x for x in groups if x.policy.meets_min_size(x.headcount)}
        names = tuple(dict.fromkeys([*self._compared_names, *disclosed])) if cells else ()
        withheld_names = {cell["group_name"] for cell in cells if cell["is_withheld"]}
        means = dict(self._generate_means([*disclosed.values()]))
        conditions: dict[Note, object] = {
            "no_category": not cells,
            "withheld": withheld_names,
            "small_group": {*names} - {*disclosed} - withheld_names,
            "total_only": len(means.get("basic", disclosed)) < len(disclosed),
            "missing_hours": len(means.get("hourly", disclosed)) < len(disclosed),
        }
        snapshot = next(filter(None, (cell["averages_snapshot"] for cell in cells)), None)
        return _Comparison(
            names,
            {component: tuple(map(by_name.get, names)) for component, by_name in means.items()},
            tuple(note for note, condition in conditions.items() if condition),
            date.fromisoformat(snapshot) if snapshot else None,
        )

    def _generate_means(
        self, groups: list[_GroupAverages]
    ) -> Iterator[tuple[Component, dict[str, float]]]:
        """Yield each component with the means of those of `groups` for which it is safe."""
        totals = {group.name: group.mean_basic_pay + group.mean_variable_pay for group in groups}
        if self._has_variable_pay:
            # Variable pay equals total minus basic pay, so both are suppressed together.
            # This applies to every group, since the published gaps relate the groups' means.
            is_safe = all(group.policy.is_safe(group.variable_headcount) for group in groups)
            yield "basic", {group.name: group.mean_basic_pay for group in groups if is_safe}
            yield "variable", {group.name: group.mean_variable_pay for group in groups if is_safe}
            yield "total", totals
        else:
            yield "pay", totals
        if self._week_count:
            # The overall mean and the mean of rows with hours determine the mean of the other rows.
            hourly_means = {
                group.name: group.mean_pay_per_weekly_hour / self._week_count
                for group in groups
                if group.mean_pay_per_weekly_hour is not None
                and group.policy.is_safe(
                    group.hourly_headcount, group.headcount - group.hourly_headcount
                )
            }
            yield "hourly", hourly_means
