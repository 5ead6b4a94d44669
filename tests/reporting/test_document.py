"""Collapsed columns, and the order of the parts of a rendered document."""

import re

from evenhand.reporting.document import Cell, Document, Section, Table
from evenhand.reporting.page import render_page

HEADINGS = ("Job", "Gap", "Evidence", "Factor")


def test_constant_column_moves_to_the_caption_and_empty_column_is_dropped():
    rows = [(job, f"{index}%", "<Weak>", "") for index, job in enumerate("abc")]
    table = Table.from_rows(HEADINGS, rows)
    collapsed = table.collapse_columns()
    assert collapsed.headings == ["Job", "Gap"]
    assert collapsed.rows[2] == [Cell("c"), Cell("2%")]
    assert collapsed.common_cells == [("Evidence", Cell("<Weak>"))]
    html = render_page(Document("T", "S", [], [], [], [Section("A", tables=[table])], None)).html
    assert html.count("&lt;Weak&gt;") == 1


def test_columns_stay_in_short_tables_uniform_tables_and_forms():
    form_field = Cell("To supply", is_form_field=True)
    for rows in (
        [("a", "1%", "Weak", "age"), ("b", "2%", "Weak", "age")],
        [(job, "1%", "Weak", "age") for job in "abc"],
        [("a", job, Cell("Weak", job), form_field) for job in "abc"],
        [],
    ):
        assert Table.from_rows(HEADINGS, rows).collapse_columns().headings == list(HEADINGS)


def test_first_page_precedes_the_sections_and_the_appendix():
    costs = Table.from_rows(("Option", "Cost"), [(Cell("Raise", "Proposed"), "9")])
    document = Document(
        "T",
        "S",
        [],
        ["A gap."],
        ["A caution."],
        [Section("Detail")],
        None,
        summary_sections=[Section("Costs", ["Text."], tables=[costs])],
        next_steps=["Approve."],
        appendix=[Section("Method")],
    )
    page = render_page(document)
    headings = re.findall("<h2>(.*?)</h2>", page.html)
    assert headings == ["Findings", "Costs", "What to decide", "Detail", "Method"]
    assert page.markdown["findings"] == (
        "- A gap.\n- Text.\n- Raise (Proposed). Cost: 9.\n- Approve.\n- A caution."
    )
