"""Run the `evenhand` command inside the test process, which saves its import time."""

import gc
import io
import signal
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from evenhand import cli


def call_command(*arguments, cwd=".", status=0):
    """Return the result of `evenhand *arguments` in `cwd`, and assert its exit status.

    `evenhand.__main__` is bypassed: its signal mask and audit hook would outlive the call.
    """
    argv = ["evenhand", *map(str, arguments)]
    # `init` writes bytes, so standard output needs a binary buffer.
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with ExitStack() as stack:
        # The command changes the garbage collector and the SIGPIPE handler of its process.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(gc.unfreeze)
        stack.callback(signal.signal, signal.SIGPIPE, signal.getsignal(signal.SIGPIPE))
        stack.enter_context(chdir(cwd))
        stack.enter_context(patch.object(sys, "argv", argv))
        stack.enter_context(redirect_stdout(stdout))
        stderr = stack.enter_context(redirect_stderr(io.StringIO()))
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
    output = stdout.buffer.getvalue().decode("utf-8")
    result = CompletedProcess(argv, exit_info.value.code, output, stderr.getvalue())
    assert result.returncode == status, (
        f"{argv} exited with status {result.returncode}:\n{result.stdout}{result.stderr}"
    )
    return result


def run_command(*arguments, expected_status=0):
    """Return the standard output of `evenhand *arguments`, and assert its exit status."""
    return call_command(*arguments, status=expected_status).stdout
