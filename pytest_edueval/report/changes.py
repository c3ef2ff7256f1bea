"""What changed from one run to another, as every report tells it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import isclose

from pytest_edueval.core.metrics import ACCURACY, FROM_OUTCOMES, MACRO_ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key
from pytest_edueval.report.overview import about_of, gate_subject, labels_of
from pytest_edueval.report.scopes import headline, in_item_order, is_merit
from pytest_edueval.report.text import change_text, estimate_text, p_text
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.means import TRANSFORMS
from pytest_edueval.results.paired import Comparison, Difference, compare_runs
from pytest_edueval.results.scores import estimate
from pytest_edueval.results.tallies import ItemScore, TaskName

NOISE = (
    "A change is within noise if its paired 95% interval includes 0, or if its two-sided p >= 0.05."
)
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Watched:
    """The score by which a task's items are ordered."""

    metric: Metric
    span: float
    """The range of its values, by which changes of different metrics are put in one order."""
    urgent: bool
    """A gate on it did not pass."""

    def to_json(self) -> dict[str, object]:
        """For the page, which orders the items of any two runs by it."""
        return {"watched": self.metric.name, "span": self.span, "urgent": self.urgent}


@dataclass(frozen=True)
class ScoreChange:
    """One item's score in two runs."""

    key: Key
    watched: Watched
    a: float
    b: float

    @property
    def harm(self) -> float:
        """How much worse it got, as a share of the metric's range."""
        sign = 1 if self.watched.metric.better == "higher" else -1
        return sign * (self.a - self.b) / self.watched.span


@dataclass(frozen=True)
class Changes:
    """From run `a` to run `b`. `changes_between` makes it."""

    a: SavedRun
    b: SavedRun
    labels: tuple[str, str]
    comparison: Comparison
    """It has no difference for a scope whose items were not a fair sample."""
    caveats: tuple[str, ...]
    worse: tuple[ScoreChange, ...]
    """The items whose watched score got worse, the worst first."""
    better: tuple[ScoreChange, ...]

    @property
    def counts(self) -> list[tuple[str, int, str]]:
        """Each kind of change that these items can undergo, how many did, and its direction."""
        comparison, counts = self.comparison, []
        if any(self.b.lines[key]["outcome"] != "scored" for key in comparison.shared):
            counts.append(("newly wrong", len(comparison.newly_wrong), "worse"))
            counts.append(("newly right", len(comparison.newly_right), "better"))
        if self.worse or self.better:
            counts.append(("scored worse", len(self.worse), "worse"))
            counts.append(("scored better", len(self.better), "better"))
        return counts


def changes_between(a: SavedRun, b: SavedRun) -> Changes:
    """Compare two runs, and say what limits the comparison."""
    first, second = labels_of([a, b])
    comparison = compare_runs(a, b)
    fair = {
        name: _tested_once(found)
        for name, found in comparison.differences.items()
        if _stands_for(a, name) and _stands_for(b, name)
    }
    paired = dict.fromkeys(key.benchmark for key in comparison.shared)
    withheld = [
        comparison.scopes[name]
        for name in paired
        if name in a.drawn_by_margins | b.drawn_by_margins
        or (name in comparison.differences and name not in fair)
    ]
    caveats = (
        *comparison.setup,
        *(_own_scores(scope, {first: a, second: b}) for scope in withheld),
    )
    moved = list(_score_changes(a, b, comparison))
    worse = sorted(
        (each for each in moved if each.harm > 0),
        key=lambda each: (not each.watched.urgent, -each.harm),
    )
    better = sorted((each for each in moved if each.harm < 0), key=lambda each: each.harm)
    shown = replace(comparison, differences=fair)
    return Changes(a, b, (first, second), shown, caveats, tuple(worse), tuple(better))


def is_beyond_noise(found: Difference) -> bool:
    """The one test by which a change is coloured, and by which two ranks are told apart."""
    if found.p_two_sided is not None and found.p_two_sided >= _SIGNIFICANCE:
        return False
    rose = found.low is not None and found.low > 0
    fell = found.high is not None and found.high < 0
    return rose or fell


def direction(found: Difference, metric: Metric | None) -> str:
    """`worse` or `better` for a change beyond noise, and otherwise `unclear`."""
    if metric is None or not is_merit(metric) or not is_beyond_noise(found):
        return "unclear"
    return "better" if (found.difference > 0) == (metric.better == "higher") else "worse"


def change_interval_text(found: Difference, metric: Metric | None) -> str:
    """The paired interval, if there is one."""
    if found.low is None or found.high is None:
        return ""
    return f"{change_text(found.low, metric)} to {change_text(found.high, metric)}"


def evidence_text(found: Difference, metric: Metric | None) -> str:
    """Whether a change is noise, with the interval and the p-value that say so."""
    interval = change_interval_text(found, metric)
    if not interval:
        return "no interval, so it may be noise"
    word = direction(found, metric)
    if word == "unclear":
        word = "beyond noise" if is_beyond_noise(found) else "within noise"
    p = "" if found.p_two_sided is None else f", two-sided p {p_text(found.p_two_sided)}"
    return f"{word} ({interval}{p})"


def change_sentence(scope: str, metric: Metric, found: Difference) -> str:
    """One line on how a metric changed."""
    change = change_text(found.difference, metric) + (" points" if metric.is_rate else "")
    return f"{scope} {metric.name} changed by {change}: {evidence_text(found, metric)}."


def item_scores(run: SavedRun, key: Key) -> Mapping[str, float]:
    """An item's scores, and its own perplexity or bits per byte if it recorded a likelihood."""
    record = run.records[key]
    if not record.stats or key.benchmark not in run.scopes:
        return record.scores
    item, metrics = ItemScore(key.id, {}, None, (), [record]), run.scopes[key.benchmark].metrics
    likelihoods = (metrics[name] for name in record.stats if name in metrics)
    found = {m.name: estimate(m, [item]) for m in likelihoods if m.aggregate in TRANSFORMS}
    return {**{name: own.value for name, own in found.items() if own}, **record.scores}


def watched_scores(run: SavedRun) -> dict[TaskName, Watched]:
    """For each task, the metric of a gate that did not pass, or else the task's first metric."""
    metrics = {
        name: (task.metrics[0] if task.metrics else ACCURACY, False)
        for outline in run.outlines
        for name, task in run.scopes[outline.name].tasks.items()
    }
    spans: dict[str, float] = {}
    for key in run.records:
        for name, score in item_scores(run, key).items():
            spans[name] = max(spans.get(name, 0.0), abs(score))
    for gate in reversed(about_of(run).gates):
        scope, name = gate_subject(gate)
        if gate.verdict in ("failed", "inconclusive") and scope in run.scopes:
            gated = run.scopes[scope].metrics.get(name) if name in spans else None
            for task in run.scopes[scope].tasks:
                metrics[task] = gated or metrics[task][0], True
    return {
        task: Watched(metric, _span(metric, spans), urgent)
        for task, (metric, urgent) in metrics.items()
    }


def _tested_once(differences: Mapping[str, Difference]) -> dict[str, Difference]:
    """Over tasks of one size the macro accuracy is the accuracy, and shares its exact test."""
    own = dict(differences)
    plain, macro = own.get(ACCURACY.name), own.get(MACRO_ACCURACY.name)
    if plain and macro and isclose(plain.a, macro.a) and isclose(plain.b, macro.b):
        own[MACRO_ACCURACY.name] = plain
    return own


def _span(metric: Metric, largest: Mapping[str, float]) -> float:
    if metric.low is not None and metric.high is not None and metric.high > metric.low:
        return metric.high - metric.low
    return largest.get(metric.name) or 1.0


def _score_changes(a: SavedRun, b: SavedRun, comparison: Comparison) -> Iterator[ScoreChange]:
    """Those of the items that did not flip, since a flip is listed as such."""
    watched = watched_scores(b)
    flipped = {*comparison.newly_wrong, *comparison.newly_right}
    for key in in_item_order(key for key in comparison.shared if key not in flipped):
        own = watched.get(key.task_name)
        if own is None or own.metric.name in FROM_OUTCOMES or own.metric.against_baseline:
            continue
        before, after = (item_scores(run, key).get(own.metric.name) for run in (a, b))
        if before is not None and after is not None:
            yield ScoreChange(key, own, before, after)


def _stands_for(run: SavedRun, scope: str) -> bool:
    """Whether the run's items are a fair sample of the scope, or all of it."""
    return not (run.adaptive or run.rerun) or (scope in run.scores and run.scores[scope].complete)


def _own_scores(scope: Scope, runs: Mapping[str, SavedRun]) -> str:
    sentence = f"no change of {scope.name} is shown, as the shared items are not a fair sample"
    scores = [run.scores.get(scope.name) for run in runs.values()]
    if any(run.rerun for run in runs.values()) or not (scores[0] and scores[1]):
        return sentence
    name = headline(scope, scores[0].metrics.keys() & scores[1].metrics.keys())
    if name is None:
        return sentence
    own = (
        f"{estimate_text(run.scores[scope.name][name], scope.metrics.get(name))} for {label}"
        for label, run in runs.items()
    )
    return f"{sentence}. Each run's own {name} is {' and '.join(own)}"
