from pathlib import Path

import pytest

from pytest_edueval import Benchmark, UsageError
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.settings import Given


class Own(Benchmark):
    name = "own"
    label: str = ""
    file: Path | None = None


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("max_tokens", "8", 8),
        ("label", "007", "007"),
        ("label", "true", "true"),
        ("stop", "END", ("END",)),
        ("stop", '["a", "\\n"]', ("a", "\n")),
        ("system", "null", None),
        ("file", "a.txt", Path("/base/a.txt")),
    ],
)
def test_typed_text_becomes_the_settings_type(key, typed, value):
    assert getattr(Own(**{key: Given(typed, Path("/base"), typed=True)}), key) == value


@pytest.mark.parametrize(
    "settings", [{"max_tokens": True}, {"temperature": float("nan")}, {"stop": ""}, {"lable": ""}]
)
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Own(**settings)


def test_a_file_is_saved_by_its_content(tmp_path):
    (file := tmp_path / "a.txt").write_text("one")
    before = outline_of(Own(file=file)).settings
    file.write_text("two")
    assert outline_of(Own(file=file)).settings != before
    assert str(tmp_path) not in str(before)


def test_changing_a_setting_keeps_what_the_constructor_was_given():
    class Custom(Own):
        def __init__(self, source="default"):
            self.source = source

    custom = Custom("hard")
    assert custom.sampling.max_tokens == 256
    changed = custom.with_settings({"max_tokens": 8})
    assert (changed.source, changed.sampling.max_tokens) == ("hard", 8)
