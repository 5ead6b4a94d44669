"""Audits of payrolls that mix pay bases, currencies, working times, assignments and entities."""

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, fetch_column, fetch_rows, run_audit_in_process
from workbooks import read_view_values

from evenhand.audits.export.workbook import export_workbook
from evenhand.pay.queries.explanation import WORKER_ANSWER_SEPARATOR, explain_adjustment

RATES = {"EUR": 1.0, "SEK": 0.089, "GBP": 1.17}
MIXED_COLUMNS = {"pay_basis": "basis", "currency": "currency", "hours": "hours"}
MIXED_SETTINGS = {"currency": "EUR", "exchange_rates": RATES, "duplicate_ids": "combine"}


def build_csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def fetch_errors(run):
    assert run.status == "blocked"
    query = "SELECT DISTINCT reason || ' ' || remedy FROM problems WHERE severity = 'error'"
    return " ".join(fetch_column(run, query))


def fetch_frame(run, query):
    return pd.DataFrame(fetch_rows(run, query))


def test_hourly_and_monthly_pay_need_a_pay_basis(tmp_path):
    rows = [("Clerk", "F", 18, "Hourly")] * 5 + [("Clerk", "M", 20, "Hourly")] * 5
    rows += [("Manager", "F", 5400, "Monthly")] * 5 + [("Manager", "M", 6000, "Monthly")] * 5
    csv_text = build_csv("job,sex,pay,basis", rows)
    errors = fetch_errors(run_audit_in_process(tmp_path, csv_text))
    assert "column 'basis' holds several pay bases: 'Hourly', 'Monthly'" in errors
    assert "`columns.pay_basis`" in errors
    columns = COLUMNS | {"pay_basis": "basis"}
    run = run_audit_in_process(tmp_path, csv_text, columns=columns, method="envelope")
    assert run.headline["mean_gap"] == pytest.approx(0.1)
    assert run.headline["cost"] == 5 * 2 * 40 * 52 + 5 * 600 * 12 == 56_800
    query = "SELECT DISTINCT source_adjusted_value FROM adjustments ORDER BY ALL"
    assert fetch_column(run, query) == [20, 6000]


def test_hours_without_fte_give_the_share_of_full_time(tmp_path):
    rows = [("Clerk", "F", 20, 20_000 + 100 * index) for index in range(6)]
    rows += [("Clerk", "M", 40, 40_000 + 200 * index) for index in range(6)]
    columns = COLUMNS | {"hours": "hours"}
    run = run_audit_in_process(tmp_path, build_csv("job,sex,hours,pay", rows), columns=columns)
    assert (run.headline["mean_gap"], run.headline["cost"]) == (0, 0)


def test_equal_pay_for_unequal_hours_is_flagged(tmp_path):
    rows = [
        ("A", *person, 36_000 + 10 * n, 500) for person in (("F", 40), ("M", 35)) for n in range(8)
    ]
    csv_text = build_csv("job,sex,hours,pay,bonus", rows)
    columns = COLUMNS | {"hours": "hours", "variable": "bonus"}
    run = run_audit_in_process(tmp_path, csv_text, columns=columns)
    assert fetch_rows(run, "SELECT mean_gap, needs_assessment FROM categories") == [
        {"mean_gap": 0.125, "needs_assessment": True}
    ]


def test_paid_hours_apply_to_rows_without_fte(tmp_path):
    rows = [("Clerk", sex, 100, 0, 5000 + 10 * index) for sex in "FM" for index in range(5)]
    run = run_audit_in_process(
        tmp_path,
        build_csv("job,sex,percent,paid,pay", [*rows, ("Clerk", "F", 0, 52, 1200)]),
        columns=COLUMNS | {"fte": "percent", "paid_hours": "paid"},
        pay_period="month",
        fte_scale=100,
    )
    assert run.headline["headcount"] == 11
    assert fetch_column(run, "SELECT fte FROM adjustments")[-1] == pytest.approx(0.3)


def test_repeated_ids_block_unless_combined(tmp_path):
    rows = [(f"{sex}{n}", sex, "Nurse", 40_000 + 500 * n) for sex in "FM" for n in range(20)]
    halves = [(*row[:3], row[3] / 2) for row in rows[:5]]
    csv_text, columns = (
        build_csv("id,sex,job,pay", halves + rows[5:] + halves),
        COLUMNS | {"id": "id"},
    )
    blocked_run = run_audit_in_process(tmp_path, csv_text, columns=columns)
    assert "`duplicate_ids: combine`" in fetch_errors(blocked_run)
    run = run_audit_in_process(tmp_path, csv_text, columns=columns, duplicate_ids="combine")
    keys = ("rows_read", "headcount", "rows_set_aside", "mean_gap", "cost")
    assert [run.headline[key] for key in keys] == [45, 40, 0, 0, 0]


@pytest.mark.parametrize(("bonus_of_men", "expected_gap"), [(9600, 700 / 4800), (2400, 100 / 4200)])
def test_annual_bonus_is_converted_to_the_audit_period(tmp_path, bonus_of_men, expected_gap):
    rows = [("A", "F", 4000, 1200), ("A", "M", 4000, bonus_of_men)] * 5
    columns = COLUMNS | {"variable": [{"column": "bonus", "period": "year"}]}
    csv_text = build_csv("job,sex,pay,bonus", rows)
    run = run_audit_in_process(tmp_path, csv_text, columns=columns, pay_period="month")
    assert run.headline["mean_gap"] == pytest.approx(expected_gap)


def test_negative_variable_pay_is_netted(tmp_path):
    rows = [("A", "F", 50_000, "($120.50)")] + [("A", "F", 50_000, "$1000.00")] * 7
    csv_text = build_csv("job,sex,pay,overtime", rows + [("A", "M", 52_000, "$1500.00")] * 8)
    run = run_audit_in_process(tmp_path, csv_text, columns=COLUMNS | {"variable": "overtime"})
    assert run.headline["headcount"] == 16
    assert run.headline["mean_gap"] == pytest.approx(1 - (50_000 + 6879.5 / 8) / 53_500)


def test_whole_number_factor_is_categorical_unless_typed(tmp_path):
    pay_by_site = {1: 60_000, 2: 40_000, 3: 50_000}
    sites = {"F": [1, 2, 2, 2, 2, 3], "M": [1, 1, 2, 3, 3, 3]}
    rows = [("A", sex, site, pay_by_site[site]) for sex in sites for site in sites[sex]]
    log_gaps = []
    for factor in ("site", {"column": "site", "type": "number"}):
        columns = COLUMNS | {"factors": [factor]}
        run = run_audit_in_process(tmp_path, build_csv("job,sex,site,pay", rows), columns=columns)
        log_gaps += fetch_column(run, "SELECT log_gap FROM gap_parts WHERE part = 'unexplained'")
    assert log_gaps[0] == pytest.approx(0, abs=1e-12)
    assert log_gaps[1] > 0.1


def test_three_currencies_need_exchange_rates(tmp_path):
    currencies = np.tile([*RATES], 4)
    pay = 40_000 + 700 * np.arange(12)
    frame = pd.DataFrame({"job": "A", "sex": np.repeat(["F", "M"], 6), "pay": pay})
    expected_run = run_audit_in_process(tmp_path, frame.to_csv(index=False))
    frame = frame.assign(code=currencies, pay=pay / np.array([RATES[code] for code in currencies]))
    csv_text, columns = frame.to_csv(index=False), COLUMNS | {"currency": "code"}
    errors = fetch_errors(run_audit_in_process(tmp_path, csv_text))
    assert "column 'code' holds several currencies: 'EUR', 'GBP', 'SEK'" in errors
    assert "`exchange_rates`" in errors
    run = run_audit_in_process(
        tmp_path, csv_text, columns=columns, currency="EUR", exchange_rates=RATES
    )
    for key in ("payroll", "mean_gap", "cost"):
        assert run.headline[key] == pytest.approx(expected_run.headline[key], rel=1e-12)
    assert fetch_column(run, "SELECT currency FROM runs") == ["EUR"]


@pytest.fixture(scope="module")
def clean_frame():
    """One row for each person, with annual pay in EUR at a 40-hour week."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(120), "sex": generator.choice(["F", "M"], 120)})
    frame["company"] = generator.choice(["North", "South", "West"], 120)
    frame["job"] = generator.choice(["1131", "1132"], 120)
    frame["title"] = frame.job.map({"1131": "Clerk", "1132": "Senior clerk"})
    frame["manager"] = generator.choice(['=A "1"', "B"], 120)
    frame["fte"] = generator.choice([0.5, 1.0, 1.0], 120)
    frame["pay"] = generator.uniform(30_000, 50_000, 120) * frame.fte + 3000 * (frame.sex == "M")
    frame["bonus"] = generator.choice([0, 1200, 3000], 120)
    return frame


def run_company_audit(directory, frame, columns, **settings):
    shared_columns = {"id": "id", "entity": "company", "category_label": "title"}
    columns = COLUMNS | shared_columns | {"variable": "bonus", "attributes": "manager"} | columns
    csv_text = frame.to_csv(index=False)
    return run_audit_in_process(directory, csv_text, columns=columns, code="xxc", **settings)


@pytest.fixture(scope="module")
def clean_run(tmp_path_factory, clean_frame):
    directory = tmp_path_factory.mktemp("clean")
    return run_company_audit(directory, clean_frame, {"fte": "fte"}, full_time_hours=40)


@pytest.fixture(scope="module")
def mixed_frame(clean_frame):
    """The same people, 40 of them in two rows, in random pay bases and currencies."""
    generator = np.random.default_rng(1)
    second_rows = clean_frame[:40].assign(job="9999", title="Other", company="Elsewhere")
    frame = pd.concat([second_rows, clean_frame], ignore_index=True)
    share = np.repeat([0.3, 0.7, 1.0], [40, 40, 80])
    frame["hours"] = 40 * frame.pop("fte") * share
    frame["basis"] = generator.choice(["Annual", "Monthly", "Weekly", "Hourly"], 160)
    frame["currency"] = generator.choice([*RATES], 160)
    periods = frame.basis.map({"Annual": 1, "Monthly": 12, "Weekly": 52}).fillna(52 * frame.hours)
    rate = frame.currency.map(RATES)
    return frame.assign(pay=frame.pay * share / periods / rate, bonus=frame.bonus * share / rate)


@pytest.fixture(scope="module")
def mixed_run(tmp_path_factory, mixed_frame):
    directory = tmp_path_factory.mktemp("mixed")
    return run_company_audit(directory, mixed_frame, MIXED_COLUMNS, **MIXED_SETTINGS)


@pytest.mark.parametrize(
    "table", ["categories", "indicators", "targets", "gap_parts", "method_costs", "cost_curve"]
)
def test_mixed_payroll_gives_the_tables_of_the_clean_one(clean_run, mixed_run, table):
    query = f"SELECT * EXCLUDE run_id FROM {table}"
    expected, actual = fetch_frame(clean_run, query), fetch_frame(mixed_run, query)
    # The parts of a combined person's `gap_part` are rounded to six decimals each.
    pd.testing.assert_frame_equal(
        actual.filter(like="_part"), expected.filter(like="_part"), rtol=0, atol=1e-4
    )
    names = [name for name in expected if not name.endswith("_part")]
    pd.testing.assert_frame_equal(actual[names], expected[names], rtol=1e-9, atol=1e-9)


def test_combined_rows_add_up_to_their_person(clean_run, mixed_run):
    for key in ("headcount", "rows_set_aside", "people_raised", "cost", "uncompared_share"):
        assert mixed_run.headline[key] == clean_run.headline[key]
    sums = ", ".join(f"sum({name})" for name in ("value", "fte", "target", "adjustment", "counted"))
    query = f"SELECT id, category, {sums} FROM adjustments GROUP BY ALL ORDER BY id"
    pd.testing.assert_frame_equal(
        fetch_frame(mixed_run, query), fetch_frame(clean_run, query), rtol=1e-9
    )


def test_raises_are_given_in_the_unit_of_each_row(mixed_run, mixed_frame):
    rows = fetch_frame(mixed_run, "FROM adjustments ORDER BY row_number")
    assert rows.currency.tolist() == mixed_frame.currency.tolist()
    np.testing.assert_allclose(rows.source_value, mixed_frame.pay)
    expected_pay = mixed_frame.pay * (1 + rows.relative_adjustment)
    np.testing.assert_allclose(rows.source_adjusted_value, expected_pay, atol=1e-6)
    person_raise = rows.groupby("id").adjustment.transform("sum")
    np.testing.assert_allclose(rows.adjustment, person_raise * rows.pay_share, atol=0.01)
    np.testing.assert_allclose(rows.adjustment, rows.adjustment.round(2), atol=1e-9)
    query = "SELECT attributes ->> 'manager' FROM adjustments ORDER BY row_number"
    assert fetch_column(mixed_run, query) == mixed_frame.manager.tolist()


def test_each_entity_has_the_figures_of_its_own_audit(tmp_path, clean_run, clean_frame):
    frame = clean_frame[clean_frame.company == "South"]
    columns = COLUMNS | {"fte": "fte", "variable": "bonus"}
    run = run_audit_in_process(
        tmp_path, frame.to_csv(index=False), columns=columns, code="xxc", full_time_hours=40
    )
    query = "SELECT * EXCLUDE (run_id, entity) FROM indicators"
    pd.testing.assert_frame_equal(
        fetch_frame(clean_run, f"{query} WHERE entity = 'South'"),
        fetch_frame(run, query),
        rtol=1e-9,
    )
    full_time = ((clean_frame.pay + clean_frame.bonus) / clean_frame.fte).groupby(clean_frame.sex)
    query = "SELECT value FROM indicators WHERE indicator = 'mean_gap' AND entity IS NULL"
    expected_gap = 1 - full_time.mean()["F"] / full_time.mean()["M"]
    assert fetch_column(clean_run, query)[0] == pytest.approx(expected_gap)
    query = "SELECT category, pool, label FROM categories WHERE entity = 'South'"
    assert [tuple(row.values()) for row in fetch_rows(clean_run, query)] == [
        ("South / 1131", "South / 113", "Clerk"),
        ("South / 1132", "South / 113", "Senior clerk"),
    ]


def test_explanation_shows_correct_conversion_steps(mixed_run):
    query = (
        "SELECT id FROM adjustments WHERE adjustment > 0 AND pay_basis = 'hour' AND pay_share < 1"
    )
    text = explain_adjustment(mixed_run, fetch_column(mixed_run, query)[0])
    assert "EUR per year" in text
    assert "In the export's own units" in text
    equations = [line.split(" = ") for line in text.split(WORKER_ANSWER_SEPARATOR)[0].splitlines()]
    equations = [sides for sides in equations if len(sides) == 3]
    assert {"per year", "share of full time", "new pay"} <= {x[0].strip() for x in equations}
    for _, *sides in equations:
        formula, result = (x.translate(str.maketrans("−×", "-*", ",")) for x in sides)
        assert eval(formula) == pytest.approx(float(result), rel=1e-5, abs=1e-3)


def test_workbook_shows_source_units_and_attributes(tmp_path, mixed_run, mixed_frame):
    export_workbook(mixed_run, tmp_path / "raises.xlsx")
    row = read_view_values(tmp_path / "raises.xlsx", "All people")[0]
    assert row["source_value"] == pytest.approx(mixed_frame.pay[0])
    assert row["currency"] == mixed_frame.currency[0]
    assert row["attributes"] == mixed_frame.manager[0]
