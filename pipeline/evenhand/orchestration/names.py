"""The Dagster names of an audit's definitions, and the tags of its runs."""

import dagster as dg

from evenhand.audits.definition import AuditDefinition

# The export for which a run was requested, by path and by hash.
INPUT_TAG = "evenhand/input"
INPUT_SHA256_TAG = "evenhand/input_sha256"
# Present if the caller gave the snapshot's date, which the configured `input` may not show.
DATED_TAG = "evenhand/dated"


def get_asset_key(audit: AuditDefinition, asset_name: str) -> dg.AssetKey:
    return dg.AssetKey([audit.config.name, asset_name])


def get_job_name(audit: AuditDefinition) -> str:
    return f"{audit.identifier}_audit"


def get_resource_key(audit: AuditDefinition) -> str:
    return f"evenhand_{audit.identifier}"


def get_io_manager_key(audit: AuditDefinition) -> str:
    return f"evenhand_{audit.identifier}_io_manager"


def get_partitions_name(audit: AuditDefinition) -> str:
    return f"{audit.identifier}_snapshots"


def build_partitions(audit: AuditDefinition) -> dg.DynamicPartitionsDefinition:
    """Return the audit's partitions: one for each snapshot, with its ISO date as the key."""
    return dg.DynamicPartitionsDefinition(name=get_partitions_name(audit))
