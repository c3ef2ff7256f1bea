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


@pytest.mark.parametrize(
    "raw",
    [
        "[THINK]A?\n\nNo.[/THINK]B",
        "<|channel>thought\nA?\n\nNo.\n<channel|>B",
        "<seed:think>A?\n\nNo.</seed:think>B",
        "<|START_THINKING|>A?\n\nNo.<|END_THINKING|><|START_RESPONSE|>B<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>A?\n\nNo.<|end|>"
        "<|start|>assistant<|channel|>final<|message|>B<|return|>",
        " to=self<|message|>A?\n\nNo.<|eom|><|start|>assistant to=user<|message|>B",
        "<|content_thinking|>A?\n\nNo.<|end_message|><|message_model|><|content_text|>B",
    ],
)
def test_each_family_has_its_reasoning_split_off(raw):
    assert split_reply(raw, ["\n\n"]) == ("A?\n\nNo.", "B", False)
    assert split_reply(raw.partition("No.")[0]) == ("A?", "", False)


@pytest.mark.parametrize(
    ("raw", "reasoning", "text"),
    [
        ("<|channel|>final<|message|>B", "", "B"),
        ("[THINK]Is </think> a tag?[/THINK]Yes", "Is </think> a tag?", "Yes"),
        ("Well. [THINK]A?[/THINK]B", "", "Well. <think>A?</think>B"),
        ("Write [THINK] or <|end|> here.", "", "Write [THINK] or <|end|> here."),
    ],
)
def test_only_the_markers_that_a_reply_uses_count(raw, reasoning, text):
    assert split_reply(raw) == (reasoning, text, False)
