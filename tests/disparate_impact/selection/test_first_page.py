"""The order, evidence and next steps on the first page of a selection audit."""

import numpy as np
import pytest
from impact_helpers import make_decisions, publish_impact_audit
from statsmodels.stats.contingency_tables import StratifiedTable

from evenhand.disparate_impact.report.comparisons import Evidence, read_comparisons
from evenhand.disparate_impact.selection.document import build_selection_document
from evenhand.reporting.context import ReportContext


@pytest.fixture
def audit_counts(tmp_path):
    """A function from `{group or (group, job): (selected, headcount)}` to the report's parts."""

    def build_report(counts, **settings):
        within = ["job"] if isinstance(next(iter(counts)), tuple) else []
        run = publish_impact_audit(
            tmp_path,
            make_decisions(counts, ("group", *within)),
            kind="selection",
            protected="group",
            within=within,
            outcome={"column": "hired", "favourable": 1},
            **settings,
        )
        with run.connect() as database:
            context = ReportContext.read(database, [], run.warnings)
            return build_selection_document(context), read_comparisons(context)

    return build_report


def test_groups_are_ordered_by_evidence_and_then_by_shortfall(audit_counts):
    document, comparisons = audit_counts(
        {
            "top": (500, 1000),
            "passes": (45, 100),
            "tiny": (1, 6),
            "small": (10, 100),
            "large": (300, 1000),
            "middle": (20, 60),  # Fisher's p is 0.016, and there are 15 pairs.
        }
    )
    assert [(x.row["group_name"], x.evidence, x.shortfall) for x in comparisons.ranked] == [
        ("large", Evidence.STRONG, 200),
        ("small", Evidence.STRONG, 40),
        ("middle", Evidence.UNCLEAR, 10),
        ("tiny", Evidence.WEAK, 2),
        ("passes", Evidence.WEAK, 5),
    ]
    assert [x.count_selections_to_rule() for x in comparisons.actionable] == [100, 30, 4, 2]
    assert "Of 5 comparisons, 4 fall short." in document.findings[1]
    assert "holds back “large” and “small”." in document.next_steps[0]


def test_consistent_total_leads_where_each_stratum_could_be_chance(audit_counts):
    sizes = np.random.default_rng(0).integers(10, 20, (12, 2)).tolist()
    tables = [[(size // 4, size), (other // 2, other)] for size, other in sizes]
    document, comparisons = audit_counts(
        {
            (name, f"job {index}"): cell
            for index, table in enumerate(tables)
            for name, cell in zip("ab", table, strict=True)
        }
    )
    expected = StratifiedTable([[[k, n - k] for k, n in table] for table in tables])
    lead = comparisons.lead
    assert (lead.row["group_name"], lead.row["stratum"]) == ("a", None)
    assert lead.stratified_ratio == pytest.approx(expected.riskratio_pooled)
    assert "job accounts for little or none of the difference" in document.findings[2]


def test_total_that_the_strata_explain_needs_no_action(audit_counts):
    document, comparisons = audit_counts(
        {("a", "x"): (80, 100), ("b", "x"): (17, 20), ("a", "y"): (4, 20), ("b", "y"): (21, 100)}
    )
    assert comparisons.actionable == []
    assert document.key_figures[0].value == "Met"
    assert "“b” is 45% in the totals and 106% among people of the same job" in document.findings[2]
    assert "job accounts for all of the difference" in document.findings[2]


def test_stratified_ratio_does_not_depend_on_suppressed_cells(audit_counts):
    counts = {(name, job): (10 + 10 * (name == "a"), 40) for name in "ab" for job in "xy"}
    counts |= {("a", "z"): (8, 8), ("b", "z"): (1, 8), ("a", "w"): (0, 3), ("b", "w"): (3, 3)}
    _, comparisons = audit_counts(counts)
    assert comparisons.visible["group", None, "b"].stratified_ratio == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("counts", "expected_steps"),
    [
        ({"a": (50, 100), "b": (48, 100)}, ["The rule calls for no change"]),
        ({"a": (1000, 2000), "b": (850, 2000)}, ["The rule calls", "Look into the lower rate of"]),
        ({"a": (5, 10), "b": (3, 10)}, ["Look for a", "Decide whether", "Add more decisions"]),
        # No group is large enough in any job, so the totals are judged.
        ({(name, job): (2, 4) for name in "ab" for job in "xyz"}, ["The rule calls for no change"]),
        ({"a": (5, 10), "b": (5, 10), "Unknown": (1, 5)}, ["The rule", "Collect the missing"]),
    ],
)
def test_next_steps_follow_from_the_results(audit_counts, counts, expected_steps):
    steps = audit_counts(counts)[0].next_steps
    assert all(step.startswith(start) for step, start in zip(steps, expected_steps, strict=True))


def test_first_page_does_not_depend_on_a_small_judged_group(audit_counts):
    counts = {"a": (300, 400), "b": (298, 400), "c": (297, 400), "d": (296, 400)}
    # The ratio of "rare" is 0 in the first audit and 0.89 in the second, the lowest in both.
    failed, passed = (
        audit_counts(counts | {"rare": (selected, 3)}, min_group_size=2)[0] for selected in (0, 2)
    )
    for field in ("key_figures", "findings", "summary_sections", "next_steps", "cautions"):
        assert getattr(failed, field) == getattr(passed, field)
    assert "the verdict is not shown" in failed.findings[1]
