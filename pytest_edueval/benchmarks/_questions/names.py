"""Names for a file's benchmark and for its subjects' tasks."""

import re
import unicodedata
from pathlib import Path

from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.scoring.normalising import fold


def file_slug(path: Path) -> str:
    """`Support QA v1.2.xlsx` is `support-qa-v1-2`. A hash stands in for letters beyond ASCII."""
    letters = unicodedata.normalize("NFKD", path.stem).casefold()
    bare = "".join(char for char in letters if not unicodedata.combining(char))
    slug = re.sub(r"[^a-z0-9_]+", "-", bare).strip("-_")
    if slug and not any(char.isalnum() and not char.isascii() for char in bare):
        return slug
    return f"{slug or 'questions'}-{fingerprint(letters)[:6]}"


def subject_slug(subject: str) -> str:
    """`World History` is `world-history`. Any script stays, and `C++` stays apart from `C`."""
    kept = (
        char if unicodedata.category(char)[0] in "LMN" or char in "_+#" else " "
        for char in fold(subject)
    )
    return "-".join("".join(kept).split())
