"""Lists that are written as text in one cell."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

from pytest_edueval.data.questions.rows import Cell, shown
from pytest_edueval.data.questions.source import Source

SEPARATORS = ("\n", "|", ";", "；", ",", "，", "、")
# These are also ordinary punctuation, so they count only if they split every row alike.
DOUBTFUL = ",，、"
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
# A backslash that neither Python nor JSON would have written, so that it was typed as LaTeX.
_TYPED_BACKSLASH = re.compile(
    r"""\\(?:[^'"/nrtxuU]|[xuU](?![0-9a-fA-F]{2})"""
    r"|(?:n(?:e|eq|abla|eg|mid|otin|u)|r(?:ho|ight[a-z]*|angle|ceil|floor|m|vert)"
    r"|t(?:imes|heta|herefore|au|anh?|ext[a-z]*|frac|ilde|op?|riangle[a-z]*))(?![a-z]))"
)
_ABSOLUTE_VALUE = re.compile(r"(?<![^\s(,;=])\|[^\s|](?:[^|]*[^\s|])?\|(?![^\s),;])")


def parse_list(text: str) -> Cell:
    """The list or object that JSON, pandas or NumPy wrote as this text, or None."""
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return None
    is_latex = bool(_TYPED_BACKSLASH.search(text.replace("\\\\", "")))
    escaped = re.sub(r"""\\[\\'"]|(\\)""", lambda m: m[0] * 2 if m[1] else m[0], text)
    text = escaped if is_latex else text
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str, parse_int=str)
    if _QUOTED.sub("", text[1:-1]).strip(", \n"):
        return None
    with suppress(SyntaxError, ValueError):
        return [ast.literal_eval(string) for string in _QUOTED.findall(text)]
    return None


def split_list(text: str, separator: str) -> list[str]:
    """The entries of a list, which may start or end with its separator."""
    return text.strip(f"{separator} ").split(separator)


def find_list_separator(source: Source, cells: Sequence[tuple[str, str]]) -> str:
    """What splits every one of these cells, each given with its place, or "" if nothing does."""
    fitting = [each for each in SEPARATORS if _splits_all(each, [text for _, text in cells])]
    if len(fitting) > 1 and fitting[0] == "|":
        for place, text in cells:
            if _pipes_may_be_text(text, fitting[1]):
                raise source.refusal(
                    place,
                    f"the options in {shown(text)} could be separated by | or by {fitting[1]}. "
                    "Give each a column: A, B, C.",
                    {"option_separator": fitting[1]},
                    {"option_separator": "|"},
                )
    return fitting[0] if fitting else ""


def _splits_all(separator: str, texts: Sequence[str]) -> bool:
    counts = {len(split_list(text, separator)) for text in texts}
    in_numbers = separator == "," and any(re.search(r"\d,\d{3}\b", text) for text in texts)
    is_even = len(counts) == 1 and not in_numbers
    return min(counts) > 1 and (separator not in DOUBTFUL or is_even)


def _pipes_may_be_text(text: str, rival: str) -> bool:
    """As in `|x|; -x`, `P(A|B), P(A)`, `a || b, !a` and `a|b; c; d`."""
    parts = split_list(text, "|")
    if "" in parts:
        return True
    is_unbalanced = any(
        sum(map(part.count, "([{")) != sum(map(part.count, ")]}")) for part in parts
    )
    is_spaced = text.count(" | ") == text.count("|")
    is_outnumbered = rival not in DOUBTFUL and len(split_list(text, rival)) > len(parts)
    return bool(_ABSOLUTE_VALUE.search(text)) or is_unbalanced or (is_outnumbered and not is_spaced)
