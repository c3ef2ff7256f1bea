"""Putting questions to the model: cut to fit its window, and asked again if malformed."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_edueval.benchmarks._mathfish.questions import Answer, Question
from pytest_edueval.benchmarks._mathfish.task_files import task_record
from pytest_edueval.core.errors import NoSuchReply, PromptTooLong
from pytest_edueval.core.items import Attempt
from pytest_edueval.core.model import Model
from pytest_edueval.core.requests import Reply

# A greedy model would only repeat itself. A sampled turn has its own seed, and so its own
# entry in the cache.
_RETRY_TEMPERATURE = 0.7


@dataclass(frozen=True, slots=True)
class Exchange:
    """One question, and the replies to it so far."""

    question: Question
    cut: int
    """How many characters were cut from the end of the problem."""
    replies: tuple[Reply, ...] = ()
    answer: Answer | None = None
    """What the last reply says, or None if that is malformed."""
    turn: int = 0
    """The place of its first reply in the attempt's transcript."""

    def details(self) -> dict[str, Any]:
        """What is saved with the item, which is enough to write MathFish's files."""
        return {
            "task": task_record(self.question),
            "answer": self.answer,
            "calls": len(self.replies),
            "turn": self.turn,
            "characters_cut": self.cut,
        }


@dataclass(frozen=True)
class Asker:
    """Puts one item's questions to the model. `solve` makes it, and calls `ask` for each round."""

    model: Model
    problem: str
    buffer: int
    retries: int
    temperature: float

    async def ask(self, questions: Sequence[Question]) -> list[Exchange]:
        """All at once, in rounds, so that turns are numbered alike however replies arrive."""
        cuts = await asyncio.gather(*map(self._cut, questions))
        asked = enumerate(zip(questions, cuts, strict=True), len(self.model.turns))
        exchanges = [Exchange(question, cut, turn=turn) for turn, (question, cut) in asked]
        for _ in range(1 + self.retries):
            exchanges = await asyncio.gather(*map(self._try, exchanges))
        return exchanges

    async def _try(self, exchange: Exchange) -> Exchange:
        if exchange.answer is not None:
            return exchange
        prompt = exchange.question.prompt(self.problem[: len(self.problem) - exchange.cut])
        temperature = self.temperature or (_RETRY_TEMPERATURE if exchange.replies else 0.0)
        try:
            reply = await self.model.generate(prompt, temperature=temperature)
        except NoSuchReply:
            if exchange.replies:  # the replayed run did not retry
                return exchange
            raise
        answer = exchange.question.read(reply)
        return replace(exchange, replies=(*exchange.replies, reply), answer=answer)

    async def _cut(self, question: Question) -> int:
        """The whole prompt is measured, with its exemplars, options and earlier turns."""

        async def excess(kept: int) -> int:
            room = await self.model.room(question.prompt(self.problem[:kept]))
            return 0 if room is None else self.buffer - room

        fits, overflows = 1, len(self.problem)
        if await excess(overflows) <= 0:
            return 0
        if (over := await excess(fits)) > 0:
            raise PromptTooLong(
                f"even without its problem, this prompt is {over:,} tokens too long to leave "
                f"buffer={self.buffer} of the model's window. Use fewer shots, or a longer window."
            )
        while overflows - fits > 1:
            middle = (fits + overflows) // 2
            fits, overflows = (middle, overflows) if await excess(middle) <= 0 else (fits, middle)
        return len(self.problem) - fits


def attempt_of(answer: Answer | None, exchanges: Sequence[Exchange], **details: Any) -> Attempt:
    unanswered = [each for each in exchanges if each.answer is None] or exchanges
    return Attempt(
        answer,
        cut_off=any(each.replies[-1].cut_off for each in unanswered),
        details={**details, "questions": [each.details() for each in exchanges]},
    )
