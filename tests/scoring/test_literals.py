import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.scoring.literals import canonical_literal

ATOMS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.floats(-1e9, 1e9)
VALUES = st.recursive(
    ATOMS,
    lambda v: st.lists(v) | st.tuples(v) | st.sets(ATOMS) | st.dictionaries(ATOMS, v),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('["1", "some"]', "['1','some']"),
        ("{2: 'b', 1: 'a'}", "{1: u'a', 2: 'b'}"),
        ("{'b', 'a'}", "{'a', 'b'}"),
        (" (1, 2)\n", "1, 2"),
        ("8.50", "8.5"),
        ("[true, null]", "[True, None]"),
        ("'a\tb\nc'", r"'a\tb\nc'"),
    ],
)
def test_spelling_does_not_matter(one, other):
    assert canonical_literal(one) == canonical_literal(other) is not None


def test_type_matters():
    texts = ["1", "True", "1.0", "'1'", "b'1'", "[1]", "(1,)", "{1}", "[True]", "'true'"]
    assert len(set(map(canonical_literal, texts)) - {None}) == len(texts)


@pytest.mark.parametrize(
    "text",
    ["", "abc", "[1, 2", "len('a')", "2 * 3", "1if 1 else 2", "{[]: 1}", "[" * 5000, "'\ud800'"],
)
@pytest.mark.filterwarnings("error")
def test_other_text_is_not_a_literal(text):
    assert canonical_literal(text) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [r"'\d'", r"b'\d'", r"b'\u1234'", r"'\777'"])
def test_an_unknown_escape_is_a_backslash_whatever_the_warning_filter(text):
    assert canonical_literal(text) == text.replace("\\", "\\\\")


@given(VALUES)
def test_any_value_reads_back(value):
    assert ast.literal_eval(canonical_literal(repr(value))) == value
