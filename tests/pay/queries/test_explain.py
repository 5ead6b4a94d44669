import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import COLUMNS, ROOT, TWO_JOBS, fetch_rows, run_audit_in_process

from evenhand.errors import SettingsError
from evenhand.pay.queries.explanation import (
    CONFIDENTIAL_NOTICE,
    WORKER_ANSWER_SEPARATOR,
    explain_adjustment,
)
from evenhand.storage.runs import Run


def evaluate_formula(text):
    return eval(text.translate(str.maketrans({",": "", "−": "-", "×": "*", ";": ","})))


def check_equations(text):
    """Check each `label = formula = result` line, and return the results by label."""
    results = {}
    for line in text.split(WORKER_ANSWER_SEPARATOR)[0].splitlines():
        label, *sides = line.strip().split(" = ")
        if sides and re.fullmatch(r"[a-z_ -]+", label):
            assert evaluate_formula(sides[0]) == pytest.approx(
                evaluate_formula(sides[-1]), abs=1e-3
            ), line
            results.setdefault(label, []).append(evaluate_formula(sides[-1]))
    return results


@pytest.fixture(scope="module")
def two_jobs_run(tmp_path_factory):
    return run_audit_in_process(tmp_path_factory.mktemp("two_jobs_run"), TWO_JOBS, code="xxc")


def test_pooled_derivation_matches_manual_calculation(two_jobs_run):
    text = explain_adjustment(two_jobs_run, "1")
    assert text.startswith(CONFIDENTIAL_NOTICE)
    assert check_equations(text) == {
        # The geometric mean of the category, plus half of the groups' difference in both jobs.
        "expected pay": [
            pytest.approx((30 * 40 * 50 * 36 * 44 * 60) ** (1 / 6) * 1.584 ** (1 / 12), abs=1e-4)
        ],
        "percentile": [0.166667],
        "rank": [1, 1],
        "pay": [30, 36],
        "local target": [36],
        "pooled target": [50],
        "local weight": [0.375],
        "target": [44.75],
        "shortfall": [14.75],
        "after the step": [14.75],
        "raise": [14.75],
    }
    assert re.search(r"1132 +3 +50.00 +150.00", text)
    assert "6.00 (gap_part)" in text
    assert "8.75 (pool_part)" in text


def test_pay_above_the_target_is_not_lowered(two_jobs_run):
    text = explain_adjustment(two_jobs_run, "6")
    assert check_equations(text)["shortfall"] == [53.75 - 60]
    assert "No raise: basic pay stays at 60.00" in text


def generate_payroll_csv(labels="FM"):
    """Return a CSV with ties, part-time rows, outliers, missing pay and every category status."""
    rng = np.random.default_rng(7)
    lines = ["job,grade,sex,pay,fte,tenure,bonus"]
    for job, (grade, size) in enumerate(zip("aaaabcd", (26, 19, 14, 4, 17, 3, 3), strict=True)):
        for index in range(size):
            sex = "F" if job == 6 else labels[index % 2 if index < 6 else rng.integers(len(labels))]
            pay = round(rng.normal(30_000 + 900 * job + 2500 * (sex == "M"), 1500), -2)
            fte = rng.choice([1, 1, 0.8, 0.55])
            tenure = round(max(pay / 1000 - 27 - (sex == "M") + index % 5, 0), 1)
            lines.append(f"j{job},{grade},{sex},{pay * fte:.2f},{fte},{tenure},{index % 4 * 90}")
    lines += ["j0,a,F,900,1,1,0", "j3,a,M,500000,1,1,0", "j1,a,M,,1,1,0"]
    return "\n".join(f"{index or 'id'},{line}" for index, line in enumerate(lines))


THREE_GROUPS = {"groups": {"women": ["F"], "men": ["M"], "other": ["X"]}}
SETTINGS_BY_CASE = {
    "pooled": {},
    "limits": {
        "limits": {"budget": 30_000, "max_raise": 0.03},
        "method": {"name": "pooled", "step": 0.8},
    },
    "percentages": {"limits": {"budget": "1%", "min_raise": "2%"}},
    "rounded": {"round_to": 50, "limits": {"budget": 1e9}},
    "three groups": {**THREE_GROUPS, "method": {"name": "pooled", "tau": 4, "quantiles": "linear"}},
    "envelope": {"method": {"name": "envelope", "direction": "both"}},
    "reference": {**THREE_GROUPS, "method": {"name": "reference", "reference_group": "M"}},
    "reference by label": {"method": {"name": "reference", "reference_group": "Male"}},
    "calibrated": {"method": "calibrated"},
    "calibrated groups": {**THREE_GROUPS, "method": "calibrated", "limits": {"min_raise": 1800}},
    "threshold": {**THREE_GROUPS, "method": "threshold", "round_to": 10},
    "threshold factors": {
        "method": {"name": "threshold", "max_gap": 0.01},
        "columns": {"factors": "tenure", "variable": "bonus"},
    },
    "threshold limits": {
        "method": {"name": "threshold", "max_gap": 0},
        "limits": {"budget": 15_000, "max_raise": "5%", "min_raise": 300},
    },
}
EXPECTED_TEXT_BY_CASE = {
    "percentages": "under min_raise",
    "calibrated groups": "under min_raise",
    "threshold": "compares only women and men",
    "threshold factors": "A smaller sum takes the unexplained gap to 0",
    "threshold limits": "The lowest that it affords",
}


def recompute_adjustment(text, round_to):
    """Return the adjustment that the equations and the rounding rule of `text` give."""
    results = {label: values[-1] for label, values in check_equations(text).items()}
    labels = ("at own working time", "within max_raise", "after the step")
    amount = next((results[label] for label in labels if label in results), 0)
    if "Rounded up" in text:
        amount = np.ceil(amount / round_to) * round_to
    else:
        amount = np.floor(amount / round_to + (0 if "Rounded down" in text else 0.5)) * round_to
    if "within the guard" in results:
        assert results["rounded"] == pytest.approx(amount)
        amount = np.floor(results["within the guard"] / round_to + 1e-6) * round_to
    if "min_raise" in results:
        assert amount < results["min_raise"]
        return 0
    return amount


@pytest.mark.parametrize("case", SETTINGS_BY_CASE)
def test_equations_reproduce_stored_targets_and_adjustments(tmp_path, case):
    settings = SETTINGS_BY_CASE[case]
    csv_text = generate_payroll_csv("FMFMX" if "groups" in settings else "FM")
    columns = COLUMNS | {"pool": "grade", "fte": "fte"} | settings.get("columns", {})
    run = run_audit_in_process(tmp_path, csv_text, **settings | {"columns": columns})
    round_to = run.settings["round_to"]
    # Every status and group, with and without a raise, at full and part time.
    sample_records = fetch_rows(
        run,
        "FROM adjustments QUALIFY row_number() OVER (PARTITION BY status, group_name, "
        "sign(adjustment), target > value, fte < 1 AND adjustment != 0 "
        "ORDER BY hash(row_number)) = 1",
    )
    assert any(record["adjustment"] for record in sample_records)
    texts = [explain_adjustment(run, record["id"]) for record in sample_records]
    assert EXPECTED_TEXT_BY_CASE.get(case, "Category gap") in "".join(texts)
    for record, text in zip(sample_records, texts, strict=True):
        results, fte = check_equations(text), record["fte"]
        assert not re.search(r"\b(nan|None|inf)\b", text)
        if record["target"] is None:
            assert re.search(r"\d\. (No target|Outlier|Set aside)", text)
            assert "raise" not in results
            continue
        assert results["target"] == [pytest.approx(record["target"] / fte, abs=1e-4)]
        if "pay" in results:
            assert max(results["pay"]) == pytest.approx(record["local_target"] / fte, abs=1e-4)
        if "sum to distribute" in results and "A smaller sum" not in text:
            assert results["sum to distribute"] == pytest.approx(results["required sum"], abs=1e-3)
        # An amount shown to four decimals can round to the next cent.
        tolerance = 0.0101 if round_to == 0.01 else 1e-6
        expected = pytest.approx(record["adjustment"], abs=tolerance)
        assert recompute_adjustment(text, round_to) == expected, text
        if run.settings["method"]["name"] != "pooled":
            assert results["raise under pooled"] == [record["pooled_adjustment"]]


def test_threshold_derivation_matches_manual_calculation(tmp_path):
    run = run_audit_in_process(tmp_path, TWO_JOBS, method="threshold")
    results = check_equations(explain_adjustment(run, "1"))
    # The women's 120 must pass 0.95 × 140 = 133. The two lowest share 83, and get 41.5 each.
    assert results["sum to distribute"] == [13]
    assert (results["target"], results["raise"]) == ([41.5], [11.51])
    assert "in the better-paid group" in explain_adjustment(run, "4")
    assert "The mean gap is within 5.0%" in explain_adjustment(run, "7")


def test_guard_reproduces_a_reduced_raise(tmp_path):
    """Rounding the women's raises up to multiples of 25 would put them over 5% ahead."""
    rows = [f"a,F,{pay}" for pay in (100, 101, 125)] + ["a,M,135"] * 3
    csv_text = "\n".join(["job,sex,pay", *rows])
    run = run_audit_in_process(tmp_path, csv_text, method="threshold", round_to=25)
    for record in fetch_rows(run, "FROM adjustments WHERE group_name = 'women'"):
        text = explain_adjustment(run, record["id"])
        assert "within the guard" in text
        assert recompute_adjustment(text, 25) == record["adjustment"]


def test_gap_that_a_factor_explains_names_the_factor(tmp_path):
    rows = [
        f"a,{sex},{1000 * 1.02**tenure:.6f},{tenure + 0.5}"
        for sex, offset in (("F", 0), ("M", 5))
        for tenure in range(offset, offset + 8)
    ]
    run = run_audit_in_process(
        tmp_path,
        "\n".join(["job,sex,pay,tenure", *rows]),
        columns=COLUMNS | {"factors": "tenure"},
        method="threshold",
    )
    text = explain_adjustment(run, "2")
    assert re.search(rf"\n +{1 - 1.02**-5:.1%} +0.0% ", text)
    assert "most of the difference is tenure" in text
    assert "The factors explain the whole gap" in text
    assert check_equations(text)["expected pay"] == [1020]


def test_override_shows_its_reason_to_the_analyst_only(tmp_path):
    (tmp_path / "overrides.csv").write_text("id,adjustment,reason\n2,123.45,Retention\n")
    columns = COLUMNS | {"id": "id", "fte": "fte", "factors": "tenure"}
    run = run_audit_in_process(
        tmp_path,
        generate_payroll_csv(),
        columns=columns,
        method="calibrated",
        overrides="overrides.csv",
    )
    text = explain_adjustment(run, "2")
    assert "Reason: Retention" in text
    assert check_equations(text)["raise"] == [123.45]
    answer = explain_adjustment(run, "2", worker_only=True)
    assert not re.search("(?i)retention|123.45|expected|gap|pooled|tenure", answer)


def test_runs_of_format_1_are_explained_without_the_later_steps(tmp_path):
    fixture = ROOT / "tests/storage/fixtures/store-format-1-methods"
    runs_directory = fixture.copy(tmp_path / "store") / "runs"
    for run in map(Run.read_manifest, runs_directory.iterdir()):
        [record] = fetch_rows(run, "FROM adjustments ORDER BY adjustment DESC, id LIMIT 1")
        text = explain_adjustment(run, record["id"])
        assert recompute_adjustment(text, run.settings["round_to"]) == pytest.approx(
            record["adjustment"], abs=0.0101
        )
        assert not re.search(r"Category gap|Expected pay|For comparison|\bnan\b", text)


def test_donors_beyond_the_list_limit_are_aggregated(tmp_path):
    lines = [
        f"j{job},a,{sex},{100 + job + 7 * rank}"
        for job in range(40)
        for sex in "FM"
        for rank in (0, 1, 2)
    ]
    csv_text = "\n".join(["job,grade,sex,pay", *lines])
    text = explain_adjustment(
        run_audit_in_process(tmp_path, csv_text, columns=COLUMNS | {"pool": "grade"}), "1"
    )
    assert "14 more, together" in text
    assert check_equations(text)["pooled target"] == [np.mean(range(101, 140))]


@pytest.fixture(scope="module")
def edge_case_run(tmp_path_factory):
    csv_text = (
        "id,job,sex,pay,state\n007,a,F,1.2,in\n7,a,F,90,in\n8,a,F,90,in\n9,a,F,90,in\n"
        "10,a,M,90,in\n11,a,M,90,in\n12,a,M,90,in\n13,a,M,,in\n8,a,F,55,out\n"
        '14,a,F,1,out\n14,a,M,2,out\n15,,F,80,in\nÅ1,"b\x1b[2J",F,70,in\n16,a,M,400,in\n'
    )
    settings = {"columns": COLUMNS | {"id": "id"}, "include": {"state": "in"}}
    return run_audit_in_process(tmp_path_factory.mktemp("edge_case_run"), csv_text, **settings)


def test_outlier_explanation_shows_the_limits(edge_case_run):
    low_text, high_text = (
        explain_adjustment(edge_case_run, "007"),
        explain_adjustment(edge_case_run, "16"),
    )
    for results in map(check_equations, (low_text, high_text)):
        assert (results["lower limit"], results["upper limit"]) == ([30], [270])
    assert "1.20 is below" in low_text
    assert "400.00 is above" in high_text


def test_excluded_row_explanation_shows_the_reason(edge_case_run):
    assert "Line 9, column 'pay': the pay is absent or zero" in explain_adjustment(
        edge_case_run, "13"
    )
    text = explain_adjustment(edge_case_run, "15")
    assert "still counts in the whole-employer figures" in text
    assert "no category of workers" in text


def test_ids_are_text(edge_case_run):
    assert "7 (data row 2)" in explain_adjustment(edge_case_run, "7")
    assert "data row 13" in explain_adjustment(edge_case_run, " A\N{COMBINING RING ABOVE}1 ")
    with pytest.raises(SettingsError, match="did you mean '007' or '7'"):
        explain_adjustment(edge_case_run, "07")
    with pytest.raises(SettingsError, match="No row of run"):
        explain_adjustment(edge_case_run, "' OR ''='")


def test_duplicate_id_selects_the_included_row(edge_case_run):
    assert "data row 3" in explain_adjustment(edge_case_run, "8")
    with pytest.raises(SettingsError, match=r"2 rows .*\(row 10: .* row 11: "):
        explain_adjustment(edge_case_run, "14", worker_only=True)


def test_control_characters_in_labels_do_not_reach_the_terminal(edge_case_run):
    text = explain_adjustment(edge_case_run, "Å1")
    assert "\x1b" not in text
    assert "b[2J" in text


def test_unknown_id_and_blocked_run_raise_settings_error(two_jobs_run, tmp_path):
    with pytest.raises(SettingsError, match="specify a row number from 1 to 12"):
        explain_adjustment(two_jobs_run, "13")
    with pytest.raises(SettingsError, match="was blocked"):
        explain_adjustment(run_audit_in_process(tmp_path, TWO_JOBS + "1131,F,much\n"), "1")


def test_queries_import_no_pipeline_dependencies(two_jobs_run, tmp_path):
    script = """
import sys
from pathlib import Path
from evenhand.audits.diff.comparison import compare_runs
from evenhand.audits.export.workbook import export_workbook
from evenhand.pay.queries.explanation import explain_adjustment
from evenhand.storage.runs import Run
run = Run.read_manifest(Path(sys.argv[1]))
explain_adjustment(run, "1"), compare_runs(run, run), export_workbook(run, Path(sys.argv[2]))
print(sorted({"dagster", "pandas", "pandera", "scipy"} & sys.modules.keys()))
"""
    command = [sys.executable, "-c", script, two_jobs_run.path, tmp_path / "workbook.xlsx"]
    assert subprocess.check_output(command, text=True) == "[]\n"
