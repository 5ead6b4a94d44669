"""Tests of the package when installed outside the checkout."""

import os
import shutil
import signal
import subprocess

import pytest
from helpers import ROOT, TWO_JOBS, write_audit
from ui_server import TIMEOUT_SECONDS, start_ui

UV_EXECUTABLE = os.environ.get("UV") or shutil.which("uv")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(UV_EXECUTABLE is None, reason="uv is not installed"),
]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_run_and_ui_work_once_installed(tmp_path, source):
    environment = os.environ | {
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
        "EVENHAND_STORE": str(tmp_path / "results"),
    }

    def run_command(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    if source == "wheel":
        run_command(UV_EXECUTABLE, "build", "--python", "3.14", "--out-dir", "dist", ROOT)
        [package] = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run_command(UV_EXECUTABLE, "tool", "install", "--python", "3.14", "--compile-bytecode", package)
    executable = tmp_path / "bin" / "evenhand"
    assert "1,994  rows read" in run_command(executable, "demo")
    assert "38.75" in run_command(
        executable,
        "run",
        write_audit(tmp_path, TWO_JOBS, name="custom", code="xxc", method="pooled"),
    )

    with start_ui(tmp_path, command=[executable]) as server:
        assets = server.execute_query("{ assetNodes { assetKey { path } } }")["assetNodes"]
        paths = [asset["assetKey"]["path"] for asset in assets]
        assert ["staff", "report"] in paths
        assert ["custom", "report"] in paths
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(TIMEOUT_SECONDS) == 130
