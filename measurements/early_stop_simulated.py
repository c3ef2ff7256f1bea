"""Wrong verdicts, items used and coverage, for made-up checkpoints and for pairs of real models.

Each trial draws a new order of a fixed set of outcomes, and stops as `--edueval-early-stop` does.
"""

import argparse
import csv
import os
import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np

from pytest_edueval.results.betting import round_size, uniform_draws
from pytest_edueval.results.intervals import LEVEL, LEVEL_AFTER_A_STOP, tango, z_score

ITEMS, MARGIN, RISK = 14_042, 0.02, 0.05
# Items newly wrong, and newly right. The margin allows a net loss of 280.
CONDITIONS = {
    "identical": (0, 0),
    "equal, 4% flip": (281, 281),
    "equal, 10% flip": (702, 702),
    "1-point drop, 5% flip": (421, 281),
    "1.994-point drop, 6% flip": (561, 281),
    "2.001-point drop, 6% flip": (562, 281),
    "2.001-point drop, no gains": (281, 0),
    "3-point drop, 7% flip": (702, 281),
    "5-point drop, no gains": (702, 0),
    "5-point drop, 9% flip": (983, 281),
    "5-point drop, 15% flip": (1404, 702),
}
Pair = tuple[np.ndarray, np.ndarray]


def stop(losses: np.ndarray) -> tuple[bool, int]:
    """Whether `drop <= MARGIN` passes, and after how many of these items."""
    size, drawn = len(losses), 0
    while (drawn := drawn + round_size(drawn, size)) < size:
        if side := uniform_draws(losses[:drawn], size, -1, 1).side_of(MARGIN * size, RISK):
            return side < 0, drawn
    return losses.mean() <= MARGIN + 1e-12, size


def paired_covers(losses: np.ndarray, truth: float, level: float) -> bool:
    low, high = tango(np.mean(losses > 0), np.mean(losses < 0), len(losses), z_score(level))
    return low <= truth <= high


def trial(before: np.ndarray, after: np.ndarray, random: np.random.Generator) -> list[float]:
    size, order = len(before), random.permutation(len(before))
    losses = (before - after)[order]
    passed, used = stop(losses)
    score = uniform_draws(after[order][:used], size, 0, 1).latest()
    return [
        passed != (losses.mean() <= MARGIN + 1e-12),
        used,
        used / size,
        score.side_of(after.sum(), (1 - LEVEL) / 2) == 0,
        paired_covers(losses[:used], losses.mean(), LEVEL_AFTER_A_STOP),
        paired_covers(random.choice(losses, 200), losses.mean(), LEVEL),
    ]


def report(label: str, pairs: list[Pair], trials: int) -> None:
    random = np.random.default_rng(0)
    chosen = np.resize(random.permutation(len(pairs)), trials)
    wrong, used, share, *covered = np.array([trial(*pairs[n], random) for n in chosen]).T
    cells = [label, f"{wrong.mean():.1%}", f"{np.median(used):,.0f} ({np.median(share):.0%})"]
    cells += [f"{np.quantile(used, 0.9, method='higher'):,.0f}"]
    print(f"| {' | '.join(cells + [f'{each.mean():.1%}' for each in covered])} |", flush=True)


def made_up(newly_wrong: int, newly_right: int) -> Pair:
    before = (np.arange(ITEMS) < 0.65 * ITEMS).astype(float)
    after = before.copy()
    after[:newly_wrong], after[ITEMS - newly_right :] = 0, 1
    return before, after


def matrices(data: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Models by items. Models that did not answer every item are left out."""
    with (data / "mmlu" / "helm_predictions.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    yield "MMLU (HELM)", np.array([[cell == r[2] for cell in r[4:]] for r in rows], dtype=float).T
    for path in sorted((data / "zeroeval" / "matrix").glob("*.csv")):
        with path.open(newline="") as file:
            _, *rows = csv.reader(file)
        if len(whole := [row[1:] for row in rows if all(row)]) > 2:
            yield path.stem, np.array(whole, dtype=float)


def conditions(data: Path | None) -> Iterator[tuple[str, list[Pair]]]:
    for label, flips in CONDITIONS.items():
        yield label, [made_up(*flips)]
    for name, matrix in matrices(data) if data else ():
        pairs = list(permutations(matrix, 2))
        yield f"{name}, {matrix.shape[1]:,} items, {len(pairs):,} pairs", pairs
        if close := [(a, b) for a, b in pairs if abs((a - b).mean() - MARGIN) < 0.005]:
            yield f"{name}, {len(close)} pairs near the margin", close


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to compute")
    options = parser.parse_args()
    print("| | Wrong | Median items | 90th percentile | Score | Drop | Drop on 200 items |")
    for label, pairs in conditions(options.data):
        if re.search(options.only, label):
            report(label, pairs, options.trials)


if __name__ == "__main__":
    main()
