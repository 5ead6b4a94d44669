"""The coverage and method sections of a pay audit's report."""

from collections import Counter

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD
from evenhand.pay import terms
from evenhand.pay.cost_comparison import COMPARED_METHODS
from evenhand.pay.report.headcounts import Headcounts
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Section, Table
from evenhand.reporting.formatting import format_money, format_percent
from evenhand.reporting.provenance import format_privacy_note

_COMBINED_LABEL = "Combined with another row of the same person"
_METHOD_DESCRIPTIONS = {
    "calibrated": "The calibrated method estimates each group's gap in basic pay to the best paid "
    "group of its category, net of any factors. It draws on the rest of the payroll, and shrinks "
    "the gap where the evidence is thin. The target is a person's own pay, lifted by that gap.",
    "threshold": "The threshold method lifts whichever of {group_a} and {group_b} has the lower "
    "total pay in a category, until the gap is just under {max_gap:g}% or any factors explain the "
    "rest. Those furthest below their expected pay are raised first. It takes no account of "
    "chance, skips a category with a recorded justification, and raises no other group.",
    "pooled": "Under the pooled method, the target at each rank is the basic pay of the best paid "
    "group there, blended with that of any related categories. A smaller category leans more on "
    "them. It ignores the factors and pays for chance differences too, the more so the more groups "
    "there are.",
    "envelope": "Under the envelope method, the target at each rank is the basic pay of the "
    "category's best paid group there.",
    "reference": "Under the reference method, the target at each rank is the basic pay of the "
    "reference group there, and that group is left alone.",
}


def build_coverage_section(context: ReportContext, headcounts: Headcounts) -> Section:
    status_counts: Counter[str] = Counter()
    exclusion_counts: Counter[str] = Counter()
    for stratum in headcounts.strata:
        if stratum.status == "set_aside":
            exclusion_counts[f"Set aside: {stratum.reason}".replace("`", "")] += stratum.headcount
        elif not stratum.counted:
            exclusion_counts[_COMBINED_LABEL] += stratum.headcount
        else:
            status_counts[stratum.status] += stratum.headcount
    audited_counts = [
        (label, status_counts[status])
        for status, label in terms.STATUS_LABELS.items()
        if status_counts[status]
    ]
    run_record = context.run_record
    rows = [
        (label, f"{count:,}", format_percent(count / run_record["rows_read"]))
        for label, count in (*audited_counts, *exclusion_counts.most_common())
    ]
    audited_text = f"{run_record['headcount']:,} audited"
    if combined_count := exclusion_counts[_COMBINED_LABEL]:
        audited_text += f", {combined_count:,} combined with those,"
    introduction = (
        f"The file has {run_record['rows_read']:,} rows: {audited_text} and "
        f"{run_record['rows_set_aside']:,} set aside. Of those audited, "
        f"{format_percent(run_record['uncompared_share'])} had nobody to be compared with."
    )
    note = (
        "Whoever is not compared gets no raise from the method. Everybody included who has a pay "
        "and a group counts in the gaps across all staff, with or without a category."
    )
    table = Table.from_rows(("Rows of the file", "Number", "Share"), rows)
    return Section("Who is covered", [introduction], tables=[table], notes=[note])


def build_method_section(context: ReportContext, headcounts: Headcounts) -> Section:
    settings = context.settings
    method, limits = settings["method"], settings["limits"]
    name, (group_a, group_b) = method["name"], headcounts.group_pair
    max_gap = method.get("max_gap", ASSESSMENT_THRESHOLD) * 100
    own_description, *other_descriptions = (
        _METHOD_DESCRIPTIONS[key].format(group_a=group_a, group_b=group_b, max_gap=max_gap)
        for key in dict.fromkeys([name, *COMPARED_METHODS])
    )
    measure_label = "pay at full time" if headcounts.is_pay_converted else "pay as paid"
    description = (
        f"This audit uses the {name} method, and compares {measure_label} between the groups "
        f"within each category. {own_description} "
    )
    step_text = "to it" if method["step"] == 1 else f"{method['step'] * 100:g}% of the way to it"
    if method["direction"] == "both":
        description += f"People on either side of their target move {step_text}."
    else:
        description += f"People under their target are raised {step_text}, and nobody's pay is cut."
    if limits["max_raise"] is not None:
        description += f" No raise exceeds {limits['max_raise'] * 100:g}% of pay."
    if isinstance(min_raise := limits["min_raise"], str):
        description += f" A raise under {min_raise} of pay is dropped."
    elif min_raise:
        description += f" A raise under {format_money(min_raise)} is dropped."
    if name in ("calibrated", "threshold"):
        description += (
            " The raises never take a category's gap to 5%, nor widen one that is already there."
        )
    if limits["budget"] is not None and name == "threshold":
        description += " A budget that is too small sets the lowest limit on gaps that it affords."
    elif limits["budget"] is not None:
        description += " The budget goes to the largest shortfalls first."
    if context.run_record["overrides"]:
        description += " An override replaces one person's raise, and only the budget limits it."
    limitations = (
        "A gap is not proof of discrimination: experience, duties or skills that the file does not "
        "hold may explain it. Nor is the lack of one proof of fairness. The audit takes each "
        "category to be equal work, so it sees neither unfair promotion nor a whole job that is "
        "undervalued."
    )
    paragraphs = [description, *other_descriptions, limitations, format_privacy_note(context)]
    return Section("How the audit works", paragraphs)
