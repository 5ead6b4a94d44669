import pyarrow as pa
import pytest

from evenhand.ingestion.header_detection import RawRow
from evenhand.ingestion.table_layout import TableLayout

HEADERS = ["job", "kön (x)", "lön [€]"]
# Each row, and whether it may not be data.
ROWS = [
    (["Nurse", "F", "10"], False),
    (["Ärztin", " F", "-10"], False),
    (["(none)", "M", None], False),
    (["\xa0", " - ", "30"], True),
    (["", None, "30"], True),
    ([" Total ", "F", "30"], True),
    (["\u017fumme", "F", "30"], True),
    (["job", "kön (x)", " lön [€] "], True),
    (["--", "--", "-- "], True),
    (["Nurse", "M", ""], False),
]


@pytest.mark.parametrize("start", range(len(ROWS) + 1))
def test_skip_candidates_of_sliced_columns(monkeypatch, start):
    monkeypatch.setattr("evenhand.ingestion.table_layout._CELLS_PER_SEARCH", 2)
    layout = TableLayout(RawRow(1, HEADERS), HEADERS, HEADERS[2:])
    columns = [pa.array(x)[start:] for x in zip(*(cells for cells, _ in ROWS), strict=True)]
    expected = [index for index, (_, is_candidate) in enumerate(ROWS[start:]) if is_candidate]
    assert layout.find_skip_candidates(columns).tolist() == expected
