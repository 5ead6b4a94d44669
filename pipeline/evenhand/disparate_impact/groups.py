"""Which rows have a group, and which group is the reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from evenhand.core.repair.group_cells import LABEL_SEPARATOR, GroupCells
from evenhand.core.segments import BoolArray
from evenhand.disparate_impact.estimators.columns import GroupingColumn, format_labels
from evenhand.disparate_impact.estimators.layout import encode_joint_labels
from evenhand.errors import DataError
from evenhand.ingestion.labels import EncodedColumn, fold_case, normalize_text

# "NA", "None" and "Other" are absent: each is a real answer to some question.
_UNKNOWN_LABEL_PATTERN = (
    r"\b(unknown|un(disclosed|specified|declared|reported|answered)|decline[ds]?|refused)\b"
    r"|\bnot (known|provided|specified|stated|disclosed|declared|given|available|applicable"
    r"|reported|recorded|answered|collected)\b"
    r"|\b(prefers?|preferred|choose|chose|rather) not\b|(\bnot|n['’]t) (wish|want) to\b"
    r"|^(\?|missing|withheld|no (answer|response|data))$"
)


def find_unknown_rows(column: pd.Series, ignore_groups: Sequence[Any]) -> BoolArray:
    """Return the rows whose value is missing, a label such as Unknown, or in `ignore_groups`."""
    encoded = EncodedColumn.from_series(column)
    words = pc.replace_substring_regex(fold_case(encoded.labels), r"[\s_-]+", " ")
    is_unknown = np.asarray(pc.match_substring_regex(words, _UNKNOWN_LABEL_PATTERN))
    is_ignored = encoded.match_labels(_format_values(ignore_groups))
    return encoded.broadcast_to_rows(is_unknown | is_ignored, absent=True)


def find_grouped_rows(
    frame: pd.DataFrame, attributes: Sequence[GroupingColumn], ignore_groups: Sequence[Any]
) -> BoolArray:
    """Return the rows for which every one of `attributes` is known."""
    unknown_masks = [find_unknown_rows(frame[item.column], ignore_groups) for item in attributes]
    return np.logical_not(np.any(unknown_masks, axis=0))


@dataclass(frozen=True)
class Grouping:
    """The groups that one or more protected columns form, in each stratum."""

    attribute: str
    cells: GroupCells
    group_names: Sequence[str]
    stratum_names: Sequence[str]

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        protected: Sequence[GroupingColumn],
        within: Sequence[GroupingColumn],
        reference_labels: Mapping[Any, Any],
        min_group_size: int,
        ignore_groups: Sequence[Any] = (),
    ) -> Grouping:
        """Encode `frame`. A row with an unknown value of `protected` is in no cell.

        The reference is the most favoured group unless `reference_labels` has every column.
        """
        has_group = find_grouped_rows(frame, protected, ignore_groups)
        grouped_rows = frame.loc[has_group, [item.column for item in protected]]
        groups, strata = (
            encode_joint_labels(grouped_rows, protected),
            encode_joint_labels(frame, within),
        )
        attribute = LABEL_SEPARATOR.join(str(item.column) for item in protected)
        reference_group = None
        if all(item.column in reference_labels for item in protected):
            labels = _format_values([reference_labels[item.column] for item in protected])
            is_reference = np.all(
                [
                    item.encode_labels(grouped_rows).match_rows([label])
                    for item, label in zip(protected, labels, strict=True)
                ],
                axis=0,
            )
            if (row_count := np.count_nonzero(is_reference)) < min_group_size:
                raise DataError(
                    f"`reference_group` {LABEL_SEPARATOR.join(labels)!r} has {row_count} row(s), "
                    f"fewer than min_group_size={min_group_size}. The groups of {attribute!r} "
                    f"are {format_labels(groups.labels[:13].to_pylist())}. Name one of them."
                )
            reference_group = int(groups.codes[is_reference][0])
        group_codes = np.full(len(frame), -1)
        group_codes[has_group] = groups.codes
        cells = GroupCells.from_rows(
            group_codes, strata.codes if within else None, min_group_size, reference_group
        )
        return cls(attribute, cells, groups.labels.to_pylist(), strata.labels.to_pylist())

    def drop_rows(self) -> Grouping:
        """Return the cells and their sizes without any individual's cell, to be stored or sent."""
        return replace(self, cells=self.cells.select_rows(np.empty(0, dtype=np.intp)))

    @property
    def headcount(self) -> int:
        return int(self.cells.sizes[self.cells.is_overall].sum())

    @property
    def min_compared_size(self) -> int:
        """The headcount of the smallest compared cell, or of all rows if there is none."""
        return int(self.cells.sizes[self.cells.is_compared].min(initial=self.headcount))

    @property
    def compared_group_count(self) -> int:
        return int(np.count_nonzero(self.cells.is_compared & self.cells.is_overall))


def list_attribute_sets(protected: Sequence[GroupingColumn]) -> list[Sequence[GroupingColumn]]:
    """Return each of `protected` alone and, if there are several, their intersection."""
    return [*([item] for item in protected), *([protected] if len(protected) > 1 else [])]


def _format_values(values: Sequence[Any]) -> list[str]:
    labels: list[str] = normalize_text(pd.Series(values, dtype=object)).fill_null("").to_pylist()
    return labels
