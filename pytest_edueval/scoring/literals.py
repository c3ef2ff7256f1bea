"""Python literals in replies: parsed, never run, and compared by type as well as by value."""

import ast
import re
from typing import Any

_LONGEST = 20_000
_TOKEN = re.compile(
    r"""(?P<prefix>[uUbBrR]{0,2})(?P<string>'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")"""
    r"|(?P<name>True|False|None|true|false|null|set(?=\(\)))\b"
    r"|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?j?(?![\w.])|[-+,:()\[\]{}\s]",
    re.DOTALL,
)
# A valid escape, or else a character that needs one.
_VALID = r"""[\\'"abfnrtv]|[0-3]?[0-7]{1,2}(?![0-7])|[0-3][0-7]{2}|x[0-9a-fA-F]{2}"""
_BYTES_ESCAPE = re.compile(rf"(\\(?:{_VALID}))|[\\\n\r\0]")
_ESCAPE = re.compile(rf"(\\(?:{_VALID}|u[0-9a-fA-F]{{4}}|U[0-9a-fA-F]{{8}}))|[\\\n\r\0]")
_JSON_NAMES = {"true": "True", "false": "False", "null": "None"}


def canonical_literal(text: str) -> str | None:
    """One spelling for all texts that mean the same value. None if the text is not a literal.

    Spacing, quotes and the order of dicts and sets do not matter. Types do: `1` is not `True`,
    `1.0` or `'1'`. JSON's `true`, `false` and `null` are understood.
    """
    source = _source(text) if len(text) <= _LONGEST else None
    try:
        return None if source is None else _spell(ast.literal_eval(source.strip()))
    except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
        return None


def unescaped(text: str) -> str | None:
    """The string literal that the text would be between quotes."""
    inner = re.sub(r"(\\.)|'", lambda match: match[1] or r"\'", text, flags=re.DOTALL)
    return canonical_literal(f"'{inner}'")


def _source(text: str) -> str | None:
    """The text as source that Python parses without a warning, if it has a literal's tokens."""
    pieces, at = [], 0
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            return None
        at = token.end()
        if token["string"] and "r" not in token["prefix"].lower():
            escapes = _BYTES_ESCAPE if "b" in token["prefix"].lower() else _ESCAPE
            pieces.append(token["prefix"] + escapes.sub(_as_escape, token["string"]))
        else:
            pieces.append(" " if token[0].isspace() else _JSON_NAMES.get(token[0], token[0]))
    return "".join(pieces)


def _as_escape(match: re.Match[str]) -> str:
    return match[1] or repr(match[0])[1:-1]


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{_spell(k)}: {_spell(v)}" for k, v in value.items())) + "}"
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(_spell, value))) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_spell, value)) + (",)" if len(value) == 1 else ")")
    return repr(value)
