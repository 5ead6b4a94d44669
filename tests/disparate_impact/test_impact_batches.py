"""Selection and repair audits give one result, whatever the batches and wherever tasks run."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from impact_helpers import write_audit_file

from evenhand.audits.config_loading import load_audit_config
from evenhand.audits.pipelines import load_pipeline
from evenhand.core.repair import methods
from evenhand.execution import tables
from evenhand.execution.backends import open_parquet_backend
from evenhand.execution.pipeline import run_pipeline
from evenhand.execution.raw_records import AuditInput
from evenhand.execution.table_model import PublishedTableModel

OUTCOME = {"column": "hired", "favourable": "yes"}
REPAIR = {"features": ["mark", "share", "home"], "level": 0.5}
CASES = {
    "rule": REPAIR | {"rule": {"weights": {"mark": 1}, "top": 20}, "within": "site"},
    "outcome": REPAIR | {"outcome": OUTCOME},
    "selection": {"kind": "selection", "score": "mark", "truth": OUTCOME},
}


def generate_export():
    """The first 40 rows alone would give `share` another notation, and `home` another type."""
    rng = np.random.default_rng(0)
    choices = {"group": ["a", "b"], "site": ["east", "west"], "hired": ["yes", "no"]}
    frame = pd.DataFrame({name: rng.choice(labels, 120) for name, labels in choices.items()})
    frame["ref\nno"], frame["mark"] = range(120), rng.integers(50, 60, 120)
    frame["share"] = [f"{row}" if row < 25 else f"{row % 9 + 1}%" for row in range(120)]
    frame["home"] = [*["1"] * 40, *rng.choice(["=own", "rent"], 80)]
    frame = frame.astype(str)
    frame.loc[[3, 110], "ref\nno"], frame.loc[90, "ref\nno"] = "twice", ""
    frame.loc[50, "group"], frame.loc[100, "site"], frame.loc[70, "mark"] = "Unknown", "EAST", "ill"
    return frame


def map_pickled(function, items):
    """Pass every task and result by value, as Dask does."""

    def copy_value(value):
        return pickle.loads(pickle.dumps(value))

    return [copy_value(task(item)) for task, item in (copy_value((function, x)) for x in items)]


def compute_results(file, directory, executor=None):
    directory.mkdir()
    config = load_audit_config(file)
    export = AuditInput.from_config(file.with_name("export.csv"), config, file)
    with open_parquet_backend(directory) as backend:
        backend.executor = executor or backend.executor
        inputs = {"export": export, "config": config, "backend": backend}
        outputs = run_pipeline(load_pipeline(config.kind), inputs)
    assert not outputs[-1].is_blocked
    published = [
        table.read_arrow().to_pylist()
        for output in outputs
        for table in output.iter_tables()
        if issubclass(table.model, PublishedTableModel)
    ]
    files = {name: path.read_bytes() for output in outputs for name, path in output.files.items()}
    return len(outputs[1].records.files), (published, files, [x.headline for x in outputs])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.usefixtures("end_levels_only")
def test_batches_on_workers_equal_one_batch_on_threads(tmp_path, monkeypatch, name):
    settings = {"protected": "group", "id": "ref\nno", "on_invalid": "set_aside"} | CASES[name]
    file = write_audit_file(tmp_path, generate_export(), **settings)
    _, expected = compute_results(file, tmp_path / "whole")
    monkeypatch.setattr(tables, "BATCH_ROWS", 40)
    monkeypatch.setattr(methods, "BLOCK_ROWS", 50)
    assert compute_results(file, tmp_path / "batched", map_pickled) == (3, expected)


def test_selection_audit_does_not_import_scikit_learn():
    code = (
        "import sys, evenhand.orchestration.selection_assets\n"
        "import evenhand.disparate_impact.selection.pipeline\n"
        "from evenhand import measure_impact\n"
        "print({'sklearn', 'scipy.stats'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
