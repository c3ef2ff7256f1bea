"""Scores for the scopes that early stop cut short, with intervals that hold wherever it stopped."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.intervals import LEVEL, LEVEL_AFTER_A_STOP
from pytest_edueval.results.margin_draws import MarginDraws
from pytest_edueval.results.quantities import Quantity, quantity_of
from pytest_edueval.results.sampled import Progress, Sample
from pytest_edueval.results.scores import Estimate, score_tallies
from pytest_edueval.results.tallies import Tally, TaskName
from pytest_edueval.results.terms import metric_of


def estimates_after_a_stop(
    scopes: Mapping[str, Scope],
    sizes: Mapping[TaskName, int],
    progress: Progress,
    cut: set[TaskName],
    by_margins: Iterable[MarginDraws],
    *,
    plain: bool,
) -> dict[str, dict[str, Estimate]]:
    """By scope and metric, for the scopes that have one of the `cut` tasks.

    With `plain`, a metric that a sample cannot bound gets a wide interval of the usual kind,
    unless its items were drawn by margins.
    """
    tallies = {task: Tally([*own.values()]) for task, own in progress.scores.items()}
    samplers: dict[TaskName, list[MarginDraws]] = defaultdict(list)
    for draws in sorted(by_margins, key=len):
        for task in cut & draws.quantity.parts.keys():
            samplers[task].append(draws)
    estimates: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for name, scores in score_tallies(scopes, tallies, LEVEL_AFTER_A_STOP).items():
        scope = scopes[name]
        if cut.isdisjoint(scope.tasks):
            continue
        for metric, usual in scores.metrics.items():
            quantity = quantity_of(scopes, scope, metric, sizes)
            samples = _samples(quantity, progress, samplers) if quantity else None
            if quantity and samples:
                own = metric_of(scope, metric)
                estimates[name][metric] = _bounded(usual, own, quantity.offset, samples)
            elif plain and samplers.keys().isdisjoint(scope.tasks):
                estimates[name][metric] = usual
    return dict(estimates)


def _samples(
    quantity: Quantity, progress: Progress, samplers: Mapping[TaskName, Sequence[MarginDraws]]
) -> list[Sample] | None:
    """One for each set of tasks that were drawn from together. None if one has had no draw."""
    tasks = quantity.parts.keys()
    covering = (d for d in samplers.get(min(tasks), ()) if tasks <= d.quantity.parts.keys())
    # The choice must not depend on the draws. It is the narrowest sampler that has all the tasks.
    whole = next(covering, None)
    groups: dict[MarginDraws | None, list[TaskName]] = defaultdict(list)
    for task in tasks:
        groups[whole or (samplers[task][-1] if task in samplers else None)].append(task)
    samples = []
    for draws, own in groups.items():
        part = quantity.over(own)
        sample = draws.sample(part, progress) if draws else progress.sample(part)
        if sample is None or not (len(sample.draws) or sample.draws.least == sample.draws.most):
            return None
        samples.append(sample)
    return samples


def _bounded(usual: Estimate, metric: Metric, offset: float, samples: Sequence[Sample]) -> Estimate:
    risk = (1 - LEVEL) / 2 / len(samples)
    rows = [(each.estimate, *each.bounds(risk, latest=True)) for each in samples]
    value, low, high = (
        min(max(round(offset + math.fsum(column), 12), metric.low or 0.0), metric.high or 0.0)
        for column in zip(*rows, strict=True)
    )
    return replace(usual, value=value, low=min(low, value), high=max(high, value), estimated=True)
