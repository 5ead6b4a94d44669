"""The choice between the methods that repair features, and their use on many rows."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.fitted_repair import FittedRepair, TiePolicy
from evenhand.core.repair.interpolation import iterate_blocks
from evenhand.core.repair.joint import JointRepair
from evenhand.core.repair.numeric import RepairPath
from evenhand.core.segments import FloatArray

type RepairMethod = Literal["marginal", "joint"]
# Both have `transform`, `transform_feature`, `reads_row_keys` and `find_unrepaired_cells`.
type Repair = FittedRepair | JointRepair

# `transform_in_blocks` sorts and ranks this many rows at once.
BLOCK_ROWS = 1_000_000


def fit_feature_repair(
    matrix: FeatureMatrix, method: RepairMethod, min_group_size: int, ties: TiePolicy
) -> Repair:
    """Fit the repair that `method` names on `matrix`."""
    repair_class = JointRepair if method == "joint" else FittedRepair
    return repair_class.fit(matrix, min_group_size, ties)


def transform_in_blocks(
    repair: Repair, matrix: FeatureMatrix, levels: Sequence[float], path: RepairPath
) -> FloatArray:
    """Return `repair.transform` at each of `levels`, shape (levels, features, n), in less memory.

    A marginal repair frees each feature's target and mixtures before it computes the next one's.
    """
    output = np.empty((len(levels), len(matrix.features), len(matrix.group_codes)))

    def fill_features(repair: Repair, indices: Sequence[int]) -> None:
        for block in iterate_blocks(len(matrix.group_codes), BLOCK_ROWS):
            rows = matrix.select_rows(block)
            for (level_index, level), index in product(enumerate(levels), indices):
                output[level_index, index, block] = repair.transform_feature(
                    rows, level, path, index
                )

    if isinstance(repair, FittedRepair):
        copy_repair = repair.copy_without_caches
        matrix.map_features(lambda index: fill_features(copy_repair(), [index]))
    else:
        fill_features(repair, range(len(matrix.features)))
    return output
