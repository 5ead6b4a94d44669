"""Job values, the comparisons between jobs, and their section of the report."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import COLUMNS, fetch_column, fetch_rows, run_audit_in_process, write_audit
from workbooks import read_view_values

from evenhand.audits.definition import AuditDefinition
from evenhand.audits.export.workbook import export_workbook
from evenhand.audits.verification import recompute_cost, verify_run
from evenhand.core.equal_value import MAX_COMPARATORS, find_comparisons
from evenhand.errors import SettingsError
from evenhand.storage.store import Store

# Job, points, women, men, pay.
JOBS = [
    ("A", 400, 9, 1, 32_000),
    ("B", 410, 2, 8, 35_000),
    ("C", 300, 1, 9, 33_000),
    ("D", 400, 6, 4, 34_000),
    ("E", 200, 8, 2, 26_000),
    ("F", 500, 3, 7, 45_000),
]
PAYROLL = "job,points,sex,pay\n" + "".join(
    f"{job},{points},F,{pay}\n" * women + f"{job},{points},M,{pay}\n" * men
    for job, points, women, men, pay in JOBS
)
SCORED_COLUMNS = COLUMNS | {"job_value": "points"}
EXPECTED_COMPARISONS = [
    ("A", "B", "equal_value", pytest.approx(3 / 35), 30_000),
    ("A", "C", "lower_value", pytest.approx(1 / 33), 10_000),
    ("D", "B", "equal_value", pytest.approx(1 / 35), 10_000),
]
EVALUATION = {"file": "jobs.csv", "weights": {"skills": 40, "effort": 10}}
SCORES = "category,skills,effort\nA,9,4\nB,10,1\nC,5,10\nD,8,8\nE,4,4\nF,10,10\nUnused,1,1\n"


def fetch_comparisons(run):
    query = "SELECT category, comparator, kind, gap, cost FROM equal_value_comparisons"
    return [tuple(row.values()) for row in fetch_rows(run, query)]


def test_worked_example_from_a_column(tmp_path):
    run = run_audit_in_process(tmp_path, PAYROLL, columns=SCORED_COLUMNS)
    assert fetch_comparisons(run) == EXPECTED_COMPARISONS
    assert run.headline["cost"] == 0
    page = (run.path / "report.html").read_text(encoding="utf-8")
    section = page[page.index("<h2>Work of equal value") :].partition("</section>")[0]
    assert all(text in section for text in ("8.6%", "30,000", "2.9%", "Female-dominated", "<svg"))
    assert not any(f"{pay:,}" in section for *_, pay in JOBS)


def test_workbook_has_the_comparisons_and_the_assessments(tmp_path):
    flagged_job = "G,100,F,18000\nG,100,M,20000\n"
    run = run_audit_in_process(tmp_path, PAYROLL + flagged_job, columns=SCORED_COLUMNS)
    export_workbook(run, tmp_path / "raises.xlsx")

    def read_columns(title, *names):
        rows = read_view_values(tmp_path / "raises.xlsx", title)
        return [tuple(row[name] for name in names) for row in rows]

    names = ("category", "comparator", "kind", "gap", "cost")
    assert read_columns("Equal value", *names) == [
        (category, comparator, f"Work of {kind.replace('_', ' ')}", *figures)
        for category, comparator, kind, *figures in EXPECTED_COMPARISONS
    ]
    assert read_columns("Assessments", "category", "status") == [("G", "Open")]


def test_job_evaluation_is_an_input_of_the_run(tmp_path):
    (scores_file := tmp_path / "jobs.csv").write_text(SCORES)
    run = run_audit_in_process(tmp_path, PAYROLL, job_evaluation=EVALUATION)
    assert fetch_column(run, "SELECT job_value FROM category_pay") == [job[1] for job in JOBS]
    assert fetch_comparisons(run) == EXPECTED_COMPARISONS

    audit = AuditDefinition.from_file(tmp_path / "staff.yaml", tmp_path / "results")
    snapshot = audit.find_snapshots()[0][0]
    runs = [replace(run, snapshot=snapshot.date.isoformat())]
    assert audit.find_current_run(snapshot, runs) == runs[0]
    scores_file.write_text(SCORES.replace("A,9", "A,8"))
    assert audit.find_current_run(snapshot, runs) is None

    scores_file.unlink()
    store = Store(tmp_path / "results")
    verification = verify_run(store, run.path)
    assert (verification.errors, "same results" in verification.scope) == ([], True)
    assert recompute_cost(store, run, run.settings | {"justifications": "other.csv"}) is None


def test_entities_working_time_and_small_groups(tmp_path):
    """The page's gap leaves out the one man in A, whose pay it would otherwise disclose."""
    (tmp_path / "jobs.csv").write_text("category,skills,effort\nA,1,1\nB,1,1\nSouth / B,9,9\n")
    rows = "{0},A,F,15000,0.5\n" * 6 + "{0},A,M,37000,1\n" + "{0},B,M,40000,1\n" * 6
    rows += "{0},Z,M,40000,1\n" * 4
    run = run_audit_in_process(
        tmp_path,
        "site,job,sex,pay,fte\n"
        + (rows.format("North") + rows.format("South")).replace(",Z,", ",B,"),
        columns=COLUMNS | {"entity": "site", "fte": "fte"},
        job_evaluation=EVALUATION,
    )
    assert fetch_comparisons(run) == [
        ("North / A", "North / B", "equal_value", pytest.approx(9 / 40), 9000 * 4)
    ]
    assert "22.5%" not in (run.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("payroll", "scores", "expected"),
    [
        (PAYROLL.replace("E,200", "E,"), None, (42, "a job has no score: 'E'")),
        (PAYROLL + "A,410,F,1000\n", None, (62, "more than one score: 'A' has 400 and 410")),
        (PAYROLL + "A,high,F,1000\n", None, (62, "not a number of at least 0")),
        (PAYROLL, SCORES.replace("E,", "EE,"), (42, "no score: 'E' (closest: 'EE'")),
        (PAYROLL, SCORES + "a,1,1\n", (None, "jobs.csv, line 9: a job has more than one score")),
        (PAYROLL, SCORES.replace("C,5", "C,"), (None, "jobs.csv, line 4: the score is not")),
    ],
    ids=["empty", "two", "text", "absent entry", "two entries", "empty factor"],
)
def test_each_job_needs_one_score(tmp_path, payroll, scores, expected):
    (tmp_path / "jobs.csv").write_text(scores or "")
    settings = {"job_evaluation": EVALUATION} if scores else {"columns": SCORED_COLUMNS}
    run = run_audit_in_process(tmp_path, payroll, **settings)
    [problem] = fetch_rows(run, "FROM problems WHERE severity = 'error'")
    assert (run.status, problem["line"]) == ("blocked", expected[0])
    assert expected[1] in problem["reason"]


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"columns": SCORED_COLUMNS, "job_evaluation": EVALUATION}, "both score the jobs"),
        ({"equal_value": {"tolerance": 0.1}}, "needs `columns.job_value`"),
    ],
)
def test_contradictory_settings_are_rejected(tmp_path, settings, expected_message):
    with pytest.raises(SettingsError, match=expected_message):
        AuditDefinition.from_file(write_audit(tmp_path, PAYROLL, **settings), tmp_path / "results")


@pytest.mark.parametrize("seed", range(60))
def test_kernel_agrees_with_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    size, limit = seed + 1, int(rng.integers(1, 6))
    entity, value = rng.integers(2, size=size), rng.choice([0, 60, 94, 95, 100, 105, 106], size)
    pay, is_dominated = rng.integers(1, 12, size) * 1.0, rng.random(size) < rng.random()
    expected = []
    for own in np.flatnonzero(is_dominated):
        is_eligible = (entity == entity[own]) & ~is_dominated & (pay > pay[own])
        is_equal = 20 * abs(value - value[own]) <= value[own]
        for is_lower, mask in ((False, is_equal), (True, ~is_equal & (value < value[own]))):
            others = sorted(np.flatnonzero(is_eligible & mask), key=lambda index: -pay[index])
            expected += [(own, other, is_lower) for other in others[:limit]]
    pairs = find_comparisons(entity, value * 1.0, pay, is_dominated, 0.05, limit)
    assert (
        list(zip(pairs.category, pairs.comparator, pairs.is_lower_value, strict=True)) == expected
    )


def test_output_is_bounded_where_every_pair_qualifies():
    is_dominated = np.arange(5000) % 2 == 0
    pay = np.arange(5000.0) + 10_000 * ~is_dominated
    pairs = find_comparisons(np.zeros(5000, int), np.full(5000, 100.0), pay, is_dominated, 0.05)
    assert len(pairs.category) == 2500 * MAX_COMPARATORS
    assert set(pairs.comparator) == set(range(4999, 4999 - 2 * MAX_COMPARATORS, -2))


@pytest.mark.parametrize("rows", ["A,1,F,9\nA,1,M,9\n", "A,1,F,9\nA,1,F,9\nA,1,M,9\n"])
def test_jobs_without_comparators_or_disclosed_pay(tmp_path, rows):
    run = run_audit_in_process(tmp_path, "job,points,sex,pay\n" + rows, columns=SCORED_COLUMNS)
    assert fetch_comparisons(run) == []
    assert "Jobs with a comparator: 0." in (run.path / "report.html").read_text(encoding="utf-8")
