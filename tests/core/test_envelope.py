import numpy as np
import pandas as pd
import pytest
from kernels import build_dataset

from evenhand.core.envelope import Envelope


@pytest.mark.parametrize("group_count", [2, 3, 12, 50])
@pytest.mark.parametrize("pay_step", [0.01, 2_000])
def test_curves_equal_the_maximum_of_numpy_quantiles(group_count, pay_step):
    rng = np.random.default_rng(group_count)
    job, group = np.divmod(rng.integers(6 * group_count, size=20 * group_count), group_count)
    # Groups of unequal spread cross each other several times between two knots.
    pay = 40_000 + rng.normal(0, 100 * (1 + group % 25))
    frame = pd.DataFrame({"job": job.astype(str), "group": group})
    frame["pay"] = np.round(pay / pay_step) * pay_step
    payroll = build_dataset(frame).partitions[0].payroll
    curves = Envelope(payroll, 1).compute_curves(np.arange(6) != 2)
    assert curves.sizes[2] == 0
    grid, bounds = np.linspace(0, 1, 2_001), np.r_[0, np.cumsum(curves.sizes)]
    for index in (0, 1, 3, 4, 5):
        cells = frame[job == index].groupby("group")["pay"]
        expected = np.max([np.quantile(x, grid, method="hazen") for _, x in cells], axis=0)
        knots = slice(*bounds[index : index + 2])
        actual = np.interp(grid, curves.knots[knots], curves.values[knots])
        np.testing.assert_allclose(actual, expected, rtol=1e-12)
