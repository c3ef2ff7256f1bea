"""Early stop by margins beside uniform draws, on published pairs of a model and its quantised twin.

Each pair's 1,000 items are repeated to MMLU's size. Each trial draws a new order, and stops as
`--edueval-early-stop` does for `accuracy drop <= 0.02` at a risk of 5%.

With --runs, the pairs are saved runs of any other model, the first against each of the rest.
"""

import argparse
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from early_stop_simulated import ITEMS, MARGIN, RISK, stop
from quantised_pairs import Choice, read_pairs

from pytest_edueval.core.records import Outcome
from pytest_edueval.results.intervals import LEVEL
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.logprobs import margin
from pytest_edueval.results.weighted_sampler import Amounts, Tested, WeightedSampler

NAMED = {
    "3B, 8-bit": ("qwen2.5-3b", "affine_b8_g64"),
    "3B, 6-bit": ("qwen2.5-3b", "affine_b6_g64"),
    "1.5B, 5-bit": ("qwen2.5-1.5b", "affine_b5_g64"),
    "0.5B, 5-bit": ("qwen2.5-0.5b", "affine_b5_g64"),
    "1.5B, 4-bit": ("qwen2.5-1.5b", "affine_b4_g64"),
    "3B, 4-bit": ("qwen2.5-3b", "affine_b4_g64"),
}
MOST_LOST = int(MARGIN * ITEMS)


@dataclass(frozen=True)
class Answers:
    right: np.ndarray
    margins: np.ndarray

    def flipped(self, places: np.ndarray) -> "Answers":
        right, margins = self.right.copy(), self.margins.copy()
        right[places], margins[places] = ~right[places], -margins[places]
        return replace(self, right=right, margins=margins)


Pair = tuple[Answers, Answers]


def repeated(choices: list[Choice]) -> Answers:
    right, margins = zip(*((each.right, each.margin) for each in choices), strict=True)
    return Answers(np.resize(right, ITEMS), np.resize(margins, ITEMS))


def saved_pairs(folders: list[Path]) -> Iterator[tuple[str, list[Pair]]]:
    base, *candidates = map(load_run, folders)

    def answers(run: SavedRun) -> Answers:
        records = [run.records[key] for key in sorted(base.records)]
        right = [each.outcome is Outcome.RIGHT for each in records]
        margins = [margin(each, base.options[each.key]) for each in records]
        return Answers(np.resize(right, ITEMS), np.resize(margins, ITEMS))

    for run in candidates:
        yield run.name, [(answers(base), answers(run))]


def by_margins(pair: Pair, random: np.random.Generator) -> tuple[bool, list[np.ndarray], Tested]:
    """Whether the gate passes, the items of each round, and what they say of the items lost."""
    before, after = pair
    old, losses = before.right.astype(float), before.right.astype(float) - after.right
    amounts, goal = Amounts(old - 1, old, np.zeros(ITEMS)), MARGIN * ITEMS
    clocks, rounds = random.exponential(size=ITEMS), []
    sampler = WeightedSampler(amounts, before.margins, before.right, clocks, goal, at_least=False)
    while True:
        rounds.append(sampler.pending)
        sampler.observe(losses[sampler.pending], after.margins[sampler.pending])
        tested = sampler.tested()
        if not len(sampler.pending):
            return losses.sum() <= goal, rounds, tested
        if side := tested.draws.side_of(goal, RISK):
            return side < 0, rounds, tested


def trial(pair: Pair, random: np.random.Generator, *, uniform: bool) -> list[float]:
    losses = pair[0].right.astype(float) - pair[1].right
    passed, _, tested = by_margins(pair, random)
    return [
        stop(random.permutation(losses))[1] if uniform else np.nan,
        len(tested.draws),
        passed != (losses.sum() <= MOST_LOST),
        tested.draws.latest().side_of(losses.sum(), (1 - LEVEL) / 2) == 0,
        (tested.estimate - losses.sum()) / ITEMS,
    ]


def made_up(base: Answers) -> Iterator[tuple[str, Answers]]:
    random = np.random.default_rng(0)
    order = np.argsort(base.margins)
    right, wrong = order[base.right[order]], order[~base.right[order]]
    any_right, any_wrong = random.permutation(right), random.permutation(wrong)
    yield "identical", base
    yield "flips that ignore margins", base.flipped(np.r_[any_right[:281], any_wrong[:281]])
    yield "the surest broken", base.flipped(right[-702:])
    yield "boundary: the surest broken", base.flipped(right[-MOST_LOST - 1 :])
    yield (
        "boundary: the least sure broken",
        base.flipped(np.r_[right[: 211 + MOST_LOST + 1], wrong[-211:]]),
    )
    yield (
        "boundary: gains among the surest",
        base.flipped(np.r_[right[: 351 + MOST_LOST], wrong[:351]]),
    )


def conditions(data: Path) -> Iterator[tuple[str, list[Pair]]]:
    pairs = {name: (repeated(a), repeated(b)) for name, (a, b) in read_pairs(data).items()}
    for label, (model, format_) in NAMED.items():
        yield label, [pairs[model, "mmlu", format_]]
    base = pairs["qwen2.5-3b", "mmlu", "affine_b8_g64"][0]
    for label, candidate in made_up(base):
        yield label, [(base, candidate)]
    for benchmark in ("mmlu", "arc_challenge"):
        own = [pair for name, pair in pairs.items() if name[1] == benchmark]
        yield f"all {len(own)} pairs on {benchmark}", own


def report(label: str, pairs: list[Pair], trials: int) -> None:
    random = np.random.default_rng(0)
    uniform = not label.startswith("boundary")  # there, both methods run nearly every item
    rows = [trial(pairs[n % len(pairs)], random, uniform=uniform) for n in range(trials)]
    old, new, wrong, covered, error = np.array(rows).T
    changes = np.concatenate([a.right.astype(float) - b.right for a, b in pairs])
    cells = [label, f"{np.abs(changes).mean():.1%}", f"{100 * changes.mean():.3f}"]
    cells += [f"{np.median(old):,.0f}" if uniform else "", f"{np.median(new):,.0f}"]
    cells += [f"{wrong.mean():.1%}", f"{covered.mean():.1%}", f"{100 * error.mean():+.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to compute")
    parser.add_argument("--runs", type=Path, nargs="+", metavar="RUN")
    options = parser.parse_args()
    if options.data is None and not options.runs:
        parser.error("name the folder that holds quantised/ with --data")
    print("| | Flips | Drop, points | Uniform | By margins | Wrong | Covered | Bias, points |")
    for label, pairs in saved_pairs(options.runs) if options.runs else conditions(options.data):
        if re.search(options.only, label):
            report(label, pairs, options.trials)


if __name__ == "__main__":
    main()
