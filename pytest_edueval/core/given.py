"""A value that a user gave, with where it came from. Every pytest run imports this."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


@dataclass(frozen=True)
class Given:
    """A value, with the folder that its relative paths start from."""

    value: Any
    base: Path
    typed: bool = False
    """It was typed on the command line, where lists, tables and null are written as JSON."""

    def parsed(self) -> Any:
        """The value. Text from the command line is read as JSON, if it is JSON."""
        if self.typed:
            with suppress(ValueError, RecursionError):
                return json.loads(_PYTHON_WORDS.get(self.value, self.value))
        return self.value
