"""Runs each configured filing for each of its entities."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable, convert_to_numpy
from evenhand.ingestion.findings import Finding
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.interface import Filing, Indicator, UnmetRequirement
from evenhand.pay.filings.payroll import FilingPayroll, Staff
from evenhand.pay.validation.numbers import CHECK

_MAX_LISTED_ENTITIES = 10

type IndicatorRow = dict[str, Any]


def evaluate_filings(
    raw_records: RawRecords, records: ParquetTable, snapshot_date: date, config: PayAuditConfig
) -> tuple[list[IndicatorRow], list[Finding]]:
    """Return the rows of `indicators` and the findings. `records` are the checked records."""
    columns = convert_to_numpy(records.read_arrow(["counted", "primary_row_index"]))
    is_counted = columns["counted"][columns.get("primary_row_index", slice(None))]
    staff = Staff.read(raw_records, is_counted, config)
    rows: list[IndicatorRow] = []
    findings: list[Finding] = []
    for key, filing in config.filings.get_filings().items():
        filing_findings = list(_validate_scope(filing, staff))
        if not filing_findings:
            row_mask = staff.is_included
            if staff.entities and filing.entities:
                is_listed = staff.entities.match_rows(filing.entities)
                row_mask = row_mask & (is_listed | (staff.entities.codes < 0))
            payroll = FilingPayroll(staff, row_mask, raw_records, snapshot_date, config)
            filing_rows, filing_findings = _evaluate_filing(filing, staff, payroll)
            rows += filing_rows
        prefix = f"`filings.{key}`: "
        findings += [
            replace(x, kind=prefix + x.kind, detail=x.detail and prefix + x.detail)
            for x in filing_findings
        ]
    return rows, findings


def _validate_scope(filing: Filing, staff: Staff) -> Iterator[Finding]:
    if len(np.unique(staff.is_female[staff.is_included & staff.is_counted])) < 2:
        kind = "the filing needs groups named women and men"
        yield Finding(CHECK, "error", kind, "List their labels under `groups`.")
    if not staff.entities:
        if filing.entities:
            kind = "`entities` needs `columns.entity`"
            yield Finding(CHECK, "error", kind, "Name that column, or remove `entities`.")
        return
    is_present = staff.entities.find_present_labels(staff.is_included)
    for name in filing.entities:
        if not (staff.entities.match_labels([name]) & is_present).any():
            labels = _format_names(staff.entities.labels.filter(is_present).to_pylist())
            yield Finding(
                CHECK,
                "error",
                "an entry of `entities` matches nobody",
                "List the entities as the file has them.",
                detail=f"the entity {name!r} matches nobody. The entities are {labels}",
            )


def _evaluate_filing(
    filing: Filing, staff: Staff, payroll: FilingPayroll
) -> tuple[list[IndicatorRow], list[Finding]]:
    entity_codes = np.zeros(len(staff.person), dtype=np.intp)
    entity_names: list[str | None] = [None]
    if staff.entities:
        entity_codes, entity_names = staff.entities.codes, staff.entities.labels.to_pylist()
        # The readers of `indicators` expect the audit's own rows for each entity in it.
        is_audited = staff.entities.find_present_labels(staff.is_counted)
        payroll.leave_out_rows(
            ~staff.entities.broadcast_to_rows(is_audited),
            payroll.config.columns.entity or "",
            "the entity is absent or has nobody with valid pay, so the row is left out",
            "Fill it in.",
        )
    people = dict(filing.read_people(payroll))
    findings = list(payroll.iter_findings())
    if any(finding.severity == "error" for finding in findings):
        return [], findings
    primary_rows = payroll.find_primary_rows()
    people["is_female"] = staff.is_female[primary_rows]
    valid_people = np.flatnonzero(payroll.find_valid_people())
    if not len(valid_people):
        remedy = "Check that the filing names the right columns."
        return [], [*findings, Finding(CHECK, "error", "nobody has valid data for it", remedy)]

    rows = []
    entities_by_requirement: dict[UnmetRequirement, list[str | None]] = defaultdict(list)
    for code, members in pd.Series(valid_people).groupby(entity_codes[primary_rows[valid_people]]):
        entity, indices = entity_names[code], members.to_numpy()
        for result in filing.compute_indicators({k: x[indices] for k, x in people.items()}):
            if isinstance(result, Indicator):
                value = None if np.isnan(result.value) else float(result.value)
                rows.append(
                    result._asdict() | {"value": value, "stage": "before", "entity": entity}
                )
            else:
                entities_by_requirement[result].append(entity)
    for requirement, entities in entities_by_requirement.items():
        kind = f"{'an entity' if staff.entities else 'the employer'} {requirement.text}"
        detail = f"{kind}: {_format_names(entities)}" if staff.entities else None
        findings.append(Finding(CHECK, "warning", kind, requirement.remedy, detail=detail))
    return rows, findings


def _format_names(names: list[str | None]) -> str:
    omitted_count = len(names) - _MAX_LISTED_ENTITIES
    listed = ", ".join(map(repr, names[:_MAX_LISTED_ENTITIES]))
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
