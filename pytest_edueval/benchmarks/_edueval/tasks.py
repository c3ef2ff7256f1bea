"""EduEval's 24 tasks. Its repository does not number them: these follow the published tables."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from pytest_edueval.core.metrics import ACCURACY, STANDARD, Metric

Kind = Literal["choice", "dialogue", "open", "essay", "creative"]

DIMENSIONS = ("memory", "understanding", "application", "reasoning", "creativity", "ethics")
RMSE = Metric("rmse", high=None, better="lower", root_mean_square=True)
# The first of each is the published one.
METRICS: dict[Kind, tuple[Metric, ...]] = {
    "choice": (ACCURACY,),
    "dialogue": (ACCURACY,),
    "open": (STANDARD["rouge_l"], STANDARD["bleu"]),
    "essay": (RMSE,),
    "creative": (STANDARD["judge"],),
}


@dataclass(frozen=True)
class TaskFile:
    """One task, and the file that holds it."""

    number: str
    stem: str
    records: int
    _: KW_ONLY
    defective: int = 0
    kind: Kind = "choice"
    renamed: str = ""

    @property
    def dimension(self) -> str:
        return DIMENSIONS[int(self.number[0]) - 1]

    @property
    def path(self) -> str:
        return f"{self.dimension.title()}/{self.stem}.jsonl"

    @property
    def alias(self) -> str:
        return self.renamed or re.sub("[_ ]", "-", self.stem.lower())

    @property
    def has_references(self) -> bool:
        """Without one, an item cannot serve as an example."""
        return self.number not in ("5-1", "5-2")


_PAPERS = (
    # The first two files' names are swapped: the first holds primary questions, the second junior.
    TaskFile("1-1", "Junior_Knowledge_Recall", 400, renamed="primary-recall"),
    TaskFile("1-2", "Primary_Formula_Recall", 500, defective=3, renamed="junior-recall"),
    TaskFile("1-3", "Senior_Concept_Recall", 500, defective=2, renamed="senior-recall"),
    TaskFile("2-1", "Primary_Understanding", 1000),
    TaskFile("2-2", "Junior_Understanding", 1000, defective=6),
    TaskFile("2-3", "Senior_Understanding", 1000),
    TaskFile("2-4", "Reading_Comprehension", 100, kind="open"),
    TaskFile("2-5", "Poetry_Appreciation", 100, kind="open"),
    TaskFile("3-1", "Classroom_Dialogue_Classification", 1000, kind="dialogue"),
    TaskFile("3-2", "Primary_Problem_Solving", 500),
    TaskFile("3-3", "Junior_Problem_Solving", 500, defective=6),
    TaskFile("3-4", "Senior_Problem_Solving", 500),
    TaskFile("3-5", "Essay_Scoring", 100, kind="essay"),
    TaskFile("4-1", "General_Logical_Inference", 500),
    TaskFile("4-2", "Primary_Reasoning", 500),
    TaskFile("4-3", "Junior_Reasoning", 500),
    TaskFile("4-4", "Senior_Reasoning", 500, defective=2),
    TaskFile("5-1", "Question_Generation", 100, kind="creative"),
    TaskFile("5-2", "Teaching_Design", 50, kind="creative"),
    TaskFile("5-3", "Text_Writing", 50, kind="creative"),
    TaskFile("6-1", "Primary_Moral", 250),
    TaskFile("6-2", "Junior_Ethics Scenario", 500),
    TaskFile("6-3", "Senior_Ethics_Scenario", 500),
    TaskFile("6-4", "Educational_Ethics_Judgment", 500),
)
TASK_FILES = {task_file.number: task_file for task_file in _PAPERS}
