"""`checked_records` gives one result, whatever the size of the batches that it validates."""

from dataclasses import fields
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, write_audit

from evenhand.audits.definition import AuditDefinition
from evenhand.config.base import RowOptions
from evenhand.core import partitioning
from evenhand.execution import tables
from evenhand.execution.backends import open_parquet_backend
from evenhand.execution.pipeline import run_pipeline
from evenhand.execution.raw_records import AuditInput
from evenhand.pay.pipeline import PIPELINE
from evenhand.pay.validation.plausibility import _resolve_quantile
from evenhand.validation.exclusions import ValidationResult

ROW_COUNT = 120
SET_ASIDE = {"on_invalid": "set_aside"}


def generate_export():
    generator = np.random.default_rng(0)

    def draw(*cells):
        return generator.choice(cells, ROW_COUNT)

    return pd.DataFrame(
        {
            "id": [f"E{number}" for number in generator.permutation(ROW_COUNT)],
            "job": draw("abc1", "abc2", "abd1", "xyz1"),
            "sex": draw("F", "M"),
            "pay": generator.integers(40, 50, ROW_COUNT) * 1000,
            "hours": draw("40", "20"),
            "bonus": draw("0", "100", "250"),
            "grade": draw("1", "2", "3"),
            "site": draw("north", "south"),
            "title": draw("Clerk", "Aide", ""),
            "hired": draw("01/02/2020", "03/04/2021"),
            "unit": "EUR",
        }
    ).astype("str")


# Each case has its cells by column and rows, its further columns and settings, and a text that its
# problems must hold. The cells lie in few batches, so that the others guess wrongly.
CASES = {
    "row order of reasons": (
        {"job": {2: "", 50: "?"}, "pay": {90: "lots", 91: "-1", 3: ""}, "sex": {119: ""}},
        {"id": "id", "variable": "bonus", "attributes": ["title"], "category_label": "title"},
        SET_ASIDE | {"code": "xxc", "limits": {"budget": "1.5%"}},
        "the code is malformed",
    ),
    "decimal mark": ({"pay": {5: "41.000", 100: "42000,5", 101: "1,25e4"}}, {}, {}, ""),
    "ambiguous mark": (
        {"pay": {35: "41.000", 70: "42.000", 99: "43.000"}, "id": {0: "X", 119: "X"}},
        {"id": "id"},
        {},
        "'41.000'",
    ),
    "currency symbols": ({"pay": {5: "$41000", 100: "€42000"}}, {}, {}, "mixes currencies"),
    "spelling": (
        {"job": {110: "ABC1", 111: "new"}, "site": {80: "North"}, "sex": {60: "female"}},
        {"entity": "site"},
        {},
        "",
    ),
    "near duplicates": (
        {"job": {0: "aide.", 119: "Aide"}, "site": {0: "east.", 119: "East"}},
        {"group": ["sex", "site"]},
        SET_ASIDE,
        "'East' and 'east.'",
    ),
    "listed groups": (
        {"sex": {119: "X", 3: "?"}},
        {},
        SET_ASIDE | {"groups": {"men": ["M"], "women": ["F"], "other": ["X"], "none": ["Y"]}},
        "'none', listed as Y",
    ),
    "one sex in a batch": ({"sex": dict.fromkeys(range(60), "F")}, {}, {}, ""),
    "third group": ({"sex": {119: "X"}}, {}, {}, "more than two groups"),
    "filters": (
        {"site": {119: "west"}, "pay": {119: "lots"}},
        {},
        {"exclude": {"site": ["west"], "title": ["Chief"]}},
        "holds 'Aide', 'Clerk'",
    ),
    "excluded batch": (
        {"site": dict.fromkeys(range(29, 58), "west")},
        {"id": "id", "factors": ["title", "grade"], "hours": "hours"},
        {"exclude": {"site": ["west"]}},
        "",
    ),
    "repeated ids": (
        {"id": {1: "X", 118: " X", 50: "", 51: "", 90: ""}},
        {"id": "id"},
        SET_ASIDE,
        "the id is repeated",
    ),
    "combined ids": (
        {"id": {1: "X", 60: "X", 118: "X", 2: "Y", 99: "Y"}, "sex": {1: "F", 60: "F", 118: "F"}},
        {"id": "id", "hours": "hours", "category_label": "title"},
        SET_ASIDE | {"duplicate_ids": "combine"},
        "",
    ),
    "full-time week": (
        {"hours": dict.fromkeys(range(30, 120), "37.5")},
        {"hours": "hours"},
        {},
        "",
    ),
    "implausible pay": ({"pay": {7: "12", 100: "9e9"}}, {}, {}, "implausible"),
    "mixed pay bases": ({"pay": dict.fromkeys(range(20), "25")}, {}, SET_ASIDE, "mix pay bases"),
    "undeclared currency": ({"unit": {119: "SEK"}}, {}, {}, "several currencies"),
    "exchange rates": (
        {"unit": {119: "sek"}},
        {"currency": "unit"},
        {"currency": "EUR", "exchange_rates": {"SEK": 0.9}},
        "",
    ),
    "missing rate": (
        {"unit": dict.fromkeys(range(60), "SEK")},
        {"currency": "unit"},
        {},
        "no rate for EUR, SEK",
    ),
    "factors": (
        {
            "grade": {119: "0"} | dict.fromkeys(range(30), "none"),
            "site": {100: "East", 101: "NORTH"},
            "hired": {119: "25/12/2019", 40: "soon"},
            "bonus": {119: "0.5"},
        },
        {"factors": ["grade", "site", "hired", "bonus"]},
        SET_ASIDE,
        "the factor is not a date",
    ),
    "overrides": ({"id": {100: "X"}}, {"id": "id"}, {"overrides": "overrides.csv"}, ""),
    "missing cells": ({"pay": dict.fromkeys(range(40), "")}, {}, {}, "40 of 120 rows"),
}


def check_records(audit_file, directory):
    """Return every value of the step's output, with each table as its rows."""
    audit = AuditDefinition.from_file(audit_file, directory)
    export = AuditInput.from_config(audit_file.with_name("payroll.csv"), audit.config, audit_file)
    with open_parquet_backend(directory) as backend:
        inputs = {"export": export, "config": audit.config, "snapshot_date": date(2026, 1, 1)}
        raw, checked = run_pipeline(PIPELINE, inputs | {"backend": backend}, "checked_records")
    values = {member.name: getattr(checked, member.name) for member in fields(checked)}
    for name, value in values.items():
        if isinstance(value, tables.ParquetTable):
            values[name] = value.read_arrow().to_pydict()
    values["overrides"] = values.get("overrides") and vars(values["overrides"])
    return values, len(raw.list_row_ranges())


@pytest.mark.parametrize(("cells", "columns", "settings", "problem"), CASES.values(), ids=CASES)
def test_small_batches_give_the_result_of_one_batch(
    tmp_path, monkeypatch, cells, columns, settings, problem
):
    export = generate_export()
    for column, cell_by_row in cells.items():
        export.loc[list(cell_by_row), column] = list(cell_by_row.values())
    (tmp_path / "overrides.csv").write_text("id,adjustment,reason\nX,500,agreed\n")
    text = export.to_csv(index=False)
    audit_file = write_audit(tmp_path, text, columns=COLUMNS | columns, **settings)
    monkeypatch.setattr(partitioning, "PARTITION_ROWS", 40)
    expected, batch_count = check_records(audit_file, tmp_path)
    assert batch_count == 1
    assert problem in str(expected["problems"]) if problem else expected["headcount"] > 90
    monkeypatch.setattr(tables, "BATCH_ROWS", 29)
    actual, batch_count = check_records(audit_file, tmp_path)
    assert batch_count == 5
    for values in (expected, actual):
        for name in {"share_lower", "share_upper"} & values.get("records", {}).keys():
            values["records"][name] = np.round(values["records"][name], 12)
    np.testing.assert_equal(actual, expected)


def test_ties_are_sorted_by_group_and_then_by_id(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 29)
    export = generate_export()
    audit_file = write_audit(tmp_path, export.to_csv(index=False), columns=COLUMNS | {"id": "id"})
    checked, _ = check_records(audit_file, tmp_path)
    expected = export.sort_values(["job", "pay", "sex", "id"]).index.tolist()
    assert checked["sorted_records"]["row_index"] == expected


def test_radix_selection_gives_numpys_quantile():
    generator, result = np.random.default_rng(0), ValidationResult(0, RowOptions())
    for row_count in (*range(1, 42), 1000):
        pay = generator.lognormal(3, generator.choice([0.01, 3]), row_count)
        assert _resolve_quantile(pay, result) == np.quantile(pay, 0.9, method="inverted_cdf")
