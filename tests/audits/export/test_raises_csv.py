import csv
import stat

import pytest
from command_line import call_command

from evenhand.audits.export.raises_csv import export_raises_csv
from evenhand.errors import SettingsError


def read_columns(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def test_csv_has_each_raise_in_both_units_and_no_formula(mixed_run, tmp_path):
    [note] = export_raises_csv(mixed_run, path := tmp_path / "it's [1].csv")
    assert note.startswith("1 id got a leading apostrophe")
    reason = "Paid less than another group at the same rank in the category"
    expected_columns = {
        "id": ["007", "'=1+1", "-5"],
        "row_number": ["1", "2", "3"],
        "entity": ["", "", ""],
        "category": ["a", "a", "a"],
        "pay_basis": ["month", "month", "year"],
        "currency": ["EUR", "SEK", "EUR"],
        "source_value": ["3000.00", "40000.00", "60000.00"],
        "source_adjustment": ["600.00", "4000.00", "1000.50"],
        "source_adjusted_value": ["3600.00", "44000.00", "61000.50"],
        "value": ["36000.00", "48000.00", "60000.00"],
        "adjustment": ["7200.00", "4800.00", "1000.50"],
        "adjusted_value": ["43200.00", "52800.00", "61000.50"],
        "raise_reason": [reason, reason, "Override: m3 earns 72000"],
        "manager": ["'=1+1", "'=1+1", "NA"],
        "Reason": ["'@x", "-5", ""],
        "'=note": ["a;b", 'a"\nb', ""],
    }
    assert list(read_columns(path).items()) == list(expected_columns.items())
    assert '\n"007",1,' in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_raw_csv_has_the_exact_text(mixed_run, tmp_path):
    store = mixed_run.path.parents[1]
    result = call_command("export", "raises.CSV", "--raw", "--store", store, cwd=tmp_path)
    columns = read_columns(tmp_path / "raises.CSV")
    assert (columns["id"], columns["=note"][0]) == (["007", "=1+1", "-5"], "a;b")
    assert "apostrophe" not in result.stdout


def test_repair_run_has_no_raises(repair_runs, tmp_path):
    with pytest.raises(SettingsError, match="needs a pay audit"):
        export_raises_csv(repair_runs[0], tmp_path / "raises.csv")
