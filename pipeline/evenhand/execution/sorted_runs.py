"""Scratch files through which tasks exchange rows: each writes a run, and reads a range of keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

from evenhand.core.segments import CodeArray, IntArray


@dataclass(frozen=True)
class SortedRun:
    """An uncompressed Arrow file, in ascending order of the integer column `key`."""

    path: Path
    key: str
    key_range: range
    # By column: the new code for each stored one, applied on reading. -1 takes the last entry.
    code_mappings: Mapping[str, IntArray | CodeArray] = field(default_factory=dict)

    @classmethod
    def write_batch(cls, directory: Path, batch: pa.RecordBatch, key: str) -> SortedRun:
        (path := directory / f"{uuid4().hex}.arrow").touch(mode=0o600)
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)
        keys = np.asarray(batch[key])
        return cls(path, key, range(keys[0], keys[-1] + 1) if len(keys) else range(0))

    def map_batch(self) -> pa.RecordBatch:
        with pa.memory_map(str(self.path)) as file:
            return pa.ipc.open_file(file).get_batch(0)

    def read_range(self, keys: range) -> pa.RecordBatch:
        batch = self.map_batch()
        stored_keys = np.asarray(batch[self.key])
        start, stop = stored_keys.searchsorted(np.array([keys.start, keys.stop], stored_keys.dtype))
        # The copy releases the mapping, whose pages count as resident memory.
        batch = pa.concat_batches([batch.slice(start, stop - start)])
        for name, mapping in self.code_mappings.items():
            codes = pa.array(mapping[np.asarray(batch[name])])
            batch = batch.set_column(batch.schema.get_field_index(name), name, codes)
        return batch


def read_key_range(runs: Sequence[SortedRun], keys: range) -> pa.Table:
    """Return the rows whose key is in `keys`, run by run. There must be at least one such row."""
    return pa.Table.from_batches(
        run.read_range(keys)
        for run in runs
        if run.key_range.start < keys.stop and keys.start < run.key_range.stop
    )


def read_in_row_order(rows: range, runs: Sequence[SortedRun]) -> pa.Table:
    table = read_key_range(runs, rows)
    return table.sort_by("row_index") if table["row_index"].num_chunks > 1 else table


def count_keys(runs: Sequence[SortedRun], key_count: int) -> IntArray:
    """Return the number of rows with each key in `range(key_count)`."""
    counts = np.zeros(key_count, dtype=np.intp)
    for run in runs:
        counts += np.bincount(np.asarray(run.map_batch()[run.key]), minlength=key_count)
    return counts
