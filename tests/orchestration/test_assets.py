"""The asset graph, through the real Dagster job."""

import inspect
import re
import stat

import dagster as dg
import duckdb
import pytest
from helpers import COLUMNS, ROOT, TWO_JOBS, fetch_column, write_audit

from evenhand import DataError, EvenhandError, build_definitions, run_audit
from evenhand.audits.pipelines import load_pipeline
from evenhand.orchestration import io_manager, pay_assets
from evenhand.orchestration.launch_config import Method
from evenhand.pay.transforms import evidence, reporting_rows
from evenhand.pay.transforms.methods import METHODS
from evenhand.storage.store import Store

ASSET_NAMES = [
    *("raw_records", "checked_records", "gap_parts", "local_targets", "pooled_targets"),
    *("adjustments", "evidence", "compliance", "reporting_tables", "report"),
]
SNAPSHOT = "2026-01-01"
POOLED = {"code": "xxc", "method": "pooled", "shuffles": 19}
# docs/methods.md works this example: the women of 1131 get 14.75, 7.75 and 3.75, its men 12.5.
POOLED_COST = 38.75


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("staff_snapshots", [SNAPSHOT, "2025-01-01"])
        yield instance


@pytest.fixture
def audit_file(tmp_path):
    """An audit of an export with the snapshot's date in its name."""
    return write_audit(tmp_path, TWO_JOBS, input=f"{SNAPSHOT}.csv", **POOLED)


def launch_job(audit_file, instance, snapshot=SNAPSHOT, assets=None, **config):
    definitions = build_definitions([audit_file], audit_file.parent / "results")
    return definitions.resolve_job_def("staff_audit").execute_in_process(
        {"resources": {"evenhand_staff": {"config": config}}},
        instance,
        partition_key=snapshot,
        raise_on_error=False,
        asset_selection=assets and [dg.AssetKey(["staff", name]) for name in assets],
    )


def get_failure_message(result):
    error = result.get_step_failure_events()[0].event_specific_data.error
    return (error.cause or error).message


def list_materialized(result):
    return [event.asset_key.path[-1] for event in result.get_asset_materialization_events()]


def list_runs(audit_file):
    return Store.open(audit_file.parent / "results").list_runs()


def test_each_asset_has_counts_a_schema_and_a_persisted_table(audit_file, instance):
    result = launch_job(audit_file, instance)
    assert list_materialized(result) == ASSET_NAMES
    materializations = [e.materialization for e in result.get_asset_materialization_events()]
    row_counts = [each.metadata["dagster/row_count"].value for each in materializations]
    assert row_counts == [12, 12, 4, 12, 12, 12, 2, 1, 6, 1]
    assert len({each.tags["dagster/data_version"] for each in materializations}) == len(ASSET_NAMES)
    messages = [entry.user_message for entry in instance.all_logs(result.run_id)]
    assert any(
        re.match("Computed checked_records: row_count=12.* headcount=12", x) for x in messages
    )
    failed = {x.check_name for x in result.get_asset_check_evaluations() if not x.passed}
    assert failed == {"raises_are_modest", "cost_comes_from_gaps"}
    [run] = list_runs(audit_file)
    assert (run.run_id, run.headline["cost"]) == (result.run_id, POOLED_COST)

    [build] = (audit_file.parent / "results/builds/staff" / SNAPSHOT).glob("*/")
    specs = build_definitions([audit_file], audit_file.parent).resolve_all_asset_specs()
    for spec in specs:
        name = spec.key.path[-1]
        patterns = [column.name for column in spec.metadata["dagster/column_schema"].columns]
        files = (build / name if name in ASSET_NAMES[:-2] else run.path).glob("*.parquet")
        stored = [{*duckdb.read_parquet(str(file)).columns} for file in files]
        stored = [columns - {"run_id", "audit", "snapshot"} for columns in stored]
        assert spec.description
        assert any(all(re.fullmatch("|".join(patterns), x) for x in each) for each in stored), name
    assert {stat.S_IMODE(path.stat().st_mode) for path in build.rglob("*")} == {0o700, 0o600}


@pytest.mark.parametrize("audit_name", ["staff", "loans"])
def test_the_assets_and_the_pipeline_are_one_graph(audit_name, tmp_path):
    graph = build_definitions(
        [ROOT / "data" / f"{audit_name}.yaml"], tmp_path
    ).resolve_asset_graph()
    nodes = {node.key.path[-1]: node for node in graph.asset_nodes}
    transforms = load_pipeline("pay" if audit_name == "staff" else "repair").transforms
    assert nodes.keys() == {*transforms, "report"}
    for name, transform in transforms.items():
        inputs = inspect.signature(transform).parameters.keys() & nodes.keys()
        parents = {key.path[-1] for key in nodes[name].parent_keys}
        # The publishing step also reads the outputs that it only copies.
        assert inputs <= parents if name == "reporting_tables" else inputs == parents


def test_adjustments_and_its_downstream_assets_run_alone(audit_file, instance):
    upstream, downstream = ASSET_NAMES[:5], ASSET_NAMES[5:]
    missing = launch_job(audit_file, instance, assets=downstream)
    assert "is missing. Materialize staff/checked_records" in get_failure_message(missing)
    assert list_materialized(launch_job(audit_file, instance, assets=upstream)) == upstream
    assert list_runs(audit_file) == []
    assert list_materialized(launch_job(audit_file, instance, assets=downstream)) == downstream
    assert [run.headline["cost"] for run in list_runs(audit_file)] == [POOLED_COST]

    other_settings = launch_job(audit_file, instance, assets=downstream, method="envelope")
    (audit_file.parent / f"{SNAPSHOT}.csv").write_text(TWO_JOBS + "1131,F,33\n")
    other_input = launch_job(audit_file, instance, assets=downstream)
    for result in (other_settings, other_input):
        assert re.search("is outdated.*Materialize staff/checked_r", get_failure_message(result))
    assert launch_job(audit_file, instance, assets=["raw_records"]).success
    [build] = (audit_file.parent / "results/builds/staff" / SNAPSHOT).glob("*/")
    assert [path.name for path in build.iterdir()] == ["raw_records"]
    assert len(list_runs(audit_file)) == 1


def test_a_failed_run_resumes_from_its_failed_step(audit_file, monkeypatch):
    job = dg.build_reconstructable_job(
        "job_loader",
        "load_staff_job",
        (str(audit_file),),
        reconstructor_working_directory=str(ROOT / "tests"),
    )
    tags = {"dagster/partition": SNAPSHOT}
    with dg.instance_for_test() as instance:
        instance.add_dynamic_partitions("staff_snapshots", [SNAPSHOT])
        with monkeypatch.context() as patch:
            patch.setattr(evidence, "run_permutation_test", lambda *_, **__: 1 / 0)
            with dg.execute_job(job, instance, tags=tags) as failed:
                assert list_materialized(failed) == ASSET_NAMES[:6]
        assert list_runs(audit_file) == []
        options = dg.ReexecutionOptions.from_failure(failed.run_id, instance)
        with dg.execute_job(job, instance, tags=tags, reexecution_options=options) as resumed:
            assert list_materialized(resumed) == ASSET_NAMES[6:]
    [run] = list_runs(audit_file)
    assert (run.run_id, run.headline["cost"]) == (resumed.run_id, POOLED_COST)


def test_the_launchpad_changes_one_run_and_the_run_records_it(audit_file, instance):
    assert {method.value for method in Method} == METHODS.keys()
    assert launch_job(audit_file, instance, method="envelope", step=0.5, max_raise=0.08).success
    [run] = list_runs(audit_file)
    assert (run.settings["method"]["name"], run.settings["method"]["step"]) == ("envelope", 0.5)
    assert run.settings["limits"]["max_raise"] == 0.08
    # Half of the gaps 6, 4 and 10, within 8% of 30, 40 and 50.
    assert fetch_column(run, "SELECT adjustment FROM adjustments LIMIT 3") == [2.4, 2, 4]
    assert "`method.step`" in get_failure_message(launch_job(audit_file, instance, step=7.0))
    with pytest.raises(dg.DagsterInvalidConfigError, match="not in enum type Method"):
        launch_job(audit_file, instance, method="best")


def test_a_failed_check_names_the_column_count_lines_and_remedy(tmp_path, instance):
    negative_rows = "".join(f"1131,F,-987{index}\n" for index in range(7))
    audit_file = write_audit(tmp_path, TWO_JOBS + negative_rows + "1,F,40\n", **POOLED)
    result = launch_job(audit_file, instance)
    failed = {x.check_name: x for x in result.get_asset_check_evaluations() if not x.passed}
    assert failed.keys() == {"pay", "category_codes"}
    assert failed["pay"].description.startswith(
        "Blocked: the pay is negative (column 'pay'; 7 rows; lines 14, 15, 16, 17, 18, ...). "
        "Correct it"
    )
    assert "(column 'job'; 1 row; line 21)" in failed["category_codes"].description
    assert not re.search(r"-987\d\b(?!-)", str(instance.all_logs(result.run_id)))
    assert list_materialized(result) == ["raw_records"]
    assert [run.status for run in list_runs(audit_file)] == ["blocked"]


def test_an_audit_runs_between_a_users_assets(tmp_path, instance):
    audit_file = write_audit(tmp_path, input=f"{SNAPSHOT}.csv", depends_on="hr/extract", **POOLED)
    store, seen = tmp_path / "results", {}
    published_key = dg.AssetKey(["staff", "reporting_tables"])

    @dg.asset(key=["hr", "extract"])
    def write_export():
        (tmp_path / f"{SNAPSHOT}.csv").write_text(TWO_JOBS)

    @dg.asset(deps=[published_key])
    def query_views():
        result = Store.open(store).execute_query("SELECT run_id FROM latest_runs")
        seen["query"] = result.fetchone()[0]

    @dg.asset(ins={"run": dg.AssetIn(published_key)})
    def receive_run(run):
        seen["input"] = run.run_id

    definitions = dg.Definitions.merge(
        dg.Definitions(
            [write_export, query_views, receive_run], jobs=[dg.define_asset_job("all_")]
        ),
        build_definitions([audit_file], store),
    )
    job = definitions.resolve_job_def("all_")
    result = job.execute_in_process(instance=instance, partition_key=SNAPSHOT)
    assert seen == {"query": result.run_id, "input": result.run_id}


def test_a_misspelt_output_column_fails_its_run(audit_file, instance, monkeypatch):
    derive_columns = reporting_rows.derive_source_columns

    def misspell_column(rows):
        columns = derive_columns(rows)
        columns["source_valeu"] = columns.pop("source_value")
        return columns

    monkeypatch.setattr(reporting_rows, "derive_source_columns", misspell_column)
    result = launch_job(audit_file, instance)
    assert re.search("adjustments violates its schema.*source_valeu", get_failure_message(result))
    assert list_materialized(result) == ASSET_NAMES[:5]
    assert list_runs(audit_file) == []


def test_the_ui_gets_no_cost_that_is_one_persons_raise(tmp_path, instance):
    people = [f"a,{sex},{pay}" for sex in "FM" for pay in range(51_000, 58_000, 1000)]
    text = "\n".join(["job,sex,pay", *people]).replace("F,51000", "F,47863")
    audit_file = write_audit(tmp_path, text, method="pooled")
    result = launch_job(audit_file, instance)
    [run] = list_runs(audit_file)
    assert (run.headline["cost"], run.headline["people_raised"]) == (3137, 1)
    for event in result.get_asset_materialization_events():
        for name, entry in event.materialization.metadata.items():
            if name not in ("run_directory", "sha256"):
                assert not re.search("3,?137", str(entry.value)), name


def test_a_backfill_never_uses_newer_data_for_an_old_snapshot(tmp_path, instance):
    audit_file = write_audit(tmp_path, TWO_JOBS, **POOLED)
    assert launch_job(audit_file, instance, "2025-01-01").success
    (tmp_path / "payroll.csv").write_text(TWO_JOBS + "1131,F,33\n")
    result = launch_job(audit_file, instance, "2025-01-01")
    assert "No export of 2025-01-01" in get_failure_message(result)


def test_an_invalid_audit_file_stops_no_other_and_merges_into_a_deployment(tmp_path):
    write_audit(tmp_path, name="head-office")
    write_audit(tmp_path, name="invalid", method="best")
    existing = dg.Definitions([dg.AssetSpec("orders")], executor=dg.multiprocess_executor)
    merged = dg.Definitions.merge(existing, build_definitions([tmp_path], tmp_path / "results"))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("head_office_audit")
    with pytest.raises(dg.Failure, match=r"invalid\.yaml"):
        merged.resolve_sensor_def("broken_audit_files")()


def read_all_content(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    tables = [duckdb.read_parquet(str(x)).fetchall() for x in files if x.suffix == ".parquet"]
    return b"".join(file.read_bytes() for file in files) + str(tables).encode()


def test_no_pay_id_or_unused_column_leaks(tmp_path, monkeypatch, capfd):
    people = [(f"EMP{row}X", f"{41000 + 137 * row}.37") for row in range(24)]
    text = "id,job,sex,pay,address\n" + "".join(
        f"{id_},a{row % 2},{'FM'[row // 12]},{pay},Rowan Street {row}\n"
        for row, (id_, pay) in enumerate(people)
    )
    settings, store = {"columns": COLUMNS | {"id": "id"}, "shuffles": 19}, tmp_path / "results"
    run_audit(write_audit(tmp_path, text, **settings), store)
    for row in ("EMP1X,a0,F,-77777.37,Rowan Street\n", "EMP1X,a0,F,77777.37,Rowan Street,7\n"):
        with pytest.raises(DataError):
            run_audit(write_audit(tmp_path, text + row, **settings), store)
    with pytest.raises(DataError):
        run_audit(write_audit(tmp_path, text, columns=COLUMNS | {"group": "id"}), store)
    # An error that quotes a row, in a transform, and in the IO manager's write and its read.
    for owner, function_name in [
        (pay_assets, "compute_gap_parts"),
        (io_manager, "save_output"),
        (io_manager, "load_output"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, function_name, lambda *_: float(f"{people[0]}"))
            with pytest.raises(EvenhandError, match="failed with ValueError"):
                run_audit(write_audit(tmp_path, text, **settings), store, force=True)

    logged = read_all_content(store / "dagster") + "".join(capfd.readouterr()).encode()
    assert b"the pay is negative" in logged
    for secret in ["77777.37", *(cell for person in people for cell in person)]:
        assert secret.encode() not in logged
    assert b"EMP1X" in read_all_content(store)
    assert b"Rowan" not in read_all_content(store)
