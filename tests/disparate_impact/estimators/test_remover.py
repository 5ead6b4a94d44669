import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from evenhand import DataError, DisparateImpactRemover, SettingsError, UnrepairedWarning
from evenhand.core.repair import numeric
from evenhand.core.repair.interpolation import find_knots

PATHS = ["mixture", "geometric"]


def make_applicants(row_count=600, seed=0, groups="ab"):
    rng = np.random.default_rng(seed)
    group_codes = rng.integers(len(groups), size=row_count)
    return pd.DataFrame(
        {
            "id": np.arange(row_count) + seed * 10**6,
            "group": np.array(list(groups))[group_codes],
            "income": rng.lognormal(group_codes / 2, 0.5),
            "years": rng.poisson(2 + 3 * group_codes),
            "home": np.where(rng.random(row_count) < 0.2 + 0.2 * group_codes, "owns", "rents"),
        },
        index=np.arange(row_count)[::-1] * 3,
    )


def make_remover(**parameters):
    return DisparateImpactRemover(
        "group", ["income", "years", "home"], **({"id": "id"} | parameters)
    )


def make_two_groups(a_values, b_values):
    return pd.DataFrame(
        {"group": ["a"] * len(a_values) + ["b"] * len(b_values), "x": [*a_values, *b_values]}
    )


def test_two_groups_map_to_mean_of_quantiles():
    frame = make_two_groups([1, 2, 3, 4, 5], [11, 14, 17, 20, 23])
    assert (
        list(DisparateImpactRemover("group", "x").fit_transform(frame).x) == [6, 8, 10, 12, 14] * 2
    )
    half_repair = DisparateImpactRemover("group", "x", 0.5, path="geometric").fit_transform(frame)
    assert list(half_repair.x[:5]) == [3.5, 5, 6.5, 8, 9.5]


@pytest.mark.parametrize("groups", ["ab", "abc", "abcd"])
@pytest.mark.parametrize("feature", ["income", "years"])
@pytest.mark.parametrize("row_count", [90, 6000])
def test_full_repair_equals_median_of_numpy_quantiles(groups, feature, row_count):
    frame = make_applicants(row_count, groups=groups)
    by_group = frame.groupby("group")[feature]
    percentile = (by_group.rank() - 0.5) / by_group.transform("size")
    expected = np.median([np.quantile(x, percentile, method="hazen") for _, x in by_group], axis=0)
    assert make_remover(ties="keep").fit_transform(frame)[feature].to_numpy() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("feature", ["income", "years"])
def test_partial_repair_has_mixture_cdf(feature):
    frame = make_applicants(20_000)
    full_repair, partial_repair = (
        make_remover(level=level).fit_transform(frame)[feature] for level in (1, 0.3)
    )
    for group in "ab":
        rows = frame.group == group
        for threshold in np.quantile(frame[feature], [0.1, 0.3, 0.5, 0.7, 0.9]):
            expected_cdf = (
                0.7 * (frame[feature][rows] <= threshold).mean()
                + 0.3 * (full_repair[rows] <= threshold).mean()
            )
            assert (partial_repair[rows] <= threshold).mean() == pytest.approx(
                expected_cdf, abs=0.01
            )


feature_values = st.one_of(st.integers(0, 4), st.floats(-1e6, 1e6))
feature_samples = st.lists(feature_values, min_size=5, max_size=25)


@settings(max_examples=150)
@given(
    st.lists(feature_samples, min_size=2, max_size=4),
    feature_samples,
    st.one_of(st.just(1.0), st.floats(0, 1)),
    st.sampled_from(PATHS),
    st.sampled_from(["spread", "keep"]),
)
def test_repair_preserves_order_within_groups(groups, new_data, level, path, ties):
    groups[0] = [*groups[0], 0.25, 0.5, 0.75]  # Non-binary, so it gets the numeric repair.
    frame = pd.DataFrame(
        [(group, x) for group, values in enumerate(groups) for x in values], columns=["g", "x"]
    )
    fitted = DisparateImpactRemover("g", "x", level, path=path, ties=ties).fit(frame)
    rows = pd.concat(
        [frame, *(pd.DataFrame({"g": group, "x": new_data}) for group in range(len(groups)))]
    )
    rows["repaired"] = fitted.transform(rows).x.to_numpy()
    assert np.isfinite(rows.repaired).all()
    assert rows.sort_values(["x", "repaired"]).groupby("g").repaired.is_monotonic_increasing.all()
    if ties == "keep":
        assert (rows.groupby(["g", "x"]).repaired.nunique() == 1).all()


@pytest.mark.parametrize("query_count", [1, 30, 4000])
@pytest.mark.parametrize("outlier", [9, 1e150])
def test_find_knots_matches_numpy_in_each_segment(query_count, outlier):
    rng = np.random.default_rng(0)
    segments = [
        np.sort([*rng.normal(size=800).round(2), 0, 5e-324, 1e-320]),
        np.array([0.5]),
        np.sort([*rng.normal(size=37), outlier]),
    ]
    knots, sizes = np.concatenate(segments), np.array(list(map(len, segments)))
    candidates = np.concatenate([knots, np.nextafter(knots, -9), np.nextafter(knots, 9), [-99, 99]])
    queries, indices = rng.choice(candidates, query_count), rng.integers(3, size=query_count)
    expected = [
        sizes[:index].sum() + max(segments[index].searchsorted(query, "right") - 1, 0)
        for index, query in zip(indices, queries, strict=True)
    ]
    assert find_knots(knots.__getitem__, sizes, indices, queries).tolist() == expected


def test_subsampled_knots_equalise_distributions(monkeypatch):
    frame = make_applicants(8000, groups="abcdefgh")
    monkeypatch.setattr(numeric, "MAX_QUANTILE_EVALUATIONS", 4000)
    income = make_remover().fit_transform(frame).income
    assert ks_2samp(income[frame.group == "a"], income[frame.group == "h"]).statistic < 0.003


@pytest.mark.parametrize("path", PATHS)
def test_level_zero_returns_input_values(path):
    frame = make_applicants().assign(note="kept")
    repaired = make_remover(level=0, path=path).fit_transform(frame)
    assert_frame_equal(repaired, frame.drop(columns=["id", "group"]))


def test_input_frame_is_not_mutated():
    frame = make_applicants().assign(other=1.0)
    repaired = make_remover().fit_transform(frame)
    repaired.iloc[0] = [0.0, 0.0, "boat", 0.0]
    assert_frame_equal(frame, make_applicants().assign(other=1.0))
    assert repaired.index.equals(frame.index)


def test_binary_feature_is_repaired_by_frequency():
    frame = make_two_groups([1] * 100 + [0] * 300, [1] * 300 + [0] * 100).assign(id=range(800))
    repaired = DisparateImpactRemover("group", "x", id="id").fit_transform(frame).x
    assert set(repaired) == {0, 1}
    assert abs(repaired[:400].mean() - repaired[400:].mean()) < 0.09
    assert (repaired[:400] >= frame.x[:400]).all()
    assert (repaired[400:] <= frame.x[400:]).all()


def test_categorical_repair_reassigns_minimum_row_count():
    a_values, b_values = (
        np.repeat([*"xyz"], [6000, 3000, 1000]),
        np.repeat([*"xyz"], [2000, 3000, 5000]),
    )
    frame = make_two_groups(a_values, b_values)
    fitted = DisparateImpactRemover("group", "x").fit(frame)
    full_repair, half_repair = (
        fitted.transform(frame).x,
        fitted.set_params(level=0.5).transform(frame).x,
    )
    frequencies = pd.crosstab(frame.group, full_repair, normalize="index").to_numpy()
    assert frequencies == pytest.approx(np.array([[0.4, 0.3, 0.3]] * 2), abs=0.015)
    assert (full_repair != frame.x).mean() == pytest.approx(0.2, abs=0.01)
    assert (half_repair != frame.x).mean() == pytest.approx(0.1, abs=0.01)
    assert (half_repair == full_repair)[half_repair != frame.x].all()


def test_disjoint_categories_map_to_mean_frequencies():
    frame = pd.DataFrame({"group": [*"abc"] * 900, "x": [*"xyz"] * 900})
    repaired = DisparateImpactRemover("group", "x").fit_transform(frame).x
    frequencies = pd.crosstab(frame.group, repaired, normalize="index").to_numpy()
    assert frequencies == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (["u", "v"], "category"),
        (["u", "v"], object),
        (["u", "v"], "string"),
        ([True, False], bool),
        ([True, False], "boolean"),
        ([True, False], object),
        ([7, 9], "int32"),
        ([7, 9], "Int64"),
        ([7, 9], "category"),
        ([0.5, 2.0], float),
    ],
)
def test_categorical_repair_preserves_dtype(labels, dtype):
    frame = make_two_groups(labels[:1] * 90 + labels[1:] * 10, labels[:1] * 10 + labels[1:] * 90)
    frame["x"] = frame.x.astype(dtype)
    repaired = DisparateImpactRemover("group", "x", categorical="x").fit_transform(frame).x
    assert repaired.dtype == frame.x.dtype
    assert set(repaired) == set(labels)
    assert (repaired != frame.x).mean() == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("id", ["id", None])
@pytest.mark.parametrize("level", [0.5, 1])
def test_row_result_is_independent_of_batch(id, level):
    fitted, new_data = (
        make_remover(id=id, level=level).fit(make_applicants()),
        make_applicants(4000, seed=1),
    )
    row_by_row = pd.concat([fitted.transform(new_data.iloc[[row]]) for row in range(25)])
    assert_frame_equal(row_by_row, fitted.transform(new_data).iloc[:25], check_exact=True)


def test_row_key_is_independent_of_id_dtype():
    frame = make_applicants()
    expected = make_remover().fit_transform(frame)
    for dtype in (float, "str", "Int64", object):
        assert_frame_equal(make_remover().fit_transform(frame.astype({"id": dtype})), expected)
    assert not make_remover(seed=1).fit_transform(frame).equals(expected)


@pytest.mark.parametrize("path", PATHS)
def test_values_outside_fitted_range_keep_offset(path):
    frame = make_two_groups([1, 2, 3, 4, 5], [11, 14, 17, 20, 23])
    fitted = DisparateImpactRemover("group", "x", path=path).fit(frame)
    new_data = pd.DataFrame({"group": "a", "x": [-9, 2.5, 105]})
    assert list(fitted.transform(new_data).x) == pytest.approx([-4, 9, 114])
    assert list(fitted.set_params(level=0).transform(new_data).x) == [-9, 2.5, 105]


@pytest.mark.parametrize("id", ["id", None])
def test_single_row_group_is_unrepaired_and_reported(id):
    frame = make_applicants()
    single_row_group = pd.DataFrame(
        {"id": [-1], "group": "A0", "income": 9e9, "years": 77, "home": "boat"}
    )
    fitted = make_remover(id=id)
    with pytest.warns(UnrepairedWarning, match="A0") as recorded_warnings:
        repaired = fitted.fit_transform(pd.concat([frame, single_row_group]))
    assert recorded_warnings[0].filename == __file__
    assert_frame_equal(repaired.iloc[:-1], make_remover(id=id).fit_transform(frame))
    assert list(repaired.iloc[-1][["income", "years", "home"]]) == [9e9, 77, "boat"]
    assert fitted.unrepaired_ == {"A0": ["income", "years", "home"]}


@pytest.mark.parametrize("level", [0.5, 1])
def test_missing_values_are_preserved(level):
    frame = make_applicants().astype({"years": "Int64"})
    frame.iloc[0, 2] = frame.iloc[1, 3] = frame.iloc[2, 4] = None
    repaired = make_remover(level=level).fit_transform(frame)
    assert_frame_equal(repaired.isna(), frame[repaired.columns].isna())


def test_unseen_category_is_unchanged():
    new_data = make_applicants(50, seed=1).assign(home="boat")
    assert set(make_remover().fit(make_applicants()).transform(new_data).home) == {"boat"}


def test_strata_are_repaired_independently():
    first, second = make_applicants().assign(job="x"), make_applicants(seed=1).assign(job="y")
    second["income"] *= 100
    combined = make_remover(within="job").fit_transform(pd.concat([first, second]))
    assert_frame_equal(combined, pd.concat(map(make_remover().fit_transform, (first, second))))


def test_multiple_protected_columns_define_joint_groups():
    frame = make_applicants(3000).assign(age=np.resize([20, 25, 25.5, 60, 61], 3000))
    protected = ["group", {"column": "age", "at_most": [60, 25]}]
    fitted = DisparateImpactRemover(protected, "income")
    repaired = fitted.fit_transform(frame)
    assert fitted.groups_[:3] == ["a / age <= 25", "a / 25 < age <= 60", "a / age > 60"]
    assert np.ptp(repaired.income.groupby([frame.group, frame.age > 60]).median()) < 1e-3
    assert "age" not in repaired


def test_transform_accepts_different_passthrough_columns():
    frame = make_applicants().assign(outcome=1)
    fitted = make_remover().fit(frame)
    expected = fitted.transform(frame)
    assert_frame_equal(fitted.transform(frame[frame.columns[::-1]]), expected)
    column_mapping = {"outcome": "name"}
    assert_frame_equal(
        fitted.transform(frame.rename(columns=column_mapping)),
        expected.rename(columns=column_mapping),
    )
    assert fitted.transform(frame.iloc[:0]).shape == (0, 4)
    with pytest.raises(ValueError, match="feature names"):
        fitted.set_output(transform="pandas").transform(frame.rename(columns=column_mapping))


def make_applicants_with_value(column, value):
    frame = make_applicants().astype({column: object})
    frame.loc[30, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (make_applicants_with_value("group", "zeta"), "Group 'zeta' of 'group' was not in"),
        (make_applicants_with_value("group", None), "'group' has a missing value in row 30"),
        (make_applicants_with_value("income", "invalid"), "'income'.* got 'invalid' in row 30"),
        (make_applicants().assign(income=np.inf), "'income'.* got inf"),
        (make_applicants_with_value("id", None), "missing id in row 30"),
        (make_applicants().drop(columns="years"), "lacks column 'years'"),
    ],
)
def test_transform_rejects_invalid_data(frame, message):
    with pytest.raises(DataError, match=message):
        make_remover().fit(make_applicants()).transform(frame)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (make_applicants_with_value("income", "invalid"), "'income'.* got 'invalid' in row 30"),
        (
            make_applicants().assign(income=pd.Timestamp("2020-01-01")),
            "'income' must contain finite",
        ),
        (make_applicants().assign(group="a"), "No two groups"),
        (make_applicants().iloc[:0], "no rows"),
        (make_applicants().rename(columns={"years": "income"}), "several columns named 'income'"),
    ],
)
def test_fit_rejects_invalid_data(frame, message):
    with pytest.raises(DataError, match=message):
        make_remover().fit(frame)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"level": 1.5}, "`level`.* got 1.5"),
        ({"level": float("nan")}, "`level`"),
        ({"level": "auto"}, "`level`"),
        ({"path": "line"}, "`path`.* got 'line'"),
        ({"seed": -1}, "`seed`"),
        ({"min_group_size": 0}, "`min_group_size`"),
        ({"features": ["incme"]}, "`features` must be a column .* got 'incme'"),
        ({"features": ["group"]}, "'group' occurs 2 times"),
        ({"features": []}, "`features` must name at least one column"),
        ({"protected": {"column": "years", "under": 3}}, "at_most"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(SettingsError, match=message):
        make_remover().set_params(**parameters).fit(make_applicants())


def test_save_and_load_round_trip(tmp_path):
    protected = ["group", {"column": "age", "at_most": 25}]
    frame, new_data = (
        make_applicants(seed=seed).assign(age=[20, 40] * 300, job="x") for seed in (0, 1)
    )
    fitted = (
        make_remover(level=0.4, seed=3, within="job").set_params(protected=protected).fit(frame)
    )
    fitted.save(tmp_path / "repair")
    loaded = DisparateImpactRemover.load(tmp_path / "repair")
    assert_frame_equal(loaded.transform(new_data), fitted.transform(new_data), check_exact=True)
    assert_frame_equal(clone(loaded).fit_transform(new_data), clone(fitted).fit_transform(new_data))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 truncated", pickle.dumps({"level": 1})])
def test_load_rejects_invalid_file(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(DataError, match="other is not a repair"):
        DisparateImpactRemover.load(tmp_path / "other")


def test_supports_pipeline_grid_search_and_joblib(tmp_path):
    frame = make_applicants().drop(columns="home")
    hired = frame.income > 1.3
    transformer = DisparateImpactRemover(["group"], ["income", "years"], id="id")
    with pytest.raises(NotFittedError):
        transformer.transform(frame)
    grid = {"disparateimpactremover__level": [0, 0.5, 1]}
    search = GridSearchCV(make_pipeline(transformer, LogisticRegression()), grid, cv=3).fit(
        frame, hired
    )
    assert list(search.cv_results_["rank_test_score"]) == [1, 2, 3]
    fitted = clone(transformer).fit(frame)
    joblib.dump(fitted, tmp_path / "repair")
    assert_frame_equal(joblib.load(tmp_path / "repair").transform(frame), fitted.transform(frame))
    assert list(fitted.get_feature_names_out()) == ["income", "years"]


def test_array_columns_are_selected_by_position():
    frame = make_applicants()
    expected = make_remover().fit_transform(frame)
    by_position = DisparateImpactRemover([1], [2, 3, 4], id=0)
    assert (by_position.fit_transform(frame.to_numpy()) == expected.to_numpy()).all()
    numeric_array = frame.assign(group=frame.group == "b").iloc[:, :4].to_numpy(float)
    repaired = by_position.set_params(features=[2, 3]).fit(numeric_array).transform(numeric_array)
    assert (repaired == expected.iloc[:, :2].to_numpy()).all()


# The checks' data has groups of one or two rows. It also has duplicate rows, which get equal
# results only with ties="keep".
CHECKED_ESTIMATOR = DisparateImpactRemover([0], [1], ties="keep", min_group_size=1)


@estimator_checks.parametrize_with_checks(
    [CHECKED_ESTIMATOR],
    expected_failed_checks=lambda _: {
        "check_estimators_pickle": "puts NaN in the protected column, which raises DataError"
    },
    xfail_strict=True,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check", ["check_transformer_get_feature_names_out", "check_set_output_transform"]
)
def test_sklearn_output_name_checks(check):
    getattr(estimator_checks, check)("DisparateImpactRemover", CHECKED_ESTIMATOR)
