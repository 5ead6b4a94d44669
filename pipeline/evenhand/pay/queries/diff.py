"""Comparison of two runs of a pay audit."""

from collections.abc import Iterator, Sequence

from evenhand.pay import terms
from evenhand.pay.queries.category_changes import CATEGORY_COLUMNS, format_category_changes
from evenhand.pay.queries.cost_attribution import attribute_cost_change
from evenhand.pay.queries.gap_attribution import attribute_gap_change, format_gap_attribution
from evenhand.pay.queries.matched_people import has_same_unit, match_people
from evenhand.pay.queries.raises_paid import compute_raises_paid, format_raises_paid
from evenhand.pay.unit_labels import format_run_unit
from evenhand.reporting.formatting import format_list
from evenhand.reporting.run_comparison import (
    COUNT_FORMAT,
    MONEY_FORMAT,
    PERCENT_FORMAT,
    TEXT_FORMAT,
    CostRecomputer,
    MetricChange,
    RunComparator,
    build_input_cell_list,
    build_table_scan,
    has_changed,
)
from evenhand.storage.runs import Run

# The settings that determine a person's pay, category and group, by the start of their keys.
_DEFINING_KEY_PREFIXES = (
    *("code", "groups.", "pay_bases", "full_time_hours", "fte_scale", "value_is_full_time"),
    *("columns.value", "columns.variable", "columns.hourly_rate", "columns.pay_basis"),
    *("columns.fte", "columns.hours", "columns.full_time_hours", "columns.paid_hours"),
    *("columns.currency", "columns.group", "columns.pool", "columns.entity", "columns.category"),
)


class PayRunComparator(RunComparator):
    """Compares gaps and costs, overall and by category."""

    notice = "Confidential: a figure for a few people can reveal a person's pay."

    def list_metric_changes(self) -> list[MetricChange]:
        old_groups, new_groups = map(_describe_compared_groups, self.runs)
        has_same_groups, is_comparable = old_groups == new_groups, has_same_unit(*self.runs)
        calibrated_label = terms.format_cost_name("calibrated")
        return [
            self.compare_metric("outliers", "Outliers", COUNT_FORMAT),
            self.compare_metric("payroll", "Payroll", MONEY_FORMAT, is_comparable),
            MetricChange("Gaps compare", TEXT_FORMAT, old_groups, new_groups),
            self.compare_metric("mean_gap", terms.MEAN_GAP, PERCENT_FORMAT, has_same_groups),
            self.compare_metric("median_gap", terms.MEDIAN_GAP, PERCENT_FORMAT, has_same_groups),
            self.compare_metric("cost", terms.COST, MONEY_FORMAT, is_comparable),
            self.compare_metric("people_raised", terms.PEOPLE_RAISED, COUNT_FORMAT),
            self.compare_metric("chance_cost", terms.CHANCE_COST, MONEY_FORMAT, is_comparable),
            self.compare_metric("calibrated_cost", calibrated_label, MONEY_FORMAT, is_comparable),
        ]

    def format_detail_sections(self) -> list[str]:
        old_categories, new_categories = self.fetch_keyed_records(
            lambda run: (
                f"SELECT category AS key, {', '.join(CATEGORY_COLUMNS)}, needs_assessment, label "
                f"FROM (FROM {build_table_scan(run, 'categories')} "
                # Runs of version 0.1 have no `label`.
                "UNION ALL BY NAME (SELECT NULL::VARCHAR AS label LIMIT 0)) ORDER BY category"
            )
        )
        return format_category_changes(old_categories, new_categories)

    def has_equal_parsed_rows(self) -> bool:
        old_payroll, new_payroll = (run.headline["payroll"] for run in self.runs)
        if has_changed(old_payroll, new_payroll):
            return False
        return self.count_unmatched_rows(_build_parsed_rows_query) == (0, 0)

    def explain_data_change(self, changed_keys: Sequence[str]) -> Iterator[str]:
        """Yield the causes of the change in the gap, and how much of the raises was paid."""
        yield from ("", f"Why the {terms.MEAN_GAP.lower()} moved")
        if not all(run.settings["columns"]["id"] for run in self.runs):
            yield "  Unknown: people can be followed only where both audits set `columns.id`."
            return
        if not match_people(self.database, *self.runs):
            yield "  Unknown: no id counts in both runs. Check that the exports use the same ids."
            return
        if len(set(map(_describe_compared_groups, self.runs))) == 1:
            yield from format_gap_attribution(attribute_gap_change(self.database))
        else:
            yield "  Unknown: the two runs compare different groups."
        if self.old_run.headline["people_raised"]:
            yield from ("", "The raises that the old run proposed", *self._describe_raises_paid())
        if keys := [
            key
            for key in changed_keys
            if key.startswith(_DEFINING_KEY_PREFIXES) and key != "columns.category_label"
        ]:
            yield ""
            yield f"The effect of changing {format_list(keys)} counts as a change in the data here."

    def _describe_raises_paid(self) -> list[str]:
        if self.new_run.snapshot < self.old_run.snapshot:
            return ["  Unknown: the new run has the earlier snapshot. Give the earlier run first."]
        if not has_same_unit(*self.runs):
            return ["  Unknown: the amounts of the two runs cannot be compared."]
        return format_raises_paid(compute_raises_paid(self.database))

    def describe_unit_mismatch(self) -> list[str]:
        if has_same_unit(*self.runs):
            return []
        old_unit, new_unit = map(format_run_unit, self.runs)
        return [f"The old amounts are {old_unit}, and the new {new_unit}: they cannot be compared."]

    def attribute_change(self, recompute_cost: CostRecomputer) -> list[str]:
        if not has_same_unit(*self.runs):
            return []
        return attribute_cost_change(self.old_run, self.new_run, recompute_cost)


def _describe_compared_groups(run: Run) -> str | None:
    group_a = run.headline.get("group_a")
    return f"{group_a} with {run.headline['group_b']}" if group_a else None


def _build_parsed_rows_query(run: Run) -> str:
    """Return SQL for the parsed rows. Factor and matching columns are stored only as raw text."""
    columns = run.settings["columns"]
    factors = (x if isinstance(x, str) else x["column"] for x in columns["factors"])
    raw_columns = [*factors, *(run.settings["pairs"] or {}).get("on", ())]
    return (
        f"SELECT {'id,' if columns['id'] else ''} category, pool, group_name, value, fte, hours, "
        f"variable, counted, status = 'set_aside', {build_input_cell_list(run, raw_columns)} "
        f"FROM {build_table_scan(run, 'adjustments')} "
        f"JOIN {build_table_scan(run, 'input')} USING (row_number)"
    )
