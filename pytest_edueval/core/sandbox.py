"""Running a model's code: what is run, what came of it, and the seam to a back end."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Program:
    """Files, and a command to run among them.

    Attributes:
        files: The text of each file, by its path within the scratch folder.
        command: The program to start, and its arguments. `python` is this interpreter.
        timeout: After this many seconds it is killed.
    """

    files: Mapping[str, str] = field(hash=False)
    command: tuple[str, ...] = ("python", "main.py")
    timeout: float = 10.0


@dataclass(frozen=True, slots=True)
class Execution:
    """What came of running a program."""

    program: Program
    exit_code: int
    _: KW_ONLY
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False

    @property
    def passed(self) -> bool:
        """Whether it ended in time, with the status 0."""
        return self.exit_code == 0 and not self.timed_out


class Sandbox(Protocol):
    """A place to run programs. It limits how many run at once."""

    async def run(self, program: Program) -> Execution:
        """Run a program to its end. Raises `EngineError` if the sandbox itself is broken."""
        ...
