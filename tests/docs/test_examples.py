"""Execute the code blocks of README.md and docs/*.md.

The blocks of one page run in order, in one temporary directory and one Python namespace.
"""

import doctest
import itertools
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
from command_line import run_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# File contents and output. The YAML audit files are loaded by the tests of the reference pages.
DATA_LANGUAGES = {"", "csv", "ini", "json", "mermaid", "text", "toml", "yaml"}
# A shell command that does not start with `evenhand` must match one of these patterns.
EXCLUDED_COMMANDS = {
    r"python -m (pip|uv tool) install ": "installs packages; the installation tests cover it",
    r"pytest\b": "runs this test suite",
    r"python benchmarks/": "runs a benchmark, for minutes or hours",
    r"evenhand ui\b": "starts a server; the UI tests cover it",
    r"dask (scheduler|worker) ": "starts a server; the cluster tests cover it",
}
# The variables that examples leave to the reader.
PLACEHOLDER_FACTORIES = {
    "run_folder": lambda: next(Path("results/runs").glob("*/repair.npz")).parent,
    "new_applications": lambda: pd.read_csv("data/loans.csv", nrows=5).drop(columns="decision"),
    "your_definitions": dg.Definitions,
}


def find_code_blocks(markdown):
    """Return the language and source of each executable block."""
    blocks = re.findall(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", markdown, re.MULTILINE | re.DOTALL)
    return [
        (language, textwrap.dedent(source))
        for language, source in blocks
        if language not in DATA_LANGUAGES
    ]


def parse_commands(script):
    """Yield the words of each command in `script`, without a leading `uv run`."""
    script = re.sub(r"(python -m )?uv run( --\S+)* ", "", script.replace("\\\n", " "))
    # A line break inside quotes continues the command.
    for line in re.findall(r"""(?:"[^"]*"|'[^']*'|#.*|[^\n])+""", script):
        words = shlex.split(line, comments=True)
        for is_separator, command in itertools.groupby(words, "&&".__eq__):
            if not is_separator:
                yield list(command)


def execute_shell_block(script):
    for words in parse_commands(script):
        command = " ".join(words)
        if any(re.match(pattern, command) for pattern in EXCLUDED_COMMANDS):
            continue
        match words:
            case ["evenhand", *arguments, ">", output_file]:
                Path(output_file).write_text(run_command(*arguments), encoding="utf-8")
            case ["evenhand", "sql", *arguments]:
                output = run_command("sql", *arguments, "--format", "csv")
                assert len(output.splitlines()) > 1, f"{command!r} returned no rows"
            case ["evenhand", *arguments]:
                run_command(*arguments)
            case _:
                pytest.fail(f"{command!r} is not an evenhand command or in EXCLUDED_COMMANDS")


def execute_python_block(source, namespace):
    for name, create_value in PLACEHOLDER_FACTORIES.items():
        if name in source:
            namespace[name] = create_value()
    exec(source, namespace)


def execute_doctest_block(source, namespace):
    test = doctest.DocTestParser().get_doctest(source, namespace, "example", None, 0)
    results = doctest.DocTestRunner(verbose=False).run(test, clear_globs=False)
    assert results.failed == 0 < results.attempted, results
    namespace.update(test.globs)


def execute_sql_block(query):
    """Run `query` on a separate store that holds the sample audit."""
    run_command("demo", "--store", "samples")
    run_command("sql", "--store", "samples", "--", query)


def execute_page(markdown):
    namespace = {}
    for language, source in find_code_blocks(markdown):
        print(source)  # pytest shows it if the block fails.
        match language:
            case "sh":
                execute_shell_block(source)
            case "python":
                execute_python_block(source, namespace)
            case "pycon":
                execute_doctest_block(source, namespace)
            case "sql":
                execute_sql_block(source)
            case _:
                pytest.fail(f"language={language!r} is neither executed nor in DATA_LANGUAGES")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Change to a directory with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for directory in ("data", "audits", "."):
        shutil.copytree(ROOT / "data", directory, dirs_exist_ok=True)


def list_executable_pages():
    for page in PAGES:
        markdown = page.read_text(encoding="utf-8")
        # test_queries.py asserts the result of each query on this page.
        if page.name == "queries.md":
            markdown = markdown.replace("```sql", "```text")
        if find_code_blocks(markdown):
            yield pytest.param(markdown, id=page.name)


@pytest.mark.slow
@pytest.mark.parametrize("markdown", list(list_executable_pages()))
def test_examples_run(markdown):
    if "payroll.xlsx" in markdown:
        pd.read_csv("payroll.csv", dtype={"employee_id": str}).to_excel("payroll.xlsx", index=False)
    execute_page(markdown)


def test_shell_blocks_are_split_into_commands():
    script = """pip x && python -m uv run --all-groups evenhand demo  # the reader's comment
evenhand sql "SELECT '#'
FROM runs" \\
  --format csv
"""
    assert list(parse_commands(script)) == [
        ["pip", "x"],
        ["evenhand", "demo"],
        ["evenhand", "sql", "SELECT '#'\nFROM runs", "--format", "csv"],
    ]


@pytest.mark.parametrize(
    ("language", "source", "expected_message"),
    [
        ("sh", "evenhand run missing.yaml", "status 2"),
        ("sh", "make audit", "EXCLUDED_COMMANDS"),
        ("bash", "evenhand demo", "DATA_LANGUAGES"),
        ("python", "from evenhand import missing", "cannot import"),
        ("pycon", ">>> 1 + 1\n3", "failed=1"),
        ("sql", "SELECT missing FROM runs", "Binder Error"),
    ],
)
def test_incorrect_example_fails(language, source, expected_message):
    with pytest.raises(
        (AssertionError, ImportError, pytest.fail.Exception), match=expected_message
    ):
        execute_page(f"```{language}\n{source}\n```")
