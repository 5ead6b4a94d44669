"""The Pandera input schemas of both audit kinds, and the validator that runs them."""

import traceback

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pytest
from pandera.config import config_context
from pandera.errors import SchemaErrors

from evenhand.config.base import RowOptions
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.parsing import parse_applicants
from evenhand.pay.config import PairingConfig
from evenhand.pay.validation.records import validate_records
from evenhand.pay.validation.schema import build_pay_schema
from evenhand.validation.checks import Violation, build_check, build_column, build_schema
from evenhand.validation.exclusions import ValidationResult
from evenhand.validation.validator import SchemaValidator

ROW_COUNT = 24
PAY_CONFIG = PairingConfig(
    columns={
        "value": "pay",
        "group": "sex",
        "category": "job",
        "id": "id",
        "fte": "fte",
        "hours": "hours",
        "variable": "bonus",
        "factors": "tenure",
    },
    code="besta",
    groups={"women": "F", "men": "M"},
    pairs={"on": "age"},
)
REPAIR_CONFIG = RepairAuditConfig(
    name="hiring",
    input="applicants.csv",
    id="id",
    protected=["sex", {"column": "age", "at_most": 25}],
    features="tenure",
    outcome={"column": "hired", "favourable": "yes"},
)


def validate_pay(frame):
    return validate_records(frame.__getitem__, len(frame), PAY_CONFIG).validation


def validate_repair(frame):
    result = ValidationResult(len(frame), REPAIR_CONFIG)
    parse_applicants(frame.__getitem__, result, REPAIR_CONFIG)
    return result


# The column, the cell to put in row 3, and the severity and kind of the expected finding.
PAY_CASES = [
    ("sex", "", "set_aside", "the group is absent"),
    ("sex", "X", "error", "the group's label is not listed"),
    ("pay", "lots", "error", "the pay is not a number in the column's format"),
    ("pay", "2e15", "error", "the pay is impossibly large"),
    ("pay", "-1", "error", "the pay is negative"),
    ("pay", "0", "set_aside", "the pay is absent or zero"),
    ("fte", "1.51", "error", "fte is negative or above 1.5"),
    ("pay", "0.01", "set_aside", "the pay is implausible beside the rest of the payroll"),
    ("hours", "169", "error", "the weekly hours are negative or above 168"),
    ("bonus", "-2e15", "error", "variable pay is impossibly large"),
    ("tenure", "long", "error", "the factor is not a number in the column's format"),
    ("age", "old", "error", "an `on` entry is not a number in the column's format"),
    ("id", "", "warning", "the id is absent"),
    ("id", "4", "error", "the id is repeated"),
    ("job", "NULL", "set_aside", "the category is absent"),
    ("job", "900000000", "set_aside", "the code marks somebody outside the classification"),
    ("job", "1171", "error", "the code is malformed"),
]
REPAIR_CASES = [
    ("id", "4", "error", "the id is repeated"),
    ("sex", "", "set_aside", "sex is absent"),
    ("age", "", "set_aside", "age is absent"),
    ("tenure", "long", "error", "tenure is not a number"),
    ("tenure", "1e200", "error", "tenure is not a number"),
    ("tenure", "50%", "error", "tenure mixes per cent with plain numbers"),
    ("hired", "", "set_aside", "the outcome is absent"),
]
parametrize_cases = pytest.mark.parametrize(
    ("validate", "column", "cell", "severity", "kind"),
    [(validate_pay, *case) for case in PAY_CASES]
    + [(validate_repair, *case) for case in REPAIR_CASES],
)


@pytest.fixture
def frame():
    """A valid input for both audit kinds, with `fte` and `hours` at their upper bounds."""
    constants = {"pay": 100, "job": 1131, "fte": 1.5, "hours": 168, "bonus": 0, "tenure": 2}
    return pd.DataFrame(
        {
            "id": range(ROW_COUNT),
            "sex": ["F", "M"] * (ROW_COUNT // 2),
            "hired": np.repeat(["yes", "no"], ROW_COUNT // 2),
            "age": 30,
            **constants,
        }
    ).astype("str")


@parametrize_cases
def test_each_check_reports_its_rows(frame, validate, column, cell, severity, kind):
    frame.loc[3, column] = cell
    result = validate(frame)
    [finding] = result.findings
    expected_rows = [3, 4] if kind == "the id is repeated" else [3]
    assert (finding.column, finding.severity, finding.kind) == (column, severity, kind)
    assert finding.rows.tolist() == expected_rows
    assert np.flatnonzero(~result.kept).tolist() == ([] if severity == "warning" else expected_rows)


@parametrize_cases
def test_invalid_cells_are_undetected_if_pandera_checks_always_pass(
    monkeypatch, frame, validate, column, cell, severity, kind
):
    run_check = pandera.Check.__call__
    passing_check = pandera.Check(lambda values: pd.Series(True, values.index), ignore_na=False)
    monkeypatch.setattr(
        pandera.Check, "__call__", lambda _, values: run_check(passing_check, values)
    )
    frame.loc[3, column] = cell
    result = validate(frame)
    assert result.kept.all()
    assert kind not in [finding.kind for finding in result.findings]


def test_the_global_pandera_switch_does_not_disable_validation(frame):
    frame.loc[3, "pay"] = "-1"
    with config_context(validation_enabled=False):
        assert validate_pay(frame).blocked


def test_masks_equal_the_failure_cases_of_a_full_pandera_validation():
    config = PairingConfig(
        columns={"value": "pay", "group": "sex", "category": "job", "id": "id"},
        code="xxc",
        groups={"women": "F", "men": "M"},
    )
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "group:sex": generator.choice(["F", "m", "X", None], 200),
            "value:pay": generator.choice([5, 0, -5, -2e15, np.nan, np.inf], 200),
            "id:id": generator.integers(300, size=200).astype(str),
            "category:job": generator.choice(["113", "a1b2", "1", None], 200),
        }
    )
    with pytest.raises(SchemaErrors) as caught:
        build_pay_schema(config, {"sex": config.groups}).validate(frame, lazy=True)
    expected = {
        error.check.name: sorted(error.failure_cases["index"])
        for error in caught.value.schema_errors
    }
    frame.columns = ["sex", "pay", "id", "job"]
    findings = validate_records(frame.__getitem__, len(frame), config).validation.findings
    assert len(expected) == 9
    assert {item.kind: item.rows.tolist() for item in findings if item.column} == expected


def test_a_check_that_raises_fails_no_row_and_quotes_no_cell():
    check = build_check(Violation.INVALID, "broken", "", lambda values: float(values[0]))
    result = ValidationResult(1, RowOptions(on_invalid="set_aside"))
    schema = build_schema("test", [build_column("value", "pay", "pay", check)])
    values = pd.Series(["61234 kr"])
    with pytest.raises(RuntimeError, match="'broken' raised ValueError") as caught:
        SchemaValidator(schema, result).validate_values("value", "pay", values)
    assert caught.value.__context__ is None
    assert "61234" not in "".join(traceback.format_exception(caught.value))
    assert (result.findings, result.kept.tolist()) == ([], [True])


def test_only_the_remedy_detail_quotes_labels(frame):
    frame.loc[3, "sex"] = "Undisclosed"
    config = PairingConfig(columns={"value": "pay", "group": "sex", "category": "job"})
    [finding] = validate_records(frame.__getitem__, len(frame), config).validation.findings
    assert "Undisclosed" not in finding.kind + finding.remedy
    assert "\n  Undisclosed: [Undisclosed]\n" in finding.full_remedy
