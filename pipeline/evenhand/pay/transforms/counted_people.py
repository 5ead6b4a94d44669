"""The narrow table from which the employer's and the entities' figures are computed."""

import numpy as np
from pandera.dtypes import Int8

from evenhand.core.partitioning import Columns
from evenhand.execution.table_model import TableModel, declare_column
from evenhand.pay.config import PayAuditConfig


class CountedPeopleModel(TableModel):
    """One row for each counted person. Amounts are full-time, before or after the raise."""

    group_index: Int8 = declare_column("The group: 0 is A and 1 is B.", nullable=False, ge=0)
    entity_index: int | None = declare_column("The person's entity, or -1.", ge=-1)
    has_hours: bool | None = declare_column("Whether the person has an hourly pay.")
    basic_before: float = declare_column("Basic pay.")
    basic_after: float = declare_column("Basic pay with the raise.")
    variable: float | None = declare_column("Variable pay.")
    total_before: float | None = declare_column("basic_before + variable.")
    total_after: float | None = declare_column("basic_after + variable.")

    class Config:
        name = "counted_people"


def select_counted_people(rows: Columns, config: PayAuditConfig) -> Columns:
    """Return the columns of `CountedPeopleModel`. `rows` are records with their `adjustment`."""
    value, fte = rows["value"], rows.get("fte", 1.0)
    people: Columns = {name: rows[name] for name in ("group_index", "entity_index") if name in rows}
    people |= {"basic_before": value / fte, "basic_after": (value + rows["adjustment"]) / fte}
    if "variable" in rows:
        variable = people["variable"] = rows["variable"] / fte
        people |= {f"total_{x}": people[f"basic_{x}"] + variable for x in ("before", "after")}
    if "hours" in rows:
        people["has_hours"] = ~np.isnan(rows["hours"]) | (config.pay_period == "hour")
    return {name: column[rows["counted"]] for name, column in people.items()}
