"""Properties of every method under every limit."""

import numpy as np
import pytest
from gap_simulator import SCENARIOS, Factor, Gap, Scenario, name_groups, simulate_payroll
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import build_dataset, compute_raises

from evenhand.core.adjustment_policy import AdjustmentPolicy, Overrides
from evenhand.core.methods.base import MethodParameters
from evenhand.core.methods.calibrated import CalibratedMethod
from evenhand.core.methods.envelope import EnvelopeMethod
from evenhand.core.methods.pooled import PooledMethod
from evenhand.core.methods.reference import ReferenceMethod
from evenhand.core.methods.threshold import ThresholdMethod

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GUARDED_METHODS = [CalibratedMethod, ThresholdMethod]
METHODS = [PooledMethod, EnvelopeMethod, ReferenceMethod, *GUARDED_METHODS]
PARAMETERS = MethodParameters(min_evidence=1, reference_group=1)
POLICIES = st.builds(
    AdjustmentPolicy,
    step=st.sampled_from([1.0, 0.5]),
    max_raise=st.sampled_from([None, 0.03, 0.1]),
    round_to=st.sampled_from([None, 0.01, 100.0, 5000.0]),
    min_raise=st.sampled_from([0.0, 750.0]),
    min_raise_share=st.sampled_from([0.0, 0.03]),
)


@st.composite
def draw_frame(draw):
    """Draw a payroll with gaps, a factor, ties, part-time staff, variable pay and outliers."""
    groups = name_groups(draw(st.integers(2, 4)))
    scenario = Scenario(
        (Gap(groups[:-1], mean=0.1), Gap(category_sd=0.05)),
        (Factor("tenure", 0.05, {"M": 1.0}),),
        groups,
        headcount=draw(st.sampled_from([300, 300, 40, 3])),
        category_count=draw(st.sampled_from([30, 5, 1])),
    )
    seed = draw(st.integers(0, 999))
    frame, rng = simulate_payroll(scenario, seed), np.random.default_rng(seed)
    frame["pay"] = frame.pay.round(draw(st.sampled_from([2, -3])))
    frame.loc[5::37, "pay"] /= 10
    fte = rng.choice([0.3, 1.0], len(frame))
    return frame.assign(fte=fte, variable=fte * rng.exponential(3000, len(frame)))


def compute_gaps(frame, raises):
    total = frame.pay + (frame.variable + raises) / frame.fte
    means = total.groupby([frame.job, frame.group]).mean().unstack()
    return (1 - means.iloc[:, 0] / means.iloc[:, :2].iloc[:, -1]).dropna()


@pytest.mark.parametrize("method_class", METHODS)
@settings(max_examples=25)
@given(draw_frame(), POLICIES, st.sampled_from([None, 0.0, 0.3, 0.9]), st.booleans())
def test_limits_hold_in_any_row_order(method_class, frame, policy, budget_share, has_factors):
    method, factors = method_class(PARAMETERS), ["tenure"] * has_factors
    dataset, budget = build_dataset(frame, factors, outlier_ratio=3), None
    if budget_share is not None:
        budget = budget_share * compute_raises(dataset, method, policy).sum()
    raises, paid = compute_raises(dataset, method, policy, budget), frame.pay * frame.fte

    assert (raises >= 0).all()
    assert budget is None or raises.sum() <= budget + 1e-6
    assert (raises <= (policy.max_raise or np.inf) * paid + 1e-6).all()
    minimum = np.maximum(policy.min_raise, policy.min_raise_share * paid)
    assert ((raises == 0) | (raises >= minimum - 1e-5)).all()
    if method_class in GUARDED_METHODS:
        before, after = compute_gaps(frame, 0.0), compute_gaps(frame, raises)
        assert ((after.abs() < 0.05) | (after / before).between(0, 1 + 1e-9)).all()
    reversed_dataset = build_dataset(frame[::-1], factors, outlier_ratio=3)
    assert (compute_raises(reversed_dataset, method, policy, budget)[::-1] == raises).all()


@pytest.fixture(scope="module")
def dataset():
    return build_dataset(simulate_payroll(SCENARIOS["mixed"], 3))


def test_min_raise_drops_only_smaller_raises():
    policy = AdjustmentPolicy(round_to=1.0, min_raise=50, min_raise_share=0.01)
    pay, fte = np.array([1000.0, 1000, 1000, 9000, 9000]), np.array([1, 1, 0.5, 1, 1])
    raises = policy.compute_adjustments(pay, pay + np.array([49, 49.6, 80, 89, 90]), fte)
    assert raises.tolist() == [0, 50, 0, 0, 90]


@pytest.mark.parametrize("method_class", METHODS)
def test_budget_freed_by_min_raise_is_spent(dataset, method_class):
    policy = AdjustmentPolicy(round_to=0.01, min_raise=1000)
    raises = compute_raises(dataset, method_class(PARAMETERS), policy, 200_000)
    assert 195_000 < raises.sum() <= 200_000


@pytest.mark.parametrize("method_class", METHODS)
def test_overrides_replace_raises_and_count_against_the_budget(dataset, method_class):
    method = method_class(PARAMETERS)
    expected = compute_raises(dataset, method)
    overrides = Overrides(np.argsort(-expected)[[0, 1, -1]], np.array([0.0, 10.0, 30_000.0]))
    expected[overrides.row_index] = overrides.adjustment
    policy = AdjustmentPolicy(overrides=overrides)
    assert (compute_raises(dataset, method, policy) == expected).all()
    raises = compute_raises(dataset, method, policy, 200_000)
    assert raises.sum() == pytest.approx(200_000)
    assert (raises[overrides.row_index] == overrides.adjustment).all()
    with pytest.raises(ValueError, match="exceeds `budget`"):
        compute_raises(dataset, method, policy, 30_000)
