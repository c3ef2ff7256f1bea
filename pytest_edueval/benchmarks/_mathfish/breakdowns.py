"""The values under which an item counts in each breakdown."""

import re
from collections.abc import Sequence

from pytest_edueval.benchmarks._mathfish.problems import Problem
from pytest_edueval.benchmarks._mathfish.standards import GRADES, category_of, grade_of

Facets = dict[str, str | tuple[str, ...]]

COMMON = ("source", "grade", "domain", "has_image", "has_table", "exemplars")


def common_facets(problem: Problem, shot_info: Sequence[tuple[str, str]]) -> Facets:
    """A problem is left out of a breakdown for which its file says nothing."""
    yes_no = {True: "yes", False: "no", None: ""}
    facets: Facets = {
        "source": slug(problem.source),
        "grade": tuple(sorted(set(map(grade_of, problem.positives)))),
        "domain": tuple(sorted(set(map(category_of, problem.positives)))),
        "has_image": yes_no[problem.has_image],
        "has_table": yes_no[problem.has_table],
        "exemplars": "-".join(grade.partition("_")[0] for _, grade in shot_info),
    }
    return {name: value for name, value in facets.items() if value}


def grade_pair(negative: str, positives: Sequence[str]) -> str:
    """The negative's grade, and then the highest grade among the positives."""
    return f"{grade_of(negative)}-{max(map(grade_of, positives), key=GRADES.index)}"


def slug(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower()))
