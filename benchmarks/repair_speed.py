"""Compare the repair's speed with AIF360's and equipy's, on the same data.

The measurement excludes converting the input to each library's format. `--joint` measures
only the joint repair, and `--quick` omits the cases with a million rows.
"""

import logging
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from timing import measure_min_time, print_table

from evenhand import DisparateImpactRemover

FEATURES = [f"x{number}" for number in range(5)]
# Rows, whether values are heavily tied, and the level.
CASES = [(100_000, tied, level) for tied in (False, True) for level in (1.0, 0.5)]
MILLION_ROW_CASES = [(1_000_000, False, 1.0), (1_000_000, True, 1.0)]


def generate_applicants(row_count: int, tied: bool, seed: int = 0) -> pd.DataFrame:
    """Return two groups in the ratio 1:2, whose means differ by half a standard deviation."""
    rng = np.random.default_rng(seed)
    group = (rng.random(row_count) < 2 / 3).astype(float)
    values = rng.normal(40 + 5 * group[:, None], 10, (row_count, len(FEATURES)))
    return pd.DataFrame(values.round() if tied else values, columns=FEATURES).assign(group=group)


def prepare_aif360(frame: pd.DataFrame, level: float) -> Callable[[], object]:
    from aif360.algorithms.preprocessing import DisparateImpactRemover as Remover
    from aif360.datasets import BinaryLabelDataset

    data = BinaryLabelDataset(
        df=frame.assign(label=np.arange(len(frame)) % 2),
        label_names=["label"],
        protected_attribute_names=["group"],
    )
    return lambda: Remover(level, "group").fit_transform(data)


def fit_equipy(frame: pd.DataFrame) -> list[Any]:
    from equipy.fairness import FairWasserstein

    models = [FairWasserstein() for _ in FEATURES]
    for model, name in zip(models, FEATURES, strict=True):
        model.fit(frame[name].to_numpy(), frame[["group"]])
    return models


def transform_equipy(models: list[Any], frame: pd.DataFrame, level: float) -> list[Any]:
    return [
        model.transform(frame[name].to_numpy(), frame[["group"]], epsilon=1 - level)
        for model, name in zip(models, FEATURES, strict=True)
    ]


def measure_batch_repair(row_count: int, tied: bool, level: float) -> list[str]:
    frame = generate_applicants(row_count, tied)
    remover = DisparateImpactRemover("group", FEATURES, level)
    evenhand_seconds = measure_min_time(lambda: remover.fit_transform(frame))
    baseline_seconds = (
        measure_min_time(prepare_aif360(frame, level)),
        measure_min_time(lambda: transform_equipy(fit_equipy(frame), frame, level)),
    )
    times = [f"{seconds:.3f} s ({seconds / evenhand_seconds:.1f}×)" for seconds in baseline_seconds]
    return [
        f"{row_count:,}",
        "tied" if tied else "continuous",
        f"{level:g}",
        f"{evenhand_seconds:.3f} s",
        *times,
    ]


def generate_latency_rows() -> Iterator[list[str]]:
    """AIF360 is omitted, because it cannot apply a fitted repair to new data."""
    for tied in (False, True):
        frame, row = generate_applicants(100_000, tied), generate_applicants(1, tied, seed=1)
        for level in (1.0, 0.5):
            yield [
                "tied" if tied else "continuous",
                f"{level:g}",
                *measure_single_row_latency(frame, row, level),
            ]


def measure_single_row_latency(frame: pd.DataFrame, row: pd.DataFrame, level: float) -> list[str]:
    remover = DisparateImpactRemover("group", FEATURES, level).fit(frame)
    evenhand_seconds = measure_min_time(lambda: remover.transform(row), 0.5)
    models = fit_equipy(frame)
    try:
        equipy_result = (
            f"{measure_min_time(lambda: transform_equipy(models, row, level), 0.5) * 1000:.2f} ms"
        )
    except ValueError as error:
        equipy_result = f"error: {error}"
    return [f"{evenhand_seconds * 1000:.2f} ms", equipy_result]


def measure_joint_repair(row_count: int) -> list[str]:
    """Use correlated features, because the trees do not split on independent ones."""

    def measure_cpu_time(function: Callable[[], object], repeat: int) -> float:
        return min(timeit.repeat(function, timer=time.process_time, repeat=repeat, number=1))

    frame = generate_applicants(row_count, tied=False)
    frame[FEATURES] = frame[FEATURES].cumsum(axis="columns")
    remover = DisparateImpactRemover("group", FEATURES, method="joint")
    seconds = measure_cpu_time(lambda: remover.fit(frame).transform(frame), 2)
    row_seconds = measure_cpu_time(lambda: remover.transform(frame[:1]), 20)
    baseline = ""
    if row_count <= 100_000:
        baseline_seconds = measure_cpu_time(prepare_aif360(frame, 1.0), 1)
        baseline = f"{baseline_seconds:.2f} s ({baseline_seconds / seconds:.1f}×)"
    return [f"{row_count:,}", f"{seconds:.2f} s", baseline, f"{row_seconds * 1000:.1f} ms"]


def main() -> None:
    # AIF360 logs a warning for each missing optional dependency.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    row_counts = [25_000, 100_000, 400_000] + ([] if "--quick" in sys.argv else [1_000_000])
    header = ["Rows × 5 features", "Joint repair, CPU time", "AIF360", "One new row"]
    print_table(header, map(measure_joint_repair, row_counts))
    if "--joint" in sys.argv:
        return
    cases = CASES if "--quick" in sys.argv else CASES + MILLION_ROW_CASES
    header = ["Rows × 5 features", "Values", "Level", "Evenhand", "AIF360", "equipy"]
    print_table(header, (measure_batch_repair(*case) for case in cases))
    print_table(["One new row", "Level", "Evenhand", "equipy"], generate_latency_rows())


if __name__ == "__main__":
    main()
