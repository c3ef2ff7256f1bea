"""How often the 95% intervals of drift gates, and of metrics that are not means, hold the truth.

Each published pair of a model and its quantised twin is a population of 1,000 items. A trial draws
items from one pair, with replacement. F1 is that of the option A, MCC is over the options, and the
perplexity is the right option's. BLEU and chrF score made-up sentences, of which the second model
garbles more.
"""

import argparse
import os
import random
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from quantised_pairs import Choice, read_pairs

from pytest_edueval import Metric
from pytest_edueval.core.outline import Outline, Task, scopes_of
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.differences import difference, ratio
from pytest_edueval.results.drift import DRIFT, drift_in, drift_tallies
from pytest_edueval.results.recording import check_recorded
from pytest_edueval.results.scores import estimate
from pytest_edueval.results.tallies import ItemScore, item_values

TASK = ("quiz", "quiz")
METRICS = {
    "accuracy": Metric("accuracy"),
    **{name: Metric(name, aggregate=name) for name in ("perplexity", "f1", "mcc", "bleu", "chrf")},
}
SCOPES = scopes_of([Outline("quiz", 1, (Task("quiz", metrics=(*METRICS.values(),)),))])
WORDS = [f"{a}{b}{c}" for a in "bdklmst" for b in "aeiou" for c in ("n", "rk", "st", "lly")]
ROWS = [
    *(f"accuracy {kind}" for kind in ("drop", "ratio")),
    *DRIFT,
    *(f"{name} {kind}".strip() for name in [*METRICS][1:] for kind in ("", "drop", "ratio")),
]
Pairs = list[tuple[ItemScore, ItemScore]]


def scored(number: int, name: str, value: object, choice: Choice | None = None) -> ItemScore:
    """An item whose test recorded this value."""
    recorded = check_recorded(name, value, METRICS)
    record = Record(
        Key(*TASK, str(number)),
        Outcome.RIGHT if choice and choice.right else Outcome.WRONG,
        recorded.scores,
        logprobs=choice.logprobs if choice else None,
        stats=recorded.stats,
    )
    return ItemScore(str(number), item_values([record], graded=False), None, (), [record])


def chosen(number: int, name: str, choice: Choice) -> ItemScore:
    if name == "f1":
        return scored(number, name, (choice.key == 0, choice.pick == 0), choice)
    if name == "mcc":
        return scored(number, name, (choice.key, choice.pick), choice)
    return scored(number, "perplexity", choice.logprobs[choice.key], choice)


@cache
def translations(name: str) -> Pairs:
    chance, pairs = random.Random(0), []
    for number in range(1000):
        words = chance.choices(WORDS, k=chance.randint(4, 40))
        first = garbled(words, chance.betavariate(2, 5), chance)
        second = garbled(first, chance.choice([0, 0, 0.1, 0.3]), chance)
        texts = ((" ".join(words), " ".join(said)) for said in (first, second))
        pairs.append(tuple(scored(number, name, each) for each in texts))
    return pairs


def garbled(words: list[str], share: float, chance: random.Random) -> list[str]:
    return [chance.choice(WORDS) if chance.random() < share else word for word in words]


def measure(row: str) -> Callable[[Pairs], tuple[float, float, float]]:
    """From some pairs of items to the row's value, and the ends of its interval."""
    name, _, kind = row.partition(" ")

    def measured(pairs: Pairs) -> tuple[float, float, float]:
        scope, own = SCOPES["quiz"], {TASK: pairs}
        if kind == "drop":
            found = difference(SCOPES, scope, name, own)
            return found.difference, found.low, found.high
        if kind == "ratio":
            found = ratio(SCOPES, scope, name, own)
        elif name in DRIFT:
            found = drift_in(scope, name, drift_tallies(name, own))
        else:
            found = estimate(METRICS[name], [after for _, after in pairs])
        return found.value, found.low, found.high

    return measured


def report(row: str, populations: list[Pairs], sizes: list[int], trials: int) -> None:
    chance, measured = random.Random(0), measure(row)
    truths = [measured(pairs)[0] for pairs in populations]
    cells = [row]
    for size in sizes:
        under = over = 0
        for pairs, truth in islice(cycle(zip(populations, truths, strict=True)), trials):
            drawn = enumerate(chance.choices(pairs, k=size))
            sample = [(replace(a, id=str(n)), replace(b, id=str(n))) for n, (a, b) in drawn]
            _, low, high = measured(sample)
            under, over = under + (high < truth), over + (low > truth)
        covered = 1 - (under + over) / trials
        cells.append(f"{covered:.1%} ({under / trials:.1%}, {over / trials:.1%})")
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--items", type=int, nargs="+", default=[200])
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to compute")
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the folder that holds quantised/ with --data")
    published = [pair for name, pair in read_pairs(options.data).items() if name[1] == "mmlu"]

    @cache
    def populations(name: str) -> list[Pairs]:
        if name in ("bleu", "chrf"):
            return [translations(name)]
        items = (enumerate(zip(*pair, strict=True)) for pair in published)
        return [[(chosen(n, name, a), chosen(n, name, b)) for n, (a, b) in own] for own in items]

    print("| Covered (too low, too high) |", " | ".join(f"{n:,} items" for n in options.items), "|")
    for row in (row for row in ROWS if re.search(options.only, row)):
        name = row.partition(" ")[0]
        own = populations("perplexity" if name in ("accuracy", *DRIFT) else name)
        report(row, own, options.items, options.trials)


if __name__ == "__main__":
    main()
