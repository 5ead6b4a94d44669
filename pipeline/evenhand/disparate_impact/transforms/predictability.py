"""The tasks that estimate how well each repair level's features predict the group."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.methods import transform_in_blocks
from evenhand.core.repair.numeric import RepairPath
from evenhand.disparate_impact.estimators.level_search import LevelSearchResult, TechniqueResult
from evenhand.disparate_impact.estimators.predictability import (
    GroupPair,
    estimate_pair_error,
    list_group_pairs,
    subsample_groups,
)
from evenhand.disparate_impact.transforms.encoded_records import EncodedRecords
from evenhand.disparate_impact.transforms.fitted_repair import RepairFit
from evenhand.execution.backends import ParquetBackend

# An audit of more rows tests only its observed decisions and its applied level in full.
MAX_FULLY_TESTED_ROWS = 10_000
# Any other result that fails the 80% rule is then tested on this many groups, the most predictable.
MAX_GROUPS_PER_FAILED_RESULT = 5

type _Test = tuple[float, GroupPair]  # the level, and the groups to tell apart


def estimate_balanced_errors(
    search: LevelSearchResult, fitted_repair: RepairFit, path: RepairPath, backend: ParquetBackend
) -> list[Estimate]:
    """Return, for each of `search.results`, the lowest error in predicting a judged group."""
    levels = sorted({result.level or 0.0 for result in search.results})
    samples = backend.run_task(_write_samples, fitted_repair, levels, path, backend)
    matrices = {level: Lazy(sample.read_matrix) for level, sample in samples.items()}
    errors: dict[_Test, Estimate] = {}

    def run_tests(thresholds: Mapping[_Test, float | None]) -> None:
        tests = [test for test in thresholds if test not in errors]
        tasks = [(matrices[level], pair, thresholds[level, pair]) for level, pair in tests]
        errors.update(zip(tests, backend.map_tasks(_estimate_error, tasks), strict=True))

    full_results = search.results
    if fitted_repair.grouping.headcount > MAX_FULLY_TESTED_ROWS:
        full_results = [search.results[0], search.chosen or search.results[0]]
    full_tests = [item for result in full_results for item in _list_tests(result).items()]
    run_tests({test: None for _, test in full_tests})
    ranked_groups = [group for group, _ in sorted(full_tests, key=lambda x: errors[x[1]].value)]
    run_tests(
        dict(item for result in search.results for item in _plan_tests(result, ranked_groups))
    )
    return [
        Estimate.from_minimum(errors[x] for x in _list_tests(result).values() if x in errors)
        for result in search.results
    ]


def _list_tests(result: TechniqueResult) -> dict[int, _Test]:
    pairs = list_group_pairs(result.rates)
    return {group: (result.level or 0.0, pair) for group, pair in pairs.items()}


def _plan_tests(
    result: TechniqueResult, ranked_groups: list[int]
) -> list[tuple[_Test, float | None]]:
    """Return the tests that the verdict needs, each with the threshold at which it may stop early.

    `ranked_groups` starts with the most predictable group. One that it omits was a reference.
    """
    tests, threshold = _list_tests(result), result.rates.threshold
    groups = list(tests)
    if not result.rates.meets_rule:  # No error can change the verdict.
        groups.sort(key=lambda group: ranked_groups.index(group) if group in ranked_groups else -1)
        groups, threshold = groups[:MAX_GROUPS_PER_FAILED_RESULT], np.inf
    # Results at level 0 have different thresholds but share their tests, which therefore run whole.
    return [(tests[group], threshold if result.level else None) for group in groups]


def _write_samples(
    fitted_repair: RepairFit, levels: Sequence[float], path: RepairPath, backend: ParquetBackend
) -> dict[float, EncodedRecords]:
    """Write the rows that the classifiers read, repaired at each of `levels`."""
    sample = subsample_groups(fitted_repair.records.read_matrix())
    # Arrow would keep the freed columns' memory through the audit's peak, which follows.
    pa.default_memory_pool().release_unused()
    repaired = transform_in_blocks(fitted_repair.read_repair(), sample, levels, path)
    return {
        level: EncodedRecords.from_matrix(sample.replace_features(list(features)), None, backend)
        for level, features in zip(levels, repaired, strict=True)
    }


def _estimate_error(task: tuple[Lazy[FeatureMatrix], GroupPair, float | None]) -> Estimate:
    matrix, pair, threshold = task
    return estimate_pair_error(matrix.get_value(), pair, threshold)
