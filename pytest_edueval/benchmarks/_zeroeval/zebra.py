"""ZebraLogic (Lin et al., 2025): logic grid puzzles of 2 to 6 houses and 2 to 6 attributes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import model_validator
from typing_extensions import Self

from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._zeroeval import prompts, published
from pytest_edueval.benchmarks._zeroeval.base import REASONING_LENGTH, ZeroEvalTask
from pytest_edueval.benchmarks._zeroeval.files import Dataset, Row, Text, read_rows, subset_sizes
from pytest_edueval.benchmarks._zeroeval.hub import Split
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.items import Item
from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.scoring.grids import Grid, extract_grid

_BLANK = "___"
_SIZES = [f"{houses}x{attributes}" for houses, attributes in product(range(2, 7), repeat=2)]
_EASY = ("2x2", "2x3", "2x4", "2x5", "2x6", "3x2", "3x3")
_GROUPS = {
    "easy": _EASY,
    "hard": tuple(size for size in _SIZES if size not in _EASY),
    "small": (*_EASY, "4x2"),
    "medium": ("3x4", "3x5", "3x6", "4x3", "4x4", "5x2", "6x2"),
    "large": ("4x5", "4x6", "5x3", "5x4", "6x3"),
    "xl": ("5x5", "5x6", "6x4", "6x5", "6x6"),
}


class _Solution(Row):
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def size(self) -> str:
        return f"{len(self.rows)}x{len(self.header) - 1}"

    @model_validator(mode="after")
    def _is_filled_in(self) -> Self:
        if self.size not in _SIZES or any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(
                "expected 2 to 6 rows, each a house and 2 to 6 attributes as in header"
            )
        if any(cell.strip() in ("", _BLANK) for row in self.rows for cell in row[1:]):
            raise ValueError("its cells are blank. WildEval/ZebraLogic has the solutions")
        return self

    def grid(self) -> Grid:
        return {
            f"House {number}": {
                attribute: cell.lower().strip()
                for attribute, cell in zip(self.header[1:], row[1:], strict=True)
            }
            for number, row in enumerate(self.rows, 1)
        }


class _Puzzle(Row):
    id: Text
    puzzle: Text
    solution: _Solution


class ZebraGrid(ZeroEvalTask):
    """The answer is a grid in lower case. Each size, `HOUSESxATTRIBUTES`, is a task."""

    name: str = "zebra-grid"
    dataset = Dataset(
        "zebra-grid",
        1000,
        (
            Split("WildEval/ZebraLogic", "grid_mode", "test"),
            Split("allenai/ZebraLogicBench-private", "grid_mode", "test"),
        ),
    )
    metrics = (ACCURACY, Metric("cell_accuracy", weight="cells"), REASONING_LENGTH)
    answer_key = "solution"

    @cached_property
    def template(self) -> Template:
        return load_template(self.prompt, prompts.GRID, required=["question", "skeleton"])

    @cached_property
    def _puzzles(self) -> Callable[[Path | None], list[_Puzzle]]:
        """All 25 tasks are in one file, which is read once."""
        return cache(lambda data: read_rows(self.dataset, _Puzzle, data, self.revision))

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        [whole] = super().declare_tasks(data)
        listed = subset_sizes(data)
        counts = {size: listed.get(f"{self.dataset.name}/{size}", 0) for size in _SIZES}
        if not any(counts.values()):
            counts = dict.fromkeys(_SIZES, self.dataset.size // len(_SIZES))
        return [
            replace(
                whole, name=size, groups=tuple(g for g in _GROUPS if size in _GROUPS[g]), size=count
            )
            for size, count in counts.items()
        ]

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        for row in self._puzzles(data):
            if row.solution.size == task:
                yield Item(id=row.id, question=row.puzzle, target=row.solution.grid())

    def render(self, item: Item) -> str:
        blanks = {house: dict.fromkeys(cells, _BLANK) for house, cells in item.target.items()}
        skeleton = json.dumps(
            {"reasoning": _BLANK, "solution": blanks}, indent=4, ensure_ascii=False
        )
        return self.template.fill(question=item.question.strip(), skeleton=skeleton)

    def read(self, text: str, item: Item, *, cut_off: bool) -> Grid | None:
        houses = list(item.target.values())
        values = {
            attribute: sorted(house[attribute] for house in houses) for attribute in houses[0]
        }
        return extract_grid(text, len(houses), values)

    def find_published(self, text: str, model: str) -> dict[str, Any]:
        return published.find_solution(text)

    def read_published(self, answer: Any, item: Item) -> Grid:
        return {
            house: {attribute: _cell(answer, house, attribute) for attribute in cells}
            for house, cells in item.target.items()
        }


def _cell(solution: Any, house: str, attribute: str) -> str | None:
    try:
        cell = solution[house][attribute]
        return str((cell[0] if isinstance(cell, list) else cell).lower().strip()) or None
    except (LookupError, TypeError, AttributeError):
        return None
