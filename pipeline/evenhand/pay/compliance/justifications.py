"""Validation of the justifications, job values and leave, before any raise is computed."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from evenhand.core.segments import BoolArray
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding
from evenhand.pay.compliance.job_values import read_job_values
from evenhand.pay.compliance.justifications_file import parse_justifications
from evenhand.pay.compliance.leave import validate_leave
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.statutory_groups import are_women_and_men


def validate_compliance_inputs(
    raw_records: RawRecords,
    records: ParquetTable,
    category_labels: ParquetTable,
    group_names: Sequence[str],
    config: PayAuditConfig,
) -> tuple[BoolArray | None, list[Finding]]:
    """Return a mask of the justified categories, or None, and the findings in these inputs."""
    labels, findings = category_labels.read_arrow(["category"]).column(0).combine_chunks(), []
    if are_women_and_men(*group_names[:2]):
        if config.has_job_values:
            findings += read_job_values(raw_records, records, labels, config)[1]
        if config.leave:
            counted = np.asarray(records.read_arrow(["counted"]).column(0))
            findings += validate_leave(raw_records, counted, config.leave)
    elif config.has_job_values or config.leave:
        kind = "job values and `leave` are unused, because the groups are not women and men"
        remedy = "Name the first two groups women and men under `groups`, or remove the settings."
        findings.append(Finding("group_columns", "warning", kind, remedy))
    if not config.justifications:
        return None, findings
    table = raw_records.read_side_input("justifications", config)
    entries, entry_findings = parse_justifications(table, labels)
    justified = entries["category"].filter(entries["reason"].is_valid())
    is_justified = pc.is_in(labels, justified.cast(labels.type))
    return np.asarray(is_justified), findings + entry_findings
