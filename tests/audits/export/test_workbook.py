import csv
import os
import resource
import shutil
import stat
import subprocess

import openpyxl
import pytest
from command_line import call_command
from helpers import COLUMNS, TWO_JOBS, fetch_rows, run_audit_in_process
from workbooks import read_cells, read_values, read_view_values

from evenhand.audits.export import output
from evenhand.audits.export import workbook as workbook_module
from evenhand.audits.export.workbook import export_workbook
from evenhand.errors import EvenhandError, SettingsError
from evenhand.pay import terms
from evenhand.pay.queries.explanation import explain_adjustment

UNSAFE_LABELS = ["=1+1", "<img src=x onerror=alert(1)>", "0113", "https://example.org", "<r>x</r>"]
PAY_HEADER = 'pay; "gross"'
INTERMEDIATE_COLUMNS = ("percentile", "local_target", "pooled_adjustment")
CONVERSION_COLUMNS = (
    *("fte", "counted", "pay_share", "pay_basis"),
    *("source_value", "source_adjustment", "source_adjusted_value"),
)
VALUE_LABELS = {
    "status": terms.STATUS_LABELS,
    "finding": terms.VERDICT_LABELS,
    "adjusted_finding": terms.VERDICT_LABELS,
    "severity": {"set_aside": "Row set aside", "warning": "Warning", "info": "Information"},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    lines = ['id,job,sex,"pay; ""gross"""', "007,near,F,9.50383", "7,near,M,10", "1e3,near,F,"]
    lines += ["a,nearer,F,95.005", "b,nearer,M,100", "c,at,F,95", "d,at,M,100"]
    lines += [f"@{index},{label},F,50" for index, label in enumerate(UNSAFE_LABELS)]
    lines += [f"p{index},{line}" for index, line in enumerate(TWO_JOBS.splitlines()[1:])]
    columns = COLUMNS | {"id": "id", "value": PAY_HEADER}
    return run_audit_in_process(
        tmp_path_factory.mktemp("export"), "\n".join(lines), columns=columns
    )


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("workbook") / "raises.xlsx"
    assert export_workbook(run, path) == []
    return path


@pytest.fixture(scope="module")
def workbook(path):
    return openpyxl.load_workbook(path)


def test_raises_sheet_lists_only_the_people_raised(workbook):
    assert workbook.sheetnames[:2] == ["About", "Raises"]
    reason = "Paid less than another group at the same rank in the category"
    assert list(workbook["Raises"].values) == [
        (
            *("ID", "Category", "Basic pay (per year)", "Raise (per year)", "New pay (per year)"),
            *("Raise (%)", "Reason", "Data row"),
        ),
        ("p0", "1131", 30, 6, 36, 0.2, reason, 13),
        ("p1", "1131", 40, 4, 44, 0.1, reason, 14),
        ("p2", "1131", 50, 10, 60, 0.2, reason, 15),
    ]


def test_raises_are_in_their_own_units_and_add_up_to_the_cost(mixed_run, tmp_path):
    export_workbook(mixed_run, tmp_path / "raises.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "raises.xlsx")
    amounts = [f"{name} (own currency and period)" for name in ("Basic pay", "Raise", "New pay")]
    headers = ["ID", "Category name", "Currency", "Paid per", *amounts, "Cost (EUR per year)"]
    rows = read_values(workbook["Raises"])
    assert [[row[header] for header in headers] for row in rows] == [
        ["007", "=Clerk", "EUR", "month", 3000, 600, 3600, 7200],
        ["=1+1", "=Clerk", "SEK", "month", 40000, 4000, 44000, 4800],
        ["-5", "=Clerk", "EUR", "year", 60000, 1000.5, 61000.5, 1000.5],
    ]
    assert [rows[0][header] for header in ("manager", "Reason (2)", "=note")] == [
        "=1+1",
        "@x",
        "a;b",
    ]
    assert rows[2]["Reason"] == "Override: m3 earns 72000"
    for title, header in (("Categories", "Cost"), ("All people", "Raise")):
        assert sum(x[f"{header} (EUR per year)"] for x in read_values(workbook[title])) == 13000.5
    about_texts = [text for _, text in workbook["About"].values]
    assert {"13,000.50 EUR per year", "4,000.00 SEK per month, in 1 row"} <= {*about_texts}
    people = read_values(workbook["All people"])
    assert [row["Data row"] for row in people] == list(range(1, 10))
    assert people[6]["Category name"] == "Chief"


@pytest.mark.parametrize(
    ("title", "view", "omitted_names"),
    [
        ("All people", "adjustments", INTERMEDIATE_COLUMNS + CONVERSION_COLUMNS),
        ("Categories", "categories", ()),
        ("Problems", "problems", ()),
    ],
)
def test_each_sheet_equals_its_view(run, path, title, view, omitted_names):
    expected_rows = fetch_rows(run, f"SELECT * EXCLUDE (run_id, audit, snapshot) FROM {view}")
    actual_rows = read_view_values(path, title)

    def convert_value(name, value):
        if isinstance(value, bool):
            return "Yes" if value else "No"
        if isinstance(value, float):
            return pytest.approx(value, rel=1e-14)
        return VALUE_LABELS[name][value] if value and name in VALUE_LABELS else value

    assert actual_rows == [
        {name: convert_value(name, row[name]) for name in actual_rows[0]} for row in expected_rows
    ]
    for name in expected_rows[0].keys() - actual_rows[0].keys():
        assert name in omitted_names or {row[name] for row in expected_rows} == {None}


def test_each_indicator_is_in_the_column_of_its_unit(run, workbook):
    expected_rows = fetch_rows(run, "FROM indicators")
    rows = read_cells(workbook["Indicators"])
    for row, expected in zip(rows, expected_rows, strict=True):
        assert row["Indicator"].value == expected["indicator"]
        is_count = expected["indicator"].endswith("headcount")
        cells = row["Number"].value, row["Percentage"].value
        assert cells == ((expected["value"], None) if is_count else (None, expected["value"]))
    assert rows[-1]["Percentage"].number_format == "0.0%"


def test_about_and_columns_sheets_explain_every_other_sheet(run, workbook):
    about = dict(workbook["About"].values)
    assert "Confidential" in about
    assert (about["Run id"], about["Cost"]) == (run.run_id, "20.00 per year")
    assert about["Raises"].endswith("3 rows.")
    guide_rows = read_values(workbook["Columns"])
    assert all(row["Meaning"] for row in guide_rows)
    for sheet in workbook.worksheets[1:-1]:
        headers = list(next(sheet.values))
        assert about[sheet.title]
        assert headers == [row["Column"] for row in guide_rows if row["Sheet"] == sheet.title]
        assert not any("_" in header or header.endswith("(2)") for header in headers)
        assert sheet.freeze_panes == "B2"
        last_cell = sheet.cell(max(sheet.max_row, 2), sheet.max_column)
        assert sheet.auto_filter.ref == f"A1:{last_cell.coordinate}"


def test_labels_are_written_as_text(workbook):
    people = read_values(workbook["All people"])
    assert [row["ID"] for row in people[:3]] == ["007", "7", "1e3"]
    assert [row["Category"] for row in people[7:12]] == UNSAFE_LABELS
    assert read_values(workbook["Problems"])[0]["Column"] == PAY_HEADER
    all_cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in all_cells)
    assert workbook["All people"].column_dimensions["B"].width > max(map(len, UNSAFE_LABELS))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_shows_the_formats_and_evaluates_no_text(path, tmp_path):
    # UTF-8 CSV of every sheet, with the cells as they are shown.
    csv_filter = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
    profile_option = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile_option, "--headless", "--convert-to", csv_filter, path]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}, check=True, timeout=300)

    def read_column(title, header):
        with (tmp_path / f"raises-{title}.csv").open(encoding="utf-8") as file:
            return [row[header] for row in csv.DictReader(file)]

    assert read_column("Raises", "Raise (per year)") == ["6.00", "4.00", "10.00"]
    assert read_column("Raises", "Raise (%)") == ["20.0%", "10.0%", "20.0%"]
    assert read_column("All people", "ID")[:3] == ["007", "7", "1e3"]
    assert read_column("All people", "Category")[7:12] == UNSAFE_LABELS


def test_gap_below_threshold_is_not_rounded_up_to_it(workbook):
    sheet = workbook["Categories"]

    def get_number_format(cell):
        codes = (
            rule.dxf.numFmt.formatCode
            for formatting in sheet.conditional_formatting
            if cell.coordinate in formatting
            for rule in formatting.rules
            if float(rule.formula[0]) <= cell.value <= float(rule.formula[1])
        )
        return next(codes, cell.number_format)

    gaps = {row["Category"].value: row["Mean gap"] for row in read_cells(sheet)}
    codes = [get_number_format(gaps[name]) for name in ("near", "nearer", "at")]
    assert codes == ["0.00%", "0.000%", "0.0%"]


def test_reductions_are_listed_so_that_the_total_is_the_cost(tmp_path):
    run = run_audit_in_process(
        tmp_path, TWO_JOBS, code="xxc", method={"name": "pooled", "direction": "both"}
    )
    export_workbook(run, tmp_path / "raises.xlsx")
    rows = read_values(openpyxl.load_workbook(tmp_path / "raises.xlsx")["Raises"])
    assert sum(row["Raise (per year)"] for row in rows) == pytest.approx(run.headline["cost"])
    reasons = {row["ID"]: row["Reason"] for row in rows}
    # The man on 60 has a target of 53.75. The woman on 30 gets 8.75 of 14.75 from the pool.
    assert reasons["6"] == "Paid more than the target pay"
    assert reasons["1"] == "Paid less than related categories at the same rank"


def test_export_has_mode_600_and_leaves_no_temporary_files(run, tmp_path):
    path = tmp_path / "Raises.XLSX"
    path.write_text("existing")
    path.chmod(0o644)
    environment = dict(os.environ)
    export_workbook(run, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path]
    assert os.environ == environment


def test_failed_write_preserves_the_existing_file(run, tmp_path, monkeypatch):
    def raise_disk_full(path):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(output, "sync_to_disk", raise_disk_full)
    path = tmp_path / "raises.xlsx"
    path.write_text("existing")
    with pytest.raises(EvenhandError, match="No space left"):
        export_workbook(run, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["existing"]


@pytest.mark.parametrize("name", ["raises.xlsx", "raises.csv"])
def test_file_size_limit_is_reported_without_a_traceback(run, tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        result = call_command("export", tmp_path / name, "--store", run.path.parents[1], status=3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{name} could not be written" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_table_over_the_row_limit_is_replaced_by_a_command(run, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_module, "MAX_SHEET_ROWS", 3)
    [note] = [x for x in export_workbook(run, tmp_path / "big.xlsx") if "All people" in x]
    assert "24 rows" in note
    assert f"FROM adjustments WHERE run_id = '{run.run_id}'" in note
    workbook = openpyxl.load_workbook(tmp_path / "big.xlsx")
    assert list(filter(any, workbook["All people"].values)) == [("All people", note)]
    assert ("Note", note) in workbook["About"].values
    assert workbook["Raises"].max_row == 4
    monkeypatch.setattr(workbook_module, "MAX_SHEET_ROWS", 2)
    assert "evenhand export raises.csv" in export_workbook(run, tmp_path / "big.xlsx")[0]


def test_notes_report_omitted_sheets_and_truncated_cells(tmp_path):
    csv_text = f"job,sex,pay\n{'x' * 40_000},F,50\n" + "a,F,50\na,M,50\n" * 3
    run = run_audit_in_process(tmp_path, csv_text, groups={"north": "F", "south": "M"})
    notes = " ".join(export_workbook(run, tmp_path / "workbook.xlsx"))
    assert "no Indicators sheet" in notes
    assert "All people sheet shortens text" in notes
    workbook = openpyxl.load_workbook(tmp_path / "workbook.xlsx")
    assert workbook["All people"]["B2"].value == "x" * 32_767
    header, *rows = workbook["Raises"].values
    assert header[0] == "ID"
    assert not any(map(any, rows))


def test_repair_run_exports_its_tables(repair_runs, tmp_path):
    assert export_workbook(repair_runs[0], tmp_path / "exam.xlsx") == []
    workbook = openpyxl.load_workbook(tmp_path / "exam.xlsx")
    titles = ["Selection rates", "Impact tests", "Repair levels", "Proxies"]
    assert workbook.sheetnames[1:5] == titles
    rows = [x for x in read_values(workbook["Selection rates"]) if x["Technique"] == "As given"]
    assert {row["Group"]: row["Selection rate"] for row in rows} == {"a": 0.25, "b": 0.75}
    assert dict(workbook["About"].values)["Lowest impact ratio"] == "33.3%"
    with pytest.raises(SettingsError, match=r"repaired\.csv"):
        explain_adjustment(repair_runs[0], "1")


def test_selection_run_exports_its_tests(tmp_path):
    counts = {"=1+1,1": 10, "=1+1,0": 30, "b,1": 20, "b,0": 20}
    csv_text = "team,hired,Group\n" + "".join(f"{row},x\n" * n for row, n in counts.items())
    outcome = {"column": "hired", "favourable": 1}
    run = run_audit_in_process(
        tmp_path, csv_text, kind="selection", protected="team", outcome=outcome, within="Group"
    )
    path = tmp_path / "tests.xlsx"
    assert export_workbook(run, path) == []
    workbook = openpyxl.load_workbook(path)
    assert workbook.sheetnames == ["About", "Attributes", "Impact tests", "Problems", "Columns"]
    [result] = read_cells(workbook["Attributes"])
    assert (result["Impact ratio"].value, result["Impact ratio"].number_format) == (0.5, "0.0%")
    assert result["Meets the 80% rule"].value == "No"
    tests = read_view_values(path, "Impact tests")
    assert {(row["stratum"], row["group_name"], row["rate"]) for row in tests} == {
        (stratum, *group) for stratum in (None, "x") for group in (("=1+1", 0.25), ("b", 0.5))
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["raises.txt"], "does not end in .xlsx or .csv"),
        (["absent/raises.xlsx"], "absent is not a directory"),
        (["existing.csv"], "pass --force"),
        (["directory.xlsx", "--force"], "is a directory"),
        (["raises.xlsx", "--raw"], "--raw requires a .csv file"),
        (["raises.xlsx", "--split-by", "job"], "--split-by needs a directory"),
        (["output", "--split-by", "manager"], "list it under `columns.attributes`"),
    ],
)
def test_invalid_arguments_write_nothing(run, tmp_path, arguments, message):
    (tmp_path / "existing.csv").touch()
    (tmp_path / "directory.xlsx").mkdir()
    store = run.path.parents[1]
    result = call_command("export", *arguments, "--store", store, cwd=tmp_path, status=2)
    assert message in " ".join(result.stderr.split())
    assert len(list(tmp_path.iterdir())) == 2


def test_blocked_run_raises_settings_error(tmp_path):
    run = run_audit_in_process(tmp_path, TWO_JOBS + "1131,F,much\n")
    with pytest.raises(SettingsError, match="was blocked"):
        export_workbook(run, tmp_path / "raises.xlsx")
