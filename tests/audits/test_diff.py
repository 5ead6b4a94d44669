import re
from dataclasses import replace
from functools import partial

import pytest
from helpers import COLUMNS, TWO_JOBS, run_audit_in_process

from evenhand.audits.diff.comparison import compare_runs
from evenhand.audits.verification import recompute_cost
from evenhand.errors import SettingsError
from evenhand.storage.store import Store

HEADER, *ROWS = TWO_JOBS.splitlines()
INCREASED_PAY_CSV = TWO_JOBS.replace("F,30", "F,33")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("diff")


@pytest.fixture(scope="module")
def run_pay_audit(directory):
    return partial(run_audit_in_process, directory, code="xxc")


@pytest.fixture(scope="module")
def baseline_run(run_pay_audit):
    return run_pay_audit(TWO_JOBS)


@pytest.fixture(scope="module")
def changed_run(run_pay_audit):
    return run_pay_audit(INCREASED_PAY_CSV, method={"name": "pooled", "step": 0.4})


@pytest.fixture(scope="module")
def recompute(directory, baseline_run):
    return partial(recompute_cost, Store.open(directory / "results"))


def simulate_other_version(run, cost):
    """Return `run` as if version 0.0.1 had computed `cost` for it."""
    versions = run.versions | {"evenhand": "0.0.1"}
    return replace(run, versions=versions, headline=run.headline | {"cost": cost})


def get_row_cells(text, label):
    [line] = [line for line in text.splitlines() if line.startswith(f"  {label}  ")]
    return re.split(r"  +", line.strip())[1:]


@pytest.mark.parametrize(
    "csv_text",
    [
        "\n".join([HEADER, *reversed(ROWS)]),
        "\n".join([f"{HEADER},phone", *(f"{line},555" for line in ROWS)]),
        "\n".join([HEADER, *(f"{line}.00".replace("F", "Female") for line in ROWS)]),
    ],
    ids=["order", "unused column", "cell notation"],
)
def test_equivalent_input_is_not_a_data_change(run_pay_audit, baseline_run, csv_text):
    text = compare_runs(baseline_run, run_pay_audit(csv_text, name="renamed"))
    assert "No summary figure changed: the data and the settings are the same." in text


def test_duplicated_row_is_a_data_change(run_pay_audit, baseline_run):
    text = compare_runs(baseline_run, run_pay_audit(TWO_JOBS + "1132,F,50\n"))
    assert "0 rows only in the old data, and 1 only in the new." in text


def test_data_is_the_sole_cause(run_pay_audit, baseline_run):
    text = compare_runs(baseline_run, run_pay_audit(INCREASED_PAY_CSV))
    assert "Cause: the data alone." in text
    assert get_row_cells(text, "Cost") == ["38.75", "35.75", "−3.00"]
    assert get_row_cells(text, "1131") == ["6", "14.3% → 12.1%", "38.75 → 35.75", "−3.00", "yes"]
    assert "1132" not in text
    assert "only where both audits set `columns.id`" in text


def test_settings_are_the_sole_cause(run_pay_audit, baseline_run):
    text = compare_runs(
        baseline_run, run_pay_audit(TWO_JOBS, method={"name": "pooled", "step": 0.4})
    )
    assert "Cause: the settings alone." in text
    assert get_row_cells(text, "method.step") == ["1", "0.4"]
    assert "Why the mean gap moved" not in text
    assert get_row_cells(text, "Cost") == ["38.75", "15.50", "−23.25"]


def test_version_is_the_sole_cause(baseline_run):
    newer_run = replace(
        baseline_run,
        versions=baseline_run.versions | {"evenhand": "99"},
        headline=baseline_run.headline | {"cost": 40.0},
    )
    assert "Cause: the Evenhand version alone." in compare_runs(baseline_run, newer_run)


def test_the_cost_is_split_in_both_orders(baseline_run, changed_run, recompute):
    text = compare_runs(baseline_run, changed_run, recompute)
    assert "Cause: a change in the data and the settings." in text
    assert get_row_cells(text, "Data first, then settings") == ["−3.00", "−21.45"]
    assert get_row_cells(text, "Settings first, then data") == ["−1.20", "−23.25"]


def test_recomputed_cost_includes_the_budget_and_every_override(tmp_path):
    """Person 13 has no category, so the method computes nothing for them."""
    (tmp_path / "overrides.csv").write_text("id,adjustment,reason\n1,2,a\n13,5.5,b\n")
    lines = [f"{index or 'id'},{line}" for index, line in enumerate([HEADER, *ROWS, ",F,40"])]
    settings = {"overrides": "overrides.csv", "limits": {"budget": 10}}
    run = run_audit_in_process(
        tmp_path, "\n".join(lines), columns=COLUMNS | {"id": "id"}, **settings
    )
    cost = recompute_cost(Store.open(tmp_path / "results"), run, run.settings)
    assert cost == run.headline["cost"] == pytest.approx(10, abs=0.02)


# The running version gives 38.75 for `baseline_run` and 14.30 for `changed_run`.
@pytest.mark.parametrize(
    ("old_cost", "new_cost", "expected_version_cells", "expected_note"),
    [
        (50.0, None, ["−11.25"], "gives a cost of 38.75, not 50.00."),
        (None, 20.0, ["+5.70"], "gives a cost of 14.30, not 20.00."),
        (50.0, 20.0, ["−5.55"], "The new run was made by Evenhand 0.0.1."),
        (38.75 + 1e-12, None, [], "gives the same cost."),
    ],
    ids=["old run", "new run", "both runs", "equal results"],
)
def test_version_effect_is_not_attributed_to_data_or_settings(
    baseline_run, changed_run, recompute, old_cost, new_cost, expected_version_cells, expected_note
):
    old_run = simulate_other_version(baseline_run, old_cost) if old_cost else baseline_run
    new_run = simulate_other_version(changed_run, new_cost) if new_cost else changed_run
    text = compare_runs(old_run, new_run, recompute)
    assert get_row_cells(text, "Data first, then settings") == [
        "−3.00",
        "−21.45",
        *expected_version_cells,
    ]
    assert get_row_cells(text, "Settings first, then data") == [
        "−1.20",
        "−23.25",
        *expected_version_cells,
    ]
    assert expected_note in text
    assert ("From the version" in text) == bool(expected_version_cells)


def test_cost_is_not_split_if_recomputation_fails(baseline_run, changed_run, recompute):
    assert "cannot be split" in compare_runs(baseline_run, changed_run, lambda run, settings: None)
    unsupported_run = replace(
        simulate_other_version(changed_run, 20.0),
        settings=changed_run.settings | {"unknown_setting": 1},
    )
    text = compare_runs(baseline_run, unsupported_run, recompute)
    assert "cannot recompute it" in text
    assert "From data" not in text


def test_column_read_by_one_run_makes_the_data_change_unknown(run_pay_audit, baseline_run):
    csv_text = "\n".join([f"{HEADER},bonus", *(f"{line},{9 * ('M' in line)}" for line in ROWS)])
    text = compare_runs(
        baseline_run, run_pay_audit(csv_text, columns=COLUMNS | {"variable": "bonus"})
    )
    assert "Cause: a change in the settings. The data may differ too." in text


def test_amounts_for_other_periods_are_not_subtracted(run_pay_audit, baseline_run):
    text = compare_runs(baseline_run, run_pay_audit(INCREASED_PAY_CSV, pay_period="month"))
    assert "cannot be compared" in text
    assert get_row_cells(text, "Cost") == ["38.75", "35.75"]


def test_categories_are_sorted_by_change_and_the_remainder_is_aggregated(tmp_path):
    def build_payroll_csv(jobs, gap):
        lines = [
            f"{job}{sex}{index},j{job},{sex},{100 - (sex == 'F') * gap * job}"
            for job in jobs
            for sex in "FM"
            for index in range(3)
        ]
        return "\n".join(["id,job,sex,pay", *lines])

    run_pay_audit = partial(run_audit_in_process, tmp_path, columns=COLUMNS | {"id": "id"})
    text = compare_runs(
        run_pay_audit(build_payroll_csv(range(20), 0)),
        run_pay_audit(build_payroll_csv(range(1, 21), 1)),
    )
    assert re.findall(r"^  (j\d+)", text, re.M) == [
        f"j{index}" for index in (*range(19, 4, -1), 20, 0)
    ]
    assert get_row_cells(text, "j5") == ["6", "0.0% → 5.0%", "0 → 15.00", "+15.00", "newly"]
    assert get_row_cells(text, "and 4 more") == ["+30.00"]
    assert "New categories: 1" in text
    assert "Vanished categories: 1" in text
    causes = ("Joiners", "Leavers", "Pay changes", "Moves between categories")
    assert [get_row_cells(text, cause)[0] for cause in causes] == ["6", "6", "57", "0"]


@pytest.mark.parametrize(
    ("csv_text", "reason"),
    [(TWO_JOBS + "1131,F,much\n", "the pay is not a number"), ("a,b\n1,2\n", "unreadable")],
)
def test_blocked_run_shows_its_errors(run_pay_audit, baseline_run, csv_text, reason):
    blocked_run = run_pay_audit(csv_text)
    text = compare_runs(baseline_run, blocked_run)
    assert "The new run was blocked" in text
    assert reason in text
    assert get_row_cells(text, "Cost") == ["38.75", "–"]
    assert "The old run was blocked" in compare_runs(blocked_run, baseline_run)
    assert "Both runs were blocked" in compare_runs(blocked_run, blocked_run)


def test_repair_runs_compare_selection_rates(repair_runs, baseline_run):
    text = compare_runs(*repair_runs)
    assert "Cause: the settings alone." in text
    assert get_row_cells(text, "rule.pass_mark") == ["55", "50"]
    assert get_row_cells(text, "Impact ratio, as given") == ["33.3%", "50.0%", "+16.67 points"]
    observed, repaired = text.split("Selection, repaired")
    assert get_row_cells(observed, "a") == ["20", "25.0% → 50.0%", "33.3% → 50.0%"]
    assert get_row_cells(repaired, "a")[1] == "50.0% → 75.0%"
    with pytest.raises(SettingsError, match="two runs of one kind"):
        compare_runs(baseline_run, repair_runs[0])


def test_repair_run_without_a_level_has_no_repaired_rates(repair_runs):
    run = repair_runs[0]
    unrepaired_run = replace(run, headline=run.headline | {"level": None})
    assert "No summary figure changed" in compare_runs(unrepaired_run, unrepaired_run)
    repaired_section = compare_runs(run, unrepaired_run).split("Selection, repaired")[1]
    assert get_row_cells(repaired_section, "a")[:2] == ["20 → –", "50.0% → –"]


def test_reordered_nashville_export_is_not_a_data_change(shared, tmp_path):
    columns = {"value": "Annual Salary", "group": "Gender", "category": "Class"}
    files = sorted((shared / "data" / "nashville").glob("*2016*"))
    april, july = (run_audit_in_process(tmp_path, input=file, columns=columns) for file in files)
    assert april.input_sha256 != july.input_sha256
    assert "No summary figure changed: the data and the settings are the same" in compare_runs(
        april, july
    )
