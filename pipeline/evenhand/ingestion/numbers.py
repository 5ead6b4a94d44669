"""Vectorised parsing of a text column as numbers, with one decimal mark for the whole column.

Replacing a cell's digits with 9 gives its template, such as `$99,999.99`. Millions of cells have
few templates. Each template is parsed once in Python, and NumPy extracts the digits of its cells.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.errors import UnreadableError
from evenhand.ingestion.labels import (
    MISSING_VALUE_TOKENS,
    SPREADSHEET_ERRORS,
    is_missing,
    normalize_text,
)
from evenhand.ingestion.number_format import (
    CURRENCIES_BY_SYMBOL,
    DecimalMark,
    NumberFormat,
    is_accounting_dash,
    parse_number_format,
)

_BLOCK_ROW_COUNT = 2**17
# "NA" is a valid label, as for North America, so these apply to numeric columns only.
_MISSING_NUMBER_TOKENS = (*MISSING_VALUE_TOKENS, "na", "nan", "<na>")
# Prefilters that keep free text, which has one template per cell, out of the Python loops.
_NUMBER_CANDIDATE_PATTERN = r"^[^0-9]*[0-9](?:\PL|[eE])*[^0-9]*$"
_DASH_CANDIDATE_PATTERN = "^[^0-9]*[-–−][^0-9]*$"
# One in ten values with three decimals drops a trailing zero and is therefore unambiguous. A much
# lower proportion indicates data entry errors in a column with thousands separators.
_MAX_AMBIGUOUS_TO_UNAMBIGUOUS_RATIO = 50


@dataclass(frozen=True)
class ParsedNumbers:
    values: FloatArray  # NaN where the cell is missing or invalid
    unreadable: BoolArray  # the cell is not missing, and is invalid in the column's format
    percent: BoolArray  # the cell has a percent sign; its value is already divided by 100


class _TemplateBlock:
    """A slice of a text column, dictionary-encoded by template."""

    def __init__(self, texts: pa.ChunkedArray, allow_grouping: bool) -> None:
        self._texts = _normalize_full_width(texts)
        offsets, data = self._copy_buffers()
        is_digit = data - np.uint8(ord("0")) < 10
        # A leading zero stays in the template, since it shows that 0.500 has no digit grouping.
        follows_digit = np.concatenate([[False], is_digit])
        follows_digit[offsets] = False
        is_replaced = is_digit & (follows_digit[:-1] | (data != ord("0")))
        encoded = _build_string_array(
            offsets, data + is_replaced * (np.uint8(ord("9")) - data)
        ).dictionary_encode()
        self.template_codes = np.asarray(encoded.indices)  # (row_count,)
        self.cell_counts = np.bincount(self.template_codes)  # (template_count,)

        templates = encoded.dictionary
        trimmed_templates = normalize_text(templates)
        # Both masks have the shape (template_count,).
        self.is_missing = is_missing(trimmed_templates, _MISSING_NUMBER_TOKENS).copy()
        self.is_error = is_missing(trimmed_templates, SPREADSHEET_ERRORS)
        for code in np.flatnonzero(pc.match_substring_regex(templates, _DASH_CANDIDATE_PATTERN)):
            self.is_missing[code] |= is_accounting_dash(templates[code].as_py())
        number_candidates = pc.match_substring_regex(templates, _NUMBER_CANDIDATE_PATTERN)
        self.format_by_code = {
            int(code): number_format
            for code in np.flatnonzero(number_candidates)
            if (number_format := parse_number_format(templates[code].as_py(), allow_grouping))
        }

    def _copy_buffers(self) -> tuple[IntArray, NDArray[np.uint8]]:
        """Return the cells' offsets and UTF-8 bytes. Caching them would double the memory use."""
        texts = self._texts.fill_null("").combine_chunks()
        _, offset_buffer, data_buffer = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset :][: len(texts) + 1]
        data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        return offsets - offsets[0], data

    def find_first_cell(self, template_code: int) -> tuple[int, str]:
        """Return the row index and the text of the first cell with the template."""
        row_index = int(np.argmax(self.template_codes == template_code))
        return row_index, str(self._texts[row_index]).strip()

    def parse_values(
        self, decimal_mark: DecimalMark, allow_percent: bool
    ) -> Iterator[tuple[IntArray, FloatArray, bool]]:
        """Yield `(row_indices, values, is_percent)` for each template that is a valid number."""
        offsets, data = self._copy_buffers()
        # The stable sort of NumPy is a radix sort for integers of at most 16 bits.
        sort_keys = self.template_codes.astype(np.min_scalar_type(len(self.cell_counts)))
        sort_order, end_indices = np.argsort(sort_keys, kind="stable"), np.cumsum(self.cell_counts)
        for code, number_format in self.format_by_code.items():
            byte_offsets = number_format.offsets_by_mark.get(decimal_mark)
            if byte_offsets is None or (number_format.is_percent and not allow_percent):
                continue
            row_indices = sort_order[end_indices[code] - self.cell_counts[code] : end_indices[code]]
            row_count = len(row_indices)
            literals = data[offsets[row_indices, None] + byte_offsets]  # (row_count, byte_count)
            literals[:, literals[0] == ord(",")] = ord(".")
            if number_format.is_percent:  # division by 100 after parsing would round twice
                exponents = np.tile(np.frombuffer(b"e-2", np.uint8), (row_count, 1))
                literals = np.hstack([literals, exponents])
            literal_offsets = np.arange(row_count + 1) * literals.shape[1]
            texts = _build_string_array(literal_offsets, literals.ravel())
            values = np.asarray(texts.cast(pa.float64()))
            if number_format.is_negative:
                values = 0 - values  # unary minus would produce -0.0
            yield row_indices, values, number_format.is_percent


def _normalize_full_width(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Apply NFKC to the cells with full-width digits. In other cells it would turn 5² into 52."""
    texts = texts.cast(pa.large_string())
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    has_full_width = pc.match_substring_regex(texts, r"[\x{ff10}-\x{ff19}]")
    if not pc.any(has_full_width).as_py():
        return texts
    return pc.if_else(has_full_width, pc.utf8_normalize(texts, "NFKC"), texts)


def _build_string_array(offsets: IntArray, data: NDArray[np.uint8]) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def _split_into_blocks(texts: pd.Series, allow_grouping: bool) -> list[_TemplateBlock]:
    if isinstance(texts.dtype, pd.CategoricalDtype):
        texts = texts.astype(object)
    if texts.dtype == object:
        texts = texts.map(_format_if_numeric, na_action="ignore").astype("str")
    column = pa.chunked_array(pa.array(texts, from_pandas=True))
    return [
        _TemplateBlock(column.slice(start_index, _BLOCK_ROW_COUNT), allow_grouping)
        for start_index in range(0, len(column), _BLOCK_ROW_COUNT)
    ]


def _format_if_numeric(value: object) -> object:
    """Format a numeric `value` in scientific notation, which is valid under both decimal marks."""
    return f"{float(value):.17e}" if isinstance(value, Real | Decimal) else value


@dataclass(frozen=True)
class FormatSummary:
    """What the cells of a column, or of one batch of it, show about its number format."""

    unambiguous_counts: Counter[DecimalMark]  # cells that are valid under only this mark
    ambiguous_counts: Counter[DecimalMark]  # keyed by the mark in the cell
    first_ambiguous: tuple[int, str] | None  # the row index and the text of that cell
    currency_symbols: set[str]


class NumberColumn:
    """A column that is ready to be parsed. `share` disallows thousands separators."""

    def __init__(self, texts: pd.Series, *, share: bool = False) -> None:
        self._texts, self._is_numeric = texts, pd.api.types.is_numeric_dtype(texts.dtype)
        self._blocks = [] if self._is_numeric else _split_into_blocks(texts, not share)

    def _iter_formats(self) -> Iterator[tuple[NumberFormat, int, int]]:
        """Yield `(number_format, block_index, template_code)` for each numeric template."""
        for index, block in enumerate(self._blocks):
            for code, number_format in block.format_by_code.items():
                yield number_format, index, code

    def count_numbers(self) -> tuple[int, int]:
        """Return the counts of the numbers or percentages, and of the non-missing cells.

        Numbers with the wrong decimal mark count too, so that parsing reports them and the column
        is not treated as categorical. Spreadsheet errors count on neither side.
        """
        if self._is_numeric:
            return self._texts.count(), self._texts.count()
        blocks = self._blocks
        return (
            sum(int(blocks[index].cell_counts[code]) for _, index, code in self._iter_formats()),
            sum(int(x.cell_counts[~(x.is_missing | x.is_error)].sum()) for x in blocks),
        )

    def summarize_format(self) -> FormatSummary:
        unambiguous_counts: Counter[DecimalMark] = Counter()
        ambiguous_counts: Counter[DecimalMark] = Counter()
        first_ambiguous, symbols = None, set[str]()
        for number_format, index, code in self._iter_formats():
            block, offsets_by_mark = self._blocks[index], number_format.offsets_by_mark
            symbols.update(number_format.currency_symbols)
            if number_format.is_ambiguous:
                if first_ambiguous is None:
                    row_index, cell = block.find_first_cell(code)
                    first_ambiguous = index * _BLOCK_ROW_COUNT + row_index, cell
                cell_mark = max(offsets_by_mark, key=lambda mark: len(offsets_by_mark[mark]))
                ambiguous_counts[cell_mark] += int(block.cell_counts[code])
            elif len(offsets_by_mark) == 1:
                unambiguous_counts[next(iter(offsets_by_mark))] += int(block.cell_counts[code])
        return FormatSummary(unambiguous_counts, ambiguous_counts, first_ambiguous, symbols)

    def parse_values(self, decimal_mark: DecimalMark, *, percent: bool = False) -> ParsedNumbers:
        """Return the cells as float64. `percent` accepts percentages such as `50%`."""
        row_count = len(self._texts)
        percent_mask = np.zeros(row_count, dtype=bool)
        if self._is_numeric:
            values = self._texts.to_numpy(dtype=np.float64, na_value=np.nan)
            is_infinite = np.isinf(values)
            return ParsedNumbers(np.where(is_infinite, np.nan, values), is_infinite, percent_mask)
        values = np.full(row_count, np.nan)
        is_missing = np.empty(row_count, dtype=bool)
        for start, block in zip(range(0, row_count, _BLOCK_ROW_COUNT), self._blocks, strict=True):
            is_missing[start : start + _BLOCK_ROW_COUNT] = block.is_missing[block.template_codes]
            for rows, template_values, is_percent in block.parse_values(decimal_mark, percent):
                values[start + rows] = template_values
                percent_mask[start + rows] = is_percent
        values[np.isinf(values)] = np.nan
        return ParsedNumbers(values, np.isnan(values) & ~is_missing, percent_mask)


def decide_decimal_mark(
    column_name: str, decimal: DecimalMark | None, summaries: Sequence[FormatSummary]
) -> DecimalMark:
    """Return `decimal`, or else the majority mark of the cells that are valid under only one.

    Raise `UnreadableError` for `column_name` if the decimal mark is ambiguous or the cells have
    different currencies.
    """
    symbols = {symbol for summary in summaries for symbol in summary.currency_symbols}
    if symbols and not set.intersection(*(CURRENCIES_BY_SYMBOL[symbol] for symbol in symbols)):
        raise UnreadableError(
            "a column mixes currencies",
            f"{column_name!r} mixes currencies: {', '.join(sorted(symbols)).upper()}.",
            "Convert the amounts to one currency, or audit each currency on its own.",
            column=column_name,
        )
    if decimal:
        return decimal
    comma_lead = sum(x.unambiguous_counts[","] - x.unambiguous_counts["."] for x in summaries)
    decimal_mark: DecimalMark = "," if comma_lead > 0 else "."
    ambiguous_count = sum(summary.ambiguous_counts[decimal_mark] for summary in summaries)
    ambiguous_cells = [x.first_ambiguous for x in summaries if x.first_ambiguous]
    max_ambiguous_count = _MAX_AMBIGUOUS_TO_UNAMBIGUOUS_RATIO * abs(comma_lead)
    if ambiguous_cells and (not comma_lead or ambiguous_count > max_ambiguous_count):
        raise UnreadableError(
            "the decimal mark is ambiguous",
            f"The numbers in {column_name!r} are ambiguous: the mark in "
            f"{min(ambiguous_cells)[1]!r} could set off thousands or decimals, and the other cells "
            "do not settle it.",
            'Set `decimal: "."` if decimals follow a point, or `decimal: ","` if they follow a '
            "comma.",
            column=column_name,
        )
    return decimal_mark


def has_numeric_majority(counts: Sequence[tuple[int, int]]) -> bool:
    """Return whether over half of the non-missing cells are numbers, given each `count_numbers`."""
    return bool(sum(2 * number_count - cell_count for number_count, cell_count in counts) > 0)


def parse_numbers(
    texts: pd.Series,
    column_name: str,
    decimal: DecimalMark | None = None,
    *,
    percent: bool = False,
    share: bool = False,
) -> ParsedNumbers:
    """Parse the whole column `texts`, with the decimal mark `decimal` or else an inferred one.

    `percent` accepts percentages such as `50%`. `share` disallows thousands separators, so that
    1.000 is 1. Raise as `decide_decimal_mark` does.
    """
    column = NumberColumn(texts, share=share)
    decimal_mark = decide_decimal_mark(column_name, decimal, [column.summarize_format()])
    return column.parse_values(decimal_mark, percent=percent)


def is_mostly_numeric(texts: pd.Series) -> bool:
    """Return whether more than half of the non-missing `texts` are numbers or percentages."""
    return has_numeric_majority([NumberColumn(texts).count_numbers()])
