"""The ways in which a number is written: `-$1,450.00`, `13 500`, `\\frac{3}{4}`, `二十六`."""

import re
import unicodedata
from contextlib import suppress
from fractions import Fraction
from typing import Literal

from pytest_edueval.scoring.normalising import NARROW

Number = int | float
DecimalMark = Literal["point", "comma"]

_LONGEST = 200  # characters in a numeral, and digits in its value
# A numeral is read by the first of these conventions that it fits.
_LOCALES = {"point": ("en", "en_IN", "de"), "comma": ("de", "en", "en_IN")}
_OTHER_LANGUAGES = ("de", "fr", "es", "pt", "it", "nl")

# Not NFKC, which would make 22 of 2² and 31/2 of 3½.
_PLAIN = str.maketrans(
    {chr(wide): plain for wide, plain in NARROW.items() if plain != ","}
    | {sign: " " + unicodedata.normalize("NFKC", sign).replace("⁄", "/") for sign in "½⅓⅔¼¾⅕⅛"}
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | {"−": "-", "–": "-", "⁄": "/", "’": "'", "٫": ".", "٬": ",", "·": "×"}
)
_ARGUMENT = r"(?:\{ ?(-?[\d.,]{1,40}) ?\}|(\d))"
_LATEX = (
    (r"\{,\}|,\\! ?|(?<=\d)\\[,!](?=\d{3})", ","),
    (r"\^ ?(?:\{\\circ\}|\\circ)", "°"),
    (r"\\(?:text|textbf|textrm|mathrm|mathbf|mbox) ?\{([^{}]{0,200})\}", r" \1 "),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),  # a mixed number
    (rf"\\[dt]?frac ?{_ARGUMENT} ?{_ARGUMENT}", r"\1\2/\3\4"),
    (r"\^\{(-?\d{1,4})\}", r"^\1"),
    (r"\\(?:boxed|fbox) ?\{([^{}]{0,200})\}", r"\1"),
    (r"\\(?:times|cdot)(?![a-z])", "×"),
    (r"\\approx", "≈"),
    (r"\\(?:[()\[\],;! ]|left|right|q?quad|displaystyle)|(?<=\w)~", " "),
    (r"\\(?=[$%])", ""),
)
_DIGITS = r"(?:\d{1,3}(?:[ ']\d{3})+(?![\d/])(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+)"
NUMERAL = re.compile(
    r"(?P<sign>[-+]?(?:[$€£¥₹] ?){0,2}-?)"
    r"(?:(?P<whole>\d+) (?=\d+/\d))?"
    rf"(?P<digits>{_DIGITS})"
    rf"(?: ?/ ?(?P<divisor>-?{_DIGITS})"
    r"|(?:[eE]| ?[x×*] ?10\^)\(?(?P<exponent>[-+]?\d{1,3})(?!\d)\)?"
    r"|\^(?P<power>-?\d{1,3})(?!\.?\d)"
    r"|:00(?![\d:]))?"  # a time on the hour
)
_SUPERSCRIPT = re.compile(r"(?<=10)⁻?[⁰¹²³⁴-⁹]+")
_HAN = "零〇一二两兩三四五六七八九十"
# 千克 is a kilogram, and 一共 means "in all".
_HAN_NUMERAL = re.compile(
    rf"(?:(?P<parts>[{_HAN}百千]+)分之)?(?P<numeral>(?:[\d{_HAN}]|[.点](?=[\d{_HAN}])"
    rf"|(?<=[\d{_HAN}百千万천]) ?(?:[百千](?![克米瓦卡焦帕赫伏分])|[万萬亿億만천백억])"
    r"|(?<=[만천억]) (?=\d))+)"
    r"(?P<word>[共样起定般些直下半])?"
)
_TO_CHINESE = str.maketrans("만천백억兩億萬", "万千百亿两亿万", " ")


def plain_maths(text: str) -> str:
    """The text with its numerals in ASCII, and without the LaTeX that only dresses them."""
    text = text.translate(_PLAIN)
    if "\\" in text or "{" in text:
        for pattern, replacement in _LATEX:
            text = re.sub(pattern, replacement, text)
        text = " ".join(text.split())
    return text


def in_digits(text: str) -> str:
    """The text with its Chinese numerals and its raised powers of ten as plain numerals."""
    text = _SUPERSCRIPT.sub(lambda power: "^" + unicodedata.normalize("NFKC", power[0]), text)
    has_digit = any(map(str.isdecimal, text))
    return _HAN_NUMERAL.sub(lambda match: _from_han(match, has_digit), text.replace("−", "-"))


def spelt_in_digits(text: str) -> str:
    """A phrase with its number words as numerals: `forty-two pens`, or `zweiundvierzig` alone."""
    from text_to_num import alpha2digit, text2num

    text = text.encode(errors="replace").decode()  # the library refuses a lone surrogate
    bare = text.strip("*. ")
    for language in _OTHER_LANGUAGES if len(bare) > 3 else ():
        with suppress(ValueError):
            return str(text2num(bare, language))
    return str(alpha2digit(text, "en", 0))


def value_of(numeral: re.Match[str], decimal: DecimalMark = "point") -> Fraction | None:
    """The value of a match of `NUMERAL`, if it has one. `decimal` settles `1.450` and `1,450`."""
    if len(numeral[0]) > _LONGEST:
        return None
    digits = _value_of_digits(numeral["digits"], decimal)
    divisor = _value_of_digits(numeral["divisor"] or "1", decimal)
    power = int(numeral["power"] or 1)
    if digits is None or not divisor or (digits == 0 and power < 0):
        return None
    value = digits**power * Fraction(10) ** int(numeral["exponent"] or 0) / divisor
    value += int(numeral["whole"] or 0)
    return -value if numeral["sign"].count("-") % 2 else value


def as_number(value: Fraction | None) -> Number | None:
    """A whole value is an `int`, so that each number has one form. None if it is too large."""
    if value is None or abs(value) >= 10**_LONGEST:
        return None
    return int(value) if value.denominator == 1 else float(value)


def _value_of_digits(digits: str, decimal: DecimalMark) -> Fraction | None:
    if " " in digits or "'" in digits:  # these only ever part thousands
        return Fraction(digits.replace(" ", "").replace("'", "").replace(",", "."))
    if digits.lstrip("-").isdecimal():
        return Fraction(int(digits))
    from babel.numbers import parse_decimal

    for locale in _LOCALES[decimal]:
        with suppress(ValueError, ArithmeticError):
            return Fraction(parse_decimal(digits, locale, strict=True))
    return None


def _from_han(match: re.Match[str], has_digit: bool) -> str:
    numeral = match["numeral"]
    is_plain = not numeral.strip("0123456789.")
    # Beside digits, a lone character is likelier part of a word or a count: 这两个数的和是 5.
    is_word = len(numeral) == 1 and not match["parts"] and (has_digit or match["word"])
    if (is_plain and not match["parts"]) or is_word or len(match[0]) > _LONGEST:
        return match[0]
    import cn2an

    try:
        value = cn2an.cn2an(numeral.translate(_TO_CHINESE), "smart")
        if match["parts"] == "百":
            return f"{value}%"
        divisor = f"/{cn2an.cn2an(match['parts'], 'smart')}" if match["parts"] else ""
    except (ValueError, LookupError, ArithmeticError):
        return match[0]
    return f"{value}{divisor}{match['word'] or ''}"
