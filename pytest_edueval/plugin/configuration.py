"""The configuration file and the command line, checked and merged."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.data.project import find_project, read_config
from pytest_edueval.plugin.options import OPTIONS, Option, given_options

_BY_KEY = {option.key: option for option in OPTIONS}
# Keys of the file that give way to these options on the command line.
_OPPOSITES = {
    "no_cache": {"cache"},
    "no_gates": {"gates", "require_complete"},
    "rerun": {"gates", "require_complete"},
}


@dataclass(frozen=True)
class Layer:
    """The values from one source, whose relative paths start at `base`."""

    base: Path
    values: Mapping[str, Any] = field(default_factory=dict)
    typed: bool = False


@dataclass(frozen=True)
class Configuration:
    file: Layer
    command: Layer
    path: Path | None
    named: bool = False
    """The file was given with `--edueval-config`, and not found by looking upward."""

    def get(self, key: str, default: Any = None) -> Any:
        """The command line beats the file."""
        return self.command.values.get(key, self.file.values.get(key, default))

    def source(self, key: str) -> Layer:
        return self.command if key in self.command.values else self.file

    @property
    def judges_gates(self) -> bool:
        return not (self.get("no_gates") or self.get("rerun"))

    @property
    def has_gates(self) -> bool:
        return any(layer.values.get("gates") for layer in (self.file, self.command))

    def gates(self) -> dict[str, bool]:
        """Gates add up. Each comes with whether it was given on the command line."""
        if not self.judges_gates:
            return {}
        layers = (self.file, self.command)
        return {gate: layer.typed for layer in layers for gate in layer.values.get("gates", ())}

    @cached_property
    def question_files(self) -> list[Path]:
        layers = (self.file, self.command)
        names = ((layer.base, name) for layer in layers for name in layer.values.get("files", ()))
        return [(base / Path(name).expanduser()).resolve() for base, name in names]

    @property
    def expects_benchmarks(self) -> bool:
        """Whether it would be wrong to let a run without benchmarks pass in silence."""
        gates = self.gates()
        demanded = any(gates.values()) or bool(gates and self.get("require_complete"))
        return demanded or bool(
            {"select", "shard", "require_complete"} & self.command.values.keys()
        )


def load_configuration(config: pytest.Config) -> Configuration:
    # Never through rootdir, which moves with the paths on the command line.
    here = config.invocation_params.dir
    given = {
        key: _from_command(_BY_KEY[key], value, here)
        for key, value in given_options(config).items()
    }
    command = Layer(here, given, typed=True)
    if named := config.getoption("edueval_config"):
        path = here / Path(named).expanduser()
        table = read_config(path)
    elif found := find_project(here):
        path, table = found
    else:
        return Configuration(Layer(here), command, None)
    try:
        values = {key: _from_file(key, value, path.parent) for key, value in table.items()}
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    for switch, opposites in _OPPOSITES.items():
        if given.keys() & opposites:
            values.pop(switch, None)
    return Configuration(Layer(path.parent, values), command, path, bool(named))


def _from_command(option: Option, value: Any, base: Path) -> Any:
    flag = f"--edueval-{option.flag}"
    if option.kind in ("count", "integer"):
        value = int(value) if value.strip().removeprefix("-").isdecimal() else value
    elif option.kind == "share":
        with suppress(ValueError):
            value = float(value)
    elif option.kind in ("table", "tables"):
        table: dict[str, Any] = {}
        for pair in value:
            key, equals, text = pair.partition("=")
            owner, _, inner = key.strip().rpartition(".")
            if not (equals and inner) or (option.kind == "tables" and not owner):
                raise UsageError(f"{flag} takes {option.metavar}, not {key + equals + '...'!r}.")
            if option.kind == "tables":
                table.setdefault(owner, {})[inner] = text
            else:
                table[key.strip()] = text
        value = table
    return _checked(flag, option, value, base)


def _from_file(key: str, value: Any, base: Path) -> Any:
    if key not in _BY_KEY:
        raise unknown("key", key, _BY_KEY)
    option = _BY_KEY[key]
    if option.kind == "list" and isinstance(value, str):
        value = [value]
    if key == "gpus" and isinstance(value, list | int):
        value = ",".join(map(str, value if isinstance(value, list) else [value]))
    return _checked(key, option, value, base)


def _checked(what: str, option: Option, value: Any, base: Path) -> Any:
    match option.kind:
        case "text" | "path":
            valid, wanted = isinstance(value, str) and bool(value), "text"
        case "count":
            valid, wanted = type(value) is int and value > 0, "a whole number above 0"
        case "integer":
            valid, wanted = type(value) is int, "a whole number"
        case "share":
            valid, wanted = type(value) is float and 0 < value < 0.5, "above 0 and below 0.5"
        case "switch":
            valid, wanted = isinstance(value, bool), "true or false"
        case "list":
            valid = isinstance(value, list) and all(isinstance(each, str) for each in value)
            wanted = "a list of strings"
        case "table":
            valid, wanted = isinstance(value, dict), "a table"
        case "tables":
            valid = isinstance(value, dict) and all(isinstance(v, dict) for v in value.values())
            wanted = "a table for each benchmark, as in set.mmlu = { shots = 0 }"
    if option.key == "inconclusive":
        valid, wanted = value in ("pass", "fail"), "pass or fail"
    if not valid:
        raise UsageError(f"{what} must be {wanted}, not {value!r}.")
    return base / Path(value).expanduser() if option.kind == "path" else value
