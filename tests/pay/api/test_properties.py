import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference_formulas import compute_reference_adjustments

import evenhand
from evenhand.core import partitioning

TRANSPORT_METHODS = ["pooled", "envelope", "reference"]
METHODS = [*TRANSPORT_METHODS, "calibrated", "threshold"]


def generate_payroll(seed, headcount, job_count, group_count, pay_step):
    """Pay is rounded up to a multiple of `pay_step`, so a large value gives many ties."""
    rng = np.random.default_rng(seed)
    job = rng.integers(job_count, size=headcount)
    group = rng.choice(group_count, headcount, p=rng.dirichlet(np.full(group_count, 4)))
    group[:group_count] = range(group_count)
    pay = rng.lognormal(10.5 + rng.normal(0, 0.2, job_count)[job] + 0.08 * group, 0.15)
    pay[rng.random(headcount) < 0.03] *= 0.1
    return pd.DataFrame(
        {
            "pay": np.ceil(pay / pay_step) * pay_step + 0.001,
            "group": np.array(list("abcd"))[group],
            "job": [f"j{index}" for index in job],
            "pool": [f"p{index // 3}" for index in job],
        }
    )


def build_payroll_strategy(group_counts):
    return st.builds(
        generate_payroll,
        st.integers(0, 2**32 - 1),
        st.integers(4, 90),
        st.integers(1, 7),
        group_counts,
        st.sampled_from([0.01, 500, 5000]),
    )


@st.composite
def draw_audit(draw, with_budget=True):
    method = draw(st.sampled_from([*TRANSPORT_METHODS, "calibrated"]))
    frame = draw(
        build_payroll_strategy(st.just(2) if method == "calibrated" else st.integers(2, 3))
    )
    options = {"method": method, "max_raise": draw(st.sampled_from([None, 0.02, 0.2]))}
    if with_budget:
        options["budget"] = draw(st.sampled_from([None, 0.0, 1000.0, 50_000.0]))
    return frame, options


def run_adjust(frame, **options):
    if options.get("method") == "reference":
        options.setdefault("reference_group", "b")
    groups = {name: [name] for name in sorted(frame.group.unique())}
    return evenhand.adjust(
        frame, value="pay", group="group", category="job", pool="pool", groups=groups, **options
    )


def assert_amounts_close(actual, expected, frame):
    assert_allclose((actual - expected) / frame.pay, 0, atol=1e-9)


@settings(max_examples=150)
@given(
    build_payroll_strategy(st.integers(2, 4)),
    st.sampled_from(["pooled", *TRANSPORT_METHODS]),
    st.fixed_dictionaries(
        {},
        optional={
            "step": st.just(0.6),
            "min_evidence": st.integers(1, 5),
            "quantiles": st.just("linear"),
            "outlier_ratio": st.sampled_from([None, 1.3]),
            "max_raise": st.just(0.05),
        },
    ),
)
def test_adjust_agrees_with_the_reference_implementation(frame, method, options):
    options |= {"pooled": {"tau": 4}, "reference": {"reference_group": "b"}}.get(method, {})
    statuses, expected = compute_reference_adjustments(frame, method, **options)
    result = run_adjust(frame, method=method, **options)
    assert result.status.tolist() == statuses
    assert_amounts_close(result.adjustment, expected, frame)


@given(draw_audit(), st.sampled_from([1 / 12, 1000]))
def test_result_is_within_limits_and_invariant(audit, factor):
    frame, options = audit
    result = run_adjust(frame, **options)
    assert_within_limits_and_rank_preserving(options, result)
    assert_invariant_to_swapping_groups(frame, options, result)
    assert_invariant_to_row_order(frame, options, result)
    assert_proportional_to_pay_and_budget(frame, options, result, factor)


def assert_within_limits_and_rank_preserving(options, result):
    assert (result.adjustment >= 0).all()
    assert (result.relative_adjustment <= (options["max_raise"] or np.inf) + 1e-12).all()
    assert options["budget"] is None or result.adjustment.sum() <= options["budget"]
    assert (result[["gap_part", "pool_part"]] >= 0).all(axis=None)
    ranked = result[result.status != "outlier"].sort_values(["category", "group_name", "value"])
    is_same_cell = ranked.duplicated(["category", "group_name"]).to_numpy()[1:]
    differences = np.diff(ranked.adjusted_value)
    assert (differences[is_same_cell] >= -1e-6).all()
    assert (differences[is_same_cell & (np.diff(ranked.value) == 0)] == 0).all()


def assert_invariant_to_swapping_groups(frame, options, result):
    swapped = frame.assign(group=frame.group.replace({"a": "b", "b": "a"}))
    swapped_options = {"reference_group": "a"} if options["method"] == "reference" else {}
    swapped_result = run_adjust(swapped, **options, **swapped_options)
    assert_amounts_close(result.adjustment, swapped_result.adjustment, frame)


def assert_invariant_to_row_order(frame, options, result):
    shuffled = run_adjust(frame.sample(frac=1, random_state=1), **options)
    pd.testing.assert_frame_equal(shuffled.sort_index(), result, check_exact=True)


def assert_proportional_to_pay_and_budget(frame, options, result, factor):
    budget = options["budget"] and options["budget"] * factor
    scaled = run_adjust(frame.assign(pay=frame.pay * factor), **options | {"budget": budget})
    difference = scaled.adjustment / factor - result.adjustment
    # The calibrated fit amplifies rounding error, so it needs a larger tolerance.
    assert_allclose(
        difference / frame.pay, 0, atol=1e-6 if options["method"] == "calibrated" else 1e-9
    )


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=40)
@given(
    build_payroll_strategy(st.integers(2, 4)),
    st.fixed_dictionaries(
        {},
        optional={
            "budget": st.sampled_from([300, 20_000, "0.5%"]),
            "max_raise": st.just("3%"),
            "min_raise": st.sampled_from([400, "1%"]),
            "factors": st.just("tenure"),
            "fte": st.just("fte"),
            "overrides": st.just(pd.DataFrame({"id": [1, 3], "adjustment": [0, 9], "reason": "x"})),
        },
    ),
)
def test_limits_hold_for_every_method_and_row_order(method, frame, options):
    rng = np.random.default_rng(len(frame))
    frame = frame.assign(
        id=frame.index, tenure=rng.uniform(0, 9, len(frame)), fte=rng.choice([0.9, 1], len(frame))
    )
    result = run_adjust(frame, method=method, id="id", **options)
    shuffled = run_adjust(frame.sample(frac=1, random_state=1), method=method, id="id", **options)
    assert_amounts_close(shuffled.adjustment.sort_index(), result.adjustment, frame)
    assert (result.adjustment >= 0).all()
    budget = options.get("budget", np.inf)
    budget = 0.005 * frame.pay.sum() if budget == "0.5%" else budget
    assert result.adjustment.sum() <= budget + 1e-6
    if "overrides" in options:
        assert result.adjustment[[1, 3]].tolist() == [0, 9]
        assert result.override_reason.dropna().index.tolist() == [1, 3]
        result = result.drop([1, 3])
    raised = result[result.adjustment > 0]
    if "max_raise" in options:
        assert (raised.relative_adjustment <= 0.03 + 1e-12).all()
    minimum = options.get("min_raise", 0)
    minimum = 0.01 * raised.value if minimum == "1%" else minimum
    assert (raised.adjustment >= minimum * (1 - 1e-9)).all()


@given(build_payroll_strategy(st.integers(2, 3)), st.sampled_from(TRANSPORT_METHODS))
def test_pools_are_independent(frame, method):
    is_in_pool = frame.pool == "p0"
    changed = frame.assign(
        pay=frame.pay.where(~is_in_pool, frame.pay * np.linspace(1, 2, len(frame)))
    )
    before, after = (run_adjust(variant, method=method).adjustment for variant in (frame, changed))
    assert_amounts_close(before[~is_in_pool], after[~is_in_pool], frame[~is_in_pool])


@given(draw_audit(with_budget=False), st.floats(0.05, 0.95))
def test_budget_scale_agrees_with_bisection(audit, budget_fraction):
    frame, options = audit
    unlimited = run_adjust(frame, **options)
    budget = budget_fraction * unlimited.adjustment.sum()
    step, max_raise = (
        0.25 if options["method"] == "reference" else 1,
        options["max_raise"] or np.inf,
    )

    pay, target = frame.pay.to_numpy(), unlimited.target.to_numpy()

    def compute_raises(budget_scale):
        return np.minimum(step * np.fmax(budget_scale * target - pay, 0), max_raise * pay)

    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if compute_raises(middle).sum() <= budget else (low, middle)
    assert_amounts_close(
        run_adjust(frame, budget=budget, **options).adjustment, compute_raises(low), frame
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limits", [{}, {"budget": 200_000, "max_raise": 0.1}])
def test_result_is_invariant_to_partition_size(monkeypatch, method, limits):
    frame = generate_payroll(5, 3000, 120, 2, 100)
    frame.loc[frame.pool.isin(["p0", "p17", "p9"]), "pay"] = np.nan
    unpartitioned = run_adjust(frame, method=method, **limits)
    monkeypatch.setattr(partitioning, "PARTITION_ROWS", 60)
    assert unpartitioned.adjustment.sum() > 0
    pd.testing.assert_frame_equal(
        run_adjust(frame, method=method, **limits), unpartitioned, atol=1e-5
    )


def test_pooled_target_is_exact_for_large_categories():
    rng = np.random.default_rng(3)
    frame = generate_payroll(3, 200_000, 3, 2, 0.01)
    result = run_adjust(frame, method="pooled", outlier_ratio=None)
    cells = {key: cell.pay.to_numpy() for key, cell in frame.groupby(["job", "group"])}
    for row in rng.integers(len(frame), size=20):
        percentile, donors = result.percentile[row], {job for job, _ in cells} - {frame.job[row]}
        envelope_values = [
            max(np.quantile(cells[donor, g], percentile, method="hazen") for g in "ab")
            for donor in donors
        ]
        weights = [min(len(cells[donor, g]) for g in "ab") for donor in donors]
        assert result.pooled_target[row] == pytest.approx(
            np.average(envelope_values, weights=weights), 1e-9
        )
