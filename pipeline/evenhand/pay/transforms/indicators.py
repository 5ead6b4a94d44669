"""The `indicators` table: the employer's and each entity's figures, before and after the raises.

DuckDB sorts each amount once, and the medians and band boundaries of every entity are selected
from that stream. Here, entity 0 is the whole employer, and entity i + 1 has `entity_index` i.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.core.order_statistics import OrderStatistics
from evenhand.core.partitioning import Columns
from evenhand.core.payroll import FULL_TIME_TOLERANCE
from evenhand.core.segments import BoolArray, FloatArray, IntArray, divide_safely
from evenhand.core.statutory import (
    GapAccumulator,
    compute_band_shares,
    count_around_boundaries,
    count_by_group,
    get_boundary_ranks,
)
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.table_model import get_arrow_schema
from evenhand.execution.tables import ParquetTable, convert_to_numpy
from evenhand.pay.schemas import IndicatorsModel
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.checked_records import CheckedRecords

_STAGES = ("before", "after")


class _Figure(NamedTuple):
    indicator: str
    values: np.ndarray  # (entities,)
    group_name: str | None = None
    scope: str = "all"


class _AmountSummary(NamedTuple):
    gaps: dict[str, FloatArray]  # in the mean and median, shape (2, entities), by subset
    boundary_pay: FloatArray  # (bands, entities)


def compute_indicators(
    checked_records: CheckedRecords, adjustments: Adjustments, backend: ParquetBackend
) -> pa.Table:
    """Return the rows of the whole employer, followed by those of each entity."""
    has_fte = "fte" in pq.read_schema(checked_records.records.files[0]).names
    task = _IndicatorsTask(
        adjustments.counted_people,
        checked_records.group_labels,
        [None, *checked_records.entity_labels],
        FULL_TIME_TOLERANCE if has_fte else 1e-12,
        backend,
    )
    return backend.run_task(task.tabulate_figures)


@dataclass(frozen=True)
class _IndicatorsTask:
    people: ParquetTable
    group_labels: Sequence[str]
    entity_labels: Sequence[str | None]
    tolerance: float  # for ties in pay
    backend: ParquetBackend

    def tabulate_figures(self) -> pa.Table:
        """Return one row for each entity with people, stage and figure, in that order."""
        counts = self._count_subsets()
        stages, figures = zip(*self._compute_figures(counts), strict=True)
        indicators, values, group_names, scopes = zip(*figures, strict=True)
        entities = np.flatnonzero(counts["all"].any(axis=1))
        figure_index = np.tile(np.arange(len(figures)), len(entities))
        labels = {
            "indicator": indicators,
            "stage": stages,
            "scope": scopes,
            "group_name": group_names,
        }
        columns = {name: pa.array(x, pa.string()).take(figure_index) for name, x in labels.items()}
        entity_values = np.array(values, dtype=np.float64).T[entities]
        columns["value"] = pa.array(entity_values.ravel(), from_pandas=True)
        entity_labels = pa.array(self.entity_labels, pa.string())
        columns["entity"] = entity_labels.take(entities.repeat(len(figures)))
        return pa.table(columns, get_arrow_schema(IndicatorsModel))

    def _compute_figures(self, counts: dict[str, IntArray]) -> Iterator[tuple[str, _Figure]]:
        summarize_amount = cache(lambda name: self._summarize_amount(name, counts))

        def list_gaps(prefix: str, amount_name: str, subset: str = "all") -> Iterator[_Figure]:
            mean_gaps, median_gaps = summarize_amount(amount_name).gaps[subset]
            yield _Figure(f"{prefix}mean_gap", mean_gaps)
            yield _Figure(f"{prefix}median_gap", median_gaps)

        def list_by_group(name: str, values: np.ndarray, scope: str = "all") -> Iterator[_Figure]:
            for label, group_values in zip(self.group_labels, values.T, strict=True):
                yield _Figure(name, group_values, label, scope)

        def list_figures(basic: str, total: str) -> Iterator[_Figure]:
            yield from list_by_group("headcount", counts["all"])
            yield from list_gaps("", total)
            yield from list_gaps("basic_", basic)
            if (recipients := counts.get("recipients")) is not None:
                yield from list_gaps("variable_", "variable", "recipients")
                yield from list_gaps("all_staff_variable_", "variable")
                yield from list_by_group("variable_headcount", recipients)
                yield from list_by_group("variable_share", divide_safely(recipients, counts["all"]))
            if "hourly" in counts:
                # Everybody's full-time pay covers the same hours, so hourly pay is proportional.
                yield from list_by_group("hourly_headcount", counts["hourly"])
                yield from list_gaps("hourly_", total, "hourly")
                yield from list_gaps("hourly_basic_", basic, "hourly")
            boundary_counts = self._count_bands(total, summarize_amount(total).boundary_pay)
            band_shares = compute_band_shares(boundary_counts, counts["all"].sum(axis=1))
            for band, shares in enumerate(band_shares, 1):
                yield from list_by_group("quartile_share", shares, str(band))

        total_prefix = "total" if "recipients" in counts else "basic"
        for stage in _STAGES:
            for figure in list_figures(f"basic_{stage}", f"{total_prefix}_{stage}"):
                yield stage, figure

    def _iter_files(self) -> Iterator[Columns]:
        return (_assign_entities(x.read_partition(0)) for x in self.people.split_files())

    def _count_subsets(self) -> dict[str, IntArray]:
        """Return the headcount of each subset, with shape (entities, groups)."""
        shape = len(self.entity_labels), len(self.group_labels)
        counts: dict[str, IntArray] = {}
        for people in self._iter_files():
            for subset, rows in _select_subsets(people).items():
                file_counts = count_by_group(rows, people["group_index"], people["entity"], shape)
                counts[subset] = counts.get(subset, 0) + file_counts
        return counts

    def _summarize_amount(self, name: str, counts: dict[str, IntArray]) -> _AmountSummary:
        accumulators = {subset: GapAccumulator(x) for subset, x in counts.items()}
        boundaries = OrderStatistics(get_boundary_ranks(counts["all"].sum(axis=1)))
        for batch in self.backend.stream_query(
            SQL_DIRECTORY / "sort_people.sql", {"people": self.people}, {"amount": name}
        ):
            people = _assign_entities(convert_to_numpy(batch))
            pay = people[name] = people.pop("amount")
            group, entity = people["group_index"], people["entity"]
            boundaries.add_batch(pay, entity)
            for subset, rows in _select_subsets(people).items():
                accumulators[subset].add_batch(pay[rows], group[rows], entity[rows])
        gaps = {subset: x.compute_gaps() for subset, x in accumulators.items()}
        return _AmountSummary(gaps, boundaries.values)

    def _count_bands(self, name: str, boundary_pay: FloatArray) -> IntArray:
        options = len(self.group_labels), boundary_pay, self.tolerance
        file_counts = (
            count_around_boundaries(people[name], people["group_index"], people["entity"], *options)
            for people in self._iter_files()
        )
        counts: IntArray = reduce(np.add, file_counts)
        return counts


def _assign_entities(people: Columns) -> Columns:
    """Return `people` with `entity` 0, and then again those who have an entity, in order."""
    employer = np.zeros(len(people["group_index"]), dtype=np.intp)
    if (entity_index := people.get("entity_index")) is None:
        return people | {"entity": employer}
    rows = entity_index >= 0
    repeated = {name: np.concatenate([x, x[rows]]) for name, x in people.items()}
    return repeated | {"entity": np.concatenate([employer, entity_index[rows] + 1])}


def _select_subsets(people: Columns) -> dict[str, BoolArray]:
    """Return a mask for each subset that the columns of `people` define."""
    masks = {"all": np.ones(len(people["entity"]), dtype=bool)}
    if "variable" in people:
        masks["recipients"] = people["variable"] > 0
    if "has_hours" in people:
        masks["hourly"] = people["has_hours"]
    return masks
