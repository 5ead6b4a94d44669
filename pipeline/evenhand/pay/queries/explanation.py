"""`evenhand explain`: the derivation of one person's adjustment, and the Article 7 answer."""

import math
import unicodedata
from collections.abc import Iterator
from typing import Any

import duckdb

from evenhand.errors import SettingsError
from evenhand.pay import terms
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries.answer_text import format_worker_answer
from evenhand.pay.queries.article7 import AnswerBuilder, query_answer_records
from evenhand.pay.queries.category_steps import generate_category_steps
from evenhand.pay.queries.conversion_steps import (
    generate_conversion_steps,
    generate_payroll_steps,
)
from evenhand.pay.queries.raise_steps import generate_pooled_comparison, generate_raise_steps
from evenhand.pay.queries.records import AdjustmentRecord, ExplanationStep, fetch_adjustment_records
from evenhand.pay.queries.run_config import load_pay_config
from evenhand.pay.queries.target_steps import generate_target_steps
from evenhand.pay.queries.threshold_steps import generate_threshold_steps
from evenhand.pay.unit_labels import format_run_unit
from evenhand.reporting.formatting import format_category, format_percent
from evenhand.reporting.terminal_text import (
    format_compact,
    format_decimal,
    format_run_label,
    format_table_lines,
    join_lines,
)
from evenhand.storage.database import fetch_records
from evenhand.storage.runs import Run

CONFIDENTIAL_NOTICE = "CONFIDENTIAL: for the analyst. This part can reveal other people's pay."
WORKER_ANSWER_SEPARATOR = "-------- Only what follows may be handed to the worker --------"

_MAX_LISTED_DUPLICATES = 5


def explain_adjustment(run: Run, person_id: str, *, worker_only: bool = False) -> str:
    """Return the derivation followed by the Article 7 answer, or only the answer."""
    config = load_pay_config(run)
    with run.connect() as database:
        person = _find_person(database, run, config, person_id)
        builder = AnswerBuilder(run, config, {person["category"]: person["cells"]})
        answer = format_worker_answer(builder.build_answer(person))
        if worker_only:
            return join_lines(answer)
        [record] = [
            record
            for record in fetch_adjustment_records(database, person["id"])
            if record.row_number == person["row_number"]
        ]
        derivation = _generate_derivation(database, run, config, record, person["category_label"])
        return join_lines([*derivation, "", WORKER_ANSWER_SEPARATOR, "", *answer])


def _find_person(
    database: duckdb.DuckDBPyConnection, run: Run, config: PayAuditConfig, raw_id: str
) -> dict[str, Any]:
    """Return the answer record of the one person with `raw_id`, or raise `SettingsError`."""
    person_id = unicodedata.normalize("NFC", raw_id.strip())
    result = query_answer_records(database, run, person_id)
    if rows := result.fetchall():
        person = dict(zip(result.columns, rows[0], strict=True))
        if person["record_count"] == 1:
            return person
        candidates = fetch_adjustment_records(database, person_id)
        reasons = "; ".join(
            f"row {record.row_number}: {record.reason}"
            for record in candidates[:_MAX_LISTED_DUPLICATES]
        )
        raise SettingsError(
            f"{len(candidates):,} rows of run {format_run_label(run)} have the id {person_id!r}. "
            f"All were set aside, and none has a raise ({reasons}). Make the ids unique "
            "or set `duplicate_ids: combine`, and rerun the audit."
        )
    similar_ids = database.execute(
        "SELECT DISTINCT id FROM adjustments WHERE ltrim(lower(id), '0') = ltrim(lower(?), '0') "
        "ORDER BY id LIMIT 3",
        [person_id],
    ).fetchall()
    if not config.columns.id:
        row_count = run.headline["rows_read"]
        remedy = f"`columns.id` is not set, so specify a row number from 1 to {row_count}."
    elif similar_ids:
        suggestions = " or ".join(repr(similar_id) for (similar_id,) in similar_ids)
        remedy = f"Ids are text: did you mean {suggestions}?"
    else:
        remedy = f"Specify a value of the column {config.columns.id!r}."
    raise SettingsError(f"No row of run {format_run_label(run)} has the id {person_id!r}. {remedy}")


def _generate_derivation(
    database: duckdb.DuckDBPyConnection,
    run: Run,
    config: PayAuditConfig,
    record: AdjustmentRecord,
    category_label: str | None,
) -> Iterator[str]:
    row_numbers = ", ".join(str(row.row_number) for row in record.get_rows())
    attributes = {
        "Person": f"{record.id} (data row{'s' if record.assignments else ''} {row_numbers})",
        "Run": format_run_label(run),
        terms.GROUP: record.group_name,
        terms.CATEGORY: format_category(record.category, category_label),
        "Pool": record.pool,
        "Method": config.method.name,
        "Status": f"{terms.STATUS_LABELS[record.status]} ({record.status})",
    }
    rows = [(label, text) for label, text in attributes.items() if text]
    yield from (CONFIDENTIAL_NOTICE, "", *format_table_lines(rows, label_column_count=2))
    yield from ("", _describe_adjustment(record, format_run_unit(run)))
    for number, step in enumerate(_generate_steps(database, run, config, record), 1):
        yield from ("", f"{number}. {step.heading}", *(f"   {line}" for line in step.lines))


def _describe_adjustment(record: AdjustmentRecord, unit: str) -> str:
    if math.isnan(record.value):
        return "No raise."
    pay = format_decimal(record.value)
    if not record.adjustment:
        return f"No raise: basic pay stays at {pay} {unit}."
    percentage = f" ({format_percent(record.relative_adjustment)})" if record.value > 0 else ""
    change = "A raise" if record.adjustment > 0 else "An adjustment"
    return (
        f"{change} of {format_decimal(record.adjustment, 6)}{percentage} takes basic pay "
        f"from {pay} to {format_decimal(record.adjusted_value, 6)} {unit}."
    )


def _generate_steps(
    database: duckdb.DuckDBPyConnection, run: Run, config: PayAuditConfig, record: AdjustmentRecord
) -> Iterator[ExplanationStep]:
    if record.status == "set_aside":
        yield _explain_exclusion(database, record)
        yield from generate_raise_steps(database, run, config, record)
        return
    yield from generate_conversion_steps(record, config, run.headline.get("currency"))
    [category] = fetch_records(database, "FROM categories WHERE category = ?", record.category)
    yield from generate_category_steps(record, category, config)
    if record.status == "outlier":
        yield _explain_outlier(database, record, config)
    elif config.method.name == "threshold" and not math.isnan(record.target):
        yield from generate_threshold_steps(
            database, record, category, config, run.headline["max_gap"]
        )
    else:
        yield from generate_target_steps(database, record, config)
    yield from generate_raise_steps(database, run, config, record)
    yield from generate_payroll_steps(record)
    yield from generate_pooled_comparison(record, config)


def _explain_exclusion(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord
) -> ExplanationStep:
    lines = [f"The row took no part in the comparison: {record.reason}."]
    query = "FROM problems WHERE row_number = ? AND severity = 'set_aside'"
    for problem in fetch_records(database, query, record.row_number):
        location = f"Line {problem['line']}, column {problem['column_name']!r}"
        lines.append(f"{location}: {problem['reason']}. {problem['remedy'] or ''}")
    predicate = "still counts" if record.counted else "does not count"
    lines.append(f"The person {predicate} in the whole-employer figures.")
    return ExplanationStep("Set aside", lines)


def _explain_outlier(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord, config: PayAuditConfig
) -> ExplanationStep:
    [(category_median, group_median, group_size)] = database.execute(
        "SELECT median(value / fte), median(value / fte) FILTER (group_name = $2), "
        "count(*) FILTER (group_name = $2) "
        "FROM adjustments WHERE counted AND category = $1 AND status != 'set_aside'",
        [record.category, record.group_name],
    ).fetchall()
    min_evidence, ratio = config.method.min_evidence, config.method.outlier_ratio or math.inf
    median = category_median if group_size < min_evidence else group_median
    median_text, ratio_text = format_decimal(median), format_compact(ratio)
    direction = "below" if record.full_time_pay < median else "above"
    lines = [
        f"The group has fewer than {min_evidence} people here, so the whole category's median pay "
        f"counts: {median_text}."
        if group_size < min_evidence
        else f"The median pay of {record.group_name} in this category is {median_text}.",
        f"lower limit = {median_text} / {ratio_text} = {format_decimal(median / ratio)}",
        f"upper limit = {median_text} × {ratio_text} = {format_decimal(median * ratio)}",
        f"{format_decimal(record.full_time_pay)} is {direction} that range (outlier_ratio). Check "
        "for part-year or hourly pay.",
        "The method gives it no target and no raise, but it counts in the gaps and averages.",
    ]
    return ExplanationStep("Outlier", lines)
