"""Stores written by released versions stay usable. fixtures/README.md describes them."""

import functools
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from command_line import run_command
from workbooks import read_view_values

from evenhand import DisparateImpactRemover

FIXTURES = Path(__file__).parent / "fixtures"
INPUTS = FIXTURES / "inputs"
STORE_NAMES = sorted(path.parent.name for path in FIXTURES.glob("*/store.json"))
METHODS, SNAPSHOTS, BLOCKED, REPAIR = (
    f"store-format-1-{topic}" for topic in ("methods", "snapshots", "blocked", "repair")
)
NEW_SNAPSHOT = "2026-06-01"
# The audit file and export of the run that is added to each store.
NEW_RUN_INPUTS = {
    METHODS: ("methods/envelope.yaml", "snapshots/payroll-2026-02.csv"),
    BLOCKED: ("blocked/invalid.yaml", "blocked/corrected.csv"),
    REPAIR: ("repair/scores.yaml", "repair/exams-2026-01.csv"),
}
DEFAULT_NEW_RUN_INPUTS = ("snapshots/staff.yaml", "snapshots/payroll-2026-02.csv")
JANUARY_POOLED, FEBRUARY_POOLED = "9b4cc9d5", "6878818b"
POOLED, ENVELOPE, BUDGETED = "31d505c0", "d447a7d1", "5a42a2b8"
INVALID, UNREADABLE = "202189fc", "494d0bee"
LOANS, SCORES, EXAMS = "f44be4da", "d139600e", "14d3c3b8"

# Store, run id prefix, cost, people raised, and the basic pay and adjustment of employee 0001.
PAY_RUNS = [
    pytest.param(METHODS, POOLED, 22153.24, 68, 2600, 467.69, id="pooled"),
    pytest.param(METHODS, ENVELOPE, 20424.66, 52, 2600, 356.92, id="envelope"),
    pytest.param(METHODS, "4789aa98", 5106.18, 52, 2600, 89.23, id="reference"),
    pytest.param(METHODS, "93f6d31b", 18977.34, 54, 2600, 258.60, id="calibrated"),
    pytest.param(METHODS, BUDGETED, 4999.88, 32, 2600, 191.88, id="budgeted"),
    pytest.param(SNAPSHOTS, JANUARY_POOLED, 22153.24, 68, 2600, 467.69, id="january"),
    pytest.param(SNAPSHOTS, FEBRUARY_POOLED, 16147.45, 66, 2704, 394.53, id="february"),
]


@dataclass
class StoreCopy:
    path: Path
    new_run_id: str | None = None

    def run_command(self, *arguments, **options):
        return run_command(*arguments, "--store", self.path, **options)

    def run_query(self, query):
        rows = json.loads(self.run_command("sql", "--format", "json", query))
        return [tuple(row.values()) for row in rows]

    def find_file(self, run_id, file_name):
        [file] = self.path.glob(f"runs/{run_id}*/{file_name}")
        return file

    def export_sheet(self, run_id, title, directory):
        self.run_command("export", directory / "export.xlsx", "--run", run_id)
        return pd.DataFrame(read_view_values(directory / "export.xlsx", title))


def copy_store(name, directory):
    return StoreCopy(shutil.copytree(FIXTURES / name, directory / name))


def list_released_runs(name):
    return sorted((FIXTURES / name / "runs").iterdir())


def parse_numbers(text):
    """Return the unsigned numbers in `text`, so that assertions do not depend on its wording."""
    return {float(match.replace(",", "")) for match in re.findall(r"\d+(?:,\d{3})*\.?\d*", text)}


@pytest.fixture(scope="module", params=["as_released", "with_new_run"])
def get_store(request, tmp_path_factory):
    """Return a function from a fixture's name to a copy that this module's tests share."""

    @functools.cache
    def prepare_store(name):
        store = copy_store(name, tmp_path_factory.mktemp(request.param))
        if request.param == "with_new_run":
            audit_file, export = NEW_RUN_INPUTS.get(name, DEFAULT_NEW_RUN_INPUTS)
            options = ["--input", INPUTS / export, "--snapshot", NEW_SNAPSHOT, "--json"]
            output = store.run_command("run", INPUTS / audit_file, *options)
            store.new_run_id = json.loads(output)["run_id"]
        return store

    return prepare_store


@pytest.mark.parametrize("name", STORE_NAMES)
def test_views_return_every_stored_cell(get_store, name):
    store = get_store(name)
    store.run_command("runs")  # Any command creates audits.duckdb.
    with duckdb.connect(store.path / "audits.duckdb", read_only=True) as database:
        for run in list_released_runs(name):
            table_files = set(run.glob("*.parquet")) - {run / "input.parquet"}
            assert run / "runs.parquet" in table_files
            for file in table_files:
                stored = database.read_parquet(str(file)).to_arrow_table()
                view = database.sql(f"FROM {file.stem} WHERE run_id = '{run.name}'")
                rows = view.to_arrow_table()
                assert rows.select(stored.column_names) == stored, file
                for column in set(rows.column_names) - set(stored.column_names):
                    assert rows[column].null_count == len(rows), (file, column)


@pytest.mark.parametrize("name", STORE_NAMES)
@pytest.mark.parametrize("command", ["runs", "verify"])
def test_command_reports_every_run_and_modifies_no_file(get_store, name, command):
    store = get_store(name)
    output = store.run_command(command)
    assert store.new_run_id is None or store.new_run_id[:8] in output
    for run in list_released_runs(name):
        assert run.name[:8] in output
        copied_files = (store.path / "runs" / run.name).iterdir()
        assert {file.name: file.read_bytes() for file in copied_files} == {
            file.name: file.read_bytes() for file in run.iterdir()
        }


@pytest.mark.parametrize(
    ("name", "run_id", "other_run_id", "file_name"),
    [
        (METHODS, BUDGETED, POOLED, "adjustments.parquet"),
        (BLOCKED, UNREADABLE, INVALID, "problems.parquet"),
        (REPAIR, LOANS, SCORES, "repair.npz"),
    ],
)
@pytest.mark.usefixtures("skip_catalog")
def test_verify_detects_a_replaced_file(tmp_path, name, run_id, other_run_id, file_name):
    store = copy_store(name, tmp_path)
    shutil.copy(store.find_file(other_run_id, file_name), store.find_file(run_id, file_name))
    assert file_name in store.run_command("verify", run_id, expected_status=1)


@pytest.mark.usefixtures("skip_catalog")
def test_verify_detects_a_truncated_table_in_a_backup(tmp_path):
    store = copy_store(METHODS, tmp_path)
    file = store.find_file(BUDGETED, "adjustments.parquet")
    file.write_bytes(file.read_bytes()[:1000])
    assert file.name in store.run_command("verify", BUDGETED, expected_status=1)


@pytest.mark.parametrize(("name", "run_id", "cost", "raised_count", "pay", "adjustment"), PAY_RUNS)
def test_sql_explain_and_export_return_the_released_figures(
    get_store, tmp_path, name, run_id, cost, raised_count, pay, adjustment
):
    store = get_store(name)
    assert store.run_query(
        f"""SELECT cost, people_raised, round(sum(adjustment), 2) FROM runs
            JOIN adjustments USING (run_id) WHERE starts_with(run_id, '{run_id}') GROUP BY ALL"""
    ) == [(cost, raised_count, cost)]

    explanation = store.run_command("explain", "0001", "--run", run_id)
    assert parse_numbers(explanation) >= {pay, adjustment, round(pay + adjustment, 2)}

    raises = store.export_sheet(run_id, "All people", tmp_path).set_index("id")
    assert len(raises) == (95 if run_id == FEBRUARY_POOLED else 96)
    assert round(raises.adjustment.sum(), 2) == cost
    assert raises.loc["0001", ["value", "adjustment"]].tolist() == [pay, adjustment]
    store.run_command("export", tmp_path / "raises.csv", "--run", run_id)
    amounts = pd.read_csv(tmp_path / "raises.csv").source_adjustment
    assert (len(amounts), round(amounts.sum(), 2)) == ((raises.adjustment > 0).sum(), cost)


def test_released_run_is_split_by_an_input_column(get_store, tmp_path):
    get_store(METHODS).run_command("export", tmp_path, "--split-by", "job", "--run", POOLED)
    people = pd.concat(pd.read_excel(path, "People") for path in tmp_path.iterdir())
    assert (len(people), round(people["Raise (per month)"].sum(), 2)) == (96, 22153.24)


def test_explain_shows_the_intermediate_values_of_a_budgeted_run(get_store):
    explanation = get_store(METHODS).run_command("explain", "0001", "--run", BUDGETED)
    local_target, pooled_target, budget_scale = 3696.1538, 4111.5385, 0.910094203
    assert parse_numbers(explanation) >= {local_target, pooled_target, budget_scale}


@pytest.mark.parametrize(("run_id", "month"), [(JANUARY_POOLED, "01"), (FEBRUARY_POOLED, "02")])
def test_worker_answer_matches_the_averages_of_the_export(get_store, run_id, month):
    colleagues = pd.read_csv(INPUTS / f"snapshots/payroll-2026-{month}.csv").query("job == '1A1x'")
    averages = (colleagues.salary / colleagues.fte).groupby(colleagues.sex).mean().round(2)
    answer = get_store(SNAPSHOTS).run_command("explain", "0001", "--worker", "--run", run_id)
    assert parse_numbers(answer) >= {averages["F"], averages["M"]}
    assert parse_numbers(answer).isdisjoint({467.69, 394.53})  # The proposed adjustments.


def test_history_and_latest_views_order_the_snapshots(get_store):
    store = get_store(SNAPSHOTS)
    expected = [("2026-01-01", 95), ("2026-02-01", 94)]
    if store.new_run_id:
        expected.append((NEW_SNAPSHOT, 94))
    assert store.run_query("SELECT snapshot, headcount FROM history ORDER BY snapshot") == expected
    assert store.run_query("SELECT snapshot, count(*) FROM latest_adjustments GROUP BY ALL") == [
        (expected[-1][0], 95)
    ]


def test_blocked_runs_keep_their_problems_and_have_no_results(get_store, tmp_path):
    store = get_store(BLOCKED)
    assert store.run_query(
        """SELECT runs.audit, rows_read, line, column_name FROM runs JOIN problems USING (run_id)
           WHERE status = 'blocked' AND severity = 'error' ORDER BY ALL"""
    ) == [
        ("invalid", 24, 4, "salary"),
        ("invalid", 24, 7, "salary"),
        ("invalid", 24, 10, "job"),
        ("invalid", 24, 12, "employee"),
        ("invalid", 24, 13, "employee"),
        ("unreadable", None, None, None),
    ]
    assert store.run_query("SELECT count(*) FROM adjustments") == [(24 if store.new_run_id else 0,)]
    for run_id in (INVALID, UNREADABLE):
        store.run_command("explain", "0001", "--run", run_id, expected_status=2)
        store.run_command("export", tmp_path / "export.xlsx", "--run", run_id, expected_status=2)


@pytest.mark.parametrize(
    ("run_id", "level", "observed_counts"),
    [
        (LOANS, 0.8, [[79, 30], [160, 111]]),
        (SCORES, 0.7, [[62, 45], [31, 10], [27, 10]]),
        (EXAMS, None, [[62, 45], [31, 10], [27, 10]]),
    ],
)
def test_sql_and_export_return_the_released_selection_rates(
    get_store, tmp_path, run_id, level, observed_counts
):
    store = get_store(REPAIR)
    rates = [selected / headcount for headcount, selected in observed_counts]
    assert store.run_query(
        f"SELECT level, impact_ratio_before FROM runs WHERE starts_with(run_id, '{run_id}')"
    ) == [(level, pytest.approx(min(rates) / max(rates)))]
    sheet = store.export_sheet(run_id, "Selection rates", tmp_path).query("technique == 'As given'")
    assert sheet[["headcount", "selected"]].to_numpy().tolist() == observed_counts


@pytest.mark.parametrize(("audit", "run_id"), [("loans", LOANS), ("scores", SCORES)])
def test_loaded_repair_transforms_new_rows_as_released(get_store, audit, run_id):
    file = get_store(REPAIR).find_file(run_id, "repair.npz")
    new_rows = pd.read_csv(INPUTS / f"repair/{audit}-new-rows.csv")
    pd.testing.assert_frame_equal(
        DisparateImpactRemover.load(file).transform(new_rows),
        pd.read_csv(INPUTS / f"repair/{audit}-expected.csv"),
        rtol=1e-9,
        atol=0,
    )


@pytest.mark.parametrize(
    ("name", "old_run_id", "new_run_id", "expected_numbers"),
    [
        pytest.param(SNAPSHOTS, JANUARY_POOLED, FEBRUARY_POOLED, {22153, 16147, 6006}, id="data"),
        pytest.param(METHODS, POOLED, BUDGETED, {22153, 5000, 17153, 0.08}, id="settings"),
        pytest.param(BLOCKED, INVALID, UNREADABLE, {24}, id="blocked"),
        pytest.param(REPAIR, LOANS, SCORES, {54.7, 87.1, 44.4, 51.3}, id="repair"),
        pytest.param(
            REPAIR,
            EXAMS,
            SCORES,
            {44.4, 51.3},
            id="no_repair_level",
        ),
    ],
)
def test_diff_compares_two_released_runs(get_store, name, old_run_id, new_run_id, expected_numbers):
    output = get_store(name).run_command("diff", old_run_id, new_run_id)
    assert parse_numbers(output) >= expected_numbers


@pytest.mark.parametrize("get_store", ["with_new_run"], indirect=True)
@pytest.mark.parametrize(
    ("name", "run_id", "expected_numbers"),
    [
        # Data and settings both differ, so diff recomputes a run to separate the two causes.
        pytest.param(METHODS, BUDGETED, {5000, 391645, 400218}, id="data_and_settings"),
        pytest.param(SNAPSHOTS, JANUARY_POOLED, {22153, 391645, 400218}, id="data"),
        pytest.param(BLOCKED, INVALID, {24}, id="blocked"),
        pytest.param(REPAIR, LOANS, {54.7, 87.1, 44.4}, id="repair"),
    ],
)
def test_diff_compares_a_released_run_with_a_new_run(get_store, name, run_id, expected_numbers):
    store = get_store(name)
    assert parse_numbers(store.run_command("diff", run_id, store.new_run_id)) >= expected_numbers


@pytest.mark.parametrize("get_store", ["with_new_run"], indirect=True)
def test_verify_recomputes_only_the_runs_of_the_running_version(get_store):
    store = get_store(SNAPSHOTS)
    scopes = {line[:8]: line for line in store.run_command("verify").splitlines()}
    assert "recomputing gives the same results" in scopes.pop(store.new_run_id[:8])
    assert scopes.keys() == {JANUARY_POOLED, FEBRUARY_POOLED}
    assert all("not recomputed, because Evenhand 0.1" in scope for scope in scopes.values())


@pytest.mark.parametrize("get_store", ["with_new_run"], indirect=True)
def test_diff_recomputes_a_released_run_to_isolate_the_effect_of_the_version(get_store):
    store = get_store(METHODS)
    output = store.run_command("diff", BUDGETED, store.new_run_id)
    assert re.search(r"made by Evenhand 0\.1\S* The split uses \S+ which gives", output)
