import csv
import io

import pytest
from helpers import COLUMNS, run_audit_in_process

# With `pooled` and no pools, each woman is raised to the pay of the man of her rank.
PAYROLL_ROWS = [
    ("id", "job", "title", "sex", "pay", "basis", "currency", "manager", "Reason", "=note", "site"),
    ("007", "a", "=Clerk", "F", 3000, "month", "EUR", "=1+1", "@x", "a;b", "in"),
    ("=1+1", "a", "=Clerk", "F", 40000, "month", "SEK", "=1+1", "-5", 'a"\nb', "in"),
    ("-5", "a", "=Clerk", "F", 60000, "year", "EUR", "NA", "", "", "in"),
    ("m1", "a", "=Clerk", "M", 3600, "month", "EUR", "=1+1", "", "", "in"),
    ("m2", "a", "=Clerk", "M", 4400, "month", "EUR", "NA", "", "", "in"),
    ("m3", "a", "=Clerk", "M", 6000, "month", "EUR", "", "", "", "in"),
    ("alone", "b", "Chief", "M", 9000, "month", "EUR", "", "", "", "in"),
    ("excluded", "a", "=Clerk", "F", 3100, "month", "EUR", "gone", "", "", "out"),
    ("ignored", "a", "=Clerk", "X", 3200, "month", "EUR", "NA", "", "", "in"),
]


@pytest.fixture(scope="session")
def mixed_run(tmp_path_factory):
    """Raises of 7,200, 4,800 and, by an override, 1,000.50 euros a year."""
    directory, text = tmp_path_factory.mktemp("mixed_run"), io.StringIO()
    csv.writer(text).writerows(PAYROLL_ROWS)
    (directory / "overrides.csv").write_text("id,adjustment,reason\n-5,1000.5,m3 earns 72000\n")
    columns = {"id": "id", "category_label": "title", "pay_basis": "basis", "currency": "currency"}
    run = run_audit_in_process(
        directory,
        text.getvalue(),
        columns=COLUMNS | columns | {"attributes": ["manager", "Reason", "=note"]},
        currency="EUR",
        exchange_rates={"SEK": 0.1},
        exclude={"site": ["out"]},
        ignore_groups=["X"],
        overrides="overrides.csv",
    )
    assert run.headline["cost"] == 13000.5
    return run
