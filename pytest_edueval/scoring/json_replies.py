"""Reading fields from a reply that was asked to be JSON, and may not quite be.

Models leave quotes unescaped, write LaTeX with single backslashes, correct themselves in a second
object, and run on into questions of their own. So fields are found by their keys, one at a time.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

_MOST_FIELDS = 32
_LONGEST_VALUE = 100_000
_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"', re.DOTALL)
_AFTER_STRING = re.compile(r'[ \t]{0,80}(?:[\r\n}`]|$|//|,\s{0,80}(?:\}|"[\w ]{1,40}" ?:|$))')
_NESTING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|\'[^\'\n]*\'?|[\[\]{}()]')
_BARE_END = re.compile(r"""[\r\n]|,\s{0,80}["'][\w ]{1,40}["'] ?:| //""")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[\"\\/bfnrt]")
_LATEX_COMMAND = re.compile(
    r"\\(?:[bf][a-z]{2}|t(?:ext|imes|frac|heta)|r(?:ight|ho)|n(?:eq|eg)(?![a-z]))"
)
_PLACEHOLDER = re.compile(
    r"(?i)_{3,}|\.{3}|…|[<\[]?(?:your|the) (?:final )?answer(?: here)?[.>\]]?"
)
_EXAMPLE = re.compile(r"(?i)(?:e\.g\.|for example|such as)[,: `{]{0,6}$")
_OPENING = re.compile(r'\{\s{0,80}"')


@dataclass(frozen=True)
class Field:
    """The value of one key, and where in the reply it ends."""

    raw: str
    """The value as it was written, less the quotes around a string."""
    quoted: bool
    end: int

    def text(self, *, latex: bool = False) -> str:
        """With escapes decoded. `latex` keeps `\\frac`, which JSON would start with a form feed."""

        def decode(escape: re.Match[str]) -> str:
            if latex and _LATEX_COMMAND.match(self.raw, escape.start()):
                return escape[0]
            return str(json.loads(f'"{escape[0]}"'))

        return _ESCAPE.sub(decode, self.raw) if self.quoted else self.raw


def first_field(text: str, key: str) -> Field | None:
    """The first value given for `key`."""
    return next(_fields(text, key), None)


def last_field(text: str, key: str, *, cut_off: bool = False) -> Field | None:
    """The last value given for `key`.

    An echo of the prompt's example or blank is none, nor is one that the token limit interrupted.
    """
    whole = [f for f in _fields(text, key) if f.quoted or not cut_off or f.end < len(text)]
    return whole[-1] if whole else None


def is_unfinished(text: str) -> bool:
    """Whether the text stops inside a JSON object."""
    return bool(_OPENING.search(text)) and text.count("{") > text.count("}")


def _fields(text: str, key: str) -> Iterator[Field]:
    keys = re.compile(
        rf"""(?i)(?:["'`*]|[{{,\n] {{0,16}})(?:final[_ ]?)?{key}(["'`]?) ?:\s{{0,80}}"""
    )
    end = 0
    # Without quotes, only a key that opens a string is told from a word of the prose.
    matches = (m for m in keys.finditer(text) if m[1] or text.startswith('"', m.end()))
    for match in islice(matches, _MOST_FIELDS):
        if match.start() < end or _EXAMPLE.search(text[max(0, match.start() - 20) : match.start()]):
            continue
        raw, quoted, length = _value(text[match.end() : match.end() + _LONGEST_VALUE])
        if length and not _PLACEHOLDER.fullmatch(raw.strip()):
            end = match.end() + length
            yield Field(raw, quoted, end)


def _value(text: str) -> tuple[str, bool, int]:
    """The value that `text` starts with, whether it is a string, and its end: 0 if it has none."""
    if text.startswith('"'):
        end = _string_end(text)
        return text[1 : end - 1], True, end
    if text.startswith(("[", "{", "(", "'")):
        end = _nested_end(text)
        if end and _AFTER_STRING.match(text, end):
            return text[:end], False, end
    line = text.partition("\n")[0]
    # A closing brace ends the object, unless LaTeX has opened one.
    stop = _BARE_END.search(line if "{" in line else line.partition("}")[0] + "\n")
    end = stop.start() if stop else len(line)
    return line[:end].strip().rstrip(","), False, end


def _string_end(text: str) -> int:
    string = _STRING.match(text)
    if string and _AFTER_STRING.match(text, string.end()) and _is_balanced(string[1]):
        return string.end()
    # Quotes inside it were not escaped, so it ends at the line's last quote that could end it.
    line = text.partition("\n")[0]
    ends = [quote.end() for quote in re.finditer('"', line)][1:]
    closing = next((end for end in reversed(ends) if _AFTER_STRING.match(text, end)), 0)
    return closing or (string.end() if string else 0)


def _is_balanced(text: str) -> bool:
    return text.count("{") <= text.count("}")


def _nested_end(text: str) -> int:
    depth = 0
    for token in _NESTING.finditer(text):
        depth += (token[0] in "[{(") - (token[0] in ")}]")
        if depth == 0:
            return token.end()
    return 0
