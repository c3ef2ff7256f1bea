"""The fifteen wordings of each task's prompt, and a user's own."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pytest_edueval.benchmarks._prompts import Template, load_template

Format = Literal["yes_no", "comma_list", "comma_list_last", "json"]
NUMBERS = range(1, 16)

_REVIEWER = "You review K-12 mathematics materials against the Common Core standards. "
_TEACHER = "You teach mathematics, and are choosing problems for your class. "
_LIBRARIAN = "You keep the index of a library of school mathematics problems. "

# What counts as aligned. The last three are strict: the problem must cover the whole standard.
_TEACHES = "A match means that students learn or practise it by working on the problem."
_MAIN = "Count it only if it is a main point of the problem, and not just something it relies on."
_GRADE = "Consider the mathematics involved, and also the grade level at which it is pitched."
_WHOLE = "Be strict: the problem must cover all of what is described, not only a part of it."
_MASTERY = "Count it only if doing the problem well would show command of everything it describes."
_NO_GAPS = "If any part of the description is missing from the problem, it is not a match."

_FIRST = 'Begin your reply with "Yes" or "No".'
_ALONE = "Reply with one word: yes or no."
_THEN_WHY = 'Write "Yes" or "No" first, and then give your reason in a sentence or two.'

_VERIFICATION = (
    (_REVIEWER + "Does the problem below align with the standard?", _TEACHES, _FIRST),
    ("Decide whether this problem aligns with this standard.", "", _ALONE),
    (_TEACHER + "Would the problem below help you to teach the standard?", _TEACHES, _ALONE),
    (_REVIEWER + "Does the problem below align with the standard?", _WHOLE, _THEN_WHY),
    (_LIBRARIAN + "Should the problem below be filed under the standard?", _MAIN, _FIRST),
    ("Here are a mathematics problem and a standard. Do they match?", _GRADE, _THEN_WHY),
    (_TEACHER + "Could the problem below serve to assess the standard?", _MASTERY, _FIRST),
    (_REVIEWER + "A publisher claims that the problem meets the standard. Does it?", "", _THEN_WHY),
    ("Does the problem give students practice in what the standard describes?", _MAIN, _ALONE),
    (_REVIEWER + "Does the problem below meet the standard in full?", _NO_GAPS, _FIRST),
    (_LIBRARIAN + "Would a teacher who looks up the standard want this problem?", _GRADE, _ALONE),
    ("Compare what the problem asks with what the standard expects. Do they agree?", "", _FIRST),
    (_TEACHER + "Does the problem below address the standard?", _MAIN, _THEN_WHY),
    (_LIBRARIAN + "Is the standard a correct label for the problem?", _WHOLE, _ALONE),
    (_REVIEWER + "Is the problem below evidence of the standard?", _MASTERY, _THEN_WHY),
)

_REPLY: dict[Format, str] = {
    "comma_list": (
        'Reply with their letters alone, separated by commas, or with "none" if no option fits.'
    ),
    "comma_list_last": (
        'Explain briefly. Then, on the last line, write "Answer:" and their letters, separated by '
        'commas, or "Answer: none" if no option fits.'
    ),
    "json": (
        'Reply with one JSON object that has two strings: a brief "explanation", and an "answer" '
        'that is their letters, separated by commas, or "none" if no option fits.'
    ),
}
# Each number has the reply format that MathFish's prompt of that number has.
_TAGGING: tuple[tuple[str, str, Format], ...] = (
    (_REVIEWER + "Which {level} does the problem below teach?", _TEACHES, "comma_list"),
    ("Pick the {level} that fit this problem.", "", "comma_list"),
    (_REVIEWER + "Which {level} does the problem below teach?", _TEACHES, "comma_list_last"),
    (_TEACHER + "Which {level} would you teach with this one?", _MAIN, "comma_list_last"),
    (_REVIEWER + "Which {level} does the problem below teach?", _TEACHES, "json"),
    (_LIBRARIAN + "Under which {level} should this one be filed?", _MAIN, "json"),
    ("Work out what the problem asks of students. Which {level} is that?", "", "comma_list_last"),
    (_LIBRARIAN + "Label this one with its {level}.", _GRADE, "comma_list_last"),
    (_REVIEWER + "Which {level} does the problem below meet?", _WHOLE, "comma_list_last"),
    (_TEACHER + "Which {level} could you assess with this one?", _MASTERY, "comma_list_last"),
    ("Keep only the {level} that the problem addresses.", _NO_GAPS, "comma_list_last"),
    ("Pick the {level} that fit this problem.", "", "json"),
    (_TEACHER + "In which {level} does this one give practice?", _GRADE, "json"),
    (_REVIEWER + "Which {level} does the problem below meet?", _WHOLE, "json"),
    (_LIBRARIAN + "Of which {level} is this one evidence?", _MASTERY, "json"),
)
_LEVEL_NAMES = {"domain": "topics", "cluster": "skills", "standard": "standards"}


@dataclass(frozen=True)
class Wording:
    text: Template
    format: Format

    def template(self, level: str, *, shots: bool, follow_up: bool = False) -> str:
        """As task files hold it: for `str.format`, and so with other braces doubled."""
        return _task_template(self.text, level, shots, follow_up)


@lru_cache(maxsize=256)
def _task_template(text: Template, level: str, shots: bool, follow_up: bool) -> str:
    fields = ("problem_activity", "standard_description", "options", "few_shots")
    values = {name: f"\0{name}\1" for name in fields} | {"level": _LEVEL_NAMES[level]}
    if not shots:
        values["few_shots"] = ""
    if follow_up:
        values["problem_activity"] = "(the same problem)"
    return text.fill(**values).translate({0: "{", 1: "}", 123: "{{", 125: "}}"})


def verification_wording(prompt: int | Path, shots: int) -> Wording:
    if isinstance(prompt, Path):
        return Wording(_from_file(prompt, "standard_description", shots), "yes_no")
    task, criterion, reply = _VERIFICATION[prompt - 1]
    body = "Standard:\n{standard_description}\n\n"
    return Wording(_laid_out(task, criterion, body, reply), "yes_no")


def tagging_wording(prompt: int | Path, shots: int) -> Wording:
    if isinstance(prompt, Path):
        own = _from_file(prompt, "options", shots)
        # Replies are read in any format. This one is for the exemplars, and for task files.
        if "json" in own.text.lower():
            return Wording(own, "json")
        return Wording(own, "comma_list_last" if "Answer:" in own.text else "comma_list")
    task, criterion, format_ = _TAGGING[prompt - 1]
    reply = f"Choose all the {{level}} that apply. {_REPLY[format_]}"
    return Wording(_laid_out(task, criterion, "Options:\n{options}\n", reply), format_)


def _laid_out(task: str, criterion: str, body: str, reply: str) -> Template:
    # What items share comes first, so that engines can reuse it.
    opening = f"{task} {criterion}".strip()
    return Template(f"{opening}\n\n{{few_shots}}Problem:\n{{problem_activity}}\n\n{body}{reply}")


def _from_file(path: Path, subject: str, shots: int) -> Template:
    required = ["problem_activity", subject, *(["few_shots"] if shots else [])]
    return load_template(path, "", required=required, optional=("few_shots", "level"))
