"""Metrics that are a function of counts summed over items: F1, MCC, BLEU, chrF and TER."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pytest_edueval.core.hashing import draw


class Counted(ABC):
    """One such aggregate. `COUNTED` holds one of each.

    `stats_of` is called as a test records a value, and its result is saved. To score a scope, the
    rows of `table` are summed, and the sums go to `score`.
    """

    expects: str
    """What a test must record, in words."""
    width: int
    """How many numbers an item's stats have."""

    @abstractmethod
    def stats_of(self, target: Any, prediction: Any) -> list[float]:
        """A few numbers, and no text. Raises `TypeError` or `ValueError` if the pair is unfit."""

    def table(self, stats: Sequence[Sequence[float]]) -> Sequence[Sequence[float]]:
        """A row of counts for each of these stats."""
        return stats

    @abstractmethod
    def score(self, sums: Sequence[float]) -> float:
        """The metric, from the sum of some rows."""

    def item_score(self, stats: Sequence[float]) -> float | None:
        """The metric of one item alone, where that means something."""
        return None


class _F1(Counted):
    """Its stats are the true positives, and the mistakes. With neither it is 0."""

    expects = "a pair of the right label and the predicted one, each 0 or 1"
    width = 2

    def stats_of(self, target: Any, prediction: Any) -> list[float]:
        if target not in (0, 1) or prediction not in (0, 1):
            raise ValueError
        return [int(target == prediction == 1), int(target != prediction)]

    def score(self, sums: Sequence[float]) -> float:
        hits, mistakes = sums
        return 2 * hits / (2 * hits + mistakes) if hits else 0.0


class _Matthews(Counted):
    """Gorodkin's form, for any number of classes. Its stats are a number for each label."""

    expects = "a pair of the right label and the predicted one"
    width = 2

    def stats_of(self, target: Any, prediction: Any) -> list[float]:
        labels = (target, prediction)
        return [draw(each) >> 23 if isinstance(each, str) else int(each) for each in labels]

    def table(self, stats: Sequence[Sequence[float]]) -> Sequence[Sequence[float]]:
        classes = sorted({label for labels in stats for label in labels})
        return [
            [
                target == prediction,
                *(own == each for each in classes for own in (target, prediction)),
            ]
            for target, prediction in stats
        ]

    def score(self, sums: Sequence[float]) -> float:
        agreed, targets, predictions = sums[0], sums[1::2], sums[2::2]
        n = sum(targets)
        covariance = agreed * n - sum(t * p for t, p in zip(targets, predictions, strict=True))
        variances = (n**2 - sum(t**2 for t in targets)) * (n**2 - sum(p**2 for p in predictions))
        return covariance / math.sqrt(variances) if variances > 0 else 0.0


class _Sacrebleu(Counted):
    """A corpus score of sacreBLEU, from the statistics that its own bootstrap sums."""

    expects = "a pair of the reference text, or a list of them, and the model's text"

    def __init__(self, class_name: str, width: int, **options: int) -> None:
        self.width = width
        self._class_name = class_name
        self._options = options

    @cached_property
    def _metric(self) -> Any:
        from sacrebleu import metrics  # slow to import

        return getattr(metrics, self._class_name)(**self._options)

    def stats_of(self, target: Any, prediction: Any) -> list[float]:
        references = [target] if isinstance(target, str) else list(target)
        if not references or not all(isinstance(text, str) for text in [prediction, *references]):
            raise TypeError
        streams = [[reference] for reference in references]
        return list(self._metric._extract_corpus_statistics([prediction], streams)[0])

    def score(self, sums: Sequence[float]) -> float:
        return float(self._metric._compute_score_from_stats(list(sums)).score)

    def item_score(self, stats: Sequence[float]) -> float:
        return self.score(stats)


COUNTED: dict[str, Counted] = {
    "f1": _F1(),
    "mcc": _Matthews(),
    "bleu": _Sacrebleu("BLEU", 10),
    "chrf": _Sacrebleu("CHRF", 18),
    "chrf++": _Sacrebleu("CHRF", 24, word_order=2),
    "ter": _Sacrebleu("TER", 2),
}
