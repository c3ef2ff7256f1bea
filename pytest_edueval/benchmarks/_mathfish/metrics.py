"""MathFish's metrics, and what one item adds to each. Accuracy is the suite's assertion."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from pytest_edueval.benchmarks._mathfish.standards import Tree, grade_of
from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.scoring.letter_sets import position_of

Scores = dict[str, float]
Asked = Sequence[Mapping[str, Any]]
"""The details of each question of an attempt."""

_Detail = partial(Metric, detail=True)
_REPLIES = (
    _Detail("ok_format", weight="questions"),
    _Detail("first_ok_format", weight="questions"),
    _Detail("truncated", better="lower"),
)
_OVERLAP = (
    Metric("weak_acc"),
    _Detail("weak_label_subset_pred", better="lower", optional=True),
    _Detail("weak_pred_subset_label", better="lower", optional=True),
)
_PREDICTED = Metric("predicted_size", high=None, better="lower")

VERIFICATION = (ACCURACY, _Detail("f1", weight="f1_weight"), *_REPLIES)
TAGGING = (
    ACCURACY,
    *_OVERLAP,
    _Detail("option_acc", optional=True),
    _Detail("f1", optional=True),
    _Detail("precision_none", optional=True),
    _Detail("recall_none", optional=True),
    *_REPLIES,
)
TRAVERSAL = (
    ACCURACY,
    *_OVERLAP,
    _PREDICTED,
    _Detail("gold_size", high=None),
    _Detail("same_group", optional=True, weight=_PREDICTED.name),
    _Detail("same_grade", optional=True, weight=_PREDICTED.name),
    _Detail("graph_distance", high=None, better="lower", optional=True, weight="reachable"),
    _Detail("unreachable", better="lower", optional=True, weight=_PREDICTED.name),
    _Detail("dead_end_cluster", optional=True, weight="cluster_dead_ends"),
    _Detail("dead_end_standard", optional=True, weight="standard_dead_ends"),
    *_REPLIES,
)
UNLABELLED = (_PREDICTED, *_REPLIES)


def reply_scores(asked: Asked) -> Scores:
    parsed = [each["answer"] is not None for each in asked]
    at_once = [ok and each["calls"] == 1 for ok, each in zip(parsed, asked, strict=True)]
    return {
        "ok_format": fmean(parsed),
        "first_ok_format": fmean(at_once),
        "truncated": float(any(each["characters_cut"] for each in asked)),
        **({"questions": len(asked)} if len(asked) > 1 else {}),
    }


def yes_no_scores(gold: str, answer: str | None) -> Scores:
    # Micro F1 is 2 TP / (2 TP + FP + FN). A wrong answer is an FP and an FN; no answer, an FN.
    return {"f1": float(answer == gold), "f1_weight": 1 if answer is None else 2}


def overlap_scores(gold: Collection[str], answer: Collection[str] | None) -> Scores:
    right, picked = set(gold), set(answer or ())
    if not right & picked:
        return {"weak_acc": 0.0}
    return {
        "weak_acc": 1.0,
        "weak_label_subset_pred": float(right < picked),
        "weak_pred_subset_label": float(picked < right),
    }


def pick_scores(gold: Collection[str], answer: Collection[str] | None, options: int) -> Scores:
    """A malformed reply is not a prediction of none."""
    right, picked = set(gold), set(answer or ())
    scores = overlap_scores(gold, answer)
    if answer is not None:
        mistakes = sum(position_of(letter) < options for letter in right ^ picked)
        scores["option_acc"] = 1 - mistakes / options
        scores["f1"] = 2 * len(right & picked) / (len(right) + len(picked) or 1)
        if not picked:
            scores["precision_none"] = float(not right)
    if not right:
        scores["recall_none"] = float(answer is not None and not picked)
    return scores


def nearness_scores(tree: Tree, gold: Sequence[str], predicted: Sequence[str]) -> Scores:
    """Shares of one problem's predicted standards. Their weights pool them over problems."""
    if not predicted:
        return {}
    groups, grades = set(map(tree.group_of, gold)), set(map(grade_of, gold))
    reach = tree.distances_from(gold)
    distances = [reach[standard] for standard in predicted if standard in reach]
    return {
        "same_group": fmean(tree.group_of(standard) in groups for standard in predicted),
        "same_grade": fmean(grade_of(standard) in grades for standard in predicted),
        "unreachable": 1 - len(distances) / len(predicted),
        **({"graph_distance": fmean(distances), "reachable": len(distances)} if distances else {}),
    }


def dead_end_scores(asked: Asked) -> Scores:
    """Of the questions that have no right option, the share that were answered none."""
    scores: Scores = {}
    for level in ("cluster", "standard"):
        stopped = [
            each["answer"] is not None and not each["answer"]
            for each in asked
            if each["task"]["dataset"].endswith(level)
            and not each["task"]["messages"][-1]["correct_option_index"]
        ]
        if stopped:
            scores |= {f"dead_end_{level}": fmean(stopped), f"{level}_dead_ends": len(stopped)}
    return scores
