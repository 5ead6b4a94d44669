"""The mean pay by category and sex that a shared page may show.

The assessment and the report's section on equal value use only these means, so that neither gives
by subtraction what the other withholds.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from evenhand.pay.compliance import SQL_DIRECTORY
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.disclosure import Counts, DisclosurePolicy
from evenhand.reporting.formatting import format_category

MAX_LISTED_CATEGORIES, MAX_LISTED_ENTITIES = 300, 30
_TOTALS_SQL = """
SELECT entity,
    [sum(if(group_name = $1, headcount, 0)), sum(if(group_name = $2, headcount, 0))] AS headcounts,
    [sum(if(group_name = $1, recipient_count, 0)), sum(if(group_name = $2, recipient_count, 0))]
        AS recipient_counts
FROM (
    SELECT entity, group_name, count(*) AS headcount, count(nullif(variable, 0)) AS recipient_count
    FROM adjustments WHERE counted GROUP BY ALL
) GROUP BY entity
"""


@dataclass(frozen=True)
class GroupPay:
    headcount: int
    recipient_count: int
    basic: float
    variable: float
    snapshot: date | None  # the date of the means, if they repeat an earlier run's

    @property
    def total(self) -> float:
        return self.basic + self.variable


@dataclass(frozen=True)
class DisclosedCategory:
    row: Row  # of listed_categories.sql; its gaps are confidential
    groups: Sequence[GroupPay | None]  # women and men; None if absent or withheld
    is_itemized: bool = False  # whether basic and variable pay can be shown beside the total

    @property
    def title(self) -> str:
        """The name and label, without the entity."""
        name, entity = self.row["category"], self.row["entity"]
        return format_category(name.removeprefix(f"{entity} / "), self.row["label"])


def compute_gap(
    groups: Sequence[GroupPay | None], get_pay: Callable[[GroupPay], float] = lambda x: x.total
) -> float | None:
    """Return (men - women) / men, or None unless both means are disclosed for the same date."""
    women, men = groups
    if not (women and men) or women.snapshot != men.snapshot:
        return None
    return round(1 - get_pay(women) / get_pay(men), 12) if get_pay(men) else math.nan


def read_group_pay(
    context: ReportContext, policy: DisclosurePolicy, names: Sequence[str]
) -> Mapping[str, list[GroupPay | None]]:
    """Return, by category, the means that the decisions of `policy` and the minimum size allow."""
    group_pair = context.run_record["group_a"], context.run_record["group_b"]
    member_policy = policy.get_member_policy()
    groups: dict[str, list[GroupPay | None]] = {name: [None, None] for name in names}
    for cell in policy.read_cells("category", names):
        averages = cell["averages"]
        if (
            cell["group_name"] in group_pair
            and averages
            and member_policy.meets_min_size(averages["headcount"])
        ):
            groups[cell["name"]][group_pair.index(cell["group_name"])] = GroupPay(
                averages["headcount"],
                averages["variable_headcount"],
                averages["mean_basic_pay"],
                averages["mean_variable_pay"],
                cell["averages_snapshot"],
            )
    return groups


def read_disclosed_categories(context: ReportContext) -> dict[str | None, list[DisclosedCategory]]:
    """Return at most `MAX_LISTED_CATEGORIES` categories by entity, after disclosure control."""
    policy = context.disclosure.get_member_policy()
    query = (SQL_DIRECTORY / "listed_categories.sql").read_text(encoding="utf-8")
    group_pair = context.run_record["group_a"], context.run_record["group_b"]
    rows = context.fetch_rows(
        query, MAX_LISTED_ENTITIES, policy.min_cell_size, MAX_LISTED_CATEGORIES, *group_pair
    )
    groups = read_group_pay(context, policy, [row["category"] for row in rows])
    categories = [DisclosedCategory(row, groups[row["category"]]) for row in rows]
    totals = context.fetch_rows(_TOTALS_SQL, *group_pair)

    def select_visible(candidates: Sequence[DisclosedCategory], count_key: str) -> set[str]:
        """Return the names that leave no small remainder in an entity or in the employer.

        A repeated mean approximates the current one, so it counts with the current people.
        """
        cells: dict[str | None, dict[str, Counts]] = defaultdict(dict)
        for category in candidates:
            pairs = zip(category.groups, category.row[count_key], strict=True)
            counts = [count if group else 0 for group, count in pairs]
            if policy.is_safe(*counts):
                cells[category.row["entity"]][category.row["category"]] = counts
        visible_cells = {
            name: cells[total["entity"]][name]
            for total in totals
            for name in sorted(
                policy.apply_secondary_suppression(cells[total["entity"]], total[count_key])
            )
        }
        employer_totals = [sum(total[count_key][index] for total in totals) for index in (0, 1)]
        return policy.apply_secondary_suppression(visible_cells, employer_totals)

    visible_names = select_visible(categories, "headcounts")
    itemized_names = select_visible(
        [
            category
            for category in categories
            if category.row["category"] in visible_names
            and policy.is_safe(*(group.recipient_count for group in category.groups if group))
        ],
        "recipient_counts",
    )
    by_entity = defaultdict(list)
    for category in categories:
        name = category.row["category"]
        by_entity[category.row["entity"]].append(
            replace(category, is_itemized=name in itemized_names)
            if name in visible_names
            else replace(category, groups=[None, None])
        )
    return dict(by_entity)
