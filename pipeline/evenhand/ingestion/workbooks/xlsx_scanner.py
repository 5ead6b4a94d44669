"""Vectorised tokenising of an XLSX worksheet whose XML has the form that applications write.

The scanner cuts out each cell's reference and number. What remains has few distinct values, so
the XML parser, which costs microseconds for each cell, sees each of them only once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenhand.core.segments import BoolArray, IntArray

_CHUNK_BYTES = 2**21
_START_TAG, _END_TAG = b"<sheetData>", b"</sheetData>"
_ATTRIBUTES = r'(?: [\w:]+="[^"<>&]*")* ?'
_CELL_PATTERN = (
    rf'<c r="[A-Z]{{1,3}}[0-9]+"{_ATTRIBUTES}(?:/>|>(?:<f{_ATTRIBUTES}(?:/>|>[^<]*</f>))?'
    rf"(?:<v>[^<]*</v>|<v ?/>|<is><t{_ATTRIBUTES}>[^<]*</t></is>)?</c>)"
)
_ROWS_PATTERN = rf'^(?:<row r="[0-9]{{1,7}}"{_ATTRIBUTES}(?:/>|>(?:{_CELL_PATTERN})*</row>))*$'
# The attributes of a cell that is neither a number nor a shared string.
_OTHER_TYPE_PATTERN = r' t="(?:[^ns]|[ns][^"])'


class IrregularSheetError(Exception):
    """The worksheet needs the XML parser throughout."""


@dataclass(frozen=True)
class Templates:
    """Elements without their `r` attribute: the distinct ones, and the index of each in those."""

    distinct: Element  # their parent
    indices: IntArray


@dataclass(frozen=True)
class ScannedRows:
    """Consecutive rows of a worksheet. Rows and columns count from 0."""

    rows: IntArray
    row_templates: Templates  # without their cells
    cell_rows: IntArray
    cell_columns: IntArray
    is_plain: BoolArray  # the cell holds only a number or the index of a shared string
    plain_values: pa.Array  # the text of that number
    plain_templates: Templates  # without it
    other_templates: Templates


class SheetScanner:
    """Reads the worksheet part `file`, or raises `IrregularSheetError` at any point."""

    def __init__(self, file: IO[bytes]) -> None:
        self._chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
        self._head, start_tag, self._pending = next(self._chunks, b"").partition(_START_TAG)
        if not start_tag or b"<!" in self._head:
            raise IrregularSheetError

    def iter_rows(self) -> Iterator[ScannedRows]:
        while True:
            if (end_index := self._pending.find(_END_TAG)) >= 0:
                length = end_index
            elif (length := self._pending.rfind(b"<row ")) <= 0:
                raise IrregularSheetError
            data, self._pending = self._pending[:length], self._pending[length:]
            yield self._scan_rows(data)
            if end_index >= 0:
                return
            self._pending += next(self._chunks, b"")

    def iter_remainder(self) -> Iterator[bytes]:
        """Yield the document without the rows, after `iter_rows` has ended."""
        return chain([self._head, _START_TAG, self._pending], self._chunks)

    def _scan_rows(self, data: bytes) -> ScannedRows:
        text = pa.array([data], pa.large_binary())
        if b"xmlns" in data or not pc.match_substring_regex(text, _ROWS_PATTERN)[0].as_py():
            raise IrregularSheetError
        buffer = np.frombuffer(data, np.uint8)
        tags, quotes = (np.flatnonzero(buffer == ord(character)) for character in '<"')
        initials = buffer[tags + 1]
        tags = np.append(tags, len(buffer))

        row_tags = np.flatnonzero(initials == ord("r"))
        number_starts = tags[row_tags] + len('<row r="')
        number_ends = quotes[quotes.searchsorted(number_starts)]
        rows = np.asarray(_slice_bytes(buffer, number_starts, number_ends).cast(pa.int64())) - 1
        row_attributes = _slice_bytes(buffer, number_ends + 1, tags[row_tags + 1])

        cell_tags = np.flatnonzero(initials == ord("c"))
        reference_starts = tags[cell_tags] + len('<c r="')
        attribute_starts = quotes[quotes.searchsorted(reference_starts)] + 1
        next_tags = tags[cell_tags + 1]
        attributes = _slice_bytes(buffer, attribute_starts, next_tags).dictionary_encode()
        is_other_type = pc.match_substring_regex(attributes.dictionary, _OTHER_TYPE_PATTERN)
        # Only a non-empty `v` element as the first child starts with `<v>` and no `<`.
        is_plain = ~np.asarray(is_other_type)[np.asarray(attributes.indices)]
        is_plain &= (buffer[next_tags + 1] == ord("v")) & (buffer[next_tags + 2] == ord(">"))
        is_plain &= buffer[next_tags + 3] != ord("<")
        # A cell ends where the next cell or the end tag of its row starts.
        is_boundary = (initials == ord("c")) | (buffer[tags[:-1] + 2] == ord("r"))
        boundaries = tags[np.flatnonzero(is_boundary)]
        other_starts = attribute_starts[~is_plain]
        others = _slice_bytes(
            buffer, other_starts, boundaries[boundaries.searchsorted(other_starts)]
        )
        return ScannedRows(
            rows,
            self._parse_templates("row", row_attributes.dictionary_encode()),
            rows[row_tags.searchsorted(cell_tags) - 1],
            _parse_columns(buffer, reference_starts),
            is_plain,
            _slice_bytes(buffer, next_tags[is_plain] + len("<v>"), tags[cell_tags[is_plain] + 2]),
            self._parse_templates("c", attributes.filter(is_plain)),
            self._parse_templates("c", others.dictionary_encode()),
        )

    def _parse_templates(self, name: str, texts: pa.DictionaryArray) -> Templates:
        """Parse the elements `name`, of which `texts` have what follows the `r` attribute."""
        start, end = f"<{name}".encode(), f"</{name}>".encode()
        elements = [
            start + text + (b"" if text.endswith((b"/>", end)) else end)
            for text in texts.dictionary.to_pylist()
        ]
        # The document's own head declares the encoding and the namespaces.
        document = b"".join([self._head, _START_TAG, *elements, _END_TAG, b"</worksheet>"])
        return Templates(fromstring(document)[-1], np.asarray(texts.indices, dtype=np.intp))


def _slice_bytes(buffer: NDArray[np.uint8], starts: IntArray, ends: IntArray) -> pa.Array:
    """Return the ranges of `buffer` from each of `starts` to its end. They must be ascending."""
    offsets = np.append(np.column_stack([starts, ends]), len(buffer))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(buffer)]
    ranges_and_gaps = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    return ranges_and_gaps.take(2 * np.arange(len(starts)))


def _parse_columns(buffer: NDArray[np.uint8], reference_starts: IntArray) -> IntArray:
    numbers = np.zeros(len(reference_starts), dtype=np.intp)
    for offset in range(3):
        letters = buffer[reference_starts + offset]
        numbers = np.where(letters >= ord("A"), 26 * numbers + letters - ord("A") + 1, numbers)
    return numbers - 1
