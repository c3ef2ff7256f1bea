"""Prompt templates: a benchmark's own, or the file that its `prompt` setting names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pytest_edueval.core.errors import UsageError, suggest
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.text import read_text

# A name may be that of a column, with spaces or hyphens within it.
_NAME = r"\w+(?:[ .-]\w+){0,8}"
_PLACEHOLDER = re.compile(rf"\{{\{{ *({_NAME}) *\}}\}}|\{{({_NAME})\}}")
# As in \boxed{answer} and \frac{top}{bottom}.
_LATEX_BEFORE = re.compile(r"(?:\\[A-Za-z]+\*?|[}^_])$")


@dataclass(frozen=True)
class Template:
    """Text with placeholders such as `{question}`. Any other brace is text, and needs no escape."""

    text: str

    @property
    def names(self) -> frozenset[str]:
        """All that stands between braces, and so may be a placeholder."""
        return frozenset(match[1] or match[2] for match in _PLACEHOLDER.finditer(self.text))

    def fill(self, /, **values: object) -> str:
        """One pass, so that nothing in a value is ever taken for a placeholder."""
        return _PLACEHOLDER.sub(lambda m: str(values.get(m[1] or m[2], m[0])), self.text)


def load_template(
    path: Path | None, default: str, *, required: Collection[str], optional: Collection[str] = ()
) -> Template:
    """The template in the user's file, checked, or without a file the default.

    Call it from `declare_tasks`, so that a bad file is a usage error before anything loads.
    """
    if path is None:
        return Template(default)
    if not path.exists():
        raise UsageError(f"the prompt file {missing_path(path)}")
    # The line end that an editor adds to a file is no part of the prompt.
    text = read_text(path).replace("\r\n", "\n").removesuffix("\n")
    known, used = (*required, *optional), set()
    for match in _PLACEHOLDER.finditer(text):
        name = match[1] or match[2]
        if name in known:
            used.add(name)
        elif _looks_like_a_placeholder(name, text[max(0, match.start() - 40) : match.start()]):
            line = text.count("\n", 0, match.start()) + 1
            raise UsageError(
                f"{path}, line {line}: unknown placeholder {match[0]}. {suggest(name, known)} "
                f"If it is meant as text, write {{ {name} }}."
            )
    if missing := [name for name in required if name not in used]:
        raise UsageError(
            f"{path} has no {{{missing[0]}}}, so the model would not see it. "
            f"Its placeholders are {', '.join(f'{{{name}}}' for name in known)}."
        )
    return Template(text)


def _looks_like_a_placeholder(name: str, before: str) -> bool:
    return len(name) > 2 and name.isidentifier() and not _LATEX_BEFORE.search(before)
