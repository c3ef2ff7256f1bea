"""Random choices that depend on their key alone: not on the process, or on other items."""

from collections.abc import Sequence
from typing import TypeVar

from pytest_edueval.core.hashing import draw

T = TypeVar("T")
Key = tuple[str | int, ...]


def sample(pool: Sequence[T], count: int, key: Key) -> list[T]:
    """Without replacement, by Fisher and Yates. A larger count only adds to the end."""
    pool, count = list(pool), min(count, len(pool))
    for at in range(count):
        other = at + draw(*key, at) % (len(pool) - at)
        pool[at], pool[other] = pool[other], pool[at]
    return pool[:count]


def shuffled(pool: Sequence[T], key: Key) -> list[T]:
    return sample(pool, len(pool), key)


def one_of(pool: Sequence[T], key: Key) -> T:
    return pool[draw(*key) % len(pool)]
