"""The samples on which large audits fit and judge their models."""

import numpy as np
import pytest
from scipy.stats import norm

from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.group_cells import GroupCells
from evenhand.disparate_impact.estimators.cross_validation import sample_training_rows
from evenhand.disparate_impact.estimators.evaluation import AuditedRows
from evenhand.disparate_impact.estimators.predictability import estimate_pair_error

ROW_COUNT = 300_000


def build_rows(order=slice(None), favourable_period=3):
    """Group 2 has 20 rows, and stratum 1 has 100."""
    ids = np.arange(ROW_COUNT)[order]
    groups, strata = np.where(ids < 20, 2, ids % 2), (ids >= ROW_COUNT - 100).astype(np.intp)
    matrix = FeatureMatrix([ids * 1.0], [False], groups, strata, lambda: ids.astype(np.uint64))
    return AuditedRows(
        matrix, GroupCells.from_rows(groups, strata, 5), ids % favourable_period == 0
    )


def sample_ids(rows, fold_index=0):
    ids = rows.matrix.row_keys
    return [ids[sample] for sample in sample_training_rows(rows, ids % 5 > 0, fold_index)]


def test_samples_are_bounded_and_keep_every_training_row_of_small_cells():
    repair_ids, model_ids = sample_ids(build_rows())
    assert (len(repair_ids), len(model_ids)) == pytest.approx((100_000, 30_000), rel=0.03)
    assert (np.append(repair_ids, model_ids) % 5).all()
    assert (repair_ids < 20).sum() == (model_ids < 20).sum() == 16
    assert (repair_ids >= ROW_COUNT - 100).sum() == 80


def test_samples_depend_on_the_fold_and_not_on_the_row_order():
    expected = sample_ids(build_rows())
    shuffled = sample_ids(build_rows(np.random.default_rng(0).permutation(ROW_COUNT)))
    assert all(map(np.array_equal, shuffled, expected, strict=True))
    overlap = np.isin(sample_ids(build_rows(), fold_index=1)[1], expected[1]).mean()
    assert overlap == pytest.approx(30_000 / 240_000, abs=0.01)


def test_rare_outcome_enlarges_the_model_sample():
    _, model_ids = sample_ids(build_rows(favourable_period=51))
    assert (model_ids % 51 == 0).sum() == pytest.approx(3_000, rel=0.05)


def test_error_is_judged_on_one_fold_only_where_the_threshold_is_distant():
    groups = np.arange(6000) % 2
    values = np.random.default_rng(0).normal(groups)
    keys = np.arange(6000, dtype=np.uint64)
    matrix = FeatureMatrix([values], [False], groups, np.zeros_like(groups), lambda: keys)
    full = estimate_pair_error(matrix, (0, 1))
    assert estimate_pair_error(matrix, (0, 1), threshold=full.value) == full
    early = estimate_pair_error(matrix, (0, 1), threshold=0.45)
    assert early.low < norm.cdf(-0.5) < early.high
    assert (early.high - early.low) / (full.high - full.low) == pytest.approx(3**0.5, rel=0.1)
