"""Seeded samples of items."""

from collections import defaultdict
from collections.abc import Iterable

from pytest_edueval.core.hashing import draw
from pytest_edueval.core.records import Key


def sample_items(keys: Iterable[Key], limit: int, seed: int) -> set[Key]:
    """At most `limit` items of each benchmark, with all their samples, spread over its tasks.

    Tasks are laid end to end and crossed by an evenly spaced comb with a random start. So each
    gets its share, rounded up or down, and every item is equally likely to be drawn.
    """
    keys = list(keys)
    benchmarks: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key in keys:
        benchmarks[key.benchmark][key.task].add(key.id)
    chosen: set[tuple[str, str]] = set()
    for name, tasks in benchmarks.items():
        total = sum(map(len, tasks.values()))
        position = draw(seed, name) % total
        for task in sorted(tasks):
            share, position = divmod(position + min(limit, total) * len(tasks[task]), total)
            ranked = sorted((draw(seed, name, id_), id_) for id_ in tasks[task])
            chosen.update((name, id_) for _, id_ in ranked[:share])
    return {key for key in keys if (key.benchmark, key.id) in chosen}
