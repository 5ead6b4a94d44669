"""Subtraction across the pages and worker answers of two published runs."""

import re

import numpy as np
import pytest
from helpers import COLUMNS, run_audit_in_process

from evenhand.pay.queries.explanation import explain_adjustment
from evenhand.reporting.differencing import decisions

SUPPRESSED = "not shown"
JANUARY, FEBRUARY = "2026-01-01", "2026-02-01"
STAFF = {
    f"{job}{sex}{index}": (sex, job, start + 500 * index)
    for sex, job, start in [
        ("F", "Nurse", 37_000),
        ("M", "Nurse", 40_000),
        ("F", "Clerk", 42_000),
        ("M", "Clerk", 45_000),
    ]
    for index in range(10)
}


def publish_people(directory, people, snapshot):
    lines = [",".join(map(str, (name, *person))) for name, person in people.items()]
    csv_text = "\n".join(["id,sex,job,pay", *lines])
    columns = COLUMNS | {"id": "id"}
    return run_audit_in_process(directory, csv_text, snapshot, columns=columns, method="envelope")


def get_answer(run, person_id):
    return explain_adjustment(run, person_id, worker_only=True)


def parse_women_mean(run, person_id="NurseM0"):
    [line] = re.findall(r"^ *Pay  +[\d,.]+  +([\d,.]+) ", get_answer(run, person_id), re.MULTILINE)
    return float(line.replace(",", ""))


def test_one_joiner_cannot_be_derived_from_two_answers(tmp_path, parse_page):
    january = publish_people(tmp_path, STAFF, JANUARY)
    january_answer = get_answer(january, "NurseF0")
    february = publish_people(tmp_path, STAFF | {"NEW": ("F", "Nurse", 61_234)}, FEBRUARY)
    assert parse_women_mean(january) == parse_women_mean(february) == 39_250
    assert f"are as of {JANUARY}" in " ".join(get_answer(february, "NurseF0").split())
    assert "as of 2026-01" not in get_answer(february, "ClerkF0")
    assert get_answer(january, "NurseF0") == january_answer
    page = parse_page(february)
    assert page.find_row("Mean gap in pay") == [SUPPRESSED, SUPPRESSED]
    assert page.find_row("Clerk")[0].startswith("6.3%")
    assert "So few people differ from another run" in page.text
    assert "44,250.00     47,250.00" in get_answer(february, "ClerkF0")
    assert "39,250.00     42,250.00" in get_answer(february, "NurseF0")


def test_one_joiner_cannot_be_derived_from_the_trend(tmp_path, parse_page):
    publish_people(tmp_path, STAFF, JANUARY)
    people = STAFF | {"NEW": ("F", "", 91_234)}
    for snapshot in (FEBRUARY, "2026-03-01"):
        page = parse_page(publish_people(tmp_path, people, snapshot))
        assert page.find_row(JANUARY)[1] == "6.7%"
        assert page.find_row(FEBRUARY)[1] == SUPPRESSED
        assert "%" not in "".join(page.find_row(FEBRUARY))
        assert page.find_row("Mean gap in pay") == [SUPPRESSED, SUPPRESSED]
        assert "The gap between women and men is not shown." in page.text


def test_withheld_category_repeats_its_last_gap(tmp_path, parse_page):
    publish_people(tmp_path, STAFF, JANUARY)
    page = parse_page(publish_people(tmp_path, STAFF | {"NEW": ("M", "Nurse", 61_234)}, FEBRUARY))
    gap, _, cost = page.find_row("Nurse")
    assert (gap.replace(" ", ""), cost) == (f"7.1%asof{JANUARY}", SUPPRESSED)


def generate_change(seed, change, cell_size):
    """Return two payrolls that differ in one woman, and the index of the one with her pay."""
    rng = np.random.default_rng(seed)
    before = {
        f"{job}{sex}{index}": (sex, job, round(rng.lognormal(mean, 0.08), 2))
        for job in ("Nurse", "Clerk")
        for sex, mean in (("F", 10.5), ("M", 10.7))
        for index in range(cell_size + rng.integers(4))
    }
    target = {"TARGET": ("F", "Nurse", round(rng.uniform(48_000, 56_000), 2))}
    match change:
        case "joiner":
            return before, before | target
        case "leaver":
            return before | target, before
        case "raise":
            return before | {"TARGET": ("F", "Nurse", 41_000)}, before | target
    return before | {"LEAVER": ("F", "Nurse", 41_000)}, before | target


def list_pay(people, sex, job=None):
    return [pay for *key, pay in people.values() if key[0] == sex and job in (None, key[1])]


def derive_intervals(page, before, after):
    """Return the range of the target's pay that each figure of the second run allows.

    The reader knows the first payroll's sums exactly, and everything but the target's pay.
    """
    is_leaver = "TARGET" not in after
    pay = (before if is_leaver else after)["TARGET"][2]

    def solve(women_mean, job):
        women = list_pay(after, "F", job)
        if is_leaver:
            return sum(list_pay(before, "F", job)) - women_mean * len(women)
        return women_mean * len(women) - (sum(women) - pay)

    def solve_gap(text, job, step):
        if not (match := re.match(r"[−\d.]+(?=%)", text)) or "as of" in text:
            return -np.inf, np.inf
        gap, men_mean = float(match[0].replace("−", "-")), np.mean(list_pay(after, "M", job))
        bounds = gap - step / 2, gap + step / 2
        return tuple(sorted(solve(men_mean * (1 - bound / 100), job) for bound in bounds))

    stated_step = re.search(r"gaps are rounded to the nearest ([\d.]+)%", page.text)
    step = float(stated_step[1]) if stated_step else 0.1
    finding = re.search(r"average pay is ([\d.]+%) lower", page.text)
    estimate = solve(parse_women_mean(page.run), "Nurse")
    return pay, {
        "answer": (estimate, estimate),
        "statutory": solve_gap(page.find_row("Mean gap in pay")[0], None, step),
        "trend": solve_gap(page.find_row(FEBRUARY)[1], None, step),
        "finding": solve_gap(finding[1] if finding else "", None, step),
        "category": solve_gap((page.find_row("Nurse") or [""])[0], "Nurse", 0.1),
    }


def find_leaks(directory, parse_page, seed, change, cell_size):
    before, after = generate_change(seed, change, cell_size)
    publish_people(directory, before, JANUARY)
    page = parse_page(publish_people(directory, after, FEBRUARY))
    pay, intervals = derive_intervals(page, before, after)
    leaks = {
        name for name, (low, high) in intervals.items() if 0.95 * pay <= low <= high <= 1.05 * pay
    }
    return leaks, intervals, pay


CHANGES = list(enumerate(["joiner", "leaver", "raise", "swap"]))


@pytest.mark.parametrize("cell_size", [8, 60])
@pytest.mark.parametrize(("seed", "change"), CHANGES)
def test_subtraction_recovers_no_pay(tmp_path, parse_page, seed, change, cell_size):
    leaks, intervals, pay = find_leaks(tmp_path, parse_page, seed, change, cell_size)
    assert leaks == set()
    low, high = intervals["statutory"]
    assert low <= pay <= high
    assert np.isfinite(high - low) == (cell_size == 60)  # a larger employer's gap is rounded


@pytest.mark.parametrize(("seed", "change"), CHANGES)
def test_subtraction_recovers_pay_if_runs_are_judged_alone(
    tmp_path, parse_page, monkeypatch, seed, change
):
    monkeypatch.setattr(decisions, "_deduplicate_runs", lambda runs: [])
    leaks, intervals, _ = find_leaks(tmp_path, parse_page, seed, change, 8)
    assert leaks == set(intervals)
