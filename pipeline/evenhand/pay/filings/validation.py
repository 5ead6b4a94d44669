"""Validation of the columns that the configured filings read."""

from datetime import date

from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.evaluation import evaluate_filings


def validate_filing_inputs(
    raw_records: RawRecords, records: ParquetTable, snapshot_date: date, config: PayAuditConfig
) -> list[Finding]:
    if not config.filings.get_filings():
        return []
    _, findings = evaluate_filings(raw_records, records, snapshot_date, config)
    return findings
