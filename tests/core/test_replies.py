import pytest

from pytest_edueval.core.replies import split_reply


@pytest.mark.parametrize(
    ("raw", "stop", "thinking", "split"),
    [
        ("<think>a\n\nb</think>\n\n9\n\nNext", ["\n\n"], False, ("a\n\nb", "9", True)),
        ("a;b</think>9", [";"], True, ("a;b", "9", False)),
        ("hmm</think>9", [], False, ("hmm", "9", False)),
        ("<think>Perhaps 14", [], False, ("Perhaps 14", "", False)),
        ("No, 5 END x", ["x", "END"], False, ("", "No, 5 ", True)),
    ],
)
def test_reasoning_is_kept_apart_and_stop_strings_end_only_the_answer(raw, stop, thinking, split):
    assert split_reply(raw, stop, thinking=thinking) == split
