"""The title, the date, the parts of the gap and the order of the categories."""

import random
from dataclasses import replace

import pytest
from helpers import COLUMNS, run_audit_in_process, write_audit

from evenhand import run_audit
from evenhand.audits.definition import AuditDefinition
from evenhand.pay.gap_breakdown import GapPart, compute_gap_breakdown, round_parts
from evenhand.reporting.context import ReportContext
from evenhand.reporting.formatting import format_rounded_money
from evenhand.reporting.provenance import format_subtitle

KIND_COLUMNS = COLUMNS | {"id": "id", "variable": ["overtime", "bonus", "on_call"]}


def build_people(bonus_counts=(10, 10)):
    """Return 20 women and 20 men. Women get 90% of men's basic pay in each of two jobs.

    The mean basic pay is 1,125 for women and 1,750 for men. Men's mean total pay is 2,000.
    """
    people = []
    for sex, low_count, scale, overtime, bonus_count in (
        ("F", 15, 0.9, 20, bonus_counts[0]),
        ("M", 5, 1.0, 100, bonus_counts[1]),
    ):
        for index in range(20):
            job, pay = ("low", 1000) if index < low_count else ("high", 2000)
            bonus = 200 * (index < bonus_count)
            people.append([f"{sex}{index}", job, sex, pay * scale, overtime, bonus, 50])
    return people


def publish_people(directory, people, snapshot="2026-01-01"):
    lines = ["id,job,sex,pay,overtime,bonus,on_call", *(",".join(map(str, x)) for x in people)]
    return run_audit_in_process(directory, "\n".join(lines), snapshot, columns=KIND_COLUMNS)


def read_parts(page):
    """Return the appendix's table of parts. Its last row is the mean gap."""
    labels = [row[0] for row in page.rows]
    start, stop = labels.index("Part"), labels.index("Mean gap, all parts together")
    parts = {label: float(text.replace("−", "-")) for label, text in page.rows[start + 1 : stop]}
    assert f"{sum(parts.values()):.1f}%" == page.rows[stop][1]
    return parts


def test_parts_equal_a_decomposition_worked_by_hand(tmp_path, parse_page):
    run = publish_people(tmp_path, build_people())
    with run.connect() as database:
        parts = compute_gap_breakdown(ReportContext.read(database, [], {}))
    # ln(1 / 0.9) * 625 / ln(1,750 / 1,125) = 149.04 of the difference of 625 is within the jobs.
    expected = [(625 - 149.04) / 2000, 149.04 / 2000, 80 / 2000, 0, 0]
    assert [part.gap for part in parts] == pytest.approx(expected, abs=5e-6)
    assert sum(part.gap for part in parts) == pytest.approx(run.headline["mean_gap"], abs=1e-12)
    page = parse_page(run)
    assert list(read_parts(page))[:3] == [
        "Who holds which job",
        "Unexplained gap",
        "Variable pay: overtime",
    ]
    assert "The largest part of the gap, 23.8 points, comes from who holds which job" in page.text
    assert "women more often hold the lower-paid jobs" in page.text


def test_rounded_parts_add_up_and_move_less_than_one_step():
    generator = random.Random(0)
    for _ in range(300):
        gaps = [0.0, *(generator.uniform(-0.1, 0.1) for _ in range(generator.randint(1, 8)))]
        rounded = [part.gap for part in round_parts([GapPart("factor", "", gap) for gap in gaps])]
        assert sum(rounded) == pytest.approx(round(sum(gaps), 3))
        assert rounded == pytest.approx(gaps, abs=0.001)
        assert rounded[0] == 0


def test_kind_with_few_recipients_is_merged_with_another(tmp_path, parse_page):
    parts = read_parts(parse_page(publish_people(tmp_path, build_people(bonus_counts=(0, 1)))))
    assert list(parts)[2:] == ["Variable pay: on call", "Variable pay: other variable pay"]


def test_few_recipients_in_one_group_leave_only_published_gaps(tmp_path, parse_page):
    people = [[*row[:4], 0, row[5], 0] for row in build_people(bonus_counts=(10, 1))]
    parts = read_parts(parse_page(publish_people(tmp_path, people)))
    # The gap in basic pay is 625 / 1,750 = 35.7%, and the mean gap is 535 / 1,760 = 30.4%.
    assert parts.pop("Variable pay") == -5.3
    assert sum(parts.values()) == pytest.approx(35.7)


@pytest.mark.parametrize(("changed_count", "expected_kind_count"), [(0, 3), (1, 1), (10, 3)])
def test_kinds_are_merged_if_a_few_amounts_differ_from_another_run(
    tmp_path, parse_page, changed_count, expected_kind_count
):
    publish_people(tmp_path, build_people())
    # Everybody's on-call pay changes, so the run's other figures are exact.
    people = [[*row[:6], 51 + 7 * index] for index, row in enumerate(build_people())]
    for row in people[:changed_count]:
        row[5] += 333
    parts = read_parts(parse_page(publish_people(tmp_path, people, "2026-02-01")))
    assert sum(label.startswith("Variable pay") for label in parts) == expected_kind_count


def test_categories_are_ordered_by_action(tmp_path, parse_page):
    (tmp_path / "reasons.csv").write_text("category,reason\nagreed,Night work\n")
    settings = {"agreed": (700, 1), "noisy": (800, 150), "slight": (970, 1), "clear": (900, 1)}
    lines = (
        f"{job},{sex},{start + spread * index}"
        for job, (women_pay, spread) in settings.items()
        for sex, start in (("F", women_pay), ("M", 1000))
        for index in range(8)
    )
    csv_text = "\n".join(["job,sex,pay", *lines])
    page = parse_page(run_audit_in_process(tmp_path, csv_text, justifications="reasons.csv"))
    names = [row[0].split()[0] for row in page.rows if "women: 8" in row[0]]
    assert names == ["clear", "slight", "noisy", "agreed"]
    assert "A justification is recorded for 1." in page.text
    assert "Justify or remedy the gap in 2 categories. In 1, it is more than chance." in page.text
    assert "Start with category clear." in page.text


def test_title_changes_only_the_page_and_undated_export_claims_no_date(tmp_path, parse_page):
    csv_text = "job,sex,pay\n" + "a,F,9\na,M,10\n" * 5
    audit_file = write_audit(tmp_path, csv_text, title="Pay <b>2026</b>", shuffles=19)
    [run] = run_audit(audit_file, tmp_path / "results")
    page = parse_page(run)
    assert "<h1>Pay &lt;b&gt;2026&lt;/b&gt;</h1>" in page.html
    assert "(the data is undated)" in page.text
    assert "as of" not in page.text
    with run.connect() as database:
        context = ReportContext.read(database, [], {})
    dated_context = replace(context, run_record=context.run_record | {"is_dated": True})
    assert "data as of" in format_subtitle(dated_context)

    audit = AuditDefinition.from_file(audit_file, tmp_path / "results")
    [snapshot], _ = audit.find_snapshots()
    retitled = replace(audit, config=audit.config.model_copy(update={"title": "Other"}))
    assert retitled.config.dump_result_settings() == audit.config.dump_result_settings()
    assert audit.find_current_run(snapshot, [run]) == run
    assert retitled.find_current_run(snapshot, [run]) is None


@pytest.mark.parametrize(
    ("amount", "expected"),
    [
        (21_864_120.69, "21.9 million"),
        (999_600, "1 million"),
        (-2_345_000_001, "−2.35 billion"),
        (620_775, "621,000"),
        (519.49, "519"),
        (12.345, "12.30"),
        (0, "0"),
    ],
)
def test_money_is_rounded_to_three_digits(amount, expected):
    assert format_rounded_money(amount).replace("\N{NO-BREAK SPACE}", " ") == expected
