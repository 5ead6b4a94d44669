import numpy as np
import pytest
from scipy.stats import kendalltau

from evenhand.core.repair.rank_correlation import RankCorrelation


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize(("row_count", "stratum_count"), [(2, 1), (257, 1), (1024, 3), (900, 200)])
def test_mean_tau_matches_scipy_in_each_stratum(decimals, row_count, stratum_count):
    rng = np.random.default_rng(row_count)
    strata, groups = rng.integers([stratum_count, 3], size=(row_count, 2)).T
    before = (3 * rng.normal(size=row_count)).round(decimals)
    after = (before + groups + rng.normal(size=row_count) * (groups == 0)).round(decimals)
    varied = [rows for code in set(strata) if np.ptp(before[rows := strata == code])]
    taus = np.nan_to_num([kendalltau(before[rows], after[rows]).statistic for rows in varied])
    expected = np.average(taus, weights=[rows.sum() for rows in varied])
    actual = RankCorrelation(before, strata, groups).compute_mean_tau(after)
    assert actual == pytest.approx(expected, abs=1e-12)


def test_constant_scores_have_no_correlation():
    codes, ascending = np.zeros(4, dtype=np.intp), np.arange(4.0)
    assert np.isnan(RankCorrelation(np.ones(4), codes, codes).compute_mean_tau(ascending))
    assert RankCorrelation(ascending, codes, codes).compute_mean_tau(np.ones(4)) == 0
