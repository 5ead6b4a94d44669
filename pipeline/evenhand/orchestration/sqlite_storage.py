"""Dagster's SQLite storages, for a short-lived process on databases that exist already.

They read and write the same files as their base classes. Those create an engine for each
statement, and load every Alembic migration for each database that they open, which together took
a third of a small run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import (
    INDEX_SHARD_NAME,
    SqliteEventLogStorage,
)
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage
from dagster._core.storage.schedules.sqlite.sqlite_schedule_storage import SqliteScheduleStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS, create_db_conn_string

# A third of a run's events. They repeat the asset graph, and no view of the UI is built from them.
_DISCARDED_EVENT_TYPES = {dg.DagsterEventType.LOADED_INPUT, dg.DagsterEventType.STEP_INPUT}


class PooledEventLogStorage(SqliteEventLogStorage):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._existing_tables: set[str] = set()
        self._existing_partitions: set[tuple[str, str]] = set()
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._existing_tables and super().has_table(table_name):
            self._existing_tables.add(table_name)
        return table_name in self._existing_tables

    def has_dynamic_partition(self, partitions_def_name: str, partition_key: str) -> bool:
        key = (partitions_def_name, partition_key)
        if key not in self._existing_partitions and super().has_dynamic_partition(*key):
            self._existing_partitions.add(key)
        return key in self._existing_partitions

    def store_event(self, event: dg.EventLogEntry) -> None:
        if event.dagster_event_type not in _DISCARDED_EVENT_TYPES:
            super().store_event(event)

    def create_run_shard(self, run_id: str) -> None:
        """Create the event database of a run that does not exist yet, with the index's schema."""
        with self.index_connection() as index:
            statements = (
                index.exec_driver_sql(
                    "SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%'"
                )
                .scalars()
                .all()
            )
            revisions = index.exec_driver_sql("SELECT * FROM alembic_version").all()
        engine = self._engines[run_id] = _create_engine(self.conn_string_for_shard(run_id))
        with engine.begin() as shard:
            for statement in ["PRAGMA journal_mode = WAL", "BEGIN", *statements]:
                shard.exec_driver_sql(statement)
            shard.exec_driver_sql(
                "INSERT INTO alembic_version VALUES (?)", [*map(tuple, revisions)]
            )

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            if shard not in self._engines:
                engine = _create_engine(self.conn_string_for_shard(shard))
                if shard != INDEX_SHARD_NAME:
                    self._initdb(engine)
                self._engines[shard] = engine
            with self._engines[shard].begin() as connection:
                yield connection

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()


class PooledRunStorage(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(create_db_conn_string(config_value["base_dir"], "runs"), inst_data)

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        return _create_engine(self._conn_string)

    @contextmanager
    def connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()
        super().dispose()


class ExistingScheduleStorage(SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(create_db_conn_string(config_value["base_dir"], "schedules"), inst_data)


def _create_engine(url: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
    sqlalchemy.event.listen(engine, "connect", _sync_at_checkpoints)
    return engine


def _sync_at_checkpoints(connection: Any, _: Any) -> None:
    """In WAL mode, a power failure can then lose the last events, but cannot corrupt the file."""
    connection.execute("PRAGMA synchronous = NORMAL")
