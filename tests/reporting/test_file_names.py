import ntpath
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.reporting.file_names import build_file_names

UNSAFE_LABELS = ["a/b", "a\\b", "..", ".", "", " ", "-rf", "CON", "nul.txt", "com1", "a.", "a\0b"]
UNSAFE_LABELS += ["a\u202eb", "C:x", "x" * 300, "\U0001f600" * 300, "a\nb", "~$lock", ".hidden"]


def test_valid_labels_keep_their_text():
    labels = ["Smith, J", "R&D (Malmö)", "007", "人事", "a.b", "a-b"]
    assert build_file_names(labels, ".xlsx") == {label: f"{label}.xlsx" for label in labels}


@pytest.mark.parametrize("label", UNSAFE_LABELS, ids=range(len(UNSAFE_LABELS)))
def test_unsafe_label_gets_a_visible_file_inside_the_directory(label, tmp_path):
    name = build_file_names([label], ".xlsx")[label]
    (tmp_path / name).touch()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert name.isprintable()
    assert name[0] not in ".-~ "
    assert not ntpath.isreserved(name)


@pytest.mark.parametrize(
    "labels", [("Anna", "anna"), ("\xe9", "e\u0301"), ("a/b", "a_b"), ("i", "\u0131"), ("ß", "SS")]
)
def test_similar_labels_get_names_that_do_not_depend_on_their_order(labels):
    names = build_file_names(labels, ".html")
    assert names == build_file_names(reversed(labels), ".html")
    assert len({unicodedata.normalize("NFD", name).upper() for name in names.values()}) == 2


def test_label_cannot_take_the_name_of_another_label():
    name = build_file_names(["a/b"], "")["a/b"]
    assert len(set(build_file_names(["a/b", name], "").values())) == 2


@given(st.sets(st.text("aAe\xe9\xc9\u0301 ./_~\0", max_size=3) | st.text(), max_size=30))
def test_names_are_distinct_on_case_insensitive_file_systems(labels):
    names = build_file_names(labels, ".xlsx").values()
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(labels)
    assert all(len(name.encode()) <= 255 and not ntpath.isreserved(name) for name in names)
