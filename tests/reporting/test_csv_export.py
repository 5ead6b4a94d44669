import csv

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.reporting.csv_export import write_csv
from evenhand.reporting.formula_escaping import escape_formula


def write_and_read(table, path):
    write_csv(table, path)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\tx", "\rx", "\n=1", "\uff1d1", "-1\n"]
)
def test_formula_gets_an_apostrophe(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "Nurse", "a=b", "007", "-5", "+1.5", "-1e-05", "-.5"])
def test_plain_text_and_signed_numbers_are_unchanged(text):
    assert escape_formula(text) == text


def test_headers_and_dictionary_columns_are_escaped_and_numbers_are_not(tmp_path):
    table = pa.table({"=a": pa.array(["=x", None]).dictionary_encode(), "b": [-1.5, 2.0]})
    expected = [["'=a", "b"], ["'=x", "-1.5"], ["", "2"]]
    assert write_and_read(table, tmp_path / "table.csv") == expected


@given(st.lists(st.text('=+-@ \t\r\n.1e",x\uff1d\xa0', max_size=5), min_size=1))
def test_column_and_scalar_escaping_agree(tmp_path_factory, texts):
    table = pa.table({"text": texts, "index": range(len(texts))})
    rows = write_and_read(table, tmp_path_factory.getbasetemp() / "escaping.csv")
    assert [text for text, _ in rows[1:]] == list(map(escape_formula, texts))
