"""Merging the partitions of a table into the one Parquet file that a run stores."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.execution.tables import join_side_by_side, open_writer, repeat_encoded


def merge_files(
    source_paths: Sequence[Path], names: Sequence[str], constants: Mapping[str, Any], path: Path
) -> None:
    """Write the columns `names` of each of `source_paths` to `path`, after those of `constants`."""
    with pq.ParquetFile(source_paths[0]) as file:
        chunks = file.metadata.row_group(0).to_dict()["columns"] if file.num_row_groups else []
    # A label column stays encoded, which saves hashing each of its cells again.
    encoded = [chunk["path_in_schema"] for chunk in chunks if chunk["has_dictionary_page"]]

    def iter_row_groups() -> Iterator[pa.Table]:
        for source_path in source_paths:
            with pq.ParquetFile(source_path, read_dictionary=encoded) as file:
                if not file.num_row_groups:
                    yield file.read(names)
                yield from (file.read_row_group(x, names) for x in range(file.num_row_groups))

    def prepend_constants(table: pa.Table) -> pa.Table:
        prefix = {name: repeat_encoded(value, len(table)) for name, value in constants.items()}
        return join_side_by_side(pa.table(prefix), table)

    first = next(tables := map(prepend_constants, iter_row_groups()))
    # With statistics, a filter on a constant skips the file's rows.
    with open_writer(path, first.schema, "snappy", list(constants)) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
