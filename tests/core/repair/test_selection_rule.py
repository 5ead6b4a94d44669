import numpy as np
import pytest

from evenhand.core.repair.row_hashing import argsort_by_hash
from evenhand.core.repair.selection_rule import SelectionRule


@pytest.mark.parametrize("seed", range(5))
def test_selection_is_the_top_of_each_ranking(seed):
    rng = np.random.default_rng(seed)
    original, scores = rng.integers(4, size=(2, 200)).astype(float)
    codes, quotas = np.arange(200) % 4, np.array([0, 1, 17, 999])
    keys = np.arange(200, dtype=np.uint64)
    rule = SelectionRule({0: 1}, original, np.ones(200, bool), codes, lambda: keys, None, quotas)
    ranks = rule.compute_ranks(scores)
    order = np.lexsort((ranks, codes))
    assert order.tolist() == sorted(order, key=lambda i: (codes[i], -scores[i], -original[i]))
    assert ranks[order].tolist() == [*range(1, 51)] * 4
    assert (rule.select_candidates(scores) == (ranks <= quotas[codes])).all()


def test_partial_hash_order_is_a_prefix_of_the_full_one():
    keys = np.arange(500, dtype=np.uint64) // np.uint64(3)
    assert argsort_by_hash(keys, 1, 100).tolist() == argsort_by_hash(keys, 1)[:100].tolist()
