"""Time a fit of 200 models by 14,000 items, calibration included, and the choice of an item.

python measurements/adaptive_speed.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import measure

from pytest_edueval.adaptive.bank_file import read_bank
from pytest_edueval.adaptive.models import sigmoid
from pytest_edueval.adaptive.selection import ItemSelector
from pytest_edueval.adaptive.strategies import find_strategy

MODELS, ITEMS, DIMENSIONS = 200, 14_000, 6


def main():
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.4, (ITEMS, DIMENSIONS)) + 1.2 * np.eye(DIMENSIONS)[0]
    logits = rng.normal(size=(MODELS + 1, DIMENSIONS)) @ loadings.T + rng.normal(0.5, 1.5, ITEMS)
    *known, new = (rng.random(logits.shape) < sigmoid(logits)).astype(int)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [["model", *(f"q{n}" for n in range(ITEMS))]]
        rows += [[f"lab{n % 20}/m{n}", *map(str, row)] for n, row in enumerate(known)]
        (folder / "matrix.csv").write_text("\n".join(map(",".join, rows)))
        edueval = Path(sys.executable).with_name("edueval")
        cost = measure([edueval, "irt", "fit", "matrix.csv", "--out", "bank.json"], folder)
        print(f"edueval irt fit, {MODELS} by {ITEMS:,}: {cost}")
        bank = read_bank(folder / "bank.json")

    selector = ItemSelector(bank, find_strategy(None), np.ones(ITEMS, dtype=bool), seed=0)
    times = []
    for _ in range(100):  # one at a time, so that each choice pays for a whole update
        start = time.perf_counter()
        (item,) = selector.choose(1)
        times.append(1000 * (time.perf_counter() - start))
        selector.tell({item: new[item]})
    print(f"choosing an item: median {np.median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    main()
