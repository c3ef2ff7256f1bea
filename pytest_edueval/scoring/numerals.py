"""The ways in which a number is written: `-$1,450.00`, `\\frac{3}{4}`, `２`, `1.5e3`."""

import re
from fractions import Fraction

Number = int | float

_LONGEST = 200  # characters in a numeral, and digits in its value
_VULGAR = dict(zip("½⅓⅔¼¾⅕⅛", ("1/2", "1/3", "2/3", "1/4", "3/4", "1/5", "1/8"), strict=True))
# Not NFKC, which would make 22 of 2² and 31/2 of 3½.
_PLAIN = str.maketrans(
    {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F) if chr(wide) != "，"}
    | {sign: f" {fraction}" for sign, fraction in _VULGAR.items()}
    | {"−": "-", "–": "-", "⁄": "/", "\u00a0": " ", "\u2009": " ", "\u202f": " ", "\u3000": " "}
)
_LATEX = (
    (r"\{,\}|,\\! ?|(?<=\d)\\[,!](?=\d{3})", ","),
    (r"\^ ?(?:\{\\circ\}|\\circ)", "°"),
    (r"\\(?:text|textbf|textrm|mathrm|mathbf|mbox) ?\{([^{}]{0,200})\}", r" \1 "),
    (r"(?<=\d) ?\\[dt]?frac ?\{(\d{1,20})\} ?\{(\d{1,20})\}", r" \1/\2"),
    (r"\\[dt]?frac ?\{ ?(-?[\d.,]{1,40}) ?\} ?\{ ?(-?[\d.,]{1,40}) ?\}", r"\1/\2"),
    (r"\\[dt]?frac ?(\d)(\d)", r"\1/\2"),
    (r"\\(?:boxed|fbox) ?\{([^{}]{0,200})\}", r"\1"),
    (r"\^\{(-?\d{1,4})\}", r"^\1"),
    (r"\\(?:times|cdot)(?![a-z])", "×"),
    (r"\\approx", "≈"),
    (r"\\(?:[()\[\],;! ]|left|right|q?quad|displaystyle)", " "),
    (r"\\(?=[$%])", ""),
)
_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)"
NUMERAL = re.compile(
    r"(?P<sign>[-+]?(?:[$€£¥₹] ?){0,2}-?)"
    r"(?:(?P<whole>\d+) (?=\d+/\d))?"
    rf"(?P<digits>{_DIGITS})"
    rf"(?: ?/ ?(?P<divisor>-?{_DIGITS})"
    r"|(?:[eE]| ?[x×*] ?10\^)(?P<exponent>[-+]?\d{1,3})(?!\d)"
    r"|\^(?P<power>-?\d{1,3})(?!\.?\d)"
    r"|:00(?![\d:]))?"  # a time on the hour
)


def plain_maths(text: str) -> str:
    """The text with its numerals in ASCII, and without the LaTeX that only dresses them."""
    text = text.translate(_PLAIN)
    if "\\" in text or "{" in text:
        for pattern, replacement in _LATEX:
            text = re.sub(pattern, replacement, text)
    return text


def value_of(numeral: re.Match[str]) -> Number | None:
    """A whole value is an `int`, so that each number has one form. None if it has no value."""
    if len(numeral[0]) > _LONGEST:
        return None
    try:
        value = _fraction(numeral["digits"]) ** int(numeral["power"] or 1)
        value *= Fraction(10) ** int(numeral["exponent"] or 0) / _fraction(
            numeral["divisor"] or "1"
        )
    except ZeroDivisionError:
        return None
    value += int(numeral["whole"] or 0)
    return as_number(-value if numeral["sign"].count("-") % 2 else value)


def as_number(value: Fraction) -> Number | None:
    if abs(value) >= 10**_LONGEST:
        return None
    return int(value) if value.denominator == 1 else float(value)


def _fraction(digits: str) -> Fraction:
    return Fraction(digits.replace(",", ""))
