"""Entities, category labels and people with several rows, on the page and in the answer."""

from helpers import COLUMNS, run_audit_in_process

from evenhand.pay.queries.explanation import explain_adjustment

SUPPRESSED = "not shown"
ENTITY_COLUMNS = COLUMNS | {"id": "id", "entity": "entity", "category_label": "title"}


def build_lines(entity, women_pay, count=10):
    return [
        f"{entity}{sex}{index},{entity},1131,Nurse,{sex},{pay}"
        for sex, pay in (("F", women_pay), ("M", 1000))
        for index in range(count)
    ]


def publish_lines(directory, lines):
    csv_text = "\n".join(["id,entity,job,title,sex,pay", *lines])
    return run_audit_in_process(directory, csv_text, columns=ENTITY_COLUMNS)


def test_entities_are_listed_beside_the_whole(tmp_path, parse_page):
    page = parse_page(
        publish_lines(tmp_path, build_lines("North", 900) + build_lines("South", 800))
    )
    assert page.find_row("Mean gap in pay")[0] == "15.0%"
    assert page.find_row("Whole employer women: 20") == ["15.0%", "15.0%", "2 of 2"]
    assert page.find_row("North women: 10") == ["10.0%", "10.0%", "1 of 1"]
    assert page.find_row("South women: 10") == ["20.0%", "20.0%", "1 of 1"]
    assert "the gap runs from 10.0% (North) to 20.0% (South)" in page.text
    assert "1131 · Nurse" in page.text


def test_whole_less_the_shown_entities_isolates_nobody(tmp_path, parse_page):
    lines = build_lines("North", 990, 12) + build_lines("South", 980) + build_lines("West", 970, 1)
    page = parse_page(publish_lines(tmp_path, lines))
    assert page.find_row("North women") == ["1.0%", "1.0%", "0 of 1"]
    assert page.find_row("South women") == page.find_row("West women") == [SUPPRESSED] * 3
    assert "the gap runs from" not in page.text


def test_people_are_counted_and_not_rows(tmp_path, parse_page):
    lines = [f"F{index},a,F,450,0.5" for index in range(4)] * 2
    lines += [f"M{index},a,M,1000,1" for index in range(6)]
    lines += [f"G{index},b,F,450,0.5" for index in range(6)] * 2
    lines += [f"N{index},b,M,1000,1" for index in range(6)]
    run = run_audit_in_process(
        tmp_path,
        "\n".join(["id,job,sex,pay,fte", *lines]),
        columns=COLUMNS | {"id": "id", "fte": "fte"},
        duplicate_ids="combine",
        method="envelope",
    )
    page = parse_page(run)
    assert "32 rows: 22 audited, 10 combined with those, and 0 set aside" in page.text
    assert "raises for 10 people, costing 1,000" in page.text
    assert "20 people" not in page.text
    assert SUPPRESSED in explain_adjustment(run, "M0", worker_only=True)
    assert "900.00" in explain_adjustment(run, "N0", worker_only=True)
