"""Compare Evenhand with counterpartner 0.50.0, and check the migration guide."""

import doctest
import inspect
import re
from pathlib import Path

import pandas as pd
import pytest
from counterpartner import equalize, match

import evenhand

GUIDE_PATH = Path(__file__).parents[3] / "docs" / "from-counterpartner.md"
EVENHAND_COLUMNS = {"value": "pay", "group": "sex", "category": "code"}
COUNTERPARTNER_COLUMNS = {"value_col": "pay", "group_col": "sex", "category_col": "code"}
LABELS = {"instance1_label": "F", "instance2_label": "M"}
FINE_GRID = {"quantile_grid_size": 50_001}


def load_montgomery(data_directory):
    frame = pd.read_csv(data_directory / "montgomery-2023.csv", dtype={"Grade": str}).dropna(
        subset="Grade"
    )
    # counterpartner reads the pool from a code's first three characters.
    grade = pd.Series(pd.factorize(frame.Grade)[0], frame.index).map("{:03}".format)
    return pd.DataFrame(
        {"pay": frame.Base_Salary, "sex": frame.Gender, "code": grade + frame.Department}
    )


def load_nashville(data_directory):
    frame = pd.read_csv(data_directory / "nashville" / "2019-07-01.csv", dtype=str)
    pay = pd.to_numeric(frame["Annual Salary"].str.replace(",", ""), errors="coerce")
    # Evenhand sets aside implausibly low pay, which counterpartner would use.
    return pd.DataFrame({"pay": pay, "sex": frame.Gender, "code": frame.Class}).query("pay > 2000")


@pytest.fixture(scope="module", params=[load_montgomery, load_nashville])
def frame(request, shared):
    frame = request.param(shared / "data").dropna().reset_index(drop=True)
    # counterpartner's pooled class reorders the rows and resets the index.
    return frame.assign(row=frame.index)


def fit_counterpartner(model, frame):
    """Arrow-backed text makes counterpartner's many small data frames slower."""
    frame = frame.astype({"sex": object, "code": object})
    return model.fit_transform(frame.set_axis(frame.columns.astype(object), axis=1))


def assert_agreement(frame, expected, **settings):
    compatible_settings = {
        "method": "pooled",
        "code": "xxc",
        "quantiles": "linear",
        "outlier_ratio": None,
    }
    actual = evenhand.adjust(frame, **EVENHAND_COLUMNS, **compatible_settings | settings)
    expected = expected.set_index("row").adjustment.reindex(frame.index, fill_value=0.0)
    has_target = actual.status.isin(["pooled", "local"])
    assert (expected[has_target] > 0).sum() > 300
    assert ((actual.adjustment - expected).abs() / frame.pay)[has_target].max(skipna=False) < 1e-4
    return actual, expected


@pytest.mark.parametrize(
    ("counterpartner_settings", "settings"),
    [({}, {}), ({"regularization": 0.8, "min_group_size": 5}, {"step": 0.8, "min_evidence": 5})],
)
class TestUnpooledMethods:
    def test_reference_method_agrees(self, frame, counterpartner_settings, settings):
        model = equalize.OptimalTransportFairness(
            **COUNTERPARTNER_COLUMNS, **LABELS, **counterpartner_settings
        )
        actual, expected = assert_agreement(
            frame,
            fit_counterpartner(model, frame),
            method="reference",
            reference_group="men",
            **settings,
        )
        assert not expected[actual.status != "local"].any()

    def test_envelope_method_agrees(self, frame, counterpartner_settings, settings):
        model = equalize.SymmetricOptimalTransportFairness(
            **COUNTERPARTNER_COLUMNS, **LABELS, **FINE_GRID, **counterpartner_settings
        )
        actual, expected = assert_agreement(
            frame, fit_counterpartner(model, frame)[0], method="envelope", **settings
        )
        assert not expected[actual.status != "local"].any()


class CachingPooledModel(equalize.PooledSymmetricOptimalTransportFairness):
    """Computes a category's envelope once, and not again for every other category of its pool."""

    def __init__(self, **settings):
        super().__init__(**COUNTERPARTNER_COLUMNS, group1_label="F", group2_label="M", **settings)
        self.envelopes = {}

    def _local_target(self, category_rows, grid):
        if id(category_rows) not in self.envelopes:
            self.envelopes[id(category_rows)] = super()._local_target(category_rows, grid)
        return self.envelopes[id(category_rows)]


def run_counterpartner_pooled(frame, **settings):
    return fit_counterpartner(CachingPooledModel(**settings), frame)


@pytest.mark.parametrize(("tau", "min_evidence", "pool_remainder"), [(10, 3, 0), (2.5, 8, 1)])
def test_pooled_method_agrees(frame, tau, min_evidence, pool_remainder):
    # Use a third of the pools, because counterpartner is slow with `FINE_GRID`.
    frame = frame[pd.factorize(frame.code.str[:3], sort=True)[0] % 3 == pool_remainder]
    result = run_counterpartner_pooled(frame, **FINE_GRID, tau=tau, min_pool_evidence=min_evidence)
    actual, expected = assert_agreement(frame, result, tau=tau, min_evidence=min_evidence)
    assert (actual.status == "pooled").sum() > 500
    # Only categories with insufficient evidence and no donors are adjusted by counterpartner alone.
    assert not expected[actual.status == "single_group"].any()
    lacks_evidence = frame.code.isin(frame.code[actual.status == "insufficient_evidence"])
    assert (pd.crosstab(frame.code[lacks_evidence], frame.sex).min(axis=1) < min_evidence).all()
    assert not (
        result.set_index("row").fairness_status[frame.index[lacks_evidence]] == "pooled"
    ).any()


def test_naive_adjuster_without_shrinkage_equals_reference_with_step_one(frame):
    model = equalize.NaiveValueEquityAdjuster(
        **COUNTERPARTNER_COLUMNS, **LABELS, shrinkage_strength=0
    )
    settings = {"method": "reference", "reference_group": "men", "step": 1}
    assert_agreement(frame, fit_counterpartner(model, frame), **settings)


def test_matching_on_combined_rank_has_equal_total_distance(frame):
    jobs = frame.groupby("code").pay
    frame = frame.assign(rank=jobs.rank() / jobs.transform("size"))
    pairs = evenhand.match_pairs(frame, **EVENHAND_COLUMNS, on="rank", outlier_ratio=None)
    rank_distance = abs(
        frame["rank"][pairs.index_a].to_numpy() - frame["rank"][pairs.index_b].to_numpy()
    )
    expected = {}
    for code, job in frame.groupby("code"):
        if job.sex.nunique() == 2:
            matching = equalize.fractional_rank_match_hungarian(
                *(pay for _, pay in job.groupby("sex").pay)
            )
            expected[code] = sum(pair["cost"] for pair in matching["matched_pairs"])
    assert pd.Series(rank_distance).groupby(pairs.category).sum().to_dict() == pytest.approx(
        expected
    )


def test_guide_montgomery_costs_are_current(shared):
    frame = load_montgomery(shared / "data").assign(row=lambda frame: frame.index)
    expected = run_counterpartner_pooled(frame).set_index("row").adjustment.sort_index()
    linear = evenhand.adjust(
        frame,
        **EVENHAND_COLUMNS,
        method="pooled",
        code="xxc",
        quantiles="linear",
        outlier_ratio=None,
    )
    default = evenhand.adjust(frame, **EVENHAND_COLUMNS, method="pooled", code="xxc")
    is_adjusted_by_both = linear.status != "insufficient_evidence"
    guide_text = GUIDE_PATH.read_text()
    for raises in (expected, expected[is_adjusted_by_both], linear.adjustment, default.adjustment):
        assert f"| {raises.sum():,.0f} |" in guide_text
    assert (
        f"by {((expected - linear.adjustment).abs() / frame.pay)[is_adjusted_by_both].max():.1%} of"
        in guide_text
    )


def test_guide_examples_pass_doctest():
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", GUIDE_PATH.read_text(), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, GUIDE_PATH.name, str(GUIDE_PATH), 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted
    assert not result.failed


def test_guide_lists_every_class_function_and_parameter():
    documented_names = set(
        re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", GUIDE_PATH.read_text())))
    )
    for module in (equalize, match):
        for name, member in vars(module).items():
            if getattr(member, "__module__", None) == module.__name__:
                assert {name, *inspect.signature(member).parameters} <= documented_names
