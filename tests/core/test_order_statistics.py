import numpy as np
import pytest

from evenhand.core.order_statistics import OrderStatistics


@pytest.mark.parametrize("batch_count", [1, 7, 400])
def test_batches_give_the_values_of_each_sorted_segment(batch_count):
    rng = np.random.default_rng(batch_count)
    values, segment = np.sort(rng.integers(-20, 20, 300) / 4), rng.choice([0, 1, 3], 300)
    ranks = rng.integers(-2, 120, (30, 4))
    statistics = OrderStatistics(ranks)
    for rows in np.array_split(np.arange(300), batch_count):
        statistics.add_batch(values[rows], segment[rows])
    for index in range(4):
        value_by_rank = dict(enumerate(values[segment == index]))
        expected = [value_by_rank.get(rank, np.nan) for rank in ranks[:, index]]
        np.testing.assert_array_equal(statistics.values[:, index], expected)
        assert statistics.sums[index] == sum(value_by_rank.values())
