"""The configured filings, as rows of `indicators`."""

from datetime import date

from evenhand.execution.backends import ParquetBackend
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.evaluation import evaluate_filings
from evenhand.pay.schemas import IndicatorsModel
from evenhand.pay.transforms.checked_records import CheckedRecords


def compute_filings(
    raw_records: RawRecords,
    checked_records: CheckedRecords,
    snapshot_date: date,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> ParquetTable | None:
    """Return the filings' indicators. They describe pay as it is, so their stage is `before`."""
    if not config.filings.get_filings():
        return None
    rows, _ = backend.run_task(
        evaluate_filings, raw_records, checked_records.records, snapshot_date, config
    )
    return backend.create_table_from_rows(IndicatorsModel, rows)
