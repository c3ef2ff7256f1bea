"""Ordering sequences so that those which start alike come together."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise, zip_longest
from typing import TypeVar

from pytest_edueval.engines.tokens import Ids, common_length

J = TypeVar("J")


def by_prefix(jobs: Sequence[J], tokens: Callable[[J], Ids]) -> list[J]:
    """A walk of the jobs' prefix tree. Tests wait in order, so the earliest branch goes first."""
    sequences = list(map(tokens, jobs))
    order = sorted(range(len(jobs)), key=sequences.__getitem__)
    # The open subtrees, from the root down: each one's depth, and the walks of its branches.
    stack: list[tuple[int, list[list[int]]]] = [(0, [])]
    for job, following in zip_longest(order, order[1:]):
        depth = 0 if following is None else common_length(sequences[job], sequences[following])
        walk = [job]
        while stack[-1][0] > depth:
            walk = list(chain(*sorted([*stack.pop()[1], walk], key=min)))
        if stack[-1][0] < depth:
            stack.append((depth, []))
        stack[-1][1].append(walk)
    return [jobs[job] for job in chain(*sorted(stack[0][1], key=min))]


def plan_forks(sequences: Sequence[Ids], pass_cost: int) -> list[tuple[int, ...]]:
    """For each sequence, the lengths of its prefixes that are worth a pass of their own.

    A prefix is worth one if computing it once saves more tokens than `pass_cost`.
    """
    order = sorted(range(len(sequences)), key=sequences.__getitem__)
    shared = [common_length(sequences[left], sequences[right]) for left, right in pairwise(order)]
    forks: list[tuple[int, ...]] = [()] * len(sequences)
    # Each subtree is a run of `order`, with the forks above it.
    subtrees: list[tuple[int, int, tuple[int, ...]]] = [(0, len(order), ())] if order else []
    while subtrees:
        start, end, above = subtrees.pop()
        if end - start == 1:
            forks[order[start]] = above
            continue
        depth = min(shared[start : end - 1])
        if (depth - max(above, default=0)) * (end - start - 1) > pass_cost:
            above = (*above, depth)
        cuts = [at + 1 for at in range(start, end - 1) if shared[at] == depth]
        subtrees += [(*run, above) for run in zip([start, *cuts], [*cuts, end], strict=True)]
    return forks
