"""The `pay_components` table, against means worked by hand."""

import json

import pytest
from helpers import COLUMNS, fetch_rows, run_audit_in_process


def test_components_are_full_time_means_of_people_in_the_audit_period(tmp_path):
    # Ann has two rows that make 0.8 of full time. The last woman has no category.
    csv_text = """id,job,sex,pay,fte,overtime,bonus
ann,a,F,400,0.4,2,40
ann,a,F,400,0.4,6,
bea,,F,1200,1,,
cal,a,M,1000,1,5,300
dan,a,M,700,0.5,,-50
"""
    variable = [{"column": "overtime", "period": "month"}, {"column": "bonus", "period": "year"}]
    columns = COLUMNS | {"id": "id", "fte": "fte", "variable": variable}
    run = run_audit_in_process(tmp_path, csv_text, columns=columns, duplicate_ids="combine")
    rows = fetch_rows(run, "FROM pay_components")
    assert [(row["column_name"], row["group_name"], row["recipients"]) for row in rows] == [
        *(("pay", "women", 2), ("pay", "men", 2)),
        *(("overtime", "women", 1), ("overtime", "men", 1)),
        *(("bonus", "women", 1), ("bonus", "men", 2)),
    ]
    assert [row["mean_amount"] for row in rows] == pytest.approx([1100, 1200, 60, 30, 25, 100])
    assert run.headline["mean_gap"] == pytest.approx(1 - 1185 / 1330)
    assert json.loads(rows[-1]["sketch"]) == {str(30_000 % 61): 1, str(10_000 % 61): 1}
