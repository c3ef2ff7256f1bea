"""What makes two runs of a task comparable, in terms that lm-eval's own logs can give too."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_edueval.benchmarks._harness.definitions import Config
from pytest_edueval.benchmarks._harness.generation import (
    SETTINGS,
    generates,
    generation_kwargs,
    sampling_of,
)
from pytest_edueval.core.hashing import fingerprint, plain


def shots_of(config: Config, shots: int | None) -> int:
    """How many examples a task gets. As in lm-eval, its own `num_fewshot: 0` beats the user's."""
    own = config.get("num_fewshot")
    return int(own or 0) if own == 0 or shots is None else shots


def settings_in_effect(configs: Mapping[str, Config], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that depend on the tasks, as they take effect.

    So a run that spells out a task's default is comparable with one that does not.
    """
    shots = {name: shots_of(config, given.get("shots")) for name, config in configs.items()}
    sampling = {
        name: sampling_of(generation_kwargs(config), given)
        for name, config in configs.items()
        if generates(config)
    }
    has_examples, chat = any(shots.values()), bool(given.get("chat"))
    return {
        "shots": _shared(shots),
        "chat": chat,
        "multiturn": given.get("multiturn") is not False if chat and has_examples else None,
        "same_examples": True if has_examples and given.get("same_examples") else None,
        **{key: _shared({name: each[key] for name, each in sampling.items()}) for key in SETTINGS},
    }


def documents_fingerprint(documents: Iterable[tuple[int, Any, Any]]) -> str:
    """Of each document's number, row and target."""
    return fingerprint(
        [
            (number, json.dumps(row, sort_keys=True, default=str), str(target))
            for number, row, target in documents
        ]
    )


def prompts_fingerprint(documents: Iterable[Iterable[Any]]) -> str:
    """Of the contexts and continuations of each document's requests."""
    return fingerprint([fingerprint(list(dict.fromkeys(filter(None, each)))) for each in documents])


def _shared(by_task: Mapping[str, Any]) -> Any:
    """The one value that all tasks have, or else each task's."""
    values = plain(list(by_task.values()))
    if any(value != values[0] for value in values):
        return plain(by_task)
    return values[0] if values else None
