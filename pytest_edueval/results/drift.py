"""How far each item's answer has moved between two runs: flips, and KL over the options."""

import math
from dataclasses import replace

from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.differences import Pairs
from pytest_edueval.results.intervals import LEVEL
from pytest_edueval.results.logprobs import option_kl
from pytest_edueval.results.scores import Estimate, estimate
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName, tallies_in

FLIPS = Metric("flips", better="lower", against_baseline=True)
KL = Metric("kl", high=None, better="lower", skewed=True, against_baseline=True)
DRIFT = {metric.name: metric for metric in (FLIPS, KL)}


def drift_metrics(scope: Scope) -> dict[str, Metric]:
    """Those that a gate on this scope may name. A benchmark's own metric keeps its name."""
    names = DRIFT.keys() - scope.metrics.keys()
    if ACCURACY.name not in scope.metrics:
        names -= {FLIPS.name}
    return {name: metric for name, metric in DRIFT.items() if name in names}


def item_drift(name: str, before: ItemScore, after: ItemScore) -> float | None:
    """One item's `flips` or `kl`, or None if it has none. Both are means over its samples."""
    if name == FLIPS.name:
        if not (before.has(ACCURACY) and after.has(ACCURACY)):
            return None
        return abs(after.values[ACCURACY.name] - before.values[ACCURACY.name])
    samples = zip(before.samples, after.samples, strict=False)
    each = [option_kl(old.logprobs, new.logprobs) for old, new in samples]
    known = [kl for kl in each if kl is not None]
    return math.fsum(known) / len(known) if known and len(known) == len(each) else None


def drift_tallies(name: str, pairs: Pairs) -> dict[TaskName, Tally]:
    """The items that have `flips` or `kl`, each with that as its one score."""
    tallies = {}
    for task, own in pairs.items():
        found = ((after, item_drift(name, before, after)) for before, after in own)
        items = [replace(item, values={name: value}) for item, value in found if value is not None]
        tallies[task] = Tally(items)
    return tallies


def drift_in(
    scope: Scope, name: str, tallies: dict[TaskName, Tally], level: float = LEVEL
) -> Estimate | None:
    """The mean of `flips` or `kl` over a scope, from `drift_tallies`."""
    items = (item for tally in tallies_in(scope, tallies).values() for item in tally.items)
    return estimate(DRIFT[name], items, level)
