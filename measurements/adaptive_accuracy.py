"""Five-fold cross-validation, by organisation, of each strategy's estimate of accuracy.

    python measurements/adaptive_accuracy.py DATA [--models mirt 2pl ncd] [--default-only]

The default strategy's intervals are calibrated within each fold's own training models, as
`edueval irt fit` does it. Strategies that draw at random are repeated with several seeds.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from tabulate import tabulate

from pytest_edueval.adaptive.comparison import run_trials, summarise
from pytest_edueval.adaptive.fitting import fit_bank
from pytest_edueval.adaptive.inputs import read_responses
from pytest_edueval.adaptive.responses import folds_of
from pytest_edueval.adaptive.strategies import find_strategy, strategies_for

MATRICES = {"GSM8K": "gsm8k_helm", "MMLU-5": "mmlu5_helm", "ARC": "arc_challenge_openllm"}
LENGTHS = (25, 50, 100, 200)
DRAWN = ("mixed", "stratified", "random")


def fold_banks(responses, kind, calibrated):
    folds = folds_of(responses.models)
    return [
        (
            fit_bank(responses.of_models(folds != fold), kind, strategies=calibrated)[0],
            folds == fold,
        )
        for fold in range(5)
    ]


def cross_validate(banks, responses, strategy, lengths, seed):
    pooled = defaultdict(list)
    for bank, held_out in banks:
        tested = responses.of_models(held_out)
        for length, trials in run_trials(bank, tested, strategy, lengths, seed).items():
            pooled[length] += trials
    return pooled


def describe_default(banks, responses, runs):
    at_100 = [summarise(run)[LENGTHS.index(100)] for run in runs]
    covered = " / ".join(
        f"{fmean(each.coverage for each in length):.1%}"
        for length in zip(*map(summarise, runs), strict=True)
    )
    print(
        f"  default: errors by seed {[round(100 * each.error, 2) for each in at_100]}, covered "
        f"{covered}, half-width {100 * fmean(each.half_width for each in at_100):.1f}, "
        f"tau {fmean(each.kendall_tau for each in at_100):.2f}, "
        f"warned {fmean(trial.doubtful for run in runs for trial in run[100]):.0%}"
    )
    kept = np.random.default_rng(0).random(responses.values.shape) >= 0.15
    spoiled = replace(responses, values=responses.values * kept)
    trials = cross_validate(banks, spoiled, find_strategy(None), [100], 0)
    (summary,) = summarise(trials)
    print(
        f"  15% of right answers spoiled: error {100 * summary.error:.1f}, covered "
        f"{summary.coverage:.0%}, warned {fmean(trial.doubtful for trial in trials[100]):.0%}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["mirt", "2pl", "ncd"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--default-only", action="store_true")
    options = parser.parse_args()
    default, table = find_strategy(None), defaultdict(list)
    for title, stem in MATRICES.items():
        responses = read_responses(sorted((options.data / "irt").glob(f"{stem}.*.csv.gz")))
        print(f"{title}: {len(responses.models)} models, {len(responses.items):,} items")
        for kind in options.models:
            banks = fold_banks(responses, kind, [default] if kind == "mirt" else [])
            for strategy in [default] if options.default_only else strategies_for(kind):
                if kind != "mirt" and not strategy.adaptive:
                    continue  # a fair sample uses no model
                seeds = range(options.seeds if kind == "mirt" and strategy.name in DRAWN else 1)
                runs = [cross_validate(banks, responses, strategy, LENGTHS, seed) for seed in seeds]
                errors = np.mean([[each.error for each in summarise(run)] for run in runs], axis=0)
                table[kind, strategy.name].append(" / ".join(f"{100 * e:.2f}" for e in errors))
                print(f"  {kind} {strategy.name}: {table[kind, strategy.name][-1]}", flush=True)
                if (kind, strategy) == ("mirt", default):
                    describe_default(banks, responses, runs)
    print(f"\nMean absolute error in points, at {' / '.join(map(str, LENGTHS))} items:\n")
    rows = [[*names, *cells] for names, cells in table.items()]
    print(tabulate(rows, ["Model", "Strategy", *MATRICES], tablefmt="github"))


if __name__ == "__main__":
    main()
