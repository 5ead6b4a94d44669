"""A streaming parser of XLSX worksheets (ECMA-376 part 1, section 18)."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pyarrow as pa

from evenhand.core.segments import BoolArray
from evenhand.ingestion.workbooks.cell_formats import (
    GENERAL_FORMAT,
    format_datetime,
    resolve_number_formats,
)
from evenhand.ingestion.workbooks.package import Package, iter_xml_elements
from evenhand.ingestion.workbooks.sheet import (
    UNCALCULATED,
    Cell,
    CellArray,
    SheetContent,
    allocate_cell_array,
    build_cell_array,
)
from evenhand.ingestion.workbooks.xlsx_scanner import IrregularSheetError, ScannedRows, SheetScanner

_TRUE_VALUES = ("1", "true")
_DIGITS = "0123456789"
# A UTF-16 code unit other than a surrogate, such as `_x000D_`.
_ESCAPE_PATTERN = re.compile("_x(?![dD][89a-fA-F])([0-9a-fA-F]{4})_")


class XlsxWorkbook:
    def __init__(self, package: Package) -> None:
        self._package = package
        workbook = package.parse_xml("xl/workbook.xml")
        # The transitional and strict variants of the format have different namespaces.
        self._namespace = workbook.tag.removesuffix("workbook")
        self.is_1904 = _read_flag(workbook.find("{*}workbookPr"), "date1904")
        self._needs_calculation = _read_flag(workbook.find("{*}calcPr"), "fullCalcOnLoad")
        self.is_visible_by_sheet: dict[str, bool] = {}
        self._part_by_sheet: dict[str, str] = {}
        for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
            name = sheet.attrib["name"]
            (part_id,) = (value for key, value in sheet.items() if key.endswith("}id"))
            self.is_visible_by_sheet[name] = sheet.get("state", "visible") == "visible"
            self._part_by_sheet[name] = package.part_by_id.get(part_id, "")
        self._format_by_style = self._read_number_formats()
        strings_part = package.find_part("sharedStrings")
        items = package.iter_elements(strings_part, depth=1) if strings_part else ()
        self._shared_strings = np.fromiter(map(self._read_rich_text, items), object)

    def _read_number_formats(self) -> dict[str, str]:
        """Map each value of a cell's `s` attribute to its number format."""
        if not (part := self._package.find_part("styles")):
            return {}
        styles = self._package.parse_xml(part)
        number_formats = resolve_number_formats(
            [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")],
            {
                int(element.attrib["numFmtId"]): element.get("formatCode", "")
                for element in styles.iterfind("{*}numFmts/{*}numFmt")
            },
        )
        return {str(index): code for index, code in enumerate(number_formats)}

    def _read_rich_text(self, item: Element) -> str:
        """Concatenate the text of `item` and of its runs, omitting phonetic guides."""
        text_tag = f"{self._namespace}t"
        text = item.findtext(text_tag, "")
        for run in item.findall(f"{self._namespace}r"):
            text += run.findtext(text_tag, "")
        return _unescape_text(text)

    def read_sheet(self, name: str) -> SheetContent:
        part = self._part_by_sheet[name]
        try:
            content, has_formula = self._scan_sheet(part)
        except IrregularSheetError, ParseError, pa.ArrowInvalid:
            content, has_formula = self._parse_elements(self._package.iter_elements(part, depth=2))
        if self._needs_calculation:
            # Libraries that write formulas without evaluating them store 0 as every result.
            indices = np.flatnonzero(has_formula)
            formulas = content.cells[indices]
            calculated_columns = formulas["column"][formulas["value"] != 0]
            indices = indices[~np.isin(formulas["column"], calculated_columns)]
            content.cells["value"][indices] = UNCALCULATED
            content.cells["number_format"][indices] = ""
        return content

    def _scan_sheet(self, part: str) -> tuple[SheetContent, BoolArray]:
        """Return what `_parse_elements` would for `part`, in a fraction of the time."""
        hidden_rows, blocks = [], []
        with self._package.open_part(part) as file:
            scanner = SheetScanner(file)
            for scanned in scanner.iter_rows():
                templates = scanned.row_templates
                is_hidden = np.fromiter(map(_is_hidden, templates.distinct), bool)
                hidden_rows += scanned.rows[is_hidden[templates.indices]].tolist()
                blocks.append(self._build_cells(scanned))
            content, _ = self._parse_elements(iter_xml_elements(scanner.iter_remainder(), depth=2))
        cells, has_formula = map(np.concatenate, zip(*blocks, strict=True))
        return SheetContent(cells, hidden_rows, content.merged_ranges), has_formula

    def _build_cells(self, scanned: ScannedRows) -> tuple[CellArray, BoolArray]:
        """Return the nonempty cells of `scanned`, and a mask of those that have a formula."""
        cells = allocate_cell_array(len(scanned.is_plain))
        cells["row"], cells["column"] = scanned.cell_rows, scanned.cell_columns

        plain, indices = scanned.plain_templates, np.flatnonzero(scanned.is_plain)
        is_text = np.array([cell.get("t") == "s" for cell in plain.distinct], bool)[plain.indices]
        formats = np.fromiter(map(self._get_number_format, plain.distinct), object)
        string_indices = np.asarray(scanned.plain_values.filter(is_text).cast(pa.int64()))
        numbers = np.asarray(scanned.plain_values.filter(~is_text).cast(pa.float64()))
        texts = self._shared_strings[string_indices]
        cells["value"][indices[is_text]], cells["value"][indices[~is_text]] = texts, numbers
        cells["number_format"][indices] = np.where(is_text, "", formats[plain.indices])
        is_filled = scanned.is_plain.copy()
        is_filled[indices[is_text]] = texts != ""

        # As the cells of one row, the templates get their index as their column.
        other, indices = scanned.other_templates, np.flatnonzero(~scanned.is_plain)
        other.distinct.tag = f"{self._namespace}row"
        parsed, is_formula = self._parse_elements([other.distinct])
        positions = np.full(len(other.distinct), -1)
        positions[parsed.cells["column"]] = np.arange(len(parsed.cells))
        positions = positions[other.indices]
        indices, positions = indices[positions >= 0], positions[positions >= 0]
        for field in ("value", "number_format"):
            cells[field][indices] = parsed.cells[field][positions]
        has_formula = np.zeros(len(cells), dtype=bool)
        is_filled[indices], has_formula[indices] = True, is_formula[positions]
        return (
            (cells, has_formula) if is_filled.all() else (cells[is_filled], has_formula[is_filled])
        )

    def _get_number_format(self, cell: Element) -> str:
        return self._format_by_style.get(cell.get("s", "0"), GENERAL_FORMAT)

    def _parse_elements(self, elements: Iterable[Element]) -> tuple[SheetContent, BoolArray]:
        """Return the content of the rows and merged ranges, and a mask of its formula cells."""
        content = SheetContent()
        formula_indices: list[int] = []
        content.cells = build_cell_array(self._iter_cells(elements, content, formula_indices))
        has_formula = np.zeros(len(content.cells), dtype=bool)
        has_formula[formula_indices] = True
        return content, has_formula

    def _iter_cells(
        self, elements: Iterable[Element], content: SheetContent, formula_indices: list[int]
    ) -> Iterator[Cell]:
        """Yield the nonempty cells, and append to `formula_indices` and the lists of `content`."""
        row_tag, cell_tag, value_tag, formula_tag, merge_tag = (
            self._namespace + tag for tag in ("row", "c", "v", "f", "mergeCell")
        )
        row, cell_count = -1, 0
        for element in elements:
            if element.tag == merge_tag:
                first, _, last = element.attrib["ref"].partition(":")
                first_row, first_column = _parse_reference(first)
                last_row, _ = _parse_reference(last or first)
                content.merged_ranges.append((first_row, last_row, first_column))
            if element.tag != row_tag:
                continue
            # A row or cell without a reference follows the previous one.
            row, column = int(element.get("r", row + 2)) - 1, -1
            if _is_hidden(element):
                content.hidden_rows.append(row)
            for cell in element.findall(cell_tag):
                reference = cell.get("r")
                column = _parse_column(reference.rstrip(_DIGITS)) if reference else column + 1
                cell_type, text = cell.get("t", "n"), cell.findtext(value_tag)
                if cell_type == "n" and text:
                    yield row, column, float(text), self._get_number_format(cell)
                else:
                    if cell_type == "s" and text:
                        text = self._shared_strings[int(text)]
                    else:
                        text = self._read_text_cell(cell, cell_type, text)
                    if not text:
                        continue
                    yield row, column, text, ""
                if cell.find(formula_tag) is not None:
                    formula_indices.append(cell_count)
                cell_count += 1

    def _read_text_cell(self, cell: Element, cell_type: str, text: str | None) -> str:
        """Return the text of a cell that is neither a number nor a shared string."""
        if (inline_string := cell.find(f"{self._namespace}is")) is not None:
            return self._read_rich_text(inline_string)
        if not text:
            is_empty_result = cell_type == "str" and text is not None
            has_formula = cell.find(f"{self._namespace}f") is not None
            return UNCALCULATED if has_formula and not is_empty_result else ""
        if cell_type == "b":
            return "true" if text in _TRUE_VALUES else "false"
        if cell_type == "d" and "-" in text:
            return format_datetime(datetime.fromisoformat(text).replace(tzinfo=None))
        return _unescape_text(text)


def _read_flag(element: Element | None, attribute: str) -> bool:
    return element is not None and element.get(attribute) in _TRUE_VALUES


def _is_hidden(row: Element) -> bool:
    return _read_flag(row, "hidden") or float(row.get("ht") or 1) == 0


def _unescape_text(text: str) -> str:
    return _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


@cache
def _parse_column(letters: str) -> int:
    """Return the 0-based index of the column `letters`, such as 27 for AB."""
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError("invalid column reference")
    return int(sum((int(c, 36) - 9) * 26**i for i, c in enumerate(reversed(letters)))) - 1


def _parse_reference(reference: str) -> tuple[int, int]:
    """Return the 0-based row and column of an A1 `reference`."""
    letters = reference.rstrip(_DIGITS)
    return int(reference[len(letters) :]) - 1, _parse_column(letters)
