"""The cells that a report reads from the stored disclosure decisions."""

import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.reporting.context import ReportContext
from evenhand.storage.database import connect


def test_cached_cells_are_kept_apart_by_file_level_and_name(tmp_path):
    keys = [("category", "a"), ("category", "a"), ("category", "b"), ("entity", "a")]
    paths = [tmp_path / "earlier.parquet", tmp_path / "later.parquet"]
    for start, path in zip((0, 10), paths, strict=True):
        rows = [
            {"level": level, "name": name, "index": index}
            for index, (level, name) in enumerate(keys, start)
        ]
        pq.write_table(pa.Table.from_pylist(rows), path)
    context = ReportContext(connect(), {}, {"min_cell_size": 5}, [], [])

    def read_indices(path, level, *names):
        return [cell["index"] for cell in context.get_policy(path).read_cells(level, names)]

    assert read_indices(paths[0], "category", "a", "absent") == [0, 1]
    assert read_indices(paths[0], "category", "a", "b") == [0, 1, 2]
    assert read_indices(paths[0], "entity", "a") == [3]
    assert read_indices(paths[1], "category", "a") == [10, 11]
    paths[0].unlink()
    assert read_indices(paths[0], "category", "b", "absent") == [2]
