"""The cost of a run alone, for `diff`, which needs none of the tables of `adjustments`."""

from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.transforms import SQL_DIRECTORY
from evenhand.pay.transforms.adjustments import apply_policy
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.targets import LocalTargets, PooledTargets


def compute_cost(
    checked_records: CheckedRecords,
    local_targets: LocalTargets,
    pooled_targets: PooledTargets,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> StepOutput:
    """Return an output whose headline has only `cost`."""
    computed, _ = apply_policy(checked_records, local_targets, pooled_targets, config, backend)
    tables = {"computed": computed, "overrides": checked_records.override_rows}
    [headline] = backend.fetch_rows(SQL_DIRECTORY / "cost.sql", tables)
    return StepOutput(headline=headline)
