"""Secondary suppression of the cells of `impact_tests`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evenhand.core.repair.group_cells import LABEL_SEPARATOR
from evenhand.reporting.context import Row
from evenhand.reporting.disclosure import DisclosurePolicy

type CellKey = tuple[str, str | None, str]  # (attribute, stratum, group name)

# A label is quoted in the name of a joint group if it contains the separator.
_LABEL_PATTERN = re.compile(rf'(?:"([^"]*{LABEL_SEPARATOR}.*?)"|(.+?))(?:{LABEL_SEPARATOR}|$)')


class _Sum(NamedTuple):
    parts: list[CellKey]
    totals: list[CellKey]  # the cell that equals the sum, if there is one


def _list_sums(rows: Mapping[CellKey, Row], columns: Sequence[str]) -> list[_Sum]:
    """Return each set of cells whose total a reader can find elsewhere on the page.

    A group's strata add up to its overall cell. Where `columns` are shown alone and as an
    intersection, the joint groups add up to each single group, and those to the stratum's total.
    """
    parts_by_total: dict[tuple[str, CellKey], list[CellKey]] = defaultdict(list)
    for key in rows:
        attribute, stratum, group_name = key
        if stratum is not None:
            parts_by_total["strata", (attribute, None, group_name)].append(key)
        if attribute in columns:
            parts_by_total["groups", (attribute, stratum, "")].append(key)
        elif columns:
            labels = map("".join, _LABEL_PATTERN.findall(group_name))
            for column, label in zip(columns, labels, strict=False):
                parts_by_total["joint groups", (column, stratum, label)].append(key)
    return [
        _Sum(parts, [total] if total in rows else [])
        for (_, total), parts in parts_by_total.items()
    ]


def find_visible_keys(
    rows: Mapping[CellKey, Row], marginal_columns: Sequence[str], disclosure: DisclosurePolicy
) -> list[CellKey]:
    """Suppress the small cells, and others until no sum gives one cell or a small remainder."""
    sums = _list_sums(rows, marginal_columns)
    hidden = {key for key, row in rows.items() if not disclosure.meets_min_size(row["headcount"])}

    def get_suppression_cost(key: CellKey) -> tuple[bool, int]:
        # Suppressing a reference cell suppresses every ratio of its stratum.
        return rows[key]["reference_group"] == rows[key]["group_name"], rows[key]["headcount"]

    hidden_count = None
    while hidden_count != len(hidden):
        hidden_count = len(hidden)
        for parts, totals in sums:
            sizes = [rows[key]["headcount"] for key in (*parts, *totals) if key in hidden]
            if len(sizes) == 1 or not disclosure.is_safe(sum(sizes)):
                candidates = [key for key in parts if key not in hidden] or totals
                hidden.update(sorted(candidates, key=get_suppression_cost)[:1])
    return [key for key in rows if key not in hidden]
