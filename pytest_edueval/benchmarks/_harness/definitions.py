"""What a name or a task file stands for: its tasks and groups, read without their data.

lm-eval's own factory expands groups and tags. It is stopped short of making each task, since
that downloads the task's data.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pytest_edueval.benchmarks._harness.code_eval import stand_in_for_evaluate
from pytest_edueval.benchmarks._harness.index import (
    installed_index,
    original_name,
    quietly,
    tasks_folder,
)
from pytest_edueval.benchmarks._harness.names import scope_name
from pytest_edueval.core.errors import EduevalError, UsageError, explain, unknown
from pytest_edueval.data.paths import missing_path

Config = Mapping[str, Any]
"""A task's settings, under lm-eval's keys. A function may be given by its path."""


@dataclass(frozen=True)
class Member:
    """One task, not yet made."""

    task_name: str
    """As lm-eval has it. Its groups read this attribute."""
    config: Config
    entry: Any = field(repr=False)
    """Its place in lm-eval's index. A task that is known from a log has none."""
    overrides: Config | None = None
    """What its group sets for it."""

    @property
    def name(self) -> str:
        return scope_name(self.task_name)


@dataclass(frozen=True)
class GroupScore:
    """One line of a group's `aggregate_metric_list`."""

    key: str
    filters: tuple[str, ...] | None
    """None is every filter that its tasks have."""
    by_size: bool


@dataclass(frozen=True)
class Group:
    """A group, with the tasks of the groups within it."""

    name: str
    tasks: tuple[str, ...]
    scores: tuple[GroupScore, ...] = ()


@dataclass(frozen=True)
class Definition:
    """A task, a tag or a group. A group is the first of its own `groups`."""

    name: str
    members: Mapping[str, Member]
    groups: tuple[Group, ...] = ()


def is_task_file(source: str) -> bool:
    """Whether this is meant as a path, and not as a name."""
    return source.lower().endswith((".yaml", ".yml"))


def name_in(path: Path) -> str:
    """The name of the task or group in a user's file."""
    return scope_name(_entry_of(path).name)


def define(source: str | Path) -> Definition:
    """Expand one of lm-eval's names, or a user's file. Raises `UsageError` if it is neither."""
    if isinstance(source, Path):
        entry = _entry_of(source)
        registry = _Registry(_neighbours(source) if entry.kind.name == "GROUP" else {})
    else:
        name = original_name(source)
        if name is None:
            raise unknown("lm-eval task", source, installed_index())
        registry = _Registry({})
        entry = registry[name]
    try:
        built = _expand(entry, registry)
    except EduevalError:
        raise
    except Exception as error:
        raise UsageError(f"lm-eval cannot read {source}: {explain(error)}") from None
    members = {member.name: member for member in _members(built)}
    if not members:
        raise UsageError(f"{source} has no tasks.")
    return Definition(scope_name(entry.name), members, tuple(_groups(built)))


class _Registry:
    """lm-eval's index as its factory reads it, with a user's own entries in front."""

    def __init__(self, own: dict[str, Any]) -> None:
        self._own = own

    def __contains__(self, name: str) -> bool:
        return name in self._own or name in installed_index()

    def __getitem__(self, name: str) -> Any:
        from lm_eval.tasks._index import Entry, Kind

        if name in self._own:
            return self._own[name]
        listing = installed_index()[name]
        path = tasks_folder() / listing.file if listing.file else None
        return Entry(name, Kind[listing.kind.upper()], path, tags=set(listing.tags))

    def __setitem__(self, name: str, entry: Any) -> None:
        self._own[name] = entry


def _expand(entry: Any, registry: _Registry) -> Any:
    """A `Member`, a list of them for a tag, or lm-eval's `Group` of them."""
    from lm_eval.tasks import _factory
    from lm_eval.tasks._index import Entry, Kind
    from lm_eval.tasks._yaml_loader import load_yaml

    def from_file(entry: Any, overrides: Config | None) -> Member:
        config = {**load_yaml(entry.yaml_path, resolve_func=False), **(overrides or {})}
        return Member(config["task"], config, entry, overrides)

    def inline(config: dict[str, Any]) -> Member:
        name = config["task"]
        if not (config.get("dataset_path") or config.get("custom_dataset")):
            group, _, member = name.rpartition("::")
            raise unknown(f"member of {group}", member, installed_index())
        return Member(name, config, Entry(name, Kind.TASK, None, config))

    factory = _factory.TaskFactory()
    with (
        patch.object(factory, "_build_task", from_file),
        patch.object(_factory, "ConfigurableTask", inline),
        stand_in_for_evaluate(),
        quietly(),
    ):
        return factory.build(entry, registry=registry)


def _members(built: Any) -> Iterator[Member]:
    if isinstance(built, Member):
        yield built
        return
    for child in built:
        yield from _members(child)


def _groups(built: Any) -> Iterator[Group]:
    if isinstance(built, Member | list):
        return
    scores = (
        GroupScore(
            str(each.metric),
            None if each.filter_list is None else tuple(each.filter_list),
            bool(each.weight_by_size),
        )
        for each in built.aggregate_metric_list or ()
    )
    tasks = tuple(member.name for member in _members(built))
    yield Group(scope_name(built.name), tasks, tuple(scores))
    for child in built:
        yield from _groups(child)


def _entry_of(path: Path) -> Any:
    tasks_folder()  # says what to install, if need be
    if not path.is_file():
        raise UsageError(f"the task file {missing_path(path)}")
    entries: dict[str, Any] = {}
    try:
        _add_entry(path, entries)
    except Exception as error:  # YAML's errors, and those of a file that is no task
        raise UsageError(f"{path} is not a task file of lm-eval: {explain(error)}") from None
    entry = next(iter(entries.values()))
    if not isinstance(entry.name, str):
        raise UsageError(f"{path} needs a name, as in `task: my_task` or `group: my_group`.")
    return entry


def _neighbours(path: Path) -> dict[str, Any]:
    """The task files in and below a group's folder, as with lm-eval's `--include_path`."""
    entries: dict[str, Any] = {}
    for folder, folders, names in os.walk(path.parent):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(filter(is_task_file, names)):
            with suppress(Exception):  # any other YAML file may lie there too
                _add_entry(Path(folder, name), entries)
    return entries


def _add_entry(path: Path, entries: dict[str, Any]) -> None:
    from lm_eval.tasks._index import TaskIndex
    from lm_eval.tasks._yaml_loader import load_yaml

    with quietly():
        TaskIndex.process_cfg(load_yaml(path, resolve_func=False), path, entries)
