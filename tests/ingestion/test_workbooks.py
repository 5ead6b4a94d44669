"""The fixtures are the workbook of `write_staff_workbook`, converted by other programs.

LibreOffice wrote staff.xls and staff.ods, and SheetJS wrote staff.xlsb.
"""

import random
import re
import tracemalloc
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.config.base import ReaderOptions
from evenhand.errors import UnreadableError
from evenhand.ingestion import limits
from evenhand.ingestion.export import open_export
from evenhand.ingestion.numbers import parse_numbers
from evenhand.ingestion.workbooks import xlsx_scanner
from evenhand.ingestion.workbooks.loading import open_workbook

FIXTURES = Path(__file__).parent / "fixtures"
HEADER = ["id", "sex", "job", "pay"]
STAFF_HEADER = [*HEADER, "fte", "hired", "bonus"]
STAFF_ROWS = [
    (3, "001", "F", "0113", "40000.25", "50%", "2019-03-01", "#DIV/0!"),
    (4, "002", "Män", "0113", "-41000", "100%", "2020-02-29 08:30:00", "8200"),
    (5, "003", "F", "0113", "42000", "7%", None, "true"),
    (7, "1004", "M", "1131", "43000.1", "87.5%", "1999-12-31", None),
]


def write_staff_workbook(path):
    with xlsxwriter.Workbook(path) as workbook:
        old_sheet, sheet = workbook.add_worksheet("Old"), workbook.add_worksheet("Staff")
        for index, row in enumerate([STAFF_HEADER, *[[9] * 7] * 9]):
            old_sheet.write_row(index, 0, row)
        sheet.activate()
        old_sheet.hide()
        codes = ["000", "General", "0000", "#,##0", "0%", "dd/mm/yyyy", "General"]
        formats = [workbook.add_format({"num_format": code}) for code in codes]
        sheet.merge_range("A1:C1", "Payroll")
        sheet.write_row("A2", STAFF_HEADER)
        sheet.merge_range("C3:C5", "")
        rows = {
            2: [1, "F", 113, 40000.25, 0.5, date(2019, 3, 1)],
            3: [2, "Män", None, -41000, 1, datetime(2020, 2, 29, 8, 30)],
            4: [3, "F", None, 42000, 0.07, None, True],
            6: [1004, "M", 1131, 43000.1, 0.875, date(1999, 12, 31)],
        }
        for row_index, row in rows.items():
            for column_index, value in enumerate(row):
                sheet.write(row_index, column_index, value, formats[column_index])
        sheet.write_formula("G3", "=1/0", None, "#DIV/0!")
        sheet.write_formula("G4", "=-D4/5", None, 8200)
        sheet.set_row(4, options={"hidden": True})
    return path


def write_rows(path, rows, number_format=None, edit_sheet=None, **workbook_options):
    """Write `rows`, with `number_format` in the last column of `HEADER`."""
    with xlsxwriter.Workbook(path, workbook_options) as workbook:
        sheet = workbook.add_worksheet()
        if number_format:
            sheet.set_column(3, 3, None, workbook.add_format({"num_format": number_format}))
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        if edit_sheet:
            edit_sheet(sheet)
    return path


def rewrite_part(path, part, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part] = transform(parts[part].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def read_rows(path, columns=HEADER, numeric_columns=("pay",), **options):
    """Return the rows, each with its line number first, and the details of the findings."""
    export = open_export(path, columns, numeric_columns, ReaderOptions(**options))
    table = pa.Table.from_batches(export.iter_batches())
    rows = list(zip(*table.to_pydict().values(), strict=True))
    return rows, [finding.detail for finding in export.findings]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export.xlsx"


@pytest.fixture(params=["xlsx", "xls", "xlsb", "ods"])
def staff_path(request, path):
    if request.param == "xlsx":
        return write_staff_workbook(path)
    return FIXTURES / f"staff.{request.param}"


def test_every_format_is_read_as_displayed(staff_path):
    rows, _ = read_rows(staff_path, STAFF_HEADER, hidden_rows="include")
    expected_rows = list(STAFF_ROWS)
    if staff_path.suffix == ".ods":  # LibreOffice stored the boolean as the number 1
        expected_rows[2] = (*STAFF_ROWS[2][:-1], "1")
    assert rows == expected_rows


def test_hidden_data_row_requires_the_option(staff_path):
    with pytest.raises(UnreadableError, match="`hidden_rows: exclude`") as exc_info:
        read_rows(staff_path)
    assert exc_info.value.line == 5
    rows, details = read_rows(staff_path, hidden_rows="exclude")
    assert [row[0] for row in rows] == [3, 4, 7]
    assert "Left out as hidden: line 5." in details


def test_hidden_sheet_is_read_only_by_name(staff_path):
    assert open_export(staff_path, [], [], ReaderOptions()).sheet_name == "Staff"
    assert len(read_rows(staff_path, sheet="Old")[0]) == 9
    with pytest.raises(UnreadableError, match="only if `sheet` names it: 'Old'"):
        read_rows(staff_path, ["id", "sex", "grade"])


def test_corrupted_workbook_raises_only_unreadable_error(staff_path, tmp_path):
    content, error_kinds = staff_path.read_bytes(), set()
    for offset in range(4, len(content), len(content) // 40):
        corrupted_path = tmp_path / "corrupted"
        corrupted_path.write_bytes(content[:offset] + b"\xfe" + content[offset + 1 :])
        try:
            read_rows(corrupted_path, hidden_rows="include")
        except UnreadableError as error:
            error_kinds.add(error.kind)
    assert "the workbook is damaged" in error_kinds


def test_hidden_non_data_rows_need_no_option(path):
    rows = [HEADER, [1, "F", "a", 1], [], ["Total", None, None, 1]]

    def hide_rows(sheet):
        for index in (2, 3):
            sheet.set_row(index, options={"hidden": True})

    assert read_rows(write_rows(path, rows, edit_sheet=hide_rows))[0] == [(2, "1", "F", "a", "1")]


@pytest.mark.parametrize(
    ("number_format", "value", "expected"),
    [
        ("0000", 113, "0113"),
        ("0000", 12345, "12345"),
        ("0000", 1.5, "1.5"),
        ('"E"00\\-00', 113, "E01-13"),
        ("0.0%", 0.29, "29%"),
        ('0"%"', 50, "50"),
        ("0\\%", 50, "50"),
        ('#,##0 "days"', 1234.5, "1234.5"),
        ("[$USD-409] #,##0;[Red]-#,##0", 45000, "45000"),
        ("#,##0 kr", 45000, "45000"),
        ("#,##0.00 DM", 45000, "45000"),
        ("#,##0 SEK", 45000, "45000"),
        ("0.00 CHF", 45000, "45000"),
        ("0.00E+00", 45000, "45000"),
        ("[$-F800]dddd, mmmm dd, yyyy", 45000, "2023-03-15"),
        ("mmm-yy", 59, "1900-02-28"),
        ("yyyy-mm-dd hh:mm:ss.000", 45000.5, "2023-03-15 12:00:00"),
        ("yyyy-mm-dd", 1e9, "1000000000"),
        ("[h]:mm", 1.5625, "37:30:00"),
        (14, 45000, "2023-03-15"),
    ],
)
def test_number_format_is_applied_only_where_it_changes_the_meaning(
    path, number_format, value, expected
):
    write_rows(path, [HEADER, [1, "F", "a", value]], number_format)
    assert read_rows(path, numeric_columns=[])[0][0][-1] == expected


def test_1904_date_system(path):
    write_rows(path, [HEADER, [1, "F", "a", 0]], "yyyy-mm-dd", date_1904=True)
    assert read_rows(path)[0][0][-1] == "1904-01-01"


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 10**6), min_size=1), st.sampled_from([None, ".", ","]))
def test_percentages_round_trip(tmp_path_factory, millionths, decimal):
    fractions = [value / 10**6 for value in millionths]
    rows = [HEADER, *([1, "F", "a", fraction] for fraction in fractions)]
    path = write_rows(tmp_path_factory.getbasetemp() / "percent.xlsx", rows, "0%")
    texts = pa.array([row[-1] for row in read_rows(path, decimal=decimal)[0]]).to_pandas()
    parsed = parse_numbers(texts, "fte", decimal, percent=True, share=True)
    assert (parsed.values.tolist(), parsed.percent.all()) == (fractions, True)


def test_merged_header_and_merged_record_count_once(path):
    def merge_cells(sheet):
        for column, (header, value) in enumerate(zip(HEADER, ["E1", "F", "a", "10"], strict=True)):
            sheet.merge_range(0, column, 1, column, header)
            sheet.merge_range(2, column, 3, column, value)
        sheet.write_column("E1", ["Address", "Street", "first line", "second line"])

    rows, details = read_rows(write_rows(path, [], edit_sheet=merge_cells))
    assert rows == [(3, "E1", "F", "a", "10")]
    assert details == ["Left out as merged with the row above: lines 2, 4."]


def test_subtotal_inside_a_merged_range_is_skipped(path):
    rows = [HEADER, [1, "F", None, 1], [2, "M", None, 2], ["Total", None, None, 3]]
    write_rows(path, rows, edit_sheet=lambda sheet: sheet.merge_range("C2:C4", "a"))
    assert read_rows(path)[0] == [(2, "1", "F", "a", "1"), (3, "2", "M", "a", "2")]


@pytest.mark.parametrize("library", ["openpyxl", "xlsxwriter"])
def test_uncalculated_formula_is_rejected_only_in_a_used_data_cell(path, library):
    rows = [[*HEADER, "bonus"], [1, "F", "a", 5, 1], [2, "M", "a", 5, "=D3*2"]]
    rows.append(["Total", None, None, "=SUM(D2:D3)"])
    if library == "xlsxwriter":
        write_rows(path, rows)
    else:
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    assert len(read_rows(path)[0]) == 2
    with pytest.raises(UnreadableError, match="'bonus', row 3, has no saved value"):
        read_rows(path, [*HEADER, "bonus"], ["pay", "bonus"])


def test_saved_formula_results_of_zero_and_empty_text_are_values(path):
    write_rows(path, [HEADER, [1, "F", "a", "=0"], [2, "F", "a", "=1"]])
    rewrite_part(path, "xl/workbook.xml", lambda xml: xml.replace('fullCalcOnLoad="1"', ""))
    rewrite_part(
        path,
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace('"D3"><f>1</f><v>0</v>', '"D3" t="str"><f>""</f><v></v>'),
    )
    assert [row[-1] for row in read_rows(path)[0]] == ["0", None]


@pytest.mark.parametrize(
    "transform",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("<c ", "\n  <!-- cell --><c ").replace('"', "'"),
        lambda xml: re.sub(r'<dimension ref="[^"]*"', '<dimension ref="A1"', xml),
    ],
    ids=["no references", "namespace prefix", "white space and comments", "stale dimension"],
)
@pytest.mark.parametrize("has_inline_strings", [False, True])
def test_xml_serialisation_does_not_matter(path, transform, has_inline_strings):
    rows = [HEADER, *([index, "F", "R&D\r_x0041_", 1.5] for index in range(300))]
    write_rows(path, rows, constant_memory=has_inline_strings)
    rewrite_part(path, "xl/worksheets/sheet1.xml", transform)
    expected_rows = [(index + 2, str(index), "F", "R&D\r_x0041_", "1.5") for index in range(300)]
    assert read_rows(path)[0] == expected_rows


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("library", ["xlsxwriter", "inline strings", "openpyxl"])
def test_the_scanner_gives_the_cells_of_the_xml_parser(path, monkeypatch, library):
    cells = [1, -2.5e-7, "a", "<b> & _x000D_ ä", " ", None, True, "=1+1", date(2020, 1, 2)]
    generator = random.Random(0)
    rows = [generator.choices(cells, k=generator.randrange(30)) for _ in range(60)]

    def edit_sheet(sheet):
        sheet.set_row(71, options={"hidden": True})
        sheet.write("AAB72", 7)
        sheet.merge_range("A73:A74", "merged")

    options = {"constant_memory": library == "inline strings"}
    write_rows(path, rows, "0%", edit_sheet, **options)
    if library == "openpyxl":
        openpyxl.load_workbook(path).save(path)
    monkeypatch.setattr(xlsx_scanner, "_CHUNK_BYTES", 2500)
    part = "xl/worksheets/sheet1.xml"
    with open_workbook(path) as workbook:
        scanned, scanned_formulas = workbook._scan_sheet(part)
        parsed, formulas = workbook._parse_elements(workbook._package.iter_elements(part, depth=2))
    assert scanned.cells.tolist() == parsed.cells.tolist()
    assert scanned.cells[["row", "column", "value"]].tolist()[-2] == (71, 703, 7)
    assert scanned_formulas.tolist() == formulas.tolist()
    assert (scanned.hidden_rows, scanned.merged_ranges) == ([71], [(72, 73, 0)])


def test_memory_is_independent_of_the_sheet_dimensions(path):
    with xlsxwriter.Workbook(path) as workbook:
        for index in range(5):
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, [1] if index else HEADER)
            sheet.write_row(1, 0, [1, "F", "a", 5])
            sheet.write("XFD1048576", 1)
    rewrite_part(
        path,
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace(
            "</sheetData>", '</sheetData><mergeCells><mergeCell ref="E3:XFC1048576"/></mergeCells>'
        ),
    )
    (rows, details), peak_bytes = measure_peak_bytes(lambda: read_rows(path))
    assert rows == [(2, "1", "F", "a", "5")]
    assert details[-1] == "Left out as outside the table: line 1048576."
    assert peak_bytes < 50 * 2**20


def test_long_repeated_text_is_not_copied_for_each_cell(path):
    note = "x" * 32_000
    write_rows(path, [[*HEADER, "note"], *([i, "F", None, 1, note] for i in range(3000))])
    (rows, _), peak_bytes = measure_peak_bytes(lambda: read_rows(path))
    assert (len(rows), peak_bytes < 30 * 2**20) == (3000, True)
    assert {row[-1] for row in read_rows(path, [])[0]} == {"x" * 256}
    with pytest.raises(UnreadableError, match="characters in 16,384 rows"):
        read_rows(path, ["id", "note"])


def test_repeated_ods_cells_are_limited_before_expansion(tmp_path):
    path = tmp_path / "export.ods"
    path.write_bytes((FIXTURES / "staff.ods").read_bytes())
    row_count = limits.WORKBOOK_CELL_COUNT.maximum + 1
    rewrite_part(
        path,
        "content.xml",
        lambda xml: xml.replace(
            "<table:table-row ", f'<table:table-row table:number-rows-repeated="{row_count}" ', 1
        ),
    )
    with pytest.raises(UnreadableError, match="filled cells"):
        read_rows(path)
