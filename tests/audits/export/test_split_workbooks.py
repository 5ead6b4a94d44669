import random
import stat
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from command_line import call_command
from helpers import COLUMNS, run_audit_in_process
from workbooks import read_values

from evenhand.audits.export import split_workbooks
from evenhand.audits.export.split_workbooks import export_split_workbooks
from evenhand.errors import EvenhandError, SettingsError

LABELS = ["a/b", "a_b", "..", "", "Anna", "anna", "CON", "x" * 300, "x" * 301, "\xe9", "=1+1", "NA"]
MANAGER_COLUMNS = COLUMNS | {"id": "id", "attributes": ["manager"]}


def read_workbooks(directory):
    """Return the About rows and the People rows of each workbook, by its About row `For`."""
    workbooks = {}
    for path in directory.iterdir():
        about_sheet, people_sheet = openpyxl.load_workbook(path)
        about = dict(about_sheet.values)
        assert about["For"] not in workbooks
        workbooks[about["For"]] = about, read_values(people_sheet)
    return workbooks


@pytest.mark.parametrize("seed", range(3))
def test_workbooks_partition_the_people_in_scope(tmp_path, seed):
    generator, lines, expected_people = random.Random(seed), ["id,job,sex,pay,manager,site"], {}
    for index in range(120):
        label = LABELS[index] if index < len(LABELS) else generator.choice(LABELS)
        site = "in" if index < len(LABELS) else generator.choice(["in", "in", "in", "out", "other"])
        sex, pay = generator.choice("FM"), generator.randint(900, 1500)
        pay = generator.choices([pay, 100 * pay, None], [20, 1, 1])[0]
        cell = generator.choice([label, f" {label} ", label.replace("\xe9", "e\u0301")])
        lines.append(f"{index:04},{generator.choice('abc')},{sex},{pay or ''},{cell},{site}")
        if site == "in":
            key = f"manager: {label or '(empty)'}"
            expected_people.setdefault(key, []).append((f"{index:04}", pay))
    filters = {"include": {"site": ["in", "out"]}, "exclude": {"site": ["out"]}}
    run = run_audit_in_process(tmp_path, "\n".join(lines), columns=MANAGER_COLUMNS, **filters)

    count, _ = export_split_workbooks(run, directory := tmp_path / "output", "manager")

    workbooks = read_workbooks(directory)
    assert {
        key: sorted((row["ID"], row["Basic pay (per year)"]) for row in rows)
        for key, (_, rows) in workbooks.items()
    } == expected_people
    assert count == len({path.name.casefold() for path in directory.iterdir()}) == len(LABELS)
    raises = [[row["Raise (per year)"] for row in rows] for _, rows in workbooks.values()]
    assert sum(map(sum, raises)) == pytest.approx(run.headline["cost"])
    for amounts, (about, _) in zip(raises, workbooks.values(), strict=True):
        assert amounts == sorted(amounts, key=lambda amount: amount == 0)
        assert about["Cost"] == f"{sum(amounts):,.2f} per year"


def test_workbook_has_no_target_comparator_or_override_text(mixed_run, tmp_path):
    count, [note] = export_split_workbooks(mixed_run, tmp_path, "manager")
    workbooks = read_workbooks(tmp_path)
    assert {
        key: [(row["ID"], row["Reason"]) for row in rows] for key, (_, rows) in workbooks.items()
    } == {
        "manager: =1+1": [
            ("007", "Pay equity adjustment"),
            ("=1+1", "Pay equity adjustment"),
            ("m1", "No raise proposed"),
        ],
        "manager: NA": [("-5", "Pay equity adjustment"), ("m2", "No raise proposed")],
        "manager: (empty)": [("m3", "No raise proposed"), ("alone", "Not compared")],
    }
    about, rows = workbooks["manager: NA"]
    assert list(rows[0]) == [
        *("ID", "Category", "Category name", "Currency", "Paid per"),
        *(f"{name} (own currency and period)" for name in ("Basic pay", "Raise", "New pay")),
        *("Raise (%)", "Cost (EUR per year)", "Reason", "manager", "Reason (2)", "=note"),
    ]
    assert (about["People raised"], about["Cost"]) == ("1 of 2", "1,000.50 EUR per year")
    assert count == 3
    assert (tmp_path / note.split()[-1].removesuffix(".")).exists()
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}


def test_workbook_is_identical_whatever_other_units_are_paid(tmp_path):
    def read_parts(name, other_pay):
        own_rows = [f"{i},a,{'FM'[i % 2]},{1000 + 10 * i},own" for i in range(6)]
        other_rows = [f"x{i},b,{'FM'[i % 2]},{other_pay * (6 + i)},other" for i in range(6)]
        csv_text = "\n".join(["id,job,sex,pay,manager", *own_rows, *other_rows])
        run = run_audit_in_process(tmp_path / name, csv_text, columns=MANAGER_COLUMNS)
        export_split_workbooks(run, directory := tmp_path / name / "output", "manager")
        with zipfile.ZipFile(directory / "own.xlsx") as archive:
            part_names = set(archive.namelist()) - {"docProps/core.xml"}  # the time of writing
            return {x: archive.read(x).replace(run.run_id.encode(), b"") for x in part_names}

    assert read_parts("low", 100) == read_parts("high", 5000)


def test_files_are_replaced_only_with_force_and_others_stay(mixed_run, tmp_path):
    for name in ("b.xlsx", "former.xlsx"):
        (tmp_path / name).write_text("existing")
    arguments = ["export", tmp_path, "--split-by", "category", "--store", mixed_run.path.parents[1]]
    assert "b.xlsx exists" in call_command(*arguments, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"] * 2
    output = call_command(*arguments, "--force").stdout
    assert "1 workbook that this export did not write" in output
    assert "Wrote 2 confidential workbooks" in output
    assert (tmp_path / "former.xlsx").read_text() == "existing"
    assert openpyxl.load_workbook(tmp_path / "b.xlsx")["People"]["A2"].value == "alone"


def test_failure_at_the_last_workbook_leaves_no_output(mixed_run, tmp_path, monkeypatch):
    write_workbook = split_workbooks.write_workbook

    def write_until_disk_full(path, worksheets):
        if path.name == "NA.xlsx":
            raise OSError(28, "No space left on device")
        write_workbook(path, worksheets)

    monkeypatch.setattr(split_workbooks, "write_workbook", write_until_disk_full)
    with pytest.raises(EvenhandError, match="No space left"):
        export_split_workbooks(mixed_run, tmp_path / "output", "manager")
    assert list(tmp_path.iterdir()) == []


def test_oversized_unit_and_repair_run_are_refused(mixed_run, repair_runs, tmp_path, monkeypatch):
    monkeypatch.setattr(split_workbooks, "MAX_SHEET_ROWS", 2)
    with pytest.raises(SettingsError, match="more rows than Excel's limit"):
        export_split_workbooks(mixed_run, tmp_path, "manager")
    with pytest.raises(SettingsError, match="needs a pay audit"):
        export_split_workbooks(repair_runs[0], tmp_path, "team")


def test_exports_import_no_array_library(mixed_run, tmp_path):
    script = """
import sys
from evenhand import cli
for arguments in (["a.xlsx"], ["a.csv"], ["units", "--split-by", "manager"]):
    cli.app(["export", *arguments, "--store", sys.argv[1]], standalone_mode=False)
assert not {"numpy", "pandas", "pyarrow", "dagster"} & sys.modules.keys()
"""
    command = [sys.executable, "-c", script, mixed_run.path.parents[1]]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) == 3
