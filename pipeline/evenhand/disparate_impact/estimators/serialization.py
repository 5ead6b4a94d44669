"""The repair.npz format: a JSON header, and the value counts of each feature as arrays.

The archive holds `header` (UTF-8 bytes) and, for feature j, `values_j` and `counts_j`. These
concatenate the cells that the header lists as (stratum, group, length). In a joint repair they
hold the pooled training values, and the arrays of step i end in `_step_i`. Stored files depend on
every key in this module.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from evenhand.core.repair.cells import Cells
from evenhand.core.repair.distributions import RepairTarget, ValueCounts
from evenhand.core.repair.fitted_repair import FeatureRepair, FittedRepair
from evenhand.core.repair.joint import STEP_TARGET, JointRepair, RepairStep
from evenhand.core.repair.methods import Repair
from evenhand.core.repair.partition_tree import PartitionTree
from evenhand.core.segments import FloatArray, IntArray
from evenhand.disparate_impact.estimators.columns import GroupingColumn
from evenhand.disparate_impact.estimators.layout import ColumnLayout, FeatureEncoder, LabelIndex
from evenhand.errors import DataError
from evenhand.storage.files import write_atomically

FORMAT_VERSION = 1
# For a file with `method` or `on_unknown_group`. Evenhand 0.1 lacks both, and rejects this version.
EXTENDED_FORMAT_VERSION = 2
_TREE_ARRAYS = ("predictors", "lower_bounds", "upper_bounds", "children")


def write_repair(
    path: Path,
    layout: ColumnLayout,
    repair: Repair,
    parameters: dict[str, Any],
    unrepaired: dict[str, Any],
) -> None:
    """Write `path`. `parameters` holds the estimator parameters that `layout` and `repair` lack."""
    arrays: dict[str, Any] = {}
    feature_headers = [
        {"column": encoder.column, "categories": encoder.categories and encoder.categories.names}
        for encoder in layout.features
    ]
    step_headers = {}
    if isinstance(repair, JointRepair):
        parameters = parameters | {"method": "joint"}
        step_headers["steps"] = [
            _serialize_step(step, f"step_{index}", arrays)
            for index, step in enumerate(repair.steps)
        ]
        for index, counts in enumerate(repair.pooled_counts):
            _store_counts(counts, str(index), arrays)
    else:
        for index, feature in enumerate(repair.features):
            feature_headers[index] |= _serialize_feature(feature, str(index), arrays)
    is_extended = "method" in parameters or "on_unknown_group" in parameters
    header = {
        "format": EXTENDED_FORMAT_VERSION if is_extended else FORMAT_VERSION,
        "settings": parameters
        | {
            "protected": [_serialize_attribute(attribute) for attribute in layout.protected],
            "within": [_serialize_attribute(attribute) for attribute in layout.within],
            "features": [encoder.column for encoder in layout.features],
            "categorical": [encoder.column for encoder in layout.features if encoder.categories],
            "id": layout.id_column,
            "ties": repair.ties,
            "seed": layout.seed,
        },
        "columns": layout.columns,
        "groups": layout.groups.names,
        "strata": layout.strata.names,
        "features": feature_headers,
        "unrepaired": unrepaired,
        **step_headers,
    }
    header_bytes = json.dumps(header, default=lambda scalar: scalar.item()).encode()
    arrays["header"] = np.frombuffer(header_bytes, np.uint8)
    with write_atomically(path) as temporary_path:
        temporary_path.touch(0o600, exist_ok=False)
        temporary_path.chmod(0o600)  # The umask also applies to the owner's bits.
        with temporary_path.open("wb") as stream:  # `np.savez` would append ".npz" to a path.
            np.savez(stream, allow_pickle=False, **arrays)


def read_repair(path: Path) -> tuple[ColumnLayout, Repair, dict[str, Any], dict[str, Any]]:
    """Return the layout, the repair, all estimator parameters and the unrepaired groups."""
    with _open_archive(path) as (header, arrays):
        repair = _deserialize_repair(header, arrays)
        return _deserialize_layout(header), repair, header["settings"], header["unrepaired"]


def read_layout(path: Path) -> ColumnLayout:
    """Return the layout, without reading the fitted values."""
    with _open_archive(path) as (header, _):
        return _deserialize_layout(header)


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    """Yield the header and the arrays. Any sign of another format raises `DataError`."""
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] not in (FORMAT_VERSION, EXTENDED_FORMAT_VERSION):
                raise ValueError
            yield header, arrays
    except BadZipFile, EOFError, LookupError, TypeError, ValueError:
        raise DataError(
            f"{path} is not a repair file that this version of Evenhand can read. "
            "Pass the repair.npz of a run, or a file that `save` wrote."
        ) from None


def _serialize_attribute(attribute: GroupingColumn) -> Any:
    if attribute.at_most:
        return {"column": attribute.column, "at_most": attribute.at_most}
    return attribute.column


def _deserialize_attribute(entry: Any) -> GroupingColumn:
    if isinstance(entry, dict):
        return GroupingColumn(entry["column"], entry["at_most"])
    return GroupingColumn(entry)


def _deserialize_layout(header: dict[str, Any]) -> ColumnLayout:
    parameters = header["settings"]
    return ColumnLayout(
        columns=header["columns"],
        protected=[_deserialize_attribute(entry) for entry in parameters["protected"]],
        within=[_deserialize_attribute(entry) for entry in parameters["within"]],
        id_column=parameters["id"],
        features=[
            FeatureEncoder(
                entry["column"],
                None if entry["categories"] is None else LabelIndex(entry["categories"]),
            )
            for entry in header["features"]
        ],
        groups=LabelIndex(header["groups"]),
        strata=LabelIndex(header["strata"]),
        seed=parameters["seed"],
    )


def _store_counts(samples: ValueCounts, name: str, arrays: dict[str, Any]) -> None:
    arrays[f"values_{name}"] = samples.values
    arrays[f"counts_{name}"] = samples.counts.astype(np.float64)


def _load_counts(
    name: str, arrays: Mapping[str, Any], lengths: IntArray | None = None
) -> ValueCounts:
    """Return the samples of `lengths`, or if None one sample."""
    values, counts = arrays[f"values_{name}"], arrays[f"counts_{name}"].astype(np.intp)
    lengths = np.array([len(values)]) if lengths is None else lengths
    if not len(values) == len(counts) == lengths.sum():
        raise ValueError
    return ValueCounts(values, counts, lengths)


def _serialize_cells(cells: Cells, values: NDArray[Any]) -> list[tuple[int, int, Any]]:
    return [(*cell, value) for cell, value in zip(cells.list_pairs(), values.tolist(), strict=True)]


def _deserialize_cells(entries: list[Any]) -> tuple[Cells, FloatArray]:
    strata, groups, values = np.array(entries, dtype=np.float64).reshape(-1, 3).T
    return Cells(strata.astype(np.intp), groups.astype(np.intp)), values


def _serialize_feature(feature: FeatureRepair, name: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the value counts of `feature` to `arrays`, and return its entry of the header."""
    _store_counts(feature.samples, name, arrays)
    return {
        "by_frequency": feature.by_frequency,
        "cells": _serialize_cells(feature.cells, feature.samples.lengths),
    }


def _deserialize_feature(
    entry: dict[str, Any], name: str, arrays: Mapping[str, Any], target: RepairTarget
) -> FeatureRepair:
    cells, lengths = _deserialize_cells(entry["cells"])
    samples = _load_counts(name, arrays, lengths.astype(np.intp))
    return FeatureRepair(cells, samples, entry["by_frequency"], target)


def _serialize_step(step: RepairStep, name: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the arrays of `step` to `arrays`, and return its entry of the header."""
    arrays |= {f"{key}_{name}": getattr(step.tree, key) for key in _TREE_ARRAYS}
    return _serialize_feature(step.repair, name, arrays) | {
        "feature": step.feature_index,
        "imputation": _serialize_cells(step.imputed_cells, step.imputation_probabilities),
    }


def _deserialize_step(entry: dict[str, Any], name: str, arrays: Mapping[str, Any]) -> RepairStep:
    return RepairStep(
        entry["feature"],
        PartitionTree(**{key: arrays[f"{key}_{name}"] for key in _TREE_ARRAYS}),
        _deserialize_feature(entry, name, arrays, STEP_TARGET),
        *_deserialize_cells(entry["imputation"]),
    )


def _deserialize_repair(header: dict[str, Any], arrays: Mapping[str, Any]) -> Repair:
    ties = header["settings"]["ties"]
    if "steps" in header:
        steps = [
            _deserialize_step(entry, f"step_{index}", arrays)
            for index, entry in enumerate(header["steps"])
        ]
        pooled_counts = [
            _load_counts(str(index), arrays) for index in range(len(header["features"]))
        ]
        return JointRepair(steps, pooled_counts, ties)
    features = [
        _deserialize_feature(entry, str(index), arrays, "median")
        for index, entry in enumerate(header["features"])
    ]
    return FittedRepair(features, ties)
