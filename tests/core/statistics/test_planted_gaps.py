"""Short seeded versions of benchmarks/accuracy.py and benchmarks/error_rates.py."""

from dataclasses import replace

import numpy as np
import pytest
from accuracy import (
    COUNTERPARTNER_PROXY,
    adjust_by_zero,
    adjust_with_calibrated,
    measure_group_payments,
    score_adjusters,
)
from error_rates import (
    COVERAGE_SCENARIOS,
    measure_coverage,
    measure_false_positive_rates,
    measure_false_raise_rate,
    measure_range_coverage,
    measure_shuffled_raise_rate,
    read_public_payrolls,
)
from gap_simulator import MISSPECIFIED_SCENARIOS, SCENARIOS, Scenario, name_groups
from kernels import build_dataset

from evenhand.core.statistics.significance import compute_category_tests, compute_q_values

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("group_count", [2, 4, 8])
def test_calibrated_cost_is_negligible_without_gaps(group_count):
    [score] = score_adjusters(Scenario(groups=name_groups(group_count)), 30, adjust_with_calibrated)
    assert score.cost <= 0.05


@pytest.mark.parametrize(("group_count", "min_share"), [(2, 0.8), (4, 0.5)])
def test_calibrated_pays_only_the_group_with_the_gap(group_count, min_share):
    planted_share, other_share = measure_group_payments(group_count, 0, 10)
    assert planted_share >= min_share
    assert other_share < planted_share / 5


@pytest.mark.parametrize("name", MISSPECIFIED_SCENARIOS)
def test_false_raises_are_rare_where_the_model_is_misspecified(name):
    assert measure_false_raise_rate(MISSPECIFIED_SCENARIOS[name], range(40)) <= 0.05


@pytest.mark.parametrize("name", ["flat", "pools", "categories", "mixed", "ceiling"])
@pytest.mark.parametrize(
    ("headcount", "seed_count", "max_error_ratio"), [(2_000, 10, 0.4), (20_000, 3, 0.5)]
)
def test_calibrated_error_is_below_the_baselines(name, headcount, seed_count, max_error_ratio):
    if (name, headcount) == ("categories", 20_000):
        seed_count = 100  # The ratio is about 0.49, with a standard deviation of 0.04 per seed.
    scenario = replace(SCENARIOS[name], headcount=headcount)
    calibrated, proxy, unadjusted = score_adjusters(
        scenario, seed_count, adjust_with_calibrated, COUNTERPARTNER_PROXY, adjust_by_zero
    )
    assert calibrated.error < min(max_error_ratio * proxy.error, unadjusted.error)


def test_false_positive_rates_are_controlled():
    scenario = replace(SCENARIOS["fair"], headcount=200, category_count=16)
    rates = measure_false_positive_rates(scenario, range(200), shuffles=39)
    assert max(rates.values()) <= 0.065


def test_confidence_intervals_have_nominal_coverage():
    scenario = replace(SCENARIOS["mixed"], headcount=300, category_count=24)
    raw, adjusted, unexplained = measure_coverage(scenario, range(500))
    assert (raw, unexplained) == pytest.approx((0.95, 0.95), abs=0.02)
    assert 0.93 <= adjusted <= 0.98


@pytest.mark.parametrize("name", ["ceiling", "flat, with a factor"])
def test_adjusted_intervals_have_nominal_coverage(name):
    assert measure_coverage(COVERAGE_SCENARIOS[name], range(30))[1] >= 0.93


@pytest.mark.parametrize("name", ["mixed", "flat, with a factor"])
def test_expected_range_has_nominal_coverage(name):
    assert 0.77 <= measure_range_coverage(COVERAGE_SCENARIOS[name], range(30)) <= 0.83


@pytest.fixture(scope="module")
def public_payrolls(shared):
    return read_public_payrolls(shared / "data")


@pytest.mark.parametrize("name", ["Montgomery", "Nashville"])
@pytest.mark.parametrize("group_count", [2, 4])
def test_false_raises_are_rare_on_permuted_real_pay(public_payrolls, name, group_count):
    assert measure_shuffled_raise_rate(public_payrolls[name], group_count, range(40)) <= 0.05


def test_false_discoveries_are_rare_on_permuted_real_pay(public_payrolls):
    [partition] = build_dataset(public_payrolls["Montgomery"]).partitions
    records = partition.all_records
    labelings = records.permute_groups(map(np.random.default_rng, range(300)))
    payrolls = (replace(records, group=group).sort_by_group() for group in labelings)
    q_values = (compute_q_values(compute_category_tests(x)["p_value"]) for x in payrolls)
    assert np.mean([np.any(values < 0.05) for values in q_values]) <= 0.05
