"""The verdicts on ZeroEval's real replies that differ from those of another checkout.

    python measurements/zeroeval_changed.py DATA --save old.json   (with that checkout imported)
    python measurements/zeroeval_changed.py DATA --against old.json

DATA has zeroeval/{TASK.jsonl,outputs/TASK/MODEL.json.gz}.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from zeroeval_replays import attempts


def verdicts(data):
    """Each reply's name, whether it is right, its key, the answer that was read, and its text."""
    for file in sorted(data.glob("zeroeval/outputs/*/*.json.gz")):
        for id_, (item, attempt) in attempts(data, file, "robust").items():
            name = f"{file.parent.name} {file.name.removesuffix('.json.gz')} {id_}"
            yield name, attempt.answer == item.target, item.target, attempt.answer, attempt.output


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--save", type=Path)
    action.add_argument("--against", type=Path)
    options = parser.parse_args()
    if options.save:
        saved = {name: right for name, right, *_ in verdicts(options.data)}
        options.save.write_text(json.dumps(saved))
        return
    before, changes = json.loads(options.against.read_text()), Counter()
    for name, right, key, answer, output in verdicts(options.data):
        if right != before[name]:
            change = "now right" if right else "now not right"
            changes[change] += 1
            print(f"{change} | {name} | key {key!r:.40} | read {answer!r:.40}")
            print(f"    {output[-220:]!r}")
    print(f"of {len(before):,} verdicts: {dict(changes)}")


if __name__ == "__main__":
    main()
