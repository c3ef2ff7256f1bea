"""Typed settings, checked the same way whether they come from Python, TOML or the command line."""

from collections.abc import Mapping
from copy import copy
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, ConfigDict, TypeAdapter, ValidationError, ValidationInfo
from typing_extensions import Self, dataclass_transform

from pytest_edueval.core.errors import UsageError, suggest, unknown
from pytest_edueval.core.given import Given as Given
from pytest_edueval.core.validation import first_problem


def locate(name: str, base: Path) -> str:
    """The path that `name` means if there is such a file or folder, else the name itself."""
    path = base / Path(name).expanduser()
    return str(path.absolute()) if name and path.exists() else name


def _locate(name: str, info: ValidationInfo) -> str:
    return locate(name, Path(info.context or "."))


PathOrName = Annotated[str, AfterValidator(_locate)]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """An immutable object whose annotated class attributes are its settings and their defaults."""

    def __init__(self, *stray: Any, **values: Any) -> None:
        if stray:  # as pytest passes the test, to a class that stands alone in a marker
            raise UsageError(
                f"{type(self).__name__} takes its settings by name. In a marker, call it, as in "
                f"evaluate({type(self).__name__}())."
            )
        self._apply(values)
        for key in self._hints():
            if not hasattr(self, key):
                raise UsageError(f"{self._owner()} needs a value for {key!r}.")

    def _apply(self, values: Mapping[str, Any]) -> None:
        hints = self._hints()
        checked = {}
        for key, value in values.items():
            if key not in hints:
                raise unknown(f"{self._owner()} setting", key, hints)
            given = value if isinstance(value, Given) else Given(value, Path())
            checked[key] = convert(f"{self._owner()} setting {key}", hints[key], given)
        self.__dict__.update(checked, _given=self.given_settings() | checked)

    def __setattr__(self, key: str, value: object) -> None:
        if key in self._hints():
            raise AttributeError(f"{key} is a setting, and cannot change; use with_settings().")
        super().__setattr__(key, value)

    @classmethod
    def _hints(cls) -> dict[str, Any]:
        kind: Any = cls  # mypy does not take a class for hashable
        return _read_hints(kind)

    @classmethod
    def _owner(cls) -> str:
        return str(getattr(cls, "name", cls.__name__))

    def settings(self) -> dict[str, Any]:
        """Every setting's value."""
        return {key: getattr(self, key) for key in self._hints()}

    def given_settings(self) -> dict[str, Any]:
        """The settings that were given a value, as opposed to left at their default."""
        return dict(self.__dict__.get("_given", {}))

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        """A copy in which `values` take precedence."""
        if not values:
            return self
        # Not made anew, since a subclass's own `__init__` may have taken other arguments.
        changed = copy(self)
        for key in vars(self):
            if isinstance(getattr(type(self), key, None), cached_property):
                del changed.__dict__[key]
        changed._apply(values)
        return changed


@cache
def _read_hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {
        key: hint
        for key, hint in hints.items()
        if not key.startswith("_") and ClassVar not in (hint, get_origin(hint))
    }


def convert(what: str, hint: Any, given: Given) -> Any:
    """A given value as the type `hint`. `what` names it in the error."""
    adapter: TypeAdapter[Any] = TypeAdapter(
        list[hint], config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    )
    readings = [given.value]
    parsed = given.parsed()
    if parsed is not given.value:
        readings.insert(1 if isinstance(parsed, int | float) else 0, parsed)
    problem = ""
    for reading in readings:
        try:
            [value] = adapter.validate_python([reading], context=given.base)
        except ValidationError as error:
            problem = first_problem(error, located=False) + "."
            continue
        if isinstance(reading, bool) and not isinstance(value, bool):
            problem = "It is not a switch."
            continue
        return (given.base / value.expanduser()).absolute() if isinstance(value, Path) else value
    if get_origin(hint) is Literal:
        problem = suggest(str(given.value), map(str, get_args(hint)))
    raise UsageError(f"{what} cannot be {given.value!r}. {problem}")
