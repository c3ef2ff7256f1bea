"""No reply makes an extractor raise or stall. measurements/scoring_growth.py has the ratios."""

import faulthandler
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_edueval.core.hashing import plain
from tests.support.hostile import EXTRACTORS, OPENINGS, PIECES, in_runs

SIZE = 300_000


@given(st.lists(st.sampled_from([*OPENINGS, *PIECES, '"}']) | st.text(max_size=3), max_size=30))
@example(["\ud800"])
@pytest.mark.filterwarnings("error")
def test_any_reply_gives_an_answer_that_can_be_saved(pieces):
    for extract in EXTRACTORS.values():
        answer = plain(extract("".join(pieces)))
        assert json.loads(json.dumps(answer, allow_nan=False)) == answer


@pytest.fixture
def watchdog():
    """Linear work on such a reply takes under a second, and quadratic work many minutes."""
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", EXTRACTORS)
@pytest.mark.usefixtures("watchdog")
def test_a_long_hostile_reply_is_read_to_the_end(name):
    reply = in_runs(name, SIZE, runs=6)
    assert len(json.dumps(plain(EXTRACTORS[name](reply)))) < 12 * SIZE


@pytest.mark.parametrize("name", ["gsm:published", "gsm:robust", "crux:robust"])
@pytest.mark.usefixtures("watchdog")
def test_no_reply_is_executed(name, tmp_path):
    mark = tmp_path / "mark"
    for answer in (f"open({str(mark)!r}, 'w') and 1/1", "9**9**9**9/1", "(" * 400 + "1/1"):
        assert EXTRACTORS[name](json.dumps({"answer": answer})) is not None
    assert not mark.exists()
