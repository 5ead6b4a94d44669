"""The unit that follows an amount of pay in text."""

from collections.abc import Mapping
from typing import Any

from evenhand.pay import terms
from evenhand.storage.runs import Run


def format_pay_unit(period: str, currency: str | None) -> str:
    """Return a unit such as `EUR per year`, or `per year` if the currency is unknown."""
    return f"{currency} per {period}" if currency else f"per {period}"


def format_cost_heading(run_record: Mapping[str, Any]) -> str:
    """Return a heading such as `Cost in EUR per year`, or `Cost per year` without a currency."""
    currency = run_record.get("currency")
    unit = format_pay_unit(run_record["pay_period"], currency)
    return f"{terms.COST} in {unit}" if currency else f"{terms.COST} {unit}"


def format_run_unit(run: Run) -> str:
    """Return the unit of the amounts of a published `run`."""
    return format_pay_unit(run.headline["pay_period"], run.headline.get("currency"))
