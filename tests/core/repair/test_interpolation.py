import numpy as np
import pytest

from evenhand.core.repair.distributions import ValueCounts
from evenhand.core.repair.interpolation import interpolate_monotone


@pytest.mark.parametrize("sample_count", [1, 3])
def test_tabulated_quantiles_equal_searched_ones_and_numpys(sample_count):
    rng = np.random.default_rng(sample_count)
    samples = np.sort(rng.poisson(4, (sample_count, 512)) * 0.1, axis=1)
    counts = ValueCounts.from_sorted(samples.ravel(), np.full(sample_count, 512))
    distributions = counts.distributions
    # The second part has 0, 1, and the bounds of every bucket.
    percentiles = np.append(rng.random(20_000), np.arange(4097) / 4096)
    indices = rng.integers(sample_count, size=len(percentiles)).astype(np.uint8)

    quantiles = distributions.compute_quantiles(indices, percentiles)

    knots = distributions.percentiles.__getitem__, distributions.values, distributions.knot_counts
    np.testing.assert_array_equal(quantiles, interpolate_monotone(*knots, indices, percentiles))
    for index, sample in enumerate(samples):
        expected = np.quantile(sample, percentiles[indices == index], method="hazen")
        np.testing.assert_allclose(quantiles[indices == index], expected, atol=1e-12)
