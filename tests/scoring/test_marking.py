import threading

import pytest

from pytest_edueval.core.errors import EngineError
from pytest_edueval.scoring import formulas
from pytest_edueval.scoring.marking import Tolerance, mark_formula, mark_number, mark_text


@pytest.mark.parametrize(
    ("answer", "key", "tolerance", "right"),
    [
        ("3.14", "3.1416", "0.01", True),
        ("3.13", "3.1416", "0.01", False),
        ("102", "100", "2%", True),
        ("-102.5", "-100", "2%", False),
        ("25%", "0.25", None, True),
        ("2500%", "0.25", None, False),
        ("5 kilometres", "5 km", None, True),
        ("5 miles", "5 km", None, False),
        ("5 m", "5 ms", None, False),
        ("5 square feet", "5 square meters", None, False),
        ("100 degrees", "100 °C", None, True),
        ("100 degrees Fahrenheit", "100 degrees Celsius", None, False),
        ("60 km per hour", "60 km/h", None, True),
        ("60 km per hour", "60 km", None, False),
        ("$18 in change", "$18", None, True),
        ("18 cents", "$18", None, False),
        ("€18", "$18", None, False),
        ("27 new stickers", "27 (stickers)", None, True),
        ("27 stamps", "27 (stickers)", None, False),
        ("5 yen", "$5", None, False),
        ("5%", "5 mol", None, False),
        ("5 MV", "5 mV", None, False),
        ("5 MB", "5 Mb", None, False),
        ("5 KM", "5 km", None, True),
        ("5 liters per minute", "5 liters per hour", None, False),
        ("5 L/h", "5 liters per hour", None, True),
        ("13 apples per day", "13 (apples)", None, True),
        ("5 degrees below zero", "5", None, False),
        ("one half", "0.5", None, True),
        ("13 of them", "13 (birds)", None, True),
    ],
)
def test_numbers_are_compared_by_value_and_unit(answer, key, tolerance, right):
    within = Tolerance.parse(tolerance) if tolerance else None
    assert mark_number(f"Answer: {answer}", [key], tolerance=within).right is right


@pytest.mark.parametrize("text", ["-1", "much", "", "inf"])
def test_a_tolerance_is_an_amount_or_a_share(text):
    with pytest.raises(ValueError, match="such as 2%"):
        Tolerance.parse(text)


@pytest.mark.parametrize(
    ("answer", "key", "right"),
    [
        ("(x+1)^2", "x^2+2x+1", True),
        (r"\frac{1}{\sqrt{2}}", r"So it is \boxed{\frac{\sqrt{2}}{2}}.", True),
        ("0.0000001", "2 \\cdot 10^{-7}", False),
        ("2t", "2", False),
        ("x", "[x]", False),
        ("5x - 2y = 0", "0", False),
        (r"\{1, 2\}", "(1, 2)", False),
    ],
)
def test_formulas_are_compared_by_value(answer, key, right):
    assert mark_formula(rf"\boxed{{{answer}}}", [key]).right is right


def test_a_short_text_keeps_the_form_that_its_key_has():
    assert not mark_text("Answer: (x+1)^2", ["x^2+2x+1"]).right


def test_a_formula_is_never_executed(tmp_path):
    mark = tmp_path / "mark"
    code = f"open({str(mark)!r}, 'w')"
    for answer in (code, rf"\text{{{code}}}", rf"\begin{{pmatrix}} {code} \end{{pmatrix}}"):
        assert not mark_formula(f"Answer: {answer}", ["x+1"]).right
    assert not mark.exists()


def test_a_formula_that_takes_too_long_is_wrong_and_the_next_is_compared(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(formulas, "SECONDS", 0.5)
        marked = mark_formula(r"\boxed{9^{9^{9^{9}}} + x}", ["x+1"])
    assert not marked.right
    assert "within 0.5 seconds" in marked.details["formula"]
    assert mark_formula(r"\boxed{1 + x}", ["x+1"]).right


def test_a_worker_that_is_killed_is_an_error_and_not_a_wrong_answer():
    assert mark_formula(r"\boxed{1 + x}", ["x+1"]).right
    threading.Timer(0.5, formulas._worker._process.kill).start()
    with pytest.raises(EngineError, match="died"):
        mark_formula(r"\boxed{9^{9^{9^{9}}} + x}", ["x+1"])
