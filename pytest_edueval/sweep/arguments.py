"""The arguments for pytest: those that a sweep takes over, and those that it passes on."""

from argparse import ArgumentError, ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.gpus import gpu_groups
from pytest_edueval.running.options import OPTIONS, Options

_REFUSED = {
    "model": "a sweep names each model itself. Put the checkpoints before the --",
    "name": "a sweep names each run after its checkpoint",
    "step": "a sweep takes each step from its checkpoint's name",
    "shard": "a sweep ranks whole runs. Give it several GPUs with --edueval-gpus instead",
}
_TAKEN_OVER = ("out", "html", "gpus", "gpus_per_worker", "cache", "no_cache")
_XDIST_FLAGS = ("-n", "--numprocesses", "--tx")


@dataclass(frozen=True)
class SweepArguments:
    """What the user wrote after the `--`, with the project's configuration."""

    passed_on: tuple[str, ...]
    """For every checkpoint's pytest."""
    options: Options
    """Only the keys that a sweep takes over are set."""
    gpu_groups: tuple[tuple[str, ...], ...]
    """One checkpoint at a time runs on each. An empty group is whatever the machine has."""
    junit: Path | None = None
    """Each checkpoint writes its JUnit XML beside this path."""


def read_arguments(arguments: Sequence[str], here: Path) -> SweepArguments:
    """Raises `UsageError` for an option that cannot mean the same for every checkpoint."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--edueval-config", dest="config")
    parser.add_argument("--junitxml", "--junit-xml", dest="junit", type=Path)
    for key in (*_REFUSED, *_TAKEN_OVER):
        action = "store_true" if OPTIONS[key].kind == "switch" else "store"
        parser.add_argument(f"--edueval-{OPTIONS[key].flag}", dest=key, action=action, default=None)
    try:
        known, passed_on = parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise UsageError(f"{error}.") from None
    for key, reason in _REFUSED.items():
        if getattr(known, key) is not None:
            raise UsageError(f"leave out --edueval-{key}: {reason}.")
    typed = {key: getattr(known, key) for key in _TAKEN_OVER}
    options = load_options(typed, here, known.config, only=_TAKEN_OVER)
    groups = [tuple(group) for group in gpu_groups(options.gpus, options.gpus_per_worker)]
    if any(word.startswith(_XDIST_FLAGS) for word in passed_on):
        # The workers of one checkpoint share all the GPUs.
        groups = [tuple(gpu for group in groups for gpu in group)]
    if known.config:
        passed_on.append(f"--edueval-config={known.config}")
    if options.gpus_per_worker:
        passed_on.append(f"--edueval-gpus-per-worker={options.gpus_per_worker}")
    return SweepArguments(tuple(passed_on), options, tuple(groups) or ((),), known.junit)
