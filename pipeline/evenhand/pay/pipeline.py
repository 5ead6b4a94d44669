"""The transforms of a pay audit, by the name of the asset that calls each."""

from dataclasses import replace

from evenhand.execution.pipeline import Pipeline
from evenhand.execution.raw_records import read_raw_records
from evenhand.pay.compliance.transform import assess_compliance
from evenhand.pay.report.document import build_pay_document
from evenhand.pay.transforms.adjustments import compute_adjustments
from evenhand.pay.transforms.checked_records import check_records
from evenhand.pay.transforms.cost import compute_cost
from evenhand.pay.transforms.evidence import compute_evidence
from evenhand.pay.transforms.gap_parts import compute_gap_parts
from evenhand.pay.transforms.reporting_tables import build_reporting_tables
from evenhand.pay.transforms.targets import compute_local_targets, compute_pooled_targets

PIPELINE = Pipeline(
    {
        "raw_records": read_raw_records,
        "checked_records": check_records,
        "gap_parts": compute_gap_parts,
        "local_targets": compute_local_targets,
        "pooled_targets": compute_pooled_targets,
        "adjustments": compute_adjustments,
        "evidence": compute_evidence,
        "compliance": assess_compliance,
        "reporting_tables": build_reporting_tables,
    },
    build_pay_document,
)
# For `diff`, which runs it only up to `adjustments`.
COST_PIPELINE = replace(PIPELINE, transforms={**PIPELINE.transforms, "adjustments": compute_cost})
