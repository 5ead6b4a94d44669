"""A worker's Article 7 answer as text for a terminal."""

from collections.abc import Iterator
from textwrap import wrap

from evenhand.pay import terms
from evenhand.pay.queries.article7 import WorkerAnswer
from evenhand.pay.unit_labels import format_pay_unit
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_category
from evenhand.reporting.terminal_text import format_compact, format_decimal, format_table_lines

_LINE_WIDTH = 88
_DATE_LABELS = {True: "Pay as of", False: "Audited on", None: "Date"}
_COMPONENT_LABELS = {
    "basic": terms.BASIC_PAY,
    "variable": terms.VARIABLE_PAY,
    "total": terms.TOTAL_PAY,
    "pay": "Pay",
    "hourly": "Per hour",
}
_NOTE_TEXTS = {
    "no_category": "The payroll data gives no category of workers to compare your pay with.",
    "withheld": "Current averages are not given: so few people in your category differ from "
    "another audit that comparing the two could reveal somebody's pay. {earlier_averages}Your "
    "workers' representatives or the equality body can advise you.",
    "small_group": "An average is not shown where the group is so small that it could reveal "
    "somebody's pay (the minimum is {audit.min_cell_size} people). Your workers' "
    "representatives, the labour inspectorate or the equality body can advise you.",
    "total_only": "So few people get variable pay that only the total is shown.",
    "missing_hours": "Hours are missing for some people, so an hourly average is not shown.",
    "no_pay": "The payroll data gives no usable pay or working time for you.",
    "not_full_time": "You work {percentage}% of full time, for {total_as_paid} in all.",
    "other_currency": "Your pay is converted at 1 {worker.currency} = {rate} {audit.currency}.",
}


def format_worker_answer(answer: WorkerAnswer) -> Iterator[str]:
    """Yield the lines of `answer`."""
    audit, worker = answer.audit, answer.worker
    yield "Your pay, and the average pay for equal work"
    if audit.is_by_sex:
        yield "Information under Article 7 of Directive (EU) 2023/970"
    category = format_category(worker.category, worker.category_label)
    attributes = [
        ["Worker", worker.id],
        [terms.CATEGORY, category or "none on record"],
        [_DATE_LABELS[audit.is_dated], audit.date.isoformat()],
    ]
    yield from ("", *format_table_lines(attributes, label_column_count=2), "")

    rows = [
        [
            _COMPONENT_LABELS[row.component],
            _format_amount(row.own, "unknown"),
            *(_format_amount(average, SUPPRESSED_TEXT) for average in row.averages),
        ]
        for row in answer.rows
    ]
    header = ["", "You", *(f"Average, {name}" for name in answer.groups)]
    yield from (*format_table_lines([header, *rows]), "")
    for paragraph in _generate_paragraphs(answer):
        yield from wrap(paragraph, _LINE_WIDTH)


def _format_amount(amount: float | None, missing_text: str) -> str:
    return missing_text if amount is None else format_decimal(amount, 2)


def _generate_paragraphs(answer: WorkerAnswer) -> Iterator[str]:
    audit, worker = answer.audit, answer.worker
    unit = format_pay_unit(audit.pay_period, audit.currency)
    unit_note = f"Amounts are {'in ' if audit.currency else ''}{unit}"
    unit_note += ", converted to full time." if audit.is_full_time else ", as paid."
    if answer.groups:
        unit_note += " An average is the mean over everybody of that "
        unit_note += f"{'sex' if audit.is_by_sex else 'group'} in your category."
    yield unit_note
    earlier_averages = ""
    if answer.averages_date:
        earlier_averages = (
            f"The averages above are as of {answer.averages_date}, and leave out any later change "
            "in pay. "
        )
    for note in answer.notes:
        yield _NOTE_TEXTS[note].format(
            earlier_averages=earlier_averages,
            audit=audit,
            worker=worker,
            rate=format_compact(worker.exchange_rate, 9),
            percentage=format_compact(100 * (worker.fte or 0), 2),
            total_as_paid=_format_amount(worker.total_as_paid, "unknown"),
        )
