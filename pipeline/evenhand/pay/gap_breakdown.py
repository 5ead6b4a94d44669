"""The employer's mean gap as a sum of parts, each a fraction of group B's mean total pay.

A pay column's part is the difference between the groups' means. Within basic pay, a factor's part
and the unexplained part are the regression's log gaps times the logarithmic mean of the groups'
basic pay, since B - A = logmean(A, B) * (ln B - ln A). The job mix is the remainder.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Literal

from evenhand.pay import terms
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import format_column_name

_ROUNDING_STEP = 0.001
_ZERO_LOG_GAP = 1e-9


@dataclass(frozen=True)
class GapPart:
    kind: Literal["job_mix", "factor", "unexplained", "basic", "variable"]
    label: str
    gap: float

    @property
    def name(self) -> str:
        """`label` as it stands inside a sentence."""
        return (
            self.label.lower()
            if self.label in (terms.BASIC_PAY, terms.VARIABLE_PAY)
            else self.label
        )


def compute_gap_breakdown(
    context: ReportContext, split_basic_pay: bool = True, split_variable_pay: bool = True
) -> list[GapPart]:
    """Return the parts of basic pay, then one for each variable pay column in its order.

    Without `split_variable_pay`, the parts of basic pay sum to the gap in basic pay, and variable
    pay has the rest. Return no parts if a mean is not positive, or without `pay_components`.
    """
    if not (components := read_pay_components(context)):
        return []
    means = [[row["mean_amount"] for row in pair] for pair in components]
    (basic_a, basic_b), (total_a, total_b) = means[0], map(sum, zip(*means, strict=True))
    if min(basic_a, basic_b, total_b) <= 0:
        return []
    denominator = total_b if split_variable_pay else basic_b
    basic_gap = (basic_b - basic_a) / denominator
    variable_parts = [
        GapPart("variable", format_column_name(row["column_name"]), (mean_b - mean_a) / total_b)
        for (row, _), (mean_a, mean_b) in zip(components[1:], means[1:], strict=True)
    ]
    if not split_variable_pay:
        rest = (total_b - total_a) / total_b - basic_gap
        variable_parts = [GapPart("variable", terms.VARIABLE_PAY, rest)]
    log_gaps = {row["part"]: row["log_gap"] for row in context.read_table("gap_parts")}
    if not split_basic_pay or not log_gaps or None in log_gaps.values():
        return [GapPart("basic", terms.BASIC_PAY, basic_gap), *variable_parts]
    difference = basic_b - basic_a
    scale = (difference / math.log1p(difference / basic_a) if difference else basic_b) / denominator
    factor_parts = [
        GapPart("factor", format_column_name(row["factor"]), row["log_gap"] * scale)
        for row in context.read_table("factor_effects")
    ]
    remainder = basic_gap - sum(part.gap for part in factor_parts)
    # If every category has the same mix of groups, the job mix is 0 and the rest is unexplained.
    has_job_mix = abs(log_gaps["between_categories"]) > _ZERO_LOG_GAP
    unexplained = log_gaps["unexplained"] * scale if has_job_mix else remainder
    return [
        GapPart("job_mix", terms.JOB_MIX, remainder - unexplained),
        *factor_parts,
        GapPart("unexplained", terms.UNEXPLAINED_GAP, unexplained),
        *variable_parts,
    ]


def read_pay_components(context: ReportContext) -> list[tuple[Row, ...]]:
    """Return the rows of groups A and B for each pay column, starting with basic pay."""
    return list(batched(context.read_table("pay_components"), 2, strict=True))


def merge_parts(parts: Sequence[GapPart], merged: Sequence[GapPart], label: str) -> list[GapPart]:
    """Replace the `merged` parts, all of one kind, by their sum, after the rest of that kind."""
    if not merged:
        return list(parts)
    total = GapPart(merged[0].kind, label, sum(part.gap for part in merged))
    end = 1 + max(index for index, part in enumerate(parts) if part.kind == total.kind)
    return [*(part for part in parts[:end] if part not in merged), total, *parts[end:]]


def round_parts(parts: Sequence[GapPart]) -> list[GapPart]:
    """Round to a tenth of a point by largest remainder, so that the sum is the rounded total."""
    scaled = [part.gap / _ROUNDING_STEP for part in parts]
    steps = [math.floor(value) for value in scaled]
    by_remainder = sorted(range(len(parts)), key=lambda index: steps[index] - scaled[index])
    for index in by_remainder[: round(sum(scaled)) - sum(steps)]:
        steps[index] += 1
    return [
        replace(part, gap=step * _ROUNDING_STEP) for part, step in zip(parts, steps, strict=True)
    ]


def iter_labelled_parts(parts: Sequence[GapPart]) -> Iterator[tuple[str, GapPart]]:
    """Yield each part with a label that also names its kind, for a list without headings."""
    prefixes = {"factor": "Factor: ", "variable": f"{terms.VARIABLE_PAY}: "}
    for part in parts:
        is_total = part.label == terms.VARIABLE_PAY
        yield ("" if is_total else prefixes.get(part.kind, "")) + part.label, part
