"""From what happened in an item's test to its outcome."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from pytest_edueval.core.items import Attempt
from pytest_edueval.core.records import Outcome
from pytest_edueval.core.requests import Reply
from pytest_edueval.core.solving import Abandoned, Unjudged
from pytest_edueval.results.lines import SectionLine, item_line
from pytest_edueval.results.recording import check_recorded
from pytest_edueval.running.answering import Answerer
from pytest_edueval.running.item_results import Doubt, ItemResult
from pytest_edueval.running.suites import ItemTest

_LONGEST_MESSAGE = 2000


class Grading:
    """What is known so far of one item's test.

    The test runner makes one, calls `start`, and `take_attempt` if the test asks for one.
    It then tells what happened, with `record`, `ran`, `assertion_failed`, `erred` and
    `skipped`, in any order and any number of times. `result` ends it. An item is right only if
    its test ran to its end, and nothing else was told.
    """

    def __init__(self, test: ItemTest, answerer: Answerer) -> None:
        self.test = test
        self.attempt: Attempt | None = None
        """The model's work, as `solve` gave it."""
        self.message: str | None = None
        self.calls_engine = False
        """The test takes the engine itself, and may ask it without `solve`."""
        self.answerer = answerer
        self._judged: Attempt | None = None
        self._scores: dict[str, float] = {}
        self._stats: dict[str, Any] = {}
        self._sections: Sequence[SectionLine] = ()
        self._skip_reason = ""
        self._abandoned = False
        self.error: str | None = None
        self._complete = self._ran = self._failed = self._skipped = False

    def start(self) -> None:
        """The test starts. If it is run again, that may cure an error, but no failed assertion."""
        if self.error and not self._complete:
            self.attempt = None
        self.error = None
        self._ran = self._skipped = False

    def take_attempt(self) -> Attempt:
        """Wait for the model's work. A test that is run again gets the same."""
        __tracebackhide__ = True
        if self.attempt is None:
            try:
                self.attempt = self.answerer.take(self.test.case)
            except Unjudged as error:
                self.attempt = error.attempt
                raise
            except Abandoned as error:
                self._abandoned = True
                raise error.signal from None
            self._complete = True
            self.record(**self.attempt.scores)
        return self.attempt

    def judges(self, attempt: object) -> None:
        """The test was given this in place of the model's own attempt."""
        if not isinstance(attempt, Attempt):
            attempt = Attempt(getattr(attempt, "answer", attempt))
        if self.attempt and not attempt.turns:
            attempt = replace(
                self.attempt,
                answer=attempt.answer,
                details=attempt.details or self.attempt.details,
            )
        self._judged = attempt

    def record(self, **scores: Any) -> None:
        """Add graded scores to this item: `record(rouge_l=0.41)`."""
        __tracebackhide__ = True
        metrics = {metric.name: metric for metric in self.test.task.metrics}
        for name, value in scores.items():
            recorded = check_recorded(name, value, metrics)
            self._scores.update(recorded.scores)
            self._stats.update(recorded.stats)
            self._sections = recorded.sections or self._sections

    def ran(self) -> None:
        """The test's body has ended."""
        self._ran = True

    def assertion_failed(self, text: str) -> None:
        """An assertion failed, with this text."""
        self._failed = True
        self.message = self.message or _message_in(text)

    def erred(self, cause: str) -> None:
        """Something other than an assertion failed."""
        self.error = self.error or cause

    def skipped(self, reason: str) -> None:
        """The test, or a part of it, was skipped."""
        self._skipped = True
        self._skip_reason = reason

    @property
    def outcome(self) -> Outcome | None:
        """None if it was skipped, or has not run."""
        if self.error:
            return Outcome.ERROR
        unanswered = _unanswered(self._judged or self.attempt)
        if self._failed:
            return unanswered or Outcome.WRONG
        if self._skipped or not self._ran:
            return None
        if self.test.task.graded:
            return unanswered or Outcome.SCORED
        if self.attempt and _was_refused(self.attempt):
            return Outcome.NO_ANSWER
        assertions = self.test.assertions
        # No answer equals a target of None, and it passes a test that only checks real answers.
        matches_nothing = self.test.case.item.target is None and assertions.reads_target
        if unanswered and (matches_nothing or assertions.may_bypass):
            return unanswered
        return Outcome.RIGHT

    @property
    def scores(self) -> dict[str, float]:
        """What the test recorded, and what its replies cost."""
        if self.error:
            return {}
        if not self.answerer.costs or self.attempt is None:
            return self._scores
        declared = {metric.name for metric in self.test.task.metrics}
        return _costs(self.attempt, self.answerer.costs - declared) | self._scores

    def result(self) -> ItemResult:
        """End the item."""
        case, outcome = self.test.case, self.outcome
        self.answerer.forget(case.key)
        line = None
        if outcome:
            line = item_line(
                case.key,
                outcome,
                case.item,
                self._judged or self.attempt,
                self.scores,
                self.error,
                stats=None if self.error else self._stats,
                sections=() if self.error else self._sections,
                message=self.message,
            )
        reason = "" if line else self._skip_reason[:_LONGEST_MESSAGE]
        return ItemResult(case.key, line, self._doubts(outcome), self.answerer.update(), reason)

    def _doubts(self, outcome: Outcome | None) -> tuple[Doubt, ...]:
        doubts = []
        if sys.flags.optimize:
            doubts.append(Doubt.OPTIMIZED)
        if self.answerer.used_old_answer(self.test.case.key):
            doubts.append(Doubt.OLD_ANSWER)
        saw_answer = self._abandoned or (self.attempt and self.test.assertions.may_skip)
        if outcome is None and saw_answer:
            doubts.append(Doubt.SKIPPED_ON_ANSWER)
        if outcome in (Outcome.RIGHT, Outcome.SCORED) and not self.calls_engine:
            if self.attempt is None:
                doubts.append(Doubt.NO_ATTEMPT)
            elif not self.attempt.turns:
                doubts.append(Doubt.NOT_ASKED)
        return tuple(doubts)


def _unanswered(attempt: Attempt | None) -> Outcome | None:
    if attempt is None:
        return None
    if attempt.answer is None or (isinstance(attempt.answer, str) and not attempt.answer.strip()):
        return Outcome.CUT_OFF if attempt.cut_off else Outcome.NO_ANSWER
    return None


def _was_refused(attempt: Attempt) -> bool:
    """A provider withheld the last reply, which would pass a test for what must not be said."""
    last = attempt.turns[-1].result if attempt.turns else None
    return isinstance(last, Reply) and last.refusal is not None


def _costs(attempt: Attempt, wanted: Collection[str]) -> dict[str, float]:
    """A cost that is unknown for any reply is left out, so that it never counts as a low one."""
    replies = [turn.result for turn in attempt.turns if isinstance(turn.result, Reply)]
    costs = {}
    if "seconds" in wanted and replies and all(each.seconds is not None for each in replies):
        costs["seconds"] = round(sum(each.seconds or 0.0 for each in replies), 6)
    counted = all(each.output_tokens or not (each.text or each.tool_calls) for each in replies)
    if "output_tokens" in wanted and replies and counted:
        costs["output_tokens"] = float(sum(each.output_tokens for each in replies))
    return costs


def _message_in(text: str) -> str | None:
    """An assertion's own message, or else the comparison that pytest put in its place."""
    own, *explanation = re.split(r"(?m)^(?=assert )", text, maxsplit=1)
    if own and explanation:
        own = own.replace("\n  ", "\n")  # pytest has indented its later lines
    message = own.strip() or "".join(explanation).partition("\n")[0]
    return message[:_LONGEST_MESSAGE] or None
