from pytest_edueval.report.detail import item_detail

LINE = {"answer": None, "target": "B", "scores": {"f1": 0.25}, "outcome": "no_answer"}


def detail(whole=False, **fields):
    return "\n".join(item_detail(LINE | {"prompt": "Why?", "output": "So."} | fields, whole=whole))


def test_an_item_shows_what_was_asked_said_and_wanted():
    rows = [line.replace("|", "").split() for line in detail().splitlines()]
    assert rows == [
        ["prompt", "Why?"],
        ["output", "So."],
        ["answer", "(none)"],
        ["target", "B"],
        ["f1", "0.25"],
        ["outcome", "no_answer"],
    ]


def test_the_middle_of_a_long_prompt_is_left_out_but_never_of_an_output():
    long = "\n".join(f"line {n}." for n in range(40))
    assert "24 lines; -vv shows them" in detail(prompt=long)
    assert "line 39." in detail(prompt=long)
    assert "line 20." not in detail(prompt=long)
    assert "line 20." in detail(prompt=long, whole=True)
    assert "line 20." in detail(output=long)


def test_every_turn_of_a_conversation_is_shown():
    turns = [{"prompt": [{"role": "user", "content": f"q{n}"}], "output": f"a{n}"} for n in (1, 2)]
    said = [line.split("| ")[1] for line in detail(transcript=turns).splitlines()]
    assert said[:4] == ["[user] q1", "a1", "[user] q2", "a2"]


def test_a_reply_cannot_clear_the_screen():
    assert "\\x1b[2J" in detail(output="\x1b[2J")
