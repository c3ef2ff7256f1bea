"""The published log-probabilities of Qwen2.5 and its quantised twins, on MMLU and ARC-Challenge."""

import csv
import gzip
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple


class Choice(NamedTuple):
    """One model's log-probabilities of one item's options, and the position of the right one."""

    item: str
    key: int
    logprobs: tuple[float, ...]

    @property
    def pick(self) -> int:
        """The first of tied options is the prediction."""
        return self.logprobs.index(max(self.logprobs))

    @property
    def right(self) -> bool:
        return self.pick == self.key

    @property
    def margin(self) -> float:
        others = self.logprobs[: self.key] + self.logprobs[self.key + 1 :]
        return self.logprobs[self.key] - max(others)


def read_pairs(data: Path) -> dict[tuple[str, str, str], tuple[list[Choice], list[Choice]]]:
    """The choices in bfloat16 and the twin's, by model, benchmark and the twin's format."""
    rows = defaultdict(list)
    with gzip.open(data / "quantised" / "pairs.csv.gz", "rt", newline="") as file:
        for row in csv.DictReader(file):
            logprobs = tuple(map(float, row["logprobs"].split()))
            choice = Choice(row["item"], ord(row["answer"]) - ord("A"), logprobs)
            rows[row["model"], row["benchmark"], row["format"]].append(choice)
    return {
        name: (sorted(rows[name[0], name[1], "bf16"]), sorted(own))
        for name, own in rows.items()
        if name[2] != "bf16"
    }
