import openpyxl
import pytest
from helpers import COLUMNS, fetch_rows, run_audit_in_process
from workbooks import read_cells, read_view_values

from evenhand.audits.export.workbook import export_workbook

ATTRIBUTES = ["manager", "Status", "$.it's/~"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The women get the men's pay at each rank, which puts them past men with longer service."""
    rows = [
        f"a,{sex},{1000 + 20 * index + 200 * (sex == 'M')},{index * 7 % 8 + 0.5},=m{index},,007"
        for sex in "FM"
        for index in range(8)
    ]
    return run_audit_in_process(
        tmp_path_factory.mktemp("workbook"),
        "\n".join([f"job,sex,pay,tenure,{','.join(ATTRIBUTES)}", *rows]),
        columns=COLUMNS | {"factors": "tenure", "attributes": ATTRIBUTES},
    )


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    export_workbook(run, path := tmp_path_factory.mktemp("export") / "raises.xlsx")
    return path


def read_first_row(path, title):
    return read_cells(openpyxl.load_workbook(path)[title])[0]


def test_each_attribute_has_a_text_column(path):
    row = read_first_row(path, "Raises")
    assert [row[name].value for name in ATTRIBUTES] == ["=m0", None, "007"]
    assert row["manager"].data_type == "s"
    assert read_first_row(path, "All people")["Status"].value == "Compared within the category"


def test_columns_have_the_format_of_their_unit(path):
    cells = read_first_row(path, "All people") | read_first_row(path, "Categories")
    for header in ("Raise", "Expected pay", "Likely range of expected pay, from"):
        assert cells[f"{header} (per year)"].number_format == "#,##0.00"
    for header in ("Raise (%)", "Unexplained gap", "Likely range, from", "Likely range, to"):
        assert cells[header].number_format == "0.0%"
    assert (cells["p-value"].number_format, cells["People"].number_format) == ("0.000", "#,##0")
    effect = read_first_row(path, "Factor effects")
    assert effect["Part of the gap (log points)"].number_format == "0.000"


@pytest.mark.parametrize(
    ("title", "view"), [("Inversions", "inversions"), ("Factor effects", "factor_effects")]
)
def test_sheet_equals_its_view(run, path, title, view):
    expected = fetch_rows(run, f"SELECT * EXCLUDE (run_id, audit, snapshot) FROM {view}")
    assert expected
    assert read_view_values(path, title) == [*map(pytest.approx, expected)]
