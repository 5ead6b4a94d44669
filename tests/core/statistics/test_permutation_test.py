"""The permutation test of the total cost: its sampler, its stopping rules and its error rate."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from gap_simulator import SCENARIOS, Factor, Scenario, name_groups, simulate_payroll
from kernels import build_dataset, compute_raises

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.engine import apply_method, compute_method_costs, fit_method
from evenhand.core.methods.base import MethodParameters
from evenhand.core.methods.calibrated import CalibratedMethod
from evenhand.core.methods.envelope import EnvelopeMethod
from evenhand.core.methods.pooled import PooledMethod
from evenhand.core.methods.reference import ReferenceMethod
from evenhand.core.methods.threshold import ThresholdMethod
from evenhand.core.statistics import permutation_test, permuted_costs
from evenhand.core.statistics.permuted_costs import PermutationSampler

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

METHODS = [PooledMethod, EnvelopeMethod, ReferenceMethod, ThresholdMethod, CalibratedMethod]
PARAMETERS, POLICY = MethodParameters(), AdjustmentPolicy()
POOLED, CALIBRATED = PooledMethod(PARAMETERS), CalibratedMethod(PARAMETERS)


def run_test(dataset, method, shuffle_count=None, seed=0, policy=POLICY):
    [cost] = compute_method_costs(dataset, [(method, policy)], fit_method(dataset, method))
    return permutation_test.run_permutation_test(
        dataset, method, policy, cost.pool_costs, shuffle_count, seed
    )


def simulate_dataset(name, seed=0, **changes):
    return build_dataset(simulate_payroll(replace(SCENARIOS[name], **changes), seed))


def test_every_labeling_is_equally_likely():
    frame = pd.DataFrame({"job": [*"aaaabbb"], "group": [*"FFMMFFM"], "pay": np.arange(7) + 9})
    records = build_dataset(frame).partitions[0].all_records
    counts = Counter(map(bytes, records.permute_groups([np.random.default_rng(0)] * 9000)))
    assert len(counts) == 6 * 3
    assert list(counts.values()) == pytest.approx([500] * 18, abs=75)


@pytest.mark.parametrize("method_class", METHODS)
@pytest.mark.parametrize("partition_rows", [100, 2_000])
def test_batched_costs_equal_those_of_each_permutation(monkeypatch, method_class, partition_rows):
    monkeypatch.setattr("evenhand.core.statistics.hierarchical_model._MIN_BAYES_FACTOR", 0.2)
    monkeypatch.setattr(permuted_costs, "PARTITION_ROWS", partition_rows)
    monkeypatch.setattr(permuted_costs, "_MAX_SUMMARIES", 500)
    scenario = Scenario((), (Factor("age", 0.1),), name_groups(3), 400, 20, pay_step=0.02)
    frame = simulate_payroll(scenario, 1).assign(fte=0.8, variable=100.0)
    frame.loc[::50, "pay"] /= 9
    dataset = build_dataset(frame, ["age"], outlier_ratio=3)
    method = method_class(MethodParameters(is_justified=np.arange(20) % 3 == 0))
    [partition], expected = dataset.partitions, []
    records = partition.select_compared(np.sort(partition.read_compared_positions()))
    for group in records.permute_groups(np.random.default_rng([7, 0, x]) for x in range(30)):
        payroll, fit = replace(records, group=group).sort_by_group(), None
        if method.requires_global_fit:
            fit = method.fit(method.summarize_categories(payroll), dataset.category_pools)
        expected.append(apply_method(payroll, method, POLICY, fit).sum())
    assert records.outliers is not None
    assert max(expected) > 0
    costs = PermutationSampler(dataset, method, POLICY, 7).compute_costs(range(30))
    assert costs == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method_class", METHODS)
def test_explicit_shuffle_count_is_used_in_full(method_class):
    dataset, method = simulate_dataset("mixed", headcount=600), method_class(PARAMETERS)
    result = run_test(dataset, method, 25, policy=AdjustmentPolicy(round_to=500))
    costs = PermutationSampler(dataset, method, POLICY, 0).compute_costs(range(25))
    assert result.cost == pytest.approx(compute_raises(dataset, method).sum())
    assert (result.shuffles, result.p_value) == (25, (1 + sum(costs >= result.cost)) / 26)
    assert (result.mean, result.low, result.high) == (costs.mean(), costs.min(), costs.max())


def test_clear_gap_in_many_pools_stops_after_screening():
    dataset = simulate_dataset("flat", headcount=20_000, category_count=1_000)
    result, full = run_test(dataset, POOLED), run_test(dataset, POOLED, 99, seed=1)
    assert (result.shuffles, result.p_value) == (3, 1 / 40)
    assert result.mean == pytest.approx(full.mean, rel=0.02)
    assert result.high - result.low == pytest.approx(full.high - full.low, rel=0.35)


def test_gap_in_one_pool_is_found_without_screening():
    frame = simulate_payroll(SCENARIOS["fair"], 0)
    pool = frame["job"].str[:3]
    frame.loc[(pool == pool.mode()[0]) & (frame["group"] == "F"), "pay"] *= 0.6
    result = run_test(build_dataset(frame), POOLED)
    assert (result.shuffles, result.p_value) == (39, 1 / 40)


def test_fair_payroll_stops_at_the_tenth_exceedance():
    dataset = simulate_dataset("fair", seed=2)
    result = run_test(dataset, POOLED)
    costs = PermutationSampler(dataset, POOLED, POLICY, 0).compute_costs(range(199))
    assert result.shuffles < 199
    assert result.p_value == 10 / (1 + np.flatnonzero(costs >= result.cost)[9])
    assert result.mean == pytest.approx(costs.mean(), rel=0.02)
    assert run_test(dataset, CALIBRATED) == permutation_test.PermutationTestResult(
        0, 0, 0, 0, 1, 19
    )


def test_screening_bound_is_valid_for_every_assignment():
    costs = np.random.default_rng(0).lognormal(0, 0.3, (4, 5))
    orders = (np.add.outer(range(4), shifts) % 4 for shifts in product(range(4), repeat=5))
    assignments = (np.take_along_axis(costs, order, axis=0) for order in orders)
    bounds = np.sort([permutation_test._bound_tail_probability(x[0], x[1:]) for x in assignments])
    assert bounds[0] < 0.2
    assert (np.arange(1, 4**5 + 1) / 4**5 <= bounds).all()


def test_stopping_rule_gives_exact_p_values():
    draws = np.random.default_rng(0).random((20_000, 200))
    p_values = np.array([permutation_test._find_final_p_value(x[1:], x[0], 199) for x in draws])
    for level in np.unique(p_values)[[0, 1, 4, 8, 60, 150, 190]]:
        tolerance = 3 * np.sqrt(level * (1 - level) / len(draws))
        assert np.mean(p_values <= level) == pytest.approx(level, abs=tolerance)


def test_sequential_p_values_are_uniform_under_the_null():
    frames = (
        simulate_payroll(Scenario(headcount=60, category_count=10), seed) for seed in range(300)
    )
    method = EnvelopeMethod(MethodParameters(min_evidence=1))
    results = [run_test(build_dataset(x), method, seed=seed) for seed, x in enumerate(frames)]
    for level in (0.05, 0.25, 0.5):
        tolerance = 2.5 * np.sqrt(level * (1 - level) / len(results))
        assert np.mean([x.p_value <= level for x in results]) == pytest.approx(level, abs=tolerance)
