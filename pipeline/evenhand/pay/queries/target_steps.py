"""The explanation steps from a person's percentile to their target, in full-time amounts."""

from collections.abc import Iterator
from dataclasses import replace

import duckdb
import numpy as np

from evenhand.core.envelope import Envelope
from evenhand.core.gap_guard import MAX_TARGET_RATIO
from evenhand.core.quantiles import SortedSamples
from evenhand.core.thresholds import ASSESSMENT_THRESHOLD
from evenhand.pay import terms
from evenhand.pay.config import AdjustmentConfig, MethodConfig
from evenhand.pay.queries.records import AdjustmentRecord, ComparisonPool, ExplanationStep
from evenhand.reporting.formatting import format_headcount, format_percent
from evenhand.reporting.terminal_text import format_compact, format_decimal, format_table_lines

_MAX_LISTED_DONORS = 25


def generate_target_steps(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord, config: AdjustmentConfig
) -> Iterator[ExplanationStep]:
    """Yield the steps for a `record` that is neither an outlier nor set aside.

    A target of the `threshold` method has its steps in `threshold_steps`.
    """
    method = config.method
    pool = ComparisonPool.load(database, record, method.quantiles)
    if method.name != "threshold":
        yield _explain_percentile(record, pool)
    if np.isnan(record.target):
        yield _explain_missing_target(record, pool, method)
    elif method.name == "calibrated":
        yield _explain_calibrated_target(database, record, pool, bool(config.columns.factors))
    elif method.name == "reference":
        yield _explain_reference_target(record, pool, config)
    else:
        yield _explain_local_target(record, pool, method)
        if record.status == "pooled":
            yield _explain_pooled_target(record, pool, method)
            yield _explain_weighted_target(record, pool, method)
        else:
            reason = "The envelope method looks at the category alone"
            if method.name == "pooled":
                reason = "No other category is a donor to this one"
            lines = [f"{reason}, so the local target stands.", _format_target(record)]
            yield ExplanationStep(terms.TARGET_PAY, lines)


def _format_target(record: AdjustmentRecord) -> str:
    return f"target = {format_decimal(record.full_time_target)}"


def _compute_rank(record: AdjustmentRecord, pool: ComparisonPool) -> tuple[float, int]:
    """Return the person's mean rank within their group and category, and that cell's size."""
    cell_size = len(pool.get_sorted_pay(pool.group_index))
    return record.percentile * cell_size + 0.5, cell_size


def _explain_percentile(record: AdjustmentRecord, pool: ComparisonPool) -> ExplanationStep:
    rank, cell_size = _compute_rank(record, pool)
    lines = [
        f"Among {record.group_name} in this category ({format_headcount(cell_size)}), this person "
        f"ranks {format_compact(rank)} from the lowest paid.",
        "People on equal pay share their mean rank, and outliers are left out.",
        f"percentile = ({format_compact(rank)} − 0.5) / {cell_size:,} "
        f"= {format_compact(record.percentile)}",
    ]
    return ExplanationStep("Percentile", lines)


def _explain_missing_target(
    record: AdjustmentRecord, pool: ComparisonPool, method: MethodConfig
) -> ExplanationStep:
    if record.status == "single_group":
        lines = ["Outliers aside, everybody in this category is in one group."]
        return ExplanationStep("No target", lines)
    group_sizes = ", ".join(
        f"{pool.group_names[index]}: {len(pool.get_sorted_pay(index)):,}"
        for index in pool.list_nonempty_groups()
    )
    minimum = f"at least {method.min_evidence} people (min_evidence)"
    requirements = {
        "pooled": f"Without a donor category, two groups need {minimum} each.",
        "envelope": f"Two groups need {minimum} each.",
        "reference": f"A group and the reference group, {method.reference_group}, "
        f"need {minimum} each.",
        "calibrated": f"The smaller groups of all categories together need {minimum}.",
        "threshold": f"The two groups of the published gap need {minimum} each.",
    }
    lines = [f"There are too few people to compare ({group_sizes}).", requirements[method.name]]
    return ExplanationStep("No target", lines)


def _format_quantile(record: AdjustmentRecord, pool: ComparisonPool, group_index: int) -> list[str]:
    """Show a group's quantile at the person's percentile: its fractional rank, then its value."""
    pay, percentiles = pool.get_sorted_pay(group_index), np.array([record.percentile])
    group_size = len(pay)
    pay_sample = SortedSamples(pay, np.array([group_size]), pool.payroll.interpolation)
    rank_sample = replace(pay_sample, values=np.arange(1.0, group_size + 1))
    quantile = pay_sample.compute_quantiles(0, percentiles)[0]
    quantile_rank = round(rank_sample.compute_quantiles(0, percentiles)[0], 9)

    person_rank, cell_size = _compute_rank(record, pool)
    percentile_formula = f"{format_compact(person_rank - 0.5)} / {cell_size:,}"
    rank_formula = f"{percentile_formula} × {group_size - 1:,} + 1"
    if pay_sample.interpolation == "hazen":
        rank_formula = f"{percentile_formula} × {group_size:,} + 0.5"
        # The rank is clipped to [1, group_size].
        unclipped_rank = record.percentile * group_size + 0.5
        if abs(unclipped_rank - quantile_rank) > 1e-6:
            function_name = "max" if unclipped_rank < quantile_rank else "min"
            rank_formula = f"{function_name}({rank_formula}; {format_compact(quantile_rank)})"

    lower_rank, interpolation_formula = int(quantile_rank), ""
    location = f"the pay at rank {lower_rank:,}"
    if quantile_rank > lower_rank:
        location = f"between the pay at ranks {lower_rank:,} and {lower_rank + 1:,}"
        lower_pay, upper_pay = map(format_decimal, pay[lower_rank - 1 : lower_rank + 1])
        if lower_pay != upper_pay:
            fraction = format_compact(quantile_rank - lower_rank, 9)
            interpolation_formula = f"{lower_pay} + {fraction} × ({upper_pay} − {lower_pay}) = "
    return [
        f"{pool.group_names[group_index]} ({format_headcount(group_size)}), {location}:",
        f"  rank = {rank_formula} = {format_compact(quantile_rank)}",
        f"  pay = {interpolation_formula}{format_decimal(quantile)}",
    ]


def _explain_local_target(
    record: AdjustmentRecord, pool: ComparisonPool, method: MethodConfig
) -> ExplanationStep:
    is_in_envelope = Envelope(pool.payroll, method.min_evidence).shapes[:, pool.category_index]
    lines = ["The highest of the groups' pay at that percentile, in this category."]
    for group_index in pool.list_nonempty_groups():
        if is_in_envelope[group_index]:
            lines += _format_quantile(record, pool, group_index)
        else:
            headcount = format_headcount(len(pool.get_sorted_pay(group_index)))
            lines.append(f"{pool.group_names[group_index]} ({headcount}): too few to set a target.")
    lines.append(f"local target = {format_decimal(record.local_target / record.fte)}")
    return ExplanationStep("Local target", lines)


def _explain_reference_target(
    record: AdjustmentRecord, pool: ComparisonPool, config: AdjustmentConfig
) -> ExplanationStep:
    reference_index = config.find_reference_index(pool.group_names) or 0
    if reference_index == pool.group_index:
        lines = ["This person is in the reference group, whose pay is left alone."]
    else:
        lines = ["The reference group's pay at that percentile, in this category."]
        lines += _format_quantile(record, pool, reference_index)
    return ExplanationStep(terms.TARGET_PAY, [*lines, _format_target(record)])


def _explain_pooled_target(
    record: AdjustmentRecord, pool: ComparisonPool, method: MethodConfig
) -> ExplanationStep:
    evidence = pool.payroll.evidence
    donors = np.flatnonzero(evidence >= method.min_evidence)
    donors = donors[donors != pool.category_index]
    donors = donors[np.argsort(-evidence[donors], kind="stable")]
    weights, percentiles = evidence[donors], np.full(len(donors), record.percentile)
    local_targets = Envelope(pool.payroll, method.min_evidence).evaluate(donors, percentiles)

    def format_row(label: str, donor_slice: slice) -> list[str]:
        weight = weights[donor_slice].sum()
        product = weights[donor_slice] @ local_targets[donor_slice]
        return [label, f"{weight:,}", format_decimal(product / weight), format_decimal(product)]

    rows = [
        format_row(pool.category_names[donor], slice(index, index + 1))
        for index, donor in enumerate(donors[:_MAX_LISTED_DONORS])
    ]
    if unlisted_count := len(donors) - len(rows):
        rows.append(format_row(f"{unlisted_count:,} more, together", slice(len(rows), None)))
    weighted_sum, total_weight = format_decimal(weights @ local_targets), f"{weights.sum():,}"
    header = ["Donor", "Weight", "Value", "Weight × value"]
    lines = [
        f"The local targets, at that percentile, of the other categories in pool {record.pool}.",
        "Each weighs as much as its evidence: the size of its second largest group, "
        f"if {method.min_evidence} or more.",
        *format_table_lines([header, *rows, ["Sum", total_weight, "", weighted_sum]]),
        f"pooled target = {weighted_sum} / {total_weight} "
        f"= {format_decimal(record.pooled_target / record.fte)}",
    ]
    return ExplanationStep("Pooled target", lines)


def _explain_weighted_target(
    record: AdjustmentRecord, pool: ComparisonPool, method: MethodConfig
) -> ExplanationStep:
    evidence, tau = int(pool.payroll.evidence[pool.category_index]), format_compact(method.tau)
    weight = 2 * evidence / (2 * evidence + method.tau)
    local_weight, pooled_weight = format_compact(weight, 9), format_compact(1 - weight, 9)
    local_target = format_decimal(record.local_target / record.fte)
    pooled_target = format_decimal(record.pooled_target / record.fte)
    lines = [
        f"This category's evidence is {evidence:,}, and tau is {tau}. The more evidence, the more "
        "the local target weighs.",
        f"local weight = 2 × {evidence:,} / (2 × {evidence:,} + {tau}) = {local_weight}",
        f"target = {local_weight} × {local_target} + {pooled_weight} × {pooled_target} "
        f"= {format_decimal(record.full_time_target)}",
    ]
    return ExplanationStep(terms.TARGET_PAY, lines)


def _explain_calibrated_target(
    database: duckdb.DuckDBPyConnection,
    record: AdjustmentRecord,
    pool: ComparisonPool,
    has_factors: bool,
) -> ExplanationStep:
    """Report the stored estimate and its inputs, since the model is fitted to all categories."""
    [(local_weight, mean_lift)] = database.execute(
        "SELECT local_weight, (SELECT avg(target / value - 1) FROM adjustments "
        "WHERE counted AND category = $1 AND group_name = $2) "
        "FROM categories WHERE category = $1",
        [record.category, record.group_name],
    ).fetchall()
    rows = [[terms.GROUP, terms.HEADCOUNT, "Geometric mean pay"]]
    for group_index in pool.list_nonempty_groups():
        pay = pool.get_sorted_pay(group_index)
        geometric_mean = format_decimal(np.exp(np.log(pay).mean()), 2)
        rows.append([pool.group_names[group_index], f"{len(pay):,}", geometric_mean])
    lift = record.target / record.value - 1
    outcome = (
        f"It lifts {record.group_name} here by {format_percent(mean_lift)} on average, and this "
        f"person by {format_compact(100 * lift, 4)}%. The lift may vary with rank."
        if mean_lift > 1e-12
        else f"It supports no lift for {record.group_name} in this category."
    )
    lines = [
        "The calibrated method lifts each group by the gap to the category's best-paid group that "
        "the evidence supports.",
        f"It takes no group more than {MAX_TARGET_RATIO - 1:.1%} past those that it does not lift"
        f"{', net of the factors' * has_factors}, and neither creates nor widens a mean gap of "
        f"{ASSESSMENT_THRESHOLD:.0%}.",
        *format_table_lines(rows),
        f"This category's own gap{', net of the factors,' if has_factors else ''} has the weight "
        f"{format_compact(local_weight, 3)}. The rest comes from its pool and the employer.",
        "That estimate is fitted to all categories at once, so it cannot be repeated by hand.",
        outcome,
        f"target = {format_decimal(record.full_time_pay)} × {format_compact(1 + lift, 9)} "
        f"= {format_decimal(record.full_time_target)}",
    ]
    return ExplanationStep(terms.TARGET_PAY, lines)
