"""What a test gives to `record`, checked and turned into what is saved."""

import json
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_edueval.core.hashing import plain
from pytest_edueval.core.metrics import FROM_OUTCOMES, STANDARD, Metric
from pytest_edueval.results.counts import COUNTED
from pytest_edueval.results.lines import SectionLine
from pytest_edueval.results.means import TRANSFORMS

# In `results.json` a scope's counts stand beside its metrics.
_COUNTS_OF_A_SCOPE = ("n", "total", "errors", "skipped", "unfinished")
_SECTIONS = "sections"


@dataclass(frozen=True)
class Recorded:
    """What one recorded value adds to its item's `scores`, and to its `stats`."""

    scores: Mapping[str, float] = field(default_factory=dict)
    stats: Mapping[str, Any] = field(default_factory=dict)
    sections: Sequence[SectionLine] = ()


def check_recorded(name: str, value: Any, declared: Mapping[str, Metric]) -> Recorded:
    """Read `record(name=value)`, given the task's metrics. Raise `ValueError` if it is unfit.

    A mean has a score alone. Any other aggregate has stats, and also a score where it means
    something for one item, as a document's own perplexity does. A list under the name `sections`
    has a dictionary of such values for each part of a long item.
    """
    if name in FROM_OUTCOMES or name in _COUNTS_OF_A_SCOPE:
        raise ValueError(f"{name} follows from outcomes, and cannot be recorded")
    metric = declared.get(name) or STANDARD.get(name) or Metric(name, low=None, high=None)
    given = plain(value)
    if name == _SECTIONS and name not in declared and isinstance(given, list):
        return Recorded(sections=[_section(each, declared) for each in given])
    if not metric.uses_stats:
        return Recorded({name: _score(metric, given)})
    if metric.aggregate == "custom":
        return Recorded(stats={name: given})
    if metric.aggregate in TRANSFORMS:
        return _likelihood(metric, given)
    counted = COUNTED[metric.aggregate]
    try:
        pair = given if isinstance(given, list) else []
        stats = counted.stats_of(*pair)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be {counted.expects}, not {_short(given)}") from None
    own = counted.item_score(stats)
    return Recorded({} if own is None else {name: own}, {name: stats})


def fits(metric: Metric, stats: Any) -> bool:
    """Whether an item's saved stats are such as `check_recorded` makes for the metric."""
    if metric.aggregate == "custom" or not metric.uses_stats:
        return True
    width = COUNTED[metric.aggregate].width if metric.aggregate in COUNTED else 2
    return isinstance(stats, list) and len(stats) == width and all(map(_is_finite, stats))


def _section(values: Any, declared: Mapping[str, Metric]) -> SectionLine:
    if not isinstance(values, dict):
        raise ValueError(f"each of {_SECTIONS} must be a dictionary of scores: {_short(values)}")
    section: SectionLine = {"scores": {}, "stats": {}}
    for name, value in values.items():
        if name in declared and declared[name].aggregate not in TRANSFORMS:
            raise ValueError(f"{name} is no mean or likelihood, so a section cannot have it")
        recorded = check_recorded(name, value, declared)
        section["scores"].update(recorded.scores)
        section["stats"].update(recorded.stats)
    return section


def _score(metric: Metric, value: Any) -> float:
    if not _is_finite(value):
        raise ValueError(f"{metric.name} must be a finite number, not {_short(value)}")
    if not metric.admits(float(value)):
        raise ValueError(f"{metric.name} runs {metric.range_text}, and is {value!r}")
    return float(value)


def _likelihood(metric: Metric, value: Any) -> Recorded:
    pair = value if isinstance(value, list) else [value, 1]
    # Rounding can leave the log-likelihood of a certain text a little above 0.
    if len(pair) != 2 or not all(map(_is_finite, pair)) or pair[0] > 1e-3 or pair[1] < 0:
        raise ValueError(
            f"{metric.name} must be a finite log-likelihood, which is at most 0, and how many "
            f"tokens, words or bytes it covers, not {_short(value)}"
        )
    logprob, count = pair
    stats = {metric.name: [float(logprob), count]}
    if not count:
        return Recorded(stats=stats)
    return Recorded({metric.name: TRANSFORMS[metric.aggregate].of(-logprob / count)}, stats)


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:80]}..."
