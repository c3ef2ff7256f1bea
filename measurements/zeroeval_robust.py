"""Where the robust protocol disagrees with upstream's verdicts, and with the list of its mistakes.

    python measurements/zeroeval_robust.py DATA [--show KIND ...] [--models GLOB ...]

DATA has zeroeval/{TASK.jsonl,misscored.csv,outputs/TASK/MODEL.json.gz}.
"""

import argparse
from collections import Counter, defaultdict
from fnmatch import fnmatch
from pathlib import Path

from zeroeval_replays import attempts, table

KINDS = ("listed", "missed", "right", "lost", "gained")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", nargs="*", default=[], choices=KINDS, help="print these replies")
    parser.add_argument("--models", nargs="*", default=["*"])
    options = parser.parse_args()
    folder = options.data / "zeroeval"
    listed = {(r["task"], r["model"], r["id"]) for r in table(folder / "misscored.csv")}
    counts = defaultdict(Counter)
    for file in sorted(folder.glob("outputs/*/*.json.gz")):
        task, model = file.parent.name, file.name.removesuffix(".json.gz")
        if not any(fnmatch(model, pattern) for pattern in options.models):
            continue
        upstream = attempts(options.data, file, "published")
        for id_, (item, attempt) in attempts(options.data, file, "robust").items():
            was = upstream[id_][1].answer == upstream[id_][0].target
            kinds = kinds_of(was, attempt.answer == item.target, (task, model, id_) in listed)
            counts[task].update(kinds)
            for kind in set(kinds) & set(options.show):
                print(
                    kind, task, model, id_, f"{item.target!r:.60} {attempt.answer!r:.60}", sep=" | "
                )
                print(f"    {attempt.output[-160:]!r}")
    counts["all"] = total = sum(counts.values(), Counter())
    print(f"{'task':12}", *(f"{kind:>7}" for kind in KINDS))
    for task, own in counts.items():
        print(f"{task:12}", *(f"{own[kind]:7,}" for kind in KINDS))
    print(f"reversed {1 - total['missed'] / total['listed']:.1%} of the listed verdicts")
    print(f"turned {total['lost'] / total['right']:.2%} of the right replies wrong")


def kinds_of(was_right, is_right, is_listed):
    """`right` is upstream's verdict where the list does not doubt it."""
    if is_listed:
        return ["listed", *["missed"] * (is_right == was_right)]
    if was_right:
        return ["right", *["lost"] * (not is_right)]
    return ["gained"] * is_right


if __name__ == "__main__":
    main()
