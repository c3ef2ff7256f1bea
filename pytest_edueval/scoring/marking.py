"""Comparing the answer that was read from a reply with a question's keys."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from pytest_edueval.scoring import formulas
from pytest_edueval.scoring.normalising import fold, normalise
from pytest_edueval.scoring.numbers import (
    Quantity,
    extract_number,
    extract_quantity,
    parse_number,
    parse_quantity,
)
from pytest_edueval.scoring.numerals import DecimalMark, as_number
from pytest_edueval.scoring.phrases import (
    contains,
    extract_text,
    is_formula,
    same_text,
    without_label,
    without_maths,
    without_remark,
)
from pytest_edueval.scoring.statements import LONGEST_PHRASE, boxed
from pytest_edueval.scoring.units import is_measure, same_unit
from pytest_edueval.scoring.yes_no import extract_yes_no, parse_yes_no


@dataclass(frozen=True)
class Marked:
    """What was read from a reply, and whether it is right. `answer` is None for no answer."""

    answer: object
    right: bool = False
    details: Mapping[str, str] = field(default_factory=dict)
    """What a reader of the saved run should know about the comparison."""


@dataclass(frozen=True)
class Tolerance:
    """How far a number may be from its key: an amount, or a share of the key."""

    amount: Fraction
    is_relative: bool = False

    @classmethod
    def parse(cls, value: str | float) -> "Tolerance":
        """From `0.01` or `2%`. Raises `ValueError`."""
        text = str(value).strip()
        number = parse_number(text)
        if number is None or number < 0 or not math.isfinite(number):
            raise ValueError("Give an amount, such as 0.01, or a share of the key, such as 2%")
        if text.endswith("%"):
            return cls(Fraction(str(number)) / 100, is_relative=True)
        return cls(Fraction(str(number)))

    def allows(self, value: Fraction, key: Fraction) -> bool:
        return abs(value - key) <= self.amount * (abs(key) if self.is_relative else 1)


def mark_number(
    reply: str,
    keys: Sequence[str],
    *,
    cut_off: bool = False,
    question: str = "",
    tolerance: Tolerance | None = None,
    decimal: DecimalMark | None = None,
) -> Marked:
    """Mark a reply against keys that are numbers, with or without a unit.

    `decimal` says whether `1.450` in the reply is more than a thousand.
    """
    given = extract_quantity(reply, cut_off=cut_off, question=question, decimal=decimal)
    if given is None:
        return Marked(None)
    wanted = [parse_quantity(key) or parse_quantity(key, decimal) for key in keys]
    right = any(_same_quantity(given, key, tolerance) for key in wanted if key)
    if not right and given in wanted:  # only the unit is wrong, so the bare number would pass
        return Marked(f"{given.value} {given.unit}")
    return Marked(given.value, right)


def mark_text(
    reply: str, keys: Sequence[str], *, cut_off: bool = False, question: str = ""
) -> Marked:
    """Mark a reply against short texts. It may wait for another process, to compare formulas."""
    # A key may itself hold words such as "the answer is".
    whole = None if cut_off else without_label(reply)
    plain_keys = [normalise(key) for key in keys if not is_formula(key)]
    if whole and len(whole) <= LONGEST_PHRASE and normalise(whole) in plain_keys:
        return Marked(fold(whole), True)
    said = extract_text(reply, cut_off=cut_off, question=question)
    # A wrong answer is folded, so that samples which differ only in case vote together.
    answer = fold(said) if said else None
    if truths := set(map(parse_yes_no, keys)) - {None}:
        if truth := extract_yes_no(reply, cut_off=cut_off, question=question):
            return Marked(truth, truth in truths)
        keys = [key for key in keys if parse_yes_no(key) is None]
    if said is None:
        return Marked(None)
    if any(same_text(said, key) or _states_quantity(said, key, question) for key in keys):
        return Marked(answer, True)
    # A formula that the question holds is no answer to "simplify" or "factorise".
    formula = without_remark(said)
    if "".join(formula.split()) in "".join(question.split()) and is_formula(formula):
        return Marked(answer)
    return _by_formulas(formula, list(filter(is_formula, keys)), answer, same_form=True)


def mark_formula(
    reply: str,
    keys: Sequence[str],
    *,
    cut_off: bool = False,
    question: str = "",
    tolerance: Tolerance | None = None,
) -> Marked:
    """Mark a reply by its mathematical value. It may wait for another process.

    A key may be a worked solution that boxes its result. `tolerance` applies to plain numbers.
    """
    keys = [boxed(key) or key for key in keys]
    as_number = mark_number(reply, keys, cut_off=cut_off, question=question, tolerance=tolerance)
    if as_number.right:
        return as_number
    said = extract_text(reply, cut_off=cut_off, question=question)
    if said is None:
        return as_number
    if any(same_text(said, key) for key in keys):
        return Marked(said, True)
    formula = without_remark(said)
    if parse_number(formula) is not None:  # it has been compared with the keys that are numbers
        keys = [key for key in keys if parse_number(key) is None]
    return _by_formulas(formula, keys, said, same_form=False)


def mark_contained(reply: str, keys: Sequence[str], *, cut_off: bool = False) -> Marked:
    """Mark a reply as right if a key stands anywhere in it, or is the number that it gives."""
    said = without_label(reply)
    numbers = set(map(parse_number, keys)) - {None}
    if said and any(contains(said, key) for key in keys):
        return Marked(said, True)
    if numbers and extract_number(reply, cut_off=cut_off) in numbers:
        return Marked(said, True)
    return Marked(None if cut_off else said)


def _by_formulas(formula: str, keys: Sequence[str], answer: object, *, same_form: bool) -> Marked:
    formula = formula.removesuffix(".")
    try:
        equal = (
            formulas.same_formula(formula, without_maths(key), same_form=same_form) for key in keys
        )
        return Marked(answer, any(equal))
    except formulas.FormulaTimeout:
        note = f"it was not compared with the key within {formulas.SECONDS:g} seconds"
        return Marked(answer, details={"formula": note})


def _states_quantity(said: str, key: str, question: str) -> bool:
    """Whether a short answer is the number of a key such as `13 (birds)`."""
    wanted = parse_quantity(key)
    if wanted is None:
        return False
    given = extract_quantity(f"Answer: {said}", question=question)
    return given is not None and _same_quantity(given, wanted, None)


def _same_quantity(given: Quantity, key: Quantity, tolerance: Tolerance | None) -> bool:
    names_the_thing = key.unit in given.next_words and not is_measure(given.unit)
    if not (same_unit(given.unit, key.unit) or (names_the_thing and not is_measure(key.unit))):
        return False
    value, wanted = Fraction(str(given.value)), Fraction(str(key.value))
    # 25% is 25 to one who leaves the sign off, and 0.25 to one who converts it.
    converted = value * Fraction(100) ** ((key.unit == "%") - (given.unit == "%"))
    if tolerance:
        return tolerance.allows(value, wanted) or tolerance.allows(converted, wanted)
    return key.value in (given.value, as_number(converted))
