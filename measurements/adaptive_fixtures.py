"""Write `fixtures/irt/`: 240 sums, and the answers of 50 simulated models to them.

python measurements/adaptive_fixtures.py
"""

import json
from pathlib import Path

import numpy as np

from pytest_edueval.adaptive.models import sigmoid

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "irt"
ITEMS, MODELS, HELD_OUT = 240, 50, 10
OPERATIONS = {"add": "+", "subtract": "-", "multiply": "*"}


def write(name, lines):
    (FOLDER / name).write_text("".join(f"{line}\n" for line in lines))


def main():
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(3), ITEMS // 3)
    ids = [f"{kind}-{n}" for kind in OPERATIONS for n in range(ITEMS // 3)]
    a, b = rng.integers(10, 999, (2, ITEMS))
    results = np.choose(kinds, [a + b, a - b, a * b])
    signs = np.array(list(OPERATIONS.values()))[kinds]
    sums = zip(ids, a, signs, b, results, strict=True)
    write(
        "sums.csv",
        ["id,question,answer", *(f"{i},What is {x} {s} {y}?,{r}" for i, x, s, y, r in sums)],
    )

    slopes, intercepts = rng.lognormal(0.4, 0.3, ITEMS), rng.normal(0.3, 1.5, ITEMS)
    slopes[[5, 90]], intercepts[[5, 90]] = -2.5, 0  # wrong keys
    leaked = np.sort(rng.choice(np.flatnonzero(intercepts < -0.5), 16, replace=False))
    guessing = np.where(np.isin(np.arange(ITEMS), leaked), 0.7, 0.02)
    abilities = np.append(rng.normal(size=MODELS), 0.4)  # the last is the replayed model's
    logits = (
        np.outer(abilities, slopes) + intercepts + rng.normal(0, 0.4, (MODELS + 1, 3))[:, kinds]
    )
    right = rng.random(logits.shape) < guessing + (1 - guessing) * sigmoid(logits)

    rows = [
        f"lab-{n // 5}/model-{n % 5}," + ",".join(map(str, right[n] * 1)) for n in range(MODELS)
    ]
    write("train.csv", [",".join(["model", *ids]), *rows[:-HELD_OUT]])
    write("heldout.csv", [",".join(["model", *ids]), *rows[-HELD_OUT:]])
    write("contaminated.txt", [ids[n] for n in leaked])
    replies = zip(ids, results + ~right[-1], strict=True)
    write("replies.jsonl", [json.dumps({"id": i, "output": f"Answer: {r}"}) for i, r in replies])


if __name__ == "__main__":
    main()
