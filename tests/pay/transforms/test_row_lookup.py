import numpy as np

from evenhand.pay.transforms.row_lookup import RowLookup, write_lookup_file


def test_rows_are_found_in_any_order_with_repeats_and_defaults(tmp_path):
    rng = np.random.default_rng(0)
    category, amount = rng.integers(-1, 9, 500), rng.normal(size=500)
    bounds, paths = np.array([0, 1, 5, 9]), tuple(tmp_path / name for name in "abc")
    for path, start, stop in zip(paths, bounds, bounds[1:], strict=False):
        rows = rng.permutation(np.flatnonzero((category >= start) & (category < stop)))
        write_lookup_file(path, rows, {"code": category[rows], "amount": amount[rows]})
    expected = np.where(category < 0, 99, amount)
    for rows in (rng.integers(500, size=800), *(np.flatnonzero(category == x) for x in (-1, 4))):
        defaults = {"amount": np.r_[99.0], "code": np.array([-1], np.int8)}
        found = RowLookup(paths, bounds).read_rows(rows, category[rows], defaults)
        np.testing.assert_array_equal(found["code"], category[rows].astype(np.int8), strict=True)
        np.testing.assert_array_equal(found["amount"], expected[rows])
