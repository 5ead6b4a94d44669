import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.ingestion.labels import EncodedColumn, fold_case, normalize_labels, normalize_text


@pytest.mark.parametrize(
    "variant",
    [
        "Staff Nurse\0",
        "Staff\tNurse",
        "Staff\r\nNurse",
        "Staff  Nurse",
        "Staff\xa0Nurse\u200b",
        "\ufeffStaff\u3000Nur\xadse",
        "\uff33\uff54\uff41\uff46\uff46 Nurse",
        "Sta\ufb00 Nurse",
    ],
)
def test_label_variants_are_one_label(variant):
    encoded = EncodedColumn.from_series(pd.Series([variant, "Staff Nurse", "StaffNurse"]))
    assert encoded.labels.to_pylist() == ["Staff Nurse", "StaffNurse"]
    assert encoded.match_rows([variant]).tolist() == [True, True, False]


def test_errors_and_invisible_text_are_missing_but_na_is_a_label():
    encoded = EncodedColumn.from_series(pd.Series(["NA", "#N/A", "#REF!", "\0", "N/A", None]))
    assert (encoded.labels.to_pylist(), encoded.codes.tolist()) == (["NA"], [0] + [-1] * 5)


@given(st.lists(st.text("aE \t\n\0\x7f\x85\xa0\xad\u0301\u200b\u2028\uff21\xb4²é"), min_size=1))
def test_normalisation_matches_unicodedata(labels):
    def normalize(label):
        visible = (c for c in label if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf"))
        return " ".join(unicodedata.normalize("NFKC", "".join(visible)).split())

    assert normalize_labels(labels).to_pylist() == list(map(normalize, labels))


def test_ids_keep_their_form_and_stored_labels_match_normalised_ones():
    stored_labels = ["A  1", "\uff21\t2"]
    assert normalize_text(stored_labels).to_pylist() == stored_labels
    encoded = EncodedColumn.from_series(pd.Series(stored_labels))
    assert fold_case(stored_labels) == fold_case(encoded.labels)


@pytest.mark.parametrize("dtype", ["str", "object", "category", "Int64", "float64"])
def test_a_column_encoded_in_chunks_equals_one_encoded_whole(monkeypatch, dtype):
    is_numeric = dtype in ("Int64", "float64")
    cells = [7, 3, 7, 10, 3] if is_numeric else ["b", " B", "n/a", "a", "b"]
    column = pd.Series([*cells, *[None] * 7, *cells[::-1]], dtype=dtype)
    expected = EncodedColumn.from_series(column)
    monkeypatch.setattr("evenhand.ingestion.labels._CHUNK_ROWS", 3)
    encoded = EncodedColumn.from_series(column)
    assert encoded.labels.to_pylist() == (["10", "3", "7"] if is_numeric else ["a", "B"])
    assert encoded.codes.tolist() == expected.codes.tolist()
