"""How often an accuracy gate errs in adaptive mode, with 15% of the right answers spoiled.

    python -m measurements.adaptive_gates DATA

Each held-out GSM8K and MMLU-5 model meets a threshold one point above its spoiled accuracy, which
must fail, and one a point below, which must pass.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

from pytest_edueval.adaptive.bank_file import write_bank
from pytest_edueval.adaptive.fitting import fit_bank
from pytest_edueval.adaptive.inputs import read_responses
from tests.adaptive.support import play


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rng, wrong, naive, shares = np.random.default_rng(0), [], [], []
    for stem in ("gsm8k_helm", "mmlu5_helm"):
        train, held_out = (
            read_responses([options.data / "irt" / f"{stem}.{part}.csv.gz"])
            for part in ("train", "heldout")
        )
        with tempfile.TemporaryDirectory() as folder:
            write_bank(fit_bank(train, strategies=())[0], bank := Path(folder) / "bank.json")
            for seed, row in enumerate(np.tile(held_out.values, (options.seeds, 1))):
                spoiled = row * (rng.random(len(row)) >= 0.15)
                answers = dict(zip(held_out.items, spoiled, strict=True))
                for margin in (0.01, -0.01):
                    threshold = max(0.0, round(spoiled.mean() + margin, 4))
                    run = play(answers, bank, gates=[f"quiz.accuracy >= {threshold}"], seed=seed)
                    results = run.results()
                    wrong.append((results.gates[0].verdict == "passed") != (margin < 0))
                    estimate = results.plan["benchmarks"]["quiz"]["trace"][-1]["estimate"]
                    naive.append((estimate >= threshold) != (margin < 0))
                    shares.append(len(run.given) / len(row))
    print(
        f"{sum(wrong)} of {len(wrong)} verdicts were wrong (risk 5%), on {fmean(shares):.0%} of "
        f"the items. Judged on the adaptive estimate, {sum(naive)} would have been."
    )


if __name__ == "__main__":
    main()
