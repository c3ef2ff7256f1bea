"""The tree of standards, the groups of its domains, and the graph of its connections."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from pytest_edueval.benchmarks._mathfish.records import checked
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.tables import read_json_lines
from pytest_edueval.data.text import read_text

GRADES = ("K", *"12345678", "HS")
MODELING = "M"
_PARENT_LEVEL = {"Sub-standard": "Standard", "Standard": "Cluster", "Cluster": "Domain"}


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    description: str
    level: Literal["Grade", "HS Category", "Domain", "Cluster", "Standard", "Sub-standard"]
    parent: str = ""
    modeling: bool = False
    # Above clusters, the published file has an empty list here.
    connections: Annotated[dict[str, list[str]], BeforeValidator(lambda c: c or {})] = field(
        default_factory=dict
    )


@dataclass(frozen=True, slots=True)
class Group:
    domain_cats: tuple[str, ...]
    description: str


def grade_of(id_: str) -> str:
    return "HS" if "-" in id_ else id_.split(".")[0]


def category_of(id_: str) -> str:
    """`7.RP.A.2` is in RP. `S-MD.B.5` is in S, not MD."""
    return id_.split("-")[0] if "-" in id_ else id_.partition(".")[2].partition(".")[0]


class Tree:
    """Whatever it lists is sorted by id, so no result depends on the order of a file."""

    def __init__(self, nodes: Iterable[Node], groups: Mapping[str, Group]) -> None:
        self.nodes = {node.id: node for node in sorted(nodes, key=lambda node: node.id)}
        self.groups = dict(sorted(groups.items()))
        self.standards = self._at("Standard")
        self._group_names = {c: name for name, g in self.groups.items() for c in g.domain_cats}
        self._children: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes.values():
            self._children[node.parent].append(node.id)

    def __repr__(self) -> str:
        """An item's fingerprint takes the tree in through this."""
        return f"Tree({self._fingerprint})"

    def normalise(self, id_: str) -> str | None:
        """The id as the tree spells it, or None if it is unknown or ambiguous."""
        if id_ in self.nodes:
            return id_
        key = _bare(id_).removeprefix("CCSSMATHCONTENT").removeprefix("HS")
        found = self._spellings.get(key, ())
        return next(iter(found)) if len(found) == 1 else None

    def standards_of(self, id_: str) -> list[str]:
        """A sub-standard's parent, or all under a cluster or domain. A grade is too wide."""
        node = self.nodes[id_]
        if node.level in ("Domain", "Cluster"):
            return [each for child in self._children[id_] for each in self.standards_of(child)]
        return {"Standard": [id_], "Sub-standard": [node.parent]}.get(node.level, [])

    def cluster_of(self, standard: str) -> str:
        return self.nodes[standard].parent

    def group_of(self, id_: str) -> str:
        return self._group_names[category_of(id_)]

    def gold_groups(self, standards: Sequence[str]) -> set[str]:
        """Their groups, and Modeling too if one of them carries that flag."""
        groups = set(map(self.group_of, standards))
        if MODELING in self._group_names and any(self.nodes[s].modeling for s in standards):
            groups.add(self._group_names[MODELING])
        return groups

    @cached_property
    def by_description(self) -> dict[str, str]:
        return {self.nodes[standard].description: standard for standard in self.standards}

    @cached_property
    def cluster_options(self) -> dict[str, dict[str, tuple[str, ...]]]:
        """By group, the clusters that each description means. Grades share some descriptions."""
        options: dict[str, dict[str, tuple[str, ...]]] = {name: {} for name in self.groups}
        for cluster in self._at("Cluster"):
            own, text = options[self.group_of(cluster)], self.nodes[cluster].description
            own[text] = (*own.get(text, ()), cluster)
        return options

    @cached_property
    def neighbours(self) -> dict[str, set[str]]:
        """The standards one connection from each standard, in either direction."""
        near: dict[str, set[str]] = {standard: set() for standard in self.standards}
        for standard in self.standards:
            for others in self.nodes[standard].connections.values():
                for other in (near.keys() & others) - {standard}:
                    near[standard].add(other)
                    near[other].add(standard)
        return near

    def distances_from(self, standards: Iterable[str]) -> dict[str, int]:
        """The fewest connections from any of these to each standard that can be reached."""
        distances = dict.fromkeys(standards, 0)
        queue = list(distances)
        for standard in queue:
            for other in self.neighbours[standard]:
                if other not in distances:
                    distances[other] = distances[standard] + 1
                    queue.append(other)
        return distances

    def _at(self, level: str) -> tuple[str, ...]:
        return tuple(id_ for id_, node in self.nodes.items() if node.level == level)

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        spellings = defaultdict(set)
        for id_ in self.nodes:
            spellings[_bare(id_)].add(id_)
            spellings[_bare(re.sub(r"\.[A-Z](?=\.\d)", "", id_))].add(id_)  # no cluster letter
        return spellings

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.nodes, self.groups)


def _bare(id_: str) -> str:
    return re.sub(r"[\W_]", "", id_).upper()


def read_tree(standards: Path, domain_groups: Path) -> Tree:
    groups = _read_groups(domain_groups)
    categories = {category for group in groups.values() for category in group.domain_cats}
    nodes: dict[str, Node] = {}
    places = {}
    for number, record in read_json_lines(standards):
        node = checked(Node, record, where := f"{standards}, line {number}")
        if node.id in nodes:
            raise DataError(f"{where}: the id {node.id!r} appears twice.")
        nodes[node.id], places[node.id] = node, where
    for node in nodes.values():
        if (above := _PARENT_LEVEL.get(node.level)) is None:
            continue
        where = places[node.id]
        if node.parent not in nodes or nodes[node.parent].level != above:
            raise DataError(f"{where}: the parent of {node.id} must be a {above} in this file.")
        if grade_of(node.id) not in GRADES:
            raise DataError(f"{where}: {node.id!r} is not an id like 7.RP.A.2 or F-IF.C.7.")
        if category_of(node.id) not in categories:
            raise DataError(f"{where}: no group of {domain_groups} has the domain of {node.id}.")
    tree = Tree(nodes.values(), groups)
    if not tree.standards:
        raise DataError(f"{standards} has no node whose level is Standard.")
    return tree


def _read_groups(path: Path) -> dict[str, Group]:
    try:
        groups = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not JSON ({error}).") from None
    return checked(dict[str, Group], groups, str(path))
