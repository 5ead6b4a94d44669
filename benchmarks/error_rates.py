"""Measure the false positive rates of the tests and the coverage of the confidence intervals."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import adjust_with_calibrated
from gap_simulator import (
    COLUMNS,
    MISSPECIFIED_SCENARIOS,
    SCENARIOS,
    Factor,
    Gap,
    Scenario,
    name_groups,
    simulate_payroll,
)
from kernels import build_dataset, fit_factors
from timing import print_table

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.engine import compute_method_costs
from evenhand.core.methods.base import MethodParameters
from evenhand.core.methods.pooled import PooledMethod
from evenhand.core.statistics.adjusted_gaps import compute_adjusted_gaps
from evenhand.core.statistics.decomposition import Factors
from evenhand.core.statistics.expected_pay import fit_expected_pay
from evenhand.core.statistics.moments import Moments
from evenhand.core.statistics.permutation_test import run_permutation_test
from evenhand.core.statistics.permuted_costs import PermutationSampler
from evenhand.core.statistics.significance import compute_category_tests, compute_q_values
from evenhand.pay.api.adjust import compute_chance_cost

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"

FIRST_SEED = 10_000

# In `ceiling`, the gap reduces the women's sample variance but not the variance of their mean, so
# an interval derived from the sample variance is too narrow. A population rank reduces both.
COVERAGE_SCENARIOS = {name: scenario for name, scenario in SCENARIOS.items() if scenario.gaps} | {
    "market ceiling": Scenario((Gap(rank_slope=0.09, rank_basis="population"),)),
    "flat, with a factor": Scenario((Gap(mean=0.06),), (Factor("tenure", 0.05, {"M": 1.0}),)),
}


def measure_false_positive_rates(
    scenario: Scenario, seeds: Iterable[int], shuffles: int | None = None
) -> dict[str, float]:
    """Return each test's rejection rate at the 5% level, for a `scenario` without gaps."""
    rejections = []
    for seed in seeds:
        frame = simulate_payroll(scenario, seed)
        p_values = compute_category_tests(build_dataset(frame).partitions[0].payroll)["p_value"]
        cost_test = compute_chance_cost(
            frame, shuffles=shuffles, seed=seed, method="pooled", **COLUMNS
        )
        rejections.append(
            {
                "The p-value of the `pooled` cost is under 0.05": cost_test.p_value < 0.05,
                "Any q-value is under 0.05": np.any(compute_q_values(p_values) < 0.05),
                "A given category's p-value is under 0.05": np.mean(
                    p_values[~np.isnan(p_values)] < 0.05
                ),
            }
        )
    return dict(pd.DataFrame(rejections).mean())


def measure_chance_range_coverage(scenario: Scenario, seeds: Iterable[int]) -> tuple[float, float]:
    """Return the sequential test's mean shuffle count, and its range's coverage of new shuffles."""
    shuffle_counts: list[int] = []
    covered: list[bool] = []
    method, policy = PooledMethod(MethodParameters()), AdjustmentPolicy()
    for seed in seeds:
        dataset = build_dataset(simulate_payroll(scenario, seed))
        [cost] = compute_method_costs(dataset, [(method, policy)], None)
        test = run_permutation_test(dataset, method, policy, cost.pool_costs, None, seed)
        new_indices = range(test.shuffles, test.shuffles + 5)
        costs = PermutationSampler(dataset, method, policy, seed).compute_costs(new_indices)
        shuffle_counts.append(test.shuffles)
        covered.extend((test.low <= costs) & (costs <= test.high))
    return float(np.mean(shuffle_counts)), float(np.mean(covered))


def generate_chance_range_rows(seeds: range) -> Iterator[list[str]]:
    for name, headcount in product(("fair", "flat"), (2_000, 20_000)):
        scenario = replace(SCENARIOS[name], headcount=headcount, category_count=headcount // 25)
        shuffle_count, coverage = measure_chance_range_coverage(scenario, seeds)
        yield [name, f"{headcount:,}", f"{shuffle_count:.0f}", f"{coverage:.1%}"]


def measure_false_raise_rate(scenario: Scenario, seeds: Iterable[int]) -> float:
    """Return the share of the employers of a fair `scenario` at which `calibrated` raises pay."""
    raises = (adjust_with_calibrated(simulate_payroll(scenario, seed)) for seed in seeds)
    return float(np.mean([adjustment.any() for adjustment in raises]))


def read_public_payrolls(directory: Path) -> dict[str, pd.DataFrame]:
    """Return frames with `job`, `group` and `pay`. Montgomery's pools are its grades."""
    county = pd.read_csv(directory / "montgomery-2023.csv", dtype={"Grade": str}).dropna(
        subset="Grade"
    )
    city = pd.read_csv(directory / "nashville" / "2016-04-01.csv", dtype={"Class #": str})
    city = city[city["Annual Salary"] > 0].dropna(subset=["Class #", "Gender"])
    city_jobs = [np.base_repr(code, 36).zfill(3) for code in pd.factorize(city["Class #"])[0]]
    county_jobs = county["Grade"].str.zfill(3) + county["Department"]
    return {
        "Montgomery": pd.DataFrame(
            {"job": county_jobs, "group": county["Gender"], "pay": county["Base_Salary"]}
        ),
        "Nashville": pd.DataFrame(
            {"job": city_jobs, "group": city["Gender"], "pay": city["Annual Salary"]}
        ),
    }


def measure_shuffled_raise_rate(
    frame: pd.DataFrame, group_count: int, seeds: Iterable[int]
) -> float:
    """Return how often `calibrated` raises pay once the groups are shuffled inside the categories.

    Each of the two groups of `frame` is split at random to give `group_count` groups.
    """
    category = pd.factorize(frame["job"])[0]
    frame = frame.iloc[np.argsort(category, kind="stable")]
    category, group = np.sort(category), pd.factorize(frame["group"], sort=True)[0]
    has_raises = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        shuffled = group[np.argsort(category + rng.random(len(frame)))]
        shuffled += 2 * rng.integers(group_count // 2, size=len(frame))
        has_raises.append(adjust_with_calibrated(frame.assign(group=shuffled)).any())
    return float(np.mean(has_raises))


def generate_false_raise_rows(seeds: range) -> Iterator[list[str]]:
    for name, scenario in ({"fair": SCENARIOS["fair"]} | MISSPECIFIED_SCENARIOS).items():
        variants = (replace(scenario, groups=name_groups(count)) for count in (2, 4, 8))
        yield [name, *(f"{measure_false_raise_rate(x, seeds):.1%}" for x in variants)]
    if DATA_DIRECTORY.exists():
        for name, frame in read_public_payrolls(DATA_DIRECTORY).items():
            rates = (measure_shuffled_raise_rate(frame, count, seeds) for count in (2, 4, 8))
            yield [f"{name}, shuffled", *(f"{rate:.1%}" for rate in rates)]


def measure_coverage(scenario: Scenario, seeds: Iterable[int]) -> tuple[float, float, float]:
    """Return the coverage of the 95% intervals of the raw, adjusted and unexplained gaps.

    The raw gap's is NaN if `scenario` has factors, since it does not estimate the planted gap then.
    """
    factor_names = [factor.name for factor in scenario.factors]
    raw_covered: list[bool] = []
    adjusted_covered: list[bool] = []
    unexplained_covered = []
    for seed in seeds:
        frame = simulate_payroll(scenario, seed)
        dataset = build_dataset(frame, factor_names)
        [partition], model = dataset.partitions, fit_factors(dataset)
        payroll = partition.payroll
        rows = partition.columns["row_index"][payroll.row]
        planted = Moments.from_payroll(payroll, -frame["mean_log_gap"].to_numpy()[rows])
        true_gap = -np.expm1(-planted.gap)
        tests = compute_category_tests(payroll) | compute_adjusted_gaps(partition, model)
        for covered, name in ((raw_covered, "gap"), (adjusted_covered, "adjusted_gap")):
            low, high = tests[f"{name}_low"], tests[f"{name}_high"]
            covered.extend(((low <= true_gap) & (true_gap <= high))[~np.isnan(low)])
        mean_gap = np.average(planted.gap, weights=planted.information)
        unexplained_covered.append(model.low <= mean_gap <= model.high)
    return (
        np.nan if factor_names else float(np.mean(raw_covered)),
        float(np.mean(adjusted_covered)),
        float(np.mean(unexplained_covered)),
    )


def measure_range_coverage(scenario: Scenario, seeds: Iterable[int]) -> float:
    """Return the share of held-out employees whose fair pay is inside the 80% range."""
    factor_names = [factor.name for factor in scenario.factors]
    covered: list[bool] = []
    for seed in seeds:
        frame = simulate_payroll(scenario, seed)
        staff, hires = np.split(np.arange(len(frame)), [len(frame) * 9 // 10])
        dataset = build_dataset(frame.iloc[staff], factor_names)
        jobs = pd.Index(frame["job"].iloc[staff].unique()).sort_values()
        category = jobs.get_indexer(pd.Index(frame["job"]))
        hires = hires[category[hires] >= 0]
        factors = Factors(
            frame[factor_names].to_numpy(float)[hires], np.empty((len(hires), 0), np.intp), ()
        )
        prediction = fit_expected_pay(dataset, fit_factors(dataset)).predict(
            category[hires], factors
        )
        pay = (frame["pay"] + frame["owed"]).to_numpy()[hires]
        covered.extend((prediction["expected_low"] <= pay) & (pay <= prediction["expected_high"]))
    return float(np.mean(covered))


def generate_coverage_rows(seeds: range) -> Iterator[list[str]]:
    for name, scenario in COVERAGE_SCENARIOS.items():
        rates = *measure_coverage(scenario, seeds), measure_range_coverage(scenario, seeds)
        yield [name, *("" if np.isnan(rate) else f"{rate:.1%}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--employers", type=int, default=1_000)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().employers)

    rates = measure_false_positive_rates(SCENARIOS["fair"], seeds)
    print_table(
        ["False positive at a fair employer", "Rate"],
        ([name, f"{rate:.1%}"] for name, rate in rates.items()),
    )
    print_table(
        ["Scenario", "People", "Shuffles", "The 95% range"], generate_chance_range_rows(seeds)
    )
    print_table(
        ["Fair employer", "2 groups", "4 groups", "8 groups"], generate_false_raise_rows(seeds)
    )
    print_table(
        ["Scenario", "`basic_gap`", "`adjusted_gap`", "The unexplained gap", "The 80% range"],
        generate_coverage_rows(seeds),
    )


if __name__ == "__main__":
    main()
