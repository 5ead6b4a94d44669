"""Size limits on an export. Each is far above the size of any real payroll."""

from dataclasses import dataclass

from evenhand.errors import UnreadableError


@dataclass
class SizeLimit:
    maximum: int
    unit: str
    remedy: str

    def build_error(self, line_number: int | None = None) -> UnreadableError:
        return UnreadableError(
            f"past the limit on {self.unit}",
            f"The export is past the limit of {self.maximum:,} {self.unit}.",
            self.remedy,
            line_number,
        )

    def check_size(self, size: int, line_number: int | None = None) -> None:
        """Raise `UnreadableError` if `size` exceeds `maximum`."""
        if size > self.maximum:
            raise self.build_error(line_number)


_REMOVE_COLUMNS_REMEDY = "Export only the columns that the audit uses."
FILE_BYTES = SizeLimit(100 * 2**30, "bytes in a file", _REMOVE_COLUMNS_REMEDY)
ROW_COUNT = SizeLimit(200_000_000, "rows", "Split it, for example by employer or by month.")
COLUMN_COUNT = SizeLimit(16_384, "columns", _REMOVE_COLUMNS_REMEDY)
# Equal to the default of `csv.field_size_limit`, which also applies to unused columns.
CELL_LENGTH = SizeLimit(
    131_072, "characters in a cell", "Shorten the cell, or close the quote that opens it."
)
LINE_LENGTH = SizeLimit(
    2**22, "characters in a line", "Check that it has one line for each person."
)
WORKBOOK_BYTES = SizeLimit(2**30, "bytes in an unpacked workbook", "Save the sheet as CSV.")
WORKBOOK_CELL_COUNT = SizeLimit(30_000_000, "filled cells in a workbook", "Save the sheet as CSV.")
SHEET_TEXT_LENGTH = SizeLimit(
    2**24,
    "characters in 16,384 rows of a sheet's column",
    "Shorten the texts, or name a column of labels instead.",
)
# The number of leading rows searched for the header when `header_row` is not set.
HEADER_SEARCH_ROW_COUNT = 100
