"""From the command line and the configuration file to `Options`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.given import Given
from pytest_edueval.running.config_file import find_project, read_config
from pytest_edueval.running.options import OPTIONS, Option, Options

# Keys of the file that give way to these options on the command line.
_OPPOSITES = {
    "no_cache": {"cache"},
    "no_gates": {"gates", "require_complete"},
    "rerun": {"gates", "require_complete"},
    "tasks": {"text"},
    "text": {"tasks"},
}
# For these, the command line adds to the file. For other keys, it replaces the file's value.
_ADDING = ("gates", "files", "set", "baseline_allow")


def load_options(
    command: Mapping[str, Any],
    here: Path,
    config: str | None = None,
    *,
    prefix: str = "--edueval-",
    only: Collection[str] | None = None,
) -> Options:
    """Check and merge what a user said. Raises `UsageError`.

    Args:
        command: The command line's values by key, as argparse gives them. None is not given.
        here: The working directory. The file is looked for from there upward, and never through
            pytest's rootdir, which moves with the paths on the command line.
        config: The configuration file, if the command line names one.
        prefix: How the command's flags start, for error messages.
        only: Read only these keys of the file.
    """
    typed = _typed(command, here, prefix)
    path: Path | None = None
    table: dict[str, Any] = {}
    if config:
        path = here / Path(config).expanduser()
        table = read_config(path)
    elif found := find_project(here):
        path, table = found
    if only is not None:
        table = {key: value for key, value in table.items() if key in only}
    root = path.parent if path else here
    try:
        configured = {key: _from_file(key, value, root) for key, value in table.items()}
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    values = _merged(configured, typed)
    return Options(
        root=root, config_file=path, config_named=bool(config), typed=frozenset(typed), **values
    )


def command_options(command: Mapping[str, Any], here: Path) -> Options:
    """The options of an `edueval` command that reads no configuration file."""
    typed = _typed(command, here, "--")
    return Options(root=here, typed=frozenset(typed), **typed)


def check_options(options: Options) -> None:
    """Refuse options that make sense only together, or not together."""
    typed = options.typed
    for key in ("strategy", "bank", "precision"):
        if key in typed and not options.adaptive:
            raise UsageError(f"--edueval-{key} has no effect without --edueval-adaptive.")
    if options.html and options.html.is_dir():
        raise UsageError(f"--edueval-html names a file to write, and {options.html} is a folder.")
    if "risk" in typed and not (options.adaptive or options.early_stop):
        raise UsageError("--edueval-risk has no effect without --edueval-early-stop.")
    if "early_stop" in typed and not options.active_gates:
        raise UsageError("--edueval-early-stop needs a gate to settle.")
    if "baseline_allow" in typed and not (options.baseline or options.shard):
        raise UsageError("--edueval-baseline-allow has no effect without --edueval-baseline.")
    if options.shard and (options.adaptive or "early_stop" in typed):
        raise UsageError("a shard sees a part of the answers, so it cannot stop early or adapt.")
    if "require_complete" in typed:
        _check_gates_to_complete(options)
    if "gates" in typed and "rerun" in typed:
        raise UsageError("--edueval-rerun runs a biased sample, so it can judge no --edueval-gate.")
    if options.adaptive and options.rerun:
        raise UsageError("--edueval-rerun runs a biased sample, so it cannot be adaptive.")


def _check_gates_to_complete(options: Options) -> None:
    for key in ("no_gates", "rerun"):
        if key in options.typed:
            flag = f"--edueval-{OPTIONS[key].flag}"
            raise UsageError(f"--edueval-require-complete needs gates, and {flag} drops them.")
    if not options.gates and not options.shard:
        file = options.config_file
        why = f"{file} has none" if file else "no [tool.edueval] was found"
        raise UsageError(f"--edueval-require-complete needs a gate, but {why}.")


def _typed(command: Mapping[str, Any], here: Path, prefix: str) -> dict[str, Any]:
    return {
        key: _from_command(prefix + OPTIONS[key].flag, OPTIONS[key], value, here)
        for key, value in command.items()
        if value is not None
    }


def _merged(configured: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    kept = {
        key: value
        for key, value in configured.items()
        if not typed.keys() & _OPPOSITES.get(key, set())
    }
    values = {**kept, **typed}
    for key in _ADDING:
        values[key] = (*kept.get(key, ()), *typed.get(key, ()))
    for role in ("model", "judge"):
        key = f"{role}_args"
        inherited = kept.get(key, {}) if _same_kind(kept.get(role), typed.get(role)) else {}
        values[key] = {**inherited, **typed.get(key, {})}
    return values


def _same_kind(configured: Given | None, typed: Given | None) -> bool:
    """The file's engine settings are for the file's kind of engine."""
    if configured is None or typed is None:
        return True
    from pytest_edueval.engines.specs import split_spec

    return (
        split_spec(configured.value, configured.base)[0] == split_spec(typed.value, typed.base)[0]
    )


def _from_command(flag: str, option: Option, value: Any, base: Path) -> Any:
    if option.kind == "spec":
        value = value[-1]  # of several, the last counts
    elif option.kind in ("count", "integer") and value.strip().removeprefix("-").isdecimal():
        value = int(value)
    elif option.kind == "share":
        with suppress(ValueError):
            value = float(value)
    elif option.kind in ("table", "tables"):
        value = _table_of(flag, option, value)
    _check(flag, option, value)
    return _located(option, value, base, typed=True)


def _table_of(flag: str, option: Option, pairs: list[str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        owner, _, inner = key.strip().rpartition(".")
        if not (equals and inner) or (option.kind == "tables" and not owner):
            raise UsageError(f"{flag} takes {option.metavar}, not {key + equals + '...'!r}.")
        if option.kind == "tables":
            table.setdefault(owner, {})[inner] = text
        else:
            table[key.strip()] = text
    return table


def _from_file(key: str, value: Any, base: Path) -> Any:
    if key not in OPTIONS:
        raise unknown("key", key, OPTIONS)
    option = OPTIONS[key]
    if option.kind == "list" and isinstance(value, str):
        value = [value]
    if key == "gpus" and isinstance(value, list | int):
        value = ",".join(map(str, value if isinstance(value, list) else [value]))
    _check(key, option, value)
    return _located(option, value, base, typed=False)


def _check(what: str, option: Option, value: Any) -> None:
    match option.kind:
        case "text" if "|" in option.metavar:
            choices = option.metavar.split("|")
            valid, wanted = value in choices, " or ".join(choices)
        case "text" | "spec" | "path":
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
    if not valid:
        raise UsageError(f"{what} must be {wanted}, not {value!r}.")


def _located(option: Option, value: Any, base: Path, *, typed: bool) -> Any:
    """A checked value, with the folder that any relative path in it starts from."""

    def table(values: Mapping[str, Any]) -> dict[str, Given]:
        return {key: Given(each, base, typed) for key, each in values.items()}

    match option.kind:
        case "path":
            return base / Path(value).expanduser()
        case "spec":
            return Given(value, base, typed)
        case "list":
            return tuple(Given(each, base, typed) for each in value)
        case "table":
            return table(value)
        case "tables":
            return ({name: table(values) for name, values in value.items()},)
    return value
