"""What the command writes to Dagster's history, as Dagster's own storages read it."""

import sqlite3
from contextlib import closing

import dagster as dg
import pytest
from helpers import TWO_JOBS, write_audit

from evenhand import run_audit


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("history")
    return run_audit(write_audit(directory, TWO_JOBS, shuffles=19), directory / "results")[0]


@pytest.fixture
def instance(run):
    with dg.DagsterInstance.from_config(str(run.path.parents[1] / "dagster")) as instance:
        yield instance


def read_schema(path):
    with closing(sqlite3.connect(path)) as database:
        queries = ("SELECT sql FROM sqlite_master", "SELECT * FROM alembic_version")
        return [set(database.execute(query)) for query in (*queries, "PRAGMA journal_mode")]


def test_a_run_shard_equals_the_one_that_dagster_creates(run, instance):
    event_log = instance.event_log_storage
    assert instance.all_logs("other") == []
    expected = read_schema(event_log.path_for_shard("other"))
    assert read_schema(event_log.path_for_shard(run.run_id)) == expected


def test_every_planned_asset_and_check_has_its_event(run, instance):
    types = [event.dagster_event_type for event in instance.all_logs(run.run_id)]
    kinds = dg.DagsterEventType
    assert instance.get_run_by_id(run.run_id).is_success
    assert types.count(kinds.ASSET_MATERIALIZATION) == 10
    assert types.count(kinds.ASSET_MATERIALIZATION_PLANNED) == 10
    assert types.count(kinds.ASSET_CHECK_EVALUATION) == 12
    assert types.count(kinds.ASSET_CHECK_EVALUATION_PLANNED) == 12
    assert kinds.LOADED_INPUT not in types
