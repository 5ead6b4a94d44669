"""The real web server and daemon, in a real browser."""

import re
import stat
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
import pytest
from helpers import TWO_JOBS, run_cli, write_audit
from playwright.sync_api import expect
from ui_server import TIMEOUT_SECONDS, start_ui, wait_until

from evenhand.errors import SettingsError
from evenhand.orchestration.webserver import resolve_token
from evenhand.storage.store import Store

pytestmark = pytest.mark.slow

TOKEN = "token-of-the-ui-tests"
JANUARY, FEBRUARY = "2026-01-01", "2026-02-01"
JOB_PATH = "/locations/evenhand.definitions/jobs/staff_audit"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
WEBSOCKET_HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Protocol": "graphql-ws",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A store with one published run of `staff`, and one blocked run of `typos`."""
    directory = tmp_path_factory.mktemp("ui")
    write_audit(directory, input="pay-*.csv", code="xxc", method="pooled", shuffles=19)
    write_audit(directory, TWO_JOBS.replace(",40", ",4O").replace(",44", ",4A"), name="typos")
    write_audit(directory, name="broken", method="best")
    (directory / "pay-2026-01.csv").write_text(TWO_JOBS)
    run_cli("run", "staff.yaml", cwd=directory)
    run_cli("run", "typos.yaml", cwd=directory, status=1)
    return Store.open(directory / "results")


@pytest.fixture(scope="module")
def server(store):
    with start_ui(store.root.parent, ".", EVENHAND_UI_TOKEN=TOKEN) as server:
        yield server


@pytest.fixture(scope="module")
def context(browser, server):
    """A browser profile that has opened the URL with the token."""
    context, external_urls = browser.new_context(viewport={"width": 1500, "height": 950}), []
    context.set_default_timeout(TIMEOUT_SECONDS * 1000)
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)

    def abort_request(route):
        external_urls.append(route.request.url)
        route.abort()

    context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", abort_request)
    with context.new_page() as page:
        page.goto(f"{server.url}/server_info?token={TOKEN}")
        assert page.url == f"{server.url}/server_info"
        assert page.evaluate("document.cookie") == ""
    yield context
    context.close()
    assert external_urls == []


@pytest.fixture
def page(context, tmp_path):
    with context.new_page() as page:
        yield page
        page.screenshot(path=tmp_path / "last.png")


def send_request(server, path, headers, method="GET"):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse()


def expect_texts(page, *texts):
    for text in texts:
        expect(page.get_by_text(text).first).to_be_visible()


def wait_for_asset_graph(page):
    """The UI draws only the nodes in the viewport, and its initial zoom varies with timing."""
    expect_texts(page, re.compile("_records|gap_parts|_targets|evidence|compliance"))


def list_runs(store, snapshot):
    return [run for run in store.list_runs("staff") if run.snapshot == snapshot]


def list_processes(server):
    process = psutil.Process(server.process.pid)
    return [process, *process.children(recursive=True)]


def launch_all_partitions(page):
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="All", exact=True).click()
    dialog.get_by_role("button", name="Launch").click()
    expect(dialog).to_be_hidden()


def wait_for_started_run(server):
    query = "{ runsOrError(filter: {statuses: [STARTED]}) { ... on Runs { results { id } } } }"
    [run] = wait_until(lambda: server.execute_query(query)["runsOrError"]["results"], 0.5)
    return run["id"]


@pytest.mark.parametrize(
    ("path", "headers", "expected_status"),
    [
        ("/", {}, 401),
        ("/favicon.png", {}, 401),
        ("/graphql?query={version}", {}, 401),
        ("/?token=", {}, 401),
        ("/?token=%C3%A9", {}, 401),
        ("/", {"Authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ("/", {"Host": "localhost:1", "Cookie": "evenhand-1=\xe9"}, 401),
        ("/", BEARER, 200),
        ("/", BEARER | {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ("/", BEARER | {"Host": "example.invalid"}, 403),
        ("/", BEARER | {"Host": "localhost.example.invalid"}, 403),
        (f"/?token={TOKEN}", {"Host": "example.invalid"}, 403),
        ("/", BEARER | {"Origin": "http://127.0.0.1:1"}, 403),
        ("/", BEARER | {"Origin": "null"}, 403),
        ("/", BEARER | {"Sec-Fetch-Site": "same-site"}, 403),
        ("/graphql", WEBSOCKET_HANDSHAKE, 403),
        ("/graphql", WEBSOCKET_HANDSHAKE | BEARER, 101),
        ("/graphql", WEBSOCKET_HANDSHAKE | BEARER | {"Origin": "http://example.invalid"}, 403),
    ],
)
def test_a_request_needs_the_token_and_a_local_origin(server, path, headers, expected_status):
    assert send_request(server, path, headers).status == expected_status


def test_a_post_needs_the_token(server):
    assert send_request(server, "/graphql", {}, "POST").status == 401


def test_the_token_becomes_a_cookie_of_the_forwarded_port(server):
    host = {"Host": "localhost:4000"}
    response = send_request(server, f"/runs?token={TOKEN}&view=all", host)
    assert response.status == 303
    assert response.getheader("Location") == "http://localhost:4000/runs?view=all"
    cookie, *attributes = response.getheader("Set-Cookie").split("; ")
    assert cookie.startswith("evenhand-4000=")
    assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
    assert send_request(server, "/runs", host | {"Cookie": cookie}).status == 200


@pytest.mark.parametrize("token", ["", "short", "sixteen characters & more"])
def test_a_weak_token_is_rejected(monkeypatch, token):
    monkeypatch.setenv("EVENHAND_UI_TOKEN", token)
    with pytest.raises(SettingsError, match="at least 16 characters"):
        resolve_token()


def test_a_browser_without_the_token_sees_nothing(browser, server):
    with browser.new_page() as page:
        assert page.goto(f"{server.url}/runs", timeout=TIMEOUT_SECONDS * 1000).status == 401
        assert page.inner_text("body").startswith("The token is missing")


def test_a_command_line_run_shows_with_its_schema_and_lineage(server, store, page, tmp_path):
    page.goto(f"{server.url}/runs/{list_runs(store, JANUARY)[0].run_id}")
    expect_texts(page, "staff_audit", "Succe", JANUARY)
    page.goto(f"{server.url}/assets/staff/adjustments")
    expect_texts(page, "relative_adjustment", "The reporting table", "people_raised")
    page.screenshot(path=tmp_path / "schema.png")
    page.get_by_role("tab", name="Lineage").click()
    expect_texts(page, "pooled_targets", "evidence")


def test_a_failed_check_shows_column_count_lines_and_remedy(server, page):
    page.goto(f"{server.url}/assets/typos/checked_records?view=checks&checkDetail=pay")
    expect_texts(page, "column 'pay'; 2 rows; lines 3, 6", "Correct it")
    assert "4O" not in page.inner_text("body")


def test_a_partial_run_publishes_and_streams_its_log(server, store, page):
    page.goto(server.url + JOB_PATH + "~" + quote('key:"staff/adjustments"+', safe="") + "/")
    wait_for_asset_graph(page)
    # The run waits for this lock, so the page is open before the later events exist.
    with store.get_builds("staff", JANUARY).get_lock():
        launch_all_partitions(page)
        run_id = wait_for_started_run(server)
        page.goto(f"{server.url}/runs/{run_id}")
        expect_texts(page, "RUN_START")
    expect_texts(page, "RUN_SUCCESS")
    run = store.get_run(run_id)
    assert (run.status, run.headline["cost"]) == ("published", 38.75)
    query = "query($id: ID!) { runOrError(runId: $id) { ... on Run { stepStats { stepKey } } } }"
    steps = server.execute_query(query, id=run_id)["runOrError"]["stepStats"]
    assert {step["stepKey"] for step in steps} == {
        "staff__adjustments",
        "staff__evidence",
        "staff__compliance",
        "staff__reporting_tables",
    }


def test_a_run_records_the_config_from_the_launchpad(server, store, page, tmp_path):
    run_count = len(list_runs(store, JANUARY))
    page.goto(server.url + JOB_PATH)
    wait_for_asset_graph(page)
    page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox", name="Partition").click()
    page.get_by_text(JANUARY, exact=True).last.click()
    expect_texts(page, f"partition: {JANUARY}")
    dialog.locator(".CodeMirror").click()
    page.keyboard.press("ControlOrMeta+A")
    config = "{method: reference, reference_group: M, step: 0.5, max_raise: 0.5, budget: 1000}"
    page.keyboard.insert_text(f"resources: {{evenhand_staff: {{config: {config}}}}}")
    expect_texts(page, "reference_group: M")
    page.screenshot(path=tmp_path / "launchpad.png")
    dialog.get_by_role("button", name="Materialize").click()
    [run] = wait_until(lambda: list_runs(store, JANUARY)[run_count:])
    method, limits = run.settings["method"], run.settings["limits"]
    assert (method["name"], method["reference_group"], method["step"]) == ("reference", "M", 0.5)
    assert (limits["max_raise"], limits["budget"]) == (0.5, 1000)
    # Half of (36 - 30) + (44 - 40) + (60 - 50).
    assert (run.status, run.headline["cost"]) == ("published", 10)
    wait_until(lambda: server.get_run_status(run.run_id) == "SUCCESS")


def test_a_run_exposes_no_socket_and_no_token_and_can_be_terminated(server, store):
    with store.get_builds("staff", JANUARY).get_lock():
        run_id = server.launch_run("staff_audit", JANUARY)
        assert wait_for_started_run(server) == run_id
        tcp_addresses, socket_directories = [], set()
        for process in list_processes(server):
            with suppress(psutil.NoSuchProcess):
                connections = process.net_connections("tcp")
                tcp_addresses += [tuple(x.laddr) for x in connections if x.status == "LISTEN"]
                paths = [x.laddr for x in process.net_connections("unix") if x.laddr]
                socket_directories |= {Path(path).parent for path in paths}
                assert TOKEN not in str(process.cmdline())
                assert process.pid == server.process.pid or TOKEN not in str(process.environ())
        assert tcp_addresses == [("127.0.0.1", server.port)]
        assert [stat.S_IMODE(path.stat().st_mode) for path in socket_directories] == [0o700]
        query = "mutation($id: String!) { terminateRun(runId: $id) { __typename } }"
        server.execute_query(query, id=run_id)
        wait_until(lambda: server.get_run_status(run_id) == "CANCELED", 0.5)


def test_the_daemon_audits_a_new_export_and_runs_a_backfill(server, store, page):
    (store.root.parent / "pay-2026-02.csv").write_text(TWO_JOBS.replace("M,60", "M,50"))
    page.goto(server.url + JOB_PATH)
    [run] = wait_until(lambda: list_runs(store, FEBRUARY))
    assert (run.status, run.headline["cost"]) == ("published", 35)
    run_count = len(list_runs(store, JANUARY))
    page.reload()
    launch_all_partitions(page)
    runs = wait_until(lambda: list_runs(store, JANUARY)[run_count:])
    runs += wait_until(lambda: list_runs(store, FEBRUARY)[1:])
    assert [run.status for run in runs] == ["published", "published"]


def test_a_reload_finds_a_new_audit_file(server, store):
    write_audit(store.root.parent, name="added", input="absent-*.csv", schedule="0 6 * * *")
    server.execute_query(
        'mutation { reloadRepositoryLocation(repositoryLocationName: "evenhand.definitions") '
        "{ __typename } }"
    )
    query = (
        "{ repositoriesOrError { ... on RepositoryConnection { nodes { schedules { name } } } } }"
    )
    [repository] = server.execute_query(query)["repositoriesOrError"]["nodes"]
    assert repository["schedules"] == [{"name": "added_schedule"}]


def test_the_token_is_in_no_log_and_no_stored_file(server, store, context):
    assert "?token=$EVENHAND_UI_TOKEN" in server.log_file.read_text()
    for path in (server.log_file, *(store.root / "dagster").rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            assert TOKEN.encode() not in path.read_bytes(), path
