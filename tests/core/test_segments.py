import numpy as np
import pytest

from evenhand.core.segments import argsort_within_segments

SIZE = 4_000
VALUES = {
    "continuous": lambda rng: rng.normal(size=SIZE),
    "tied": lambda rng: rng.integers(9, size=SIZE) * 0.5,
    "tied but for rounding": lambda rng: rng.integers(1, 9, SIZE) / rng.choice([0.1, 0.3], SIZE),
    "one extreme value": lambda rng: np.r_[1e30, rng.random(SIZE - 1)],
    "constant": lambda rng: np.ones(SIZE),
    "not finite": lambda rng: np.r_[np.nan, np.inf, -np.inf, rng.random(SIZE - 3)],
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("segment_count", [1, 2, 300, 100_000])
def test_segment_sort_agrees_with_lexsort(name, segment_count):
    rng = np.random.default_rng(0)
    values, segments = VALUES[name](rng), rng.integers(segment_count, size=SIZE)
    order = argsort_within_segments(segments, values, segment_count)
    np.testing.assert_array_equal(order, np.lexsort((values, segments)))
