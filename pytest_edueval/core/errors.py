"""Errors that are told to the user in words, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class EduevalError(Exception):
    """The base of all errors whose message says everything."""


class UsageError(EduevalError):
    """An option, setting, gate or suite is wrong. Nothing runs."""


class DataError(UsageError):
    """A data file is malformed. Nothing runs."""


class DataUnavailable(EduevalError):
    """A task's data cannot be had. The task becomes one erroring test."""


class EngineError(EduevalError):
    """One request failed. Its item is an error, and the run goes on."""


class PromptTooLong(EngineError):
    """The prompt does not fit the model's context window."""


class NoSuchReply(EngineError):
    """A replayed file holds fewer replies for this item than were asked for."""


class FatalEngineError(EngineError):
    """No request can succeed, so the run stops."""


class SaveError(EduevalError):
    """Results cannot be written, so the run stops."""


class DataWarning(UserWarning):
    """Issued while a task loads, it becomes a note of the run."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence with the valid name nearest to `name`, or with all of them if they are few."""
    names = sorted(set(valid))
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    more = ", ..." if len(names) > 16 else "."
    return f"Choose from {', '.join(names[:16])}{more}"


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def unknown(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {kind} {name!r}. {suggest(name, valid)}")


def require_extra(extra: str, *modules: str, error: type[EduevalError] = UsageError) -> None:
    """Check, without importing them, that the modules of an optional feature are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise error(
                f"{module} is not installed. Install the {extra!r} extra: "
                f"pip install 'pytest-edueval[{extra}]', or '.[{extra}]' in a clone."
            )


def explain(error: BaseException) -> str:
    """An exception on its own line, with its type unless it is one of ours."""
    if isinstance(error, EduevalError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
