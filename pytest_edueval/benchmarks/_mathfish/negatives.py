"""The standards from which each strategy draws a problem's negatives."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, get_args

from pytest_edueval.benchmarks._mathfish.standards import Tree, category_of, grade_of

Strategy = Literal[
    "same-domain-same-grade",
    "same-domain-different-grade",
    "different-domain-same-grade",
    "different-domain-different-grade",
    "neighbors",
]
STRATEGIES: tuple[str, ...] = get_args(Strategy)

# A high-school category and the earlier one that it continues. As published, EE stands alone.
_SAME_DOMAIN = {"N": "NS", "A": "OA", "S": "SP"}


def negative_pool(tree: Tree, positives: Sequence[str], strategy: str) -> list[str]:
    if strategy == "neighbors":
        pool = sorted({other for each in positives for other in tree.neighbours[each]})
    else:
        domains, grades = frozenset(map(_domain, positives)), frozenset(map(grade_of, positives))
        pool = _by_domain_and_grade(tree, domains, grades, strategy)
    return [standard for standard in pool if standard not in positives]


@lru_cache(maxsize=4096)
def _by_domain_and_grade(
    tree: Tree, domains: frozenset[str], grades: frozenset[str], strategy: str
) -> list[str]:
    wanted = strategy.startswith("same-domain"), strategy.endswith("same-grade")
    return [s for s in tree.standards if (_domain(s) in domains, grade_of(s) in grades) == wanted]


def _domain(standard: str) -> str:
    category = category_of(standard)
    return _SAME_DOMAIN.get(category, category)
