import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The tests must never open the store of whoever runs them.
os.environ.pop("EVENHAND_STORE", None)
# Workers already use every core, so OpenMP's threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Dagster and pandas keep millions of objects, which each full collection would traverse.
gc.set_threshold(100_000)

pytest_plugins = ["query_fixtures", "report_fixtures"]

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The directory of public reference data, which is not part of the repository."""
    directory = ROOT.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the public reference data is not in ../shared/data")
    return directory


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    quiet = ["background-networking", "component-update", "sync", "quic"]
    arguments = [*(f"--disable-{feature}" for feature in quiet), "--no-first-run"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"shared", "browser"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.slow)
