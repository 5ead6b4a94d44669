"""Column selection for a table, and classification of its non-data rows."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand.core.segments import BoolArray, IntArray
from evenhand.errors import UnreadableError
from evenhand.ingestion import limits
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.header_detection import RawRow
from evenhand.ingestion.headers import match_headers
from evenhand.ingestion.labels import MISSING_VALUE_TOKENS, SPREADSHEET_ERRORS
from evenhand.ingestion.number_format import is_accounting_dash, parse_number_format

_TOTAL_KEYWORD_PATTERN = (
    "(?:grand |sub-?)?totals?|totalt|totale|totaal|totaux|total général|total general|sum|summa"
    "|totalsumma|delsumma|summe|gesamt|gesamtsumme|gesamtergebnis|zwischensumme|insgesamt|somme"
    "|suma|eindtotaal"
)
# The UTF-8 bytes of every keyword contain one of these. BF ends the long s, which folds to s.
_TOTAL_STEM_PATTERN = r"(?i)tot|[s\xbf]um|amt|omme"
# Matches "Total", "Total (212)", "Total for Parks" and "Parks Total", not "Total Rewards Manager".
_TOTAL_LABEL_PATTERN = (
    rf"(?i)^\s*(?:(?:{_TOTAL_KEYWORD_PATTERN})\s*(?:[:(0-9].*|for .*)?|.* total:?)\s*$"
)
_GROUP_NAME_PATTERN = (
    "[fmw]|m[ae]n|wom[ae]n|males?|females?|män|kvinnor|männer|frauen|männlich|weiblich|hommes"
    "|femmes|hombres|mujeres|mannen|vrouwen|uomini|donne"
)
# Matches "Total men", "Total (women)" and "Frauen gesamt".
_GROUP_TOTAL_PATTERN = (
    rf"(?i)^\s*(?:(?:{_TOTAL_KEYWORD_PATTERN})[-–:,( ]+(?:for )?(?:{_GROUP_NAME_PATTERN})"
    rf"|(?:{_GROUP_NAME_PATTERN})[-–:,( ]+(?:{_TOTAL_KEYWORD_PATTERN}))[:)\s]*$"
)
_BARE_TOTAL_PATTERN = re.compile(r"\s*(?:grand |sub-?)?total:?\s*", re.I)
_COMMENT_PATTERN = re.compile(
    r"^(?:#(?![0-9])|[*©]|//|--|```)|\b(?:generated|printed|exported|confidential|end of"
    r"|page [0-9]+|[0-9]+ (?:rows?|records?|employees)|utskriven|sida [0-9]+|erstellt"
    r"|seite [0-9]+|vertraulich|confidentiel)\b",
    re.I,
)
_FREE_TEXT_PATTERN = re.compile(r":\s|:$|(?:\s\S+){6}")
_HORIZONTAL_RULE_PATTERN = re.compile(r"[-=_]{2,}")
_DOS_EOF_MARKER = "\x1a"
_MAX_LISTED_LINES = 5
_CELLS_PER_SEARCH = 32


class SkipReason(StrEnum):
    """Why a line is not a data row. The values are stored in the `problems` table."""

    EMPTY = "empty"
    TITLE = "a title"
    HORIZONTAL_RULE = "a ruled line"
    REPEATED_HEADER = "a repeated header"
    UNITS = "units"
    TOTALS = "totals"
    COMMENT = "a remark"
    HIDDEN = "hidden"
    MERGED = "merged with the row above"
    OUTSIDE_TABLE = "outside the table"


class TableLayout:
    """The header row, the indices of the selected columns, and a record of the skipped lines."""

    def __init__(
        self, header: RawRow, required_columns: Sequence[str], numeric_columns: Collection[str]
    ) -> None:
        limits.COLUMN_COUNT.check_size(len(header.cells), header.line_number)
        self.header = header
        try:
            indices = match_headers(required_columns, header.cells) if required_columns else {}
        except UnreadableError as error:
            error.line = header.line_number
            raise
        # If `required_columns` is empty, every column with a header is selected.
        named_indices = [index for index, cell in enumerate(header.cells) if cell.strip()]
        self.column_indices = [indices[name] for name in required_columns] or named_indices
        numeric_index_by_name = {name: indices[name] for name in indices if name in numeric_columns}
        _check_distinct_indices(numeric_index_by_name, header.line_number)
        self.numeric_indices = set(numeric_index_by_name.values())
        self._label_indices = set(self.column_indices) - self.numeric_indices
        self._titles: set[str] = set()
        # For each reason: the number of skipped lines, and the first line numbers.
        self._skipped_lines: dict[SkipReason, tuple[int, list[int]]] = {}

    def record_skipped_line(self, reason: SkipReason, line_number: int) -> None:
        self.record_skipped_lines(reason, [line_number])

    def record_skipped_lines(self, reason: SkipReason, line_numbers: list[int] | IntArray) -> None:
        if len(line_numbers):
            count, listed_lines = self._skipped_lines.get(reason, (0, []))
            listed_lines = sorted([*listed_lines, *map(int, line_numbers[:_MAX_LISTED_LINES])])
            self._skipped_lines[reason] = (
                count + len(line_numbers),
                listed_lines[:_MAX_LISTED_LINES],
            )

    def build_findings(self) -> list[Finding]:
        """Return one `info` finding for each `SkipReason` recorded so far."""
        findings = []
        for reason, (count, line_numbers) in self._skipped_lines.items():
            line_list = ", ".join(map(str, line_numbers))
            omitted_count = count - len(line_numbers)
            suffix = f" and {omitted_count:,} more" if omitted_count else ""
            detail = f"Left out as {reason}: line{'s' * (count > 1)} {line_list}{suffix}."
            kind = f"left out as {reason}"
            findings.append(Finding("readable", "info", kind, detail=detail, line=line_numbers[0]))
        return findings

    def skip_preamble(self, rows: Sequence[RawRow], is_header_explicit: bool) -> None:
        """Record the `rows` above the header as skipped.

        Raise if one of them may be data, unless the `header_row` option selected the header.
        """
        for row in rows:
            if not is_header_explicit and self.is_possible_data_row(row):
                header_line = self.header.line_number
                raise UnreadableError(
                    "data above the header",
                    f"Line {row.line_number} looks like data, but the header is on line "
                    f"{header_line}.",
                    f"Move the header to the top, or set `header_row: {header_line}` to "
                    "leave out all that is above it.",
                    row.line_number,
                )
            cells = row.get_nonempty_cells()
            self._titles.update(cells[:1])
            reason = SkipReason.TITLE if cells else SkipReason.EMPTY
            self.record_skipped_line(reason, row.line_number)

    def is_possible_data_row(self, row: RawRow) -> bool:
        """Return whether `row` has a number in a numeric column and fills most label columns."""
        cells = dict(enumerate(row.cells))
        has_number = any(parse_number_format(cells.get(i, "")) for i in self.numeric_indices)
        label_count = sum(bool(cells.get(i)) for i in self._label_indices)
        return has_number and 2 * label_count > len(self._label_indices)

    def find_skip_candidates(self, columns: Sequence[pa.Array]) -> IntArray:
        """Return the indices of the rows that may not be data, given the selected `columns`.

        This vectorised prefilter limits the calls to `skip_if_non_data` to a few rows. It
        ignores any extra columns after those of `column_indices`.
        """
        cells = {
            index: column.cast(pa.string()).fill_null("")
            for index, column in zip(self.column_indices, columns, strict=False)
        }
        is_nonempty = {index: _find_nonempty_cells(column) for index, column in cells.items()}

        def count_nonempty_cells(indices: Iterable[int]) -> NDArray[np.int16]:
            counts = np.zeros(len(columns[0]), np.int16)
            for index in indices:
                counts += is_nonempty[index]
            return counts

        cell_counts = count_nonempty_cells(cells)
        label_counts = count_nonempty_cells(self._label_indices)
        is_incomplete = cell_counts < len(cells)
        is_candidate = ((cell_counts <= 1) | (label_counts == 0)) & is_incomplete
        lacks_label = label_counts < len(self._label_indices)
        is_candidate |= lacks_label & (label_counts == 1)
        may_be_totals = lacks_label | (label_counts <= 2)
        for index in self._label_indices:
            row_indices = np.flatnonzero(
                _find_possible_matches(cells[index], _TOTAL_STEM_PATTERN)
                & is_nonempty[index]
                & (may_be_totals | (index == min(self._label_indices)))
            )
            if not len(row_indices):  # compiling the pattern takes longer than a small block
                continue
            labels = pc.utf8_trim_whitespace(cells[index].take(row_indices))
            is_candidate[row_indices] |= np.asarray(
                pc.match_substring_regex(labels, f"{_TOTAL_LABEL_PATTERN}|{_GROUP_TOTAL_PATTERN}")
            )
        # The last selected column identifies repeated headers and horizontal rules.
        last_index = max(self.column_indices)
        suffixes = (self.header.cells[last_index].strip(), "--", "==", "__")
        pattern = "|".join("".join(f"\\x{byte:02x}" for byte in x.encode()) for x in suffixes)
        row_indices = np.flatnonzero(_find_possible_matches(cells[last_index], pattern))
        last_cells = pc.utf8_trim_whitespace(cells[last_index].take(row_indices))
        for suffix in suffixes:
            is_candidate[row_indices] |= np.asarray(pc.ends_with(last_cells, suffix))
        return np.flatnonzero(is_candidate)

    def skip_if_non_data(self, row: RawRow) -> bool:
        """Record `row` as skipped if it has a `SkipReason`, and return whether it has one."""
        if reason := self._classify_row(row):
            self.record_skipped_line(reason, row.line_number)
        return reason is not None

    def _classify_row(self, row: RawRow) -> SkipReason | None:
        cells = row.get_nonempty_cells()
        if not cells or cells == [_DOS_EOF_MARKER]:
            return SkipReason.EMPTY
        if all(map(_HORIZONTAL_RULE_PATTERN.fullmatch, cells)):
            return SkipReason.HORIZONTAL_RULE
        headers = self.header.get_nonempty_cells()
        if [cell.strip('\ufeff"') for cell in cells] == headers:
            return SkipReason.REPEATED_HEADER
        if self._is_totals_row(row):
            return SkipReason.TOTALS
        if row.line_number == self.header.line_number + 1 and self._is_units_row(row):
            return SkipReason.UNITS
        first_cell, is_single_cell = cells[0][:1000], len(cells) == 1
        if is_single_cell and (first_cell in self._titles or _FREE_TEXT_PATTERN.search(first_cell)):
            return SkipReason.COMMENT
        # A comment that contains the delimiter is split into several cells.
        is_short_row = len(row.cells) < len(headers) and not self.is_possible_data_row(row)
        if (is_single_cell or is_short_row) and _COMMENT_PATTERN.search(first_cell):
            return SkipReason.COMMENT
        return None

    def _is_units_row(self, row: RawRow) -> bool:
        """Return whether `row` has no digit, and fills numeric columns but no label column."""
        indices = {index for index, cell in enumerate(row.cells) if cell.strip() not in ("", "-")}
        return (
            not indices.isdisjoint(self.numeric_indices)
            and indices.isdisjoint(self._label_indices)
            and not re.search(r"\d", "".join(row.cells))
        )

    def _is_totals_row(self, row: RawRow) -> bool:
        """Return whether `row` is a total of the table, of a section or of a group."""
        values = {
            index: cell
            for index, cell in enumerate(row.cells)
            if cell.strip().lower() not in MISSING_VALUE_TOKENS + SPREADSHEET_ERRORS
            and not is_accounting_dash(cell)
        }
        text_indices = [index for index, cell in values.items() if not parse_number_format(cell)]
        if any(
            re.match(_GROUP_TOTAL_PATTERN, values[index])
            for index in text_indices
            if index in self._label_indices or index == min(values)
        ):
            return True
        total_indices = [i for i in text_indices if re.match(_TOTAL_LABEL_PATTERN, values[i])]
        if total_indices and len(text_indices) == 2:
            return self._is_subtotal_row(values, total_indices[0], text_indices)
        if not total_indices or len(text_indices) != 1:
            return False
        # A SUM formula copied across the row also sums label columns that hold numeric codes.
        if text_indices[0] == min(values) and not self._label_indices <= values.keys():
            return True
        return self._label_indices.isdisjoint(values.keys() - text_indices)

    def _is_subtotal_row(
        self, values: dict[int, str], total_index: int, text_indices: list[int]
    ) -> bool:
        """Return whether a row with a total label and one other text is that label's subtotal."""
        other_label_indices = (self._label_indices & values.keys()) - {total_index}
        if other_label_indices != set(text_indices) - {total_index}:
            return False
        is_label_column = total_index in self._label_indices
        if is_label_column and _BARE_TOTAL_PATTERN.fullmatch(values[total_index]):
            return True
        # A job title can end in "Total", and a name can be "Sum".
        first_index = next(i for i, header in enumerate(self.header.cells) if header.strip())
        return total_index <= first_index and not self._label_indices <= values.keys()


def _get_buffers(column: pa.Array) -> tuple[NDArray[np.int32], pa.Buffer]:
    """Return the offsets and the data of a `column` of type string."""
    _, offsets, data = column.buffers()
    return np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset), data


def _find_nonempty_cells(column: pa.Array) -> BoolArray:
    """Return a mask of the cells with more than white space or a dash, as in a totals row."""
    offsets, data = _get_buffers(column)
    is_nonempty: BoolArray = offsets[1:] > offsets[:-1]
    if not is_nonempty.any():
        return is_nonempty
    # As signed bytes, white space, the dash and the bytes outside ASCII are all below "0".
    first_bytes = np.frombuffer(data, np.int8).take(offsets[:-1], mode="clip")
    rows = np.flatnonzero(is_nonempty & (first_bytes < ord("0")))
    is_blank = pc.is_in(pc.utf8_trim_whitespace(column.take(rows)), pa.array(["", "-"]))
    is_nonempty[rows] = ~np.asarray(is_blank)
    return is_nonempty


def _find_possible_matches(column: pa.Array, pattern: str) -> BoolArray:
    """Return a mask that includes the cells whose bytes match `pattern`, and some neighbours.

    Searching consecutive cells as one text is several times as fast as searching each.
    """
    offsets, data = _get_buffers(column)
    bounds = np.concatenate([offsets[:-1:_CELLS_PER_SEARCH], offsets[-1:]])
    texts = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), data])
    is_match = np.asarray(pc.match_substring_regex(texts, pattern), dtype=bool)
    return np.repeat(is_match, _CELLS_PER_SEARCH)[: len(column)]


def _check_distinct_indices(index_by_name: dict[str, int], header_line: int) -> None:
    """Raise if two names in `index_by_name` refer to the same column."""
    indices = list(index_by_name.values())
    duplicate_names = sorted(name for name, i in index_by_name.items() if indices.count(i) > 1)
    if duplicate_names:
        raise UnreadableError(
            "two names fit one column",
            f"{' and '.join(map(repr, duplicate_names))} fit the same column, which would count "
            "twice.",
            "Keep one of the names, or add the column that is missing.",
            header_line,
            duplicate_names[0],
        )
