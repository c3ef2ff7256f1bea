import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hostile_text import PIECES, SCORERS, mixed_runs

RATES = ("rouge_l", "bleu", "f1")


def check(name, reply):
    result = SCORERS[name](reply)
    if name in RATES:
        assert 0 <= result <= 1
    elif name == "mark":
        assert result is None or 0 <= result <= 100
    elif name == "label":
        assert result in (None, 1, 2)
    elif name in ("text", "whole"):
        assert result is None or (result and result in reply)


@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_reply_makes_a_scorer_raise_or_leave_its_range(reply):
    for name in SCORERS:
        check(name, reply)


@pytest.mark.parametrize("name", SCORERS)
def test_nor_does_one_of_a_megabyte(name):
    check(name, mixed_runs(seed=name, size=1_000_000))
