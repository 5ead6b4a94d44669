"""A method's cost with the group labels permuted inside each category.

Pay stays in its sorted order, so a permutation only relabels the records. It is determined by the
seed, the partition's index and its own index, whatever the method, the batch and the executor.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain
from typing import Any

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.engine import apply_method
from evenhand.core.methods.base import Method
from evenhand.core.partitioning import PARTITION_ROWS, PartitionedDataset, PoolPartition
from evenhand.core.payroll import Payroll, SortedRecords
from evenhand.core.segments import CodeArray, FloatArray, IntArray

# The most cell summaries held at once, for a method that is refitted to each permutation.
_MAX_SUMMARIES = 12_000_000
# The most tasks that share the permutations of one partition. Each holds a copy of its arrays.
_MAX_TASKS_PER_PARTITION = 4


@dataclass(frozen=True)
class PermutationSampler:
    dataset: PartitionedDataset
    method: Method
    policy: AdjustmentPolicy
    seed: int

    def compute_costs(self, indices: range) -> FloatArray:
        """Return the total cost of each of the permutations `indices`."""
        if not self.method.requires_global_fit:
            costs: FloatArray = np.sum(self._map_batches(_compute_total_costs, indices), axis=0)
            return costs
        batches = batched(indices, max(_MAX_SUMMARIES // self._cell_count, 1), strict=False)
        return np.concatenate([self._compute_refitted_costs(batch) for batch in batches])

    def compute_pool_costs(self, indices: range) -> FloatArray:
        """Return costs of shape (permutations, pools), for a method without a global fit."""
        return np.concatenate(self._map_batches(_compute_pool_costs, indices), axis=1)

    @property
    def _cell_count(self) -> int:
        return len(self.dataset.category_pools) * self.dataset.partitions[0].group_count

    def _compute_refitted_costs(self, indices: Sequence[int]) -> FloatArray:
        dataset, method = self.dataset, self.method
        parts = self._map_batches(_summarize_permutations, indices)
        step = max(PARTITION_ROWS // self._cell_count, 1)
        summaries = [
            [x[start : start + step] for x in parts] for start in range(0, len(indices), step)
        ]
        fit = partial(_fit_permutations, method, dataset.category_pools)
        fits = chain.from_iterable(dataset.executor(fit, summaries))
        # Most permutations have no gap, and need not be generated a second time.
        priced = {position: x for position, x in enumerate(fits) if x is not None}
        costs = np.zeros(len(indices))
        if priced:
            partition_costs = dataset.map_partitions(
                _compute_fitted_costs,
                method,
                self.policy,
                self.seed,
                [indices[position] for position in priced],
                by_category=np.stack(list(priced.values()), axis=1),
            )
            costs[list(priced)] = np.sum(partition_costs, axis=0)
        return costs

    def _map_batches(
        self, function: Callable[..., FloatArray], indices: Sequence[int]
    ) -> list[FloatArray]:
        """Return each partition's result, with one entry on axis 0 for each of `indices`.

        The permutations of oversized partitions are divided among several tasks.
        """
        dataset = self.dataset
        oversize = round(dataset.headcount / len(dataset.partitions) / PARTITION_ROWS)
        batch_size = -(-len(indices) // min(max(oversize, 1), _MAX_TASKS_PER_PARTITION))
        tasks = [
            dataset.build_tasks(function, self.method, self.policy, self.seed, batch)
            for batch in batched(indices, batch_size, strict=False)
        ]
        results = dataset.run_tasks([*chain.from_iterable(tasks)])
        if len(tasks) == 1:
            return results
        count = len(dataset.partitions)
        return [np.concatenate(results[index::count]) for index in range(count)]


def _permute_partition(
    partition: PoolPartition, seed: int, indices: Sequence[int]
) -> tuple[SortedRecords, Iterator[CodeArray]]:
    """Return the compared records in pay order, and their groups in each permutation."""
    records = partition.select_compared(np.sort(partition.read_compared_positions()))
    generators = (np.random.default_rng([seed, partition.index, index]) for index in indices)
    return records, records.permute_groups(generators)


def _summarize_permutations(
    partition: PoolPartition,
    method: Method,
    policy: AdjustmentPolicy,
    seed: int,
    indices: Sequence[int],
) -> FloatArray:
    records, labelings = _permute_partition(partition, seed, indices)
    return np.stack([*method.summarize_labelings(Payroll(**vars(records)), labelings)])


def _fit_permutations(
    method: Method, category_pools: IntArray, parts: Sequence[FloatArray]
) -> list[FloatArray | None]:
    """Return the parameters of each permutation in `parts`, or None if its cost is 0."""
    fits = (method.fit(summary, category_pools) for summary in np.concatenate(parts, axis=1))
    return [None if method.has_zero_cost(fit) else fit for fit in fits]


def _compute_fitted_costs(
    partition: PoolPartition,
    method: Method,
    policy: AdjustmentPolicy,
    seed: int,
    indices: Sequence[int],
    parameters: FloatArray,
) -> list[float]:
    """`parameters` has shape (categories, permutations, parameters)."""
    records, labelings = _permute_partition(partition, seed, indices)
    payrolls = (replace(records, group=group).sort_by_group() for group in labelings)
    return [
        float(apply_method(payroll, method, policy, parameters[:, position]).sum())
        for position, payroll in enumerate(payrolls)
    ]


def _compute_pool_costs(
    partition: PoolPartition,
    method: Method,
    policy: AdjustmentPolicy,
    seed: int,
    indices: Sequence[int],
) -> FloatArray:
    """Price the permutations of a small partition together, each as pools of its own."""
    records, labelings = _permute_partition(partition, seed, indices)
    batch_size = max(PARTITION_ROWS // (len(records.pay) + len(records.category_pools)), 1)
    costs = []
    for batch in batched(labelings, batch_size, strict=False):
        payroll = replace(
            records.repeat_pools(len(batch)), group=np.concatenate(batch)
        ).sort_by_group()
        adjustments = apply_method(payroll, method, policy, None)
        costs.append(payroll.sum_by_pool(adjustments).reshape(len(batch), -1))
    return np.concatenate(costs)


def _compute_total_costs(partition: PoolPartition, *arguments: Any) -> FloatArray:
    costs: FloatArray = _compute_pool_costs(partition, *arguments).sum(axis=1)
    return costs
