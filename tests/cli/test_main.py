import pytest

from pytest_edueval.cli import listing, main


@pytest.mark.parametrize("words", [["merge", "a", "--o", "b"], ["irt", "inspect", "gsm", "--js"]])
def test_an_abbreviated_option_is_a_usage_error(words):
    with pytest.raises(SystemExit, match="4"):
        main.main(words)


def test_output_that_nobody_read_is_no_success(monkeypatch):
    def write(_):
        raise BrokenPipeError

    monkeypatch.setattr(listing, "run", write)
    assert main.main(["list"]) == 141
