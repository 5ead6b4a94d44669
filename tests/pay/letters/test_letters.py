import csv
import html
import re
from dataclasses import replace

import pytest
from command_line import run_command
from helpers import COLUMNS, ROOT, fetch_column, fetch_rows, run_audit_in_process

from evenhand.errors import SettingsError
from evenhand.pay import terms
from evenhand.pay.letters import DEFAULT_TEMPLATE_PATH
from evenhand.pay.letters.template import format_number
from evenhand.pay.letters.writing import write_letters
from evenhand.pay.queries.explanation import explain_adjustment
from evenhand.storage.runs import Run

MARKUP = "<script>{{ 7 * 7 }}</script>"
# Each line has an id, a category, a group, basic pay, a bonus, weekly hours and a state.
REGULAR_LINES = [
    f"{job}-{sex}{index},{job},{sex},{start + 500 * index**2},{bonus},40,in"
    for job, sex, size, start, bonus in [
        ("large", "F", 5, 31_000, 250),
        ("large", "M", 5, 35_017, 500),
        ("small", "F", 1, 41_111, 0),
        ("small", "M", 5, 45_029, 0),
        ("bonus", "F", 5, 51_031, 0),
        ("bonus", "M", 5, 55_037, 0),
    ]
    for index in range(size)
]
SPECIAL_LINES = [
    "sole-bonus,bonus,F,52041,777,40,in",
    "two-rows,small,F,8100,0,10,in",
    "two-rows,large,F,16200,150,20,in",
    "a/b,large,M,36043,500,40,in",
    "A/B,large,M,36047,500,40,in",
    f"{MARKUP},{MARKUP},F,33053,0,40,in",
    "no-category,,F,33059,0,40,in",
    "no-category,large,F,1,0,40,out",
    "no-group,large,,33061,0,40,in",
    "=left,large,F,33067,0,40,out",
    "no-pay,large,F,,0,40,in",
    "implausible,large,F,3,0,40,in",
    "declined,large,D,33071,0,40,in",
    "twice,large,F,,0,40,in",
    "twice,large,F,,0,40,in",
    ",large,M,36073,500,40,in",
]
EXPECTED_OMISSIONS = {
    "'=left": "left out by `include` on state",
    "no-pay": "the pay is absent or zero",
    "implausible": "the pay is implausible beside the rest of the payroll",
    "declined": "listed in `ignore_groups`",
    "twice": "several rows have the id, and all are set aside",
    "": "the id is absent",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """In the second run, the categories `large` and `small` have one joiner each."""
    directory, lines = tmp_path_factory.mktemp("letters"), REGULAR_LINES + SPECIAL_LINES
    roles = {"id": "id", "variable": "bonus", "hours": "hours", "attributes": "state"}
    settings = {
        **{"columns": COLUMNS | roles, "currency": "EUR", "duplicate_ids": "combine"},
        **{"include": {"state": "in"}, "ignore_groups": "D"},
    }
    joiners = ["new-F,large,F,61234,250,40,in", "new-M,small,M,71234,0,40,in"]
    return [
        run_audit_in_process(
            directory, "\n".join(["id,job,sex,pay,bonus,hours,state", *rows]), snapshot, **settings
        )
        for snapshot, rows in (("2026-01-31", lines), ("2026-02-28", lines + joiners))
    ]


def read_index(directory):
    with (directory / "index.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def generate_letters(run, directory, template_source=None):
    """Return the text of each letter by id."""
    template_path = None
    if template_source:
        (template_path := directory / "custom.html").write_text(template_source, encoding="utf-8")
    write_letters(run, directory / "letters", template_path)
    return {
        row["id"]: (directory / "letters" / row["file"]).read_text(encoding="utf-8")
        for row in read_index(directory / "letters")
        if row["file"]
    }


@pytest.fixture(scope="module")
def letters_by_run(runs, tmp_path_factory):
    return [generate_letters(run, tmp_path_factory.mktemp("output")) for run in runs]


def parse_letter_table(letter):
    rows = re.findall(r"<tr class.*?</tr>", letter, re.DOTALL)
    return [re.findall(r"<t[hd]>(.*?)</t[hd]>", row) for row in rows]


def assert_letter_equals_answer(letter, answer):
    header, *rows = [re.split(r"  +", x.strip()) for x in answer.split("\n\n")[2].splitlines()]
    assert parse_letter_table(letter) == rows
    assert re.findall(r"Average, \w+", letter) == header[1:]
    letter, answer = (" ".join(html.unescape(text).split()) for text in (letter, answer))
    for phrase in (
        "so small",
        "Current averages",
        "above are as of",
        "variable pay that",
        "You work",
    ):
        assert (phrase in letter) == (phrase in answer)


def test_letter_has_the_figures_of_a_manual_calculation(letters_by_run):
    # The women of `large` have 170,000 for five people, and this one 24,300 for 30 of 40 hours.
    letter = letters_by_run[0]["two-rows"]
    assert parse_letter_table(letter) == [
        [terms.BASIC_PAY, "32,400.00", "33,733.33", "37,281.00"],
        [terms.VARIABLE_PAY, "200.00", "241.67", "500.00"],
        [terms.TOTAL_PAY, "32,600.00", "33,975.00", "37,781.00"],
        ["Per hour", "15.67", "16.33", "18.16"],
    ]
    assert "You work 75% of full time, for 24,450.00 in all" in " ".join(letter.split())


def test_every_letter_equals_the_answer_of_explain(runs, letters_by_run):
    january, february = letters_by_run
    for person_id, letter in february.items():
        answer = explain_adjustment(runs[1], person_id, worker_only=True)
        assert_letter_equals_answer(letter, answer)
    assert "so small" in february[MARKUP]
    assert {row[2] for row in parse_letter_table(february["small-M0"])} == {"not shown"}
    assert "only the average of total pay" in february["bonus-M0"]
    assert "as of 31 January 2026, and leave out" in february["large-F0"]
    assert parse_letter_table(february["large-F0"]) == parse_letter_table(january["large-F0"])


def test_released_run_has_letters(tmp_path):
    store = (ROOT / "tests/storage/fixtures/store-format-1-snapshots").copy(tmp_path / "store")
    run = Run.read_manifest(next(store.glob("runs/9b4c*")))
    letters = generate_letters(run, tmp_path)
    assert len(letters) == fetch_column(run, "SELECT count(*) FROM adjustments WHERE counted")[0]
    assert "<dt>Date</dt><dd>1 January 2026</dd>" in letters["0001"]
    assert_letter_equals_answer(letters["0001"], explain_adjustment(run, "0001", worker_only=True))


def test_no_letter_has_a_raise_or_a_colleagues_pay(runs, letters_by_run):
    for run, letters in zip(runs, letters_by_run, strict=True):
        pay_by_id, proposals = {}, set()
        for row in fetch_rows(run, "FROM adjustments WHERE counted AND pay_share = 1"):
            pay_by_id[row["id"]] = {row["value"], row["value"] + row["variable"]}
            if row["adjustment"]:
                proposals |= {row["adjustment"], row["adjusted_value"]}
        assert proposals
        for person_id, letter in letters.items():
            amounts = {float(x.replace(",", "")) for x in re.findall(r"\d[\d,]*\.\d\d", letter)}
            forbidden = proposals.union(*pay_by_id.values()) - pay_by_id.get(person_id, set())
            assert amounts.isdisjoint(forbidden)
            assert not re.search("(?i)raise|target|adjust", letter)


def test_index_accounts_for_every_id(runs, tmp_path):
    store, directory = runs[0].path.parents[1], tmp_path / "letters"
    output = run_command("letters", directory, "--store", store, "--run", runs[0].run_id[:8])
    index = read_index(directory)
    expected_ids = dict.fromkeys(line.split(",")[0] for line in REGULAR_LINES + SPECIAL_LINES)
    assert [row["id"].lstrip("'") for row in index] == [*expected_ids]
    assert {row["id"]: row["reason"] for row in index if not row["file"]} == EXPECTED_OMISSIONS
    file_names = [row["file"] for row in index if not row["reason"]]
    assert sorted(path.name for path in directory.iterdir()) == sorted([*file_names, "index.csv"])
    assert f"Wrote {len(expected_ids) - 6} letters" in output
    assert all(f"{reason}: 1" in output for reason in EXPECTED_OMISSIONS.values())


def test_existing_files_are_replaced_only_with_force(runs, tmp_path):
    arguments = ["letters", tmp_path, "--store", runs[0].path.parents[1]]
    run_command(*arguments)
    run_command(*arguments, "--run", runs[0].run_id, expected_status=2)
    assert "February" in (tmp_path / "bonus-F0.html").read_text(encoding="utf-8")
    output = run_command(*arguments, "--run", runs[0].run_id, "--force")
    assert "February" not in (tmp_path / "bonus-F0.html").read_text(encoding="utf-8")
    assert "may be outdated letters: 2." in output


def test_text_from_the_export_is_escaped(letters_by_run):
    letter = letters_by_run[0][MARKUP]
    assert "<script" not in letter
    assert letter.count(html.escape(MARKUP)) == 2


def test_template_controls_words_numbers_and_dates(runs, tmp_path):
    source = (
        '\ufeff{{ audit.date.strftime("%d.%m.%Y") }}: {{ rows[0].own | number(2, ",", ".") }} '
        '{% for name in groups %}{{ {"women": "Frauen", "men": "Männer"}[name] }} {% endfor %}'
        "{{ notes | join }} {{ worker.attributes.state }}"
    )
    letter = generate_letters(runs[0], tmp_path, source)["small-F0"]
    assert letter == "31.01.2026: 41.111,00 Frauen Männer small_group in"


def test_number_filter_takes_any_separators():
    assert format_number(-1234567.891, 1, ",", " ") == "−1 234 567,9"
    assert format_number(1234.6, 0, thousands="") == "1235"
    assert format_number(-0.001) == "0.00"
    assert [format_number(x, 4, trim=True) for x in (100, 0.089)] == ["100", "0.089"]


def test_letter_gives_the_exchange_rate_of_converted_pay(tmp_path):
    rows = [f"a,{sex},{pay}" for sex in "FM" for pay in ("900,EUR", "950,EUR", "10000,SEK")]
    run = run_audit_in_process(
        tmp_path,
        "\n".join(["job,sex,pay,unit", *rows]),
        columns=COLUMNS | {"currency": "unit"},
        currency="EUR",
        exchange_rates={"SEK": 0.089},
    )
    letters = generate_letters(run, tmp_path)
    assert parse_letter_table(letters["3"])[0][:2] == ["Pay", "890.00"]
    assert "converted at" not in letters["1"]
    for text in (letters["3"], explain_adjustment(run, "3", worker_only=True)):
        assert "converted at 1 SEK = 0.089 EUR." in " ".join(text.split())


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (b"{% if %}", "Expected an expression.* Correct the Jinja syntax"),
        (b"{{ 1 | money }}", "No filter named 'money'"),
        (b"{{ wroker.id }}", "'wroker' is undefined.* The variables are audit, worker"),
        (b"{{ worker.adjustment | number }}", "no attribute 'adjustment'"),
        (b"{{ worker.__class__.__name__ }}", "unsafe.* can read only its variables"),
        (b"{% include 'index.csv' %}", "index.csv.* cannot load another file"),
        (b"{{ rows[0].averages[0] | number }}", "not shown .in the letter for id 'small-F0'"),
        (b"\xe4", "the text is not UTF-8"),
    ],
)
def test_template_error_names_the_line_and_writes_nothing(runs, tmp_path, source, expected_message):
    (template_path := tmp_path / "custom.html").write_bytes(b"<p>\n" + source)
    with pytest.raises(SettingsError, match=rf"custom\.html, line 2: .*{expected_message}"):
        write_letters(runs[0], tmp_path / "letters", template_path)
    assert list(tmp_path.iterdir()) == [template_path]


def test_unsuitable_run_or_missing_template_is_rejected(runs, repair_runs, tmp_path):
    with pytest.raises(SettingsError, match="min_cell_size=1"):
        write_letters(replace(runs[0], settings=runs[0].settings | {"min_cell_size": 1}), tmp_path)
    with pytest.raises(SettingsError, match="Select a pay audit's run"):
        write_letters(repair_runs[0], tmp_path)
    with pytest.raises(SettingsError, match=r"absent\.html cannot be read"):
        write_letters(runs[0], tmp_path, tmp_path / "absent.html")
    assert list(tmp_path.iterdir()) == []


def test_print_template_needs_no_store():
    expected = DEFAULT_TEMPLATE_PATH.read_text(encoding="utf-8")
    assert run_command("letters", "--print-template") == expected


def test_longest_letter_prints_on_one_page(browser, letters_by_run):
    page = browser.new_page()
    page.set_content(max(letters_by_run[1].values(), key=len))
    for paper_format in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper_format))) == 1
