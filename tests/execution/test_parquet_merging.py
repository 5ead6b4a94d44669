"""PyArrow and DuckDB read a merged file as the concatenation of its sources."""

from datetime import date, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evenhand.execution.parquet_merging import merge_files

CONSTANTS = {"run_id": "it's é", "snapshot": date(2026, 2, 1)}
WRITER_OPTIONS = [
    {},
    {"use_dictionary": False, "compression": "none", "write_statistics": False},
    {"row_group_size": 7, "data_page_size": 64, "write_batch_size": 3, "write_page_index": True},
]


def generate_table(row_count, seed):
    rng = np.random.default_rng(seed)
    is_null = rng.random(row_count) < 0.3
    columns = {
        "text": pa.array(rng.integers(5, size=row_count).astype(str), pa.string(), mask=is_null),
        "flag": rng.random(row_count) < 0.5,
        "time": pa.array([datetime(2026, 1, 1)] * row_count, pa.timestamp("us")),
        "absent": pa.nulls(row_count, pa.float64()),
        "count": rng.integers(-(2**62), 2**62, row_count),
    }
    columns |= {
        f"amount_{x}": pa.array(rng.normal(size=row_count), mask=is_null) for x in range(12)
    }
    return pa.table(columns)


@pytest.mark.parametrize("row_counts", [[0], [1], [200, 0, 130], [0, 5, 300, 5]])
def test_merged_file_has_every_row_in_order(tmp_path, row_counts):
    tables = [generate_table(count, seed) for seed, count in enumerate(row_counts)]
    paths = [tmp_path / f"{index}.parquet" for index in range(len(tables))]
    names = tables[0].column_names[::-1]
    for index, (table, path) in enumerate(zip(tables, paths, strict=True)):
        shuffled = table.select(np.roll(names, index).tolist()).append_column("unused", table[0])
        pq.write_table(shuffled, path, **WRITER_OPTIONS[index % 3])
    merge_files(paths, names, CONSTANTS, output_path := tmp_path / "merged.parquet")

    expected = pa.concat_tables(tables).select(names)
    for index, (name, value) in enumerate(CONSTANTS.items()):
        expected = expected.add_column(index, name, pa.repeat(value, len(expected)))
    assert pq.read_table(output_path) == expected
    relation = duckdb.read_parquet(str(output_path))
    assert relation.to_arrow_table() == expected
    assert len(relation.filter("snapshot = '2026-02-01'")) == len(expected)
    assert len(relation.filter("run_id = 'other'")) == 0
