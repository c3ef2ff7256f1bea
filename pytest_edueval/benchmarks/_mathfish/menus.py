"""The options at each step down the tree, and which of them are right."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pytest_edueval.benchmarks._mathfish.draws import Key, sample, shuffled
from pytest_edueval.benchmarks._mathfish.standards import Tree

Level = Literal["domain", "cluster", "standard"]
LEVELS: tuple[Level, ...] = get_args(Level)


@dataclass(frozen=True, slots=True)
class Menu:
    level: Level
    options: tuple[str, ...]
    meanings: tuple[tuple[str, ...], ...]
    """The groups, clusters or standards that each option stands for."""
    gold: tuple[int, ...]

    def meant_by(self, picks: Iterable[int]) -> set[str]:
        """A pick beyond the options means nothing."""
        return {each for at in picks if at < len(self.options) for each in self.meanings[at]}


def menu_at(tree: Tree, level: Level, branch: str, positives: Sequence[str], key: Key) -> Menu:
    """All the groups, the clusters of the group `branch`, or the standards of that cluster."""
    key = (*key, level, branch)
    if level == "domain":
        groups = {f"{name}: {group.description}": (name,) for name, group in tree.groups.items()}
        return _menu(level, groups, tree.gold_groups(positives), key)
    if level == "cluster":
        return _menu(level, tree.cluster_options[branch], set(map(tree.cluster_of, positives)), key)
    return _menu(level, _described(tree, tree.standards_of(branch)), positives, key)


def gold_branches(tree: Tree, level: Level, positives: Sequence[str]) -> list[str]:
    """The branches that are asked about along the right path. Modeling has none below it."""
    if level == "domain":
        return [""]
    return sorted(set(map(tree.group_of if level == "cluster" else tree.cluster_of, positives)))


def random_menu(tree: Tree, positives: Sequence[str], size: int, key: Key) -> Menu:
    """The positives, or as many as fit, among others from anywhere in the tree."""
    shown = sample(positives, size, (*key, "positives"))
    others = [standard for standard in tree.standards if standard not in positives]
    shown += sample(others, size - len(shown), (*key, "others"))
    return _menu("standard", _described(tree, shown), positives, key)


def _described(tree: Tree, standards: Iterable[str]) -> dict[str, tuple[str, ...]]:
    meanings: dict[str, tuple[str, ...]] = {}
    for standard in standards:
        text = tree.nodes[standard].description
        meanings[text] = (*meanings.get(text, ()), standard)
    return meanings


def _menu(
    level: Level, meanings: Mapping[str, tuple[str, ...]], right: Collection[str], key: Key
) -> Menu:
    options = tuple(shuffled(list(meanings), key))
    meant = tuple(meanings[option] for option in options)
    gold = tuple(at for at, ids in enumerate(meant) if any(id_ in right for id_ in ids))
    return Menu(level, options, meant, gold)
