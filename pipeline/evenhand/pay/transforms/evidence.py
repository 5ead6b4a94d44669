"""The `evidence` transform: which gaps and costs exceed what chance would give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.engine import compute_method_costs, fit_method
from evenhand.core.statistics.permutation_test import run_permutation_test
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.tables import ParquetTable, convert_to_numpy
from evenhand.pay.config import FACTOR_METHODS, MethodName, PayAuditConfig
from evenhand.pay.schemas import MethodCostsModel
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.categories import build_categories_table
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.methods import build_comparison_policy, build_method, build_policy
from evenhand.pay.transforms.targets import PooledTargets


@dataclass(frozen=True, kw_only=True)
class Evidence(StepOutput):
    categories: ParquetTable
    method_costs: ParquetTable


def compute_evidence(
    checked_records: CheckedRecords,
    gap_parts: GapParts,
    pooled_targets: PooledTargets,
    adjustments: Adjustments,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> Evidence:
    """Test each category's gap and the total cost, and price the other methods."""
    categories = build_categories_table(
        checked_records, gap_parts, pooled_targets, adjustments, backend
    )
    dataset = checked_records.get_dataset(backend, gap_parts.factor_model)
    own_name = config.method.name
    names: list[MethodName] = [own_name, "pooled", "envelope"]
    if config.method.direction == "up":
        names += FACTOR_METHODS
    plans = {
        name: (build_method(config, checked_records, name), build_comparison_policy(config, name))
        for name in names
    }
    plans[own_name] = plans[own_name][0], build_policy(config, checked_records)
    parameters = pooled_targets.parameters
    if parameters is None and "calibrated" in plans:
        parameters = fit_method(dataset, plans["calibrated"][0])
    method_costs = compute_method_costs(dataset, list(plans.values()), parameters)
    costs: dict[MethodName, dict[str, Any]] = {}
    for (name, plan), cost in zip(plans.items(), method_costs, strict=True):
        is_own = name == own_name
        row = costs[name] = {"method": name, "own": is_own, "people_raised": cost.raised_count}
        row["cost"] = row["unbudgeted_cost"] = round_amount(cost.total)
        if is_own:
            row |= {key: adjustments.headline[key] for key in ("cost", "people_raised")}
            if checked_records.budget is None and checked_records.overrides is None:
                row["unbudgeted_cost"] = row["cost"]  # equal but for the order of summation
        if is_own or name == "pooled":
            test = run_permutation_test(
                dataset, *plan, cost.pool_costs, config.shuffles, config.seed
            )
            row |= {"chance_cost": test.mean, "chance_low": test.low, "chance_high": test.high}
            row |= {"p_value": test.p_value, "shuffles": test.shuffles}
    own = costs[own_name]
    return Evidence(
        categories=categories,
        method_costs=backend.create_table_from_rows(MethodCostsModel, list(costs.values())),
        headline={
            **{f"{x}_cost": costs.get(x, {}).get("cost") for x in ("pooled", *FACTOR_METHODS)},
            "pooled_chance_cost": costs["pooled"]["chance_cost"],
            "chance_cost": own["chance_cost"],
            "unbudgeted_cost": own["unbudgeted_cost"],
        },
        metadata={name: own[name] for name in ("p_value", "shuffles")},
        # Only `pooled` takes targets from other categories' pay.
        warnings=_check_cost_sources(categories) if own_name == "pooled" else {},
    )


def _check_cost_sources(categories: ParquetTable) -> dict[str, str]:
    parts = convert_to_numpy(categories.read_arrow(["gap_part", "pool_part"]))
    if not (count := np.count_nonzero(parts["pool_part"] > np.abs(parts["gap_part"]))):
        return {}
    return {
        "cost_comes_from_gaps": f"Categories whose cost is mostly `pool_part`: {count:,}. Their "
        "raises come from better paid categories in the pool, not from a gap between the groups."
    }
