"""Tests that any engine should pass. Subclass `EngineConformance`, and give an `engine` fixture."""

import asyncio
import math
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any
from unittest import SkipTest

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.model import Model
from pytest_edueval.core.requests import Message, Reply, TextScore

__all__ = ["EngineConformance"]

_OPTIONS = (" A", " B", " C")
_ENDINGS = (" and so it goes on.", " and then it stops.", " A")
_TOOL = {
    "type": "function",
    "function": {
        "name": "add",
        "description": "Add two numbers.",
        "parameters": {
            "type": "object",
            "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
            "required": ["a", "b"],
        },
    },
}


class EngineConformance:
    """Attributes say what to expect. Texts and tools are tested if the engine `supports` them."""

    prompts: tuple[str, ...] = ("One, two, three,", "The capital of France is", "Pick one. Answer:")
    """The model must continue the first with two characters or more."""
    tool: Mapping[str, Any] = _TOOL
    tool_prompt: str | None = None
    """A message that makes the model call the tool `add`, if there is one."""
    generates = True
    scores_options = True
    repeatable = True
    """It gives the same answer to the same request, in any batch."""
    tolerance = 1e-3
    """How far a log-probability may move with its batch."""

    def test_it_describes_itself_in_plain_data(self, engine: Engine) -> None:
        engine.check()
        assert engine.spec, "spec is empty"
        assert engine.concurrency >= 1, "concurrency is below 1"
        assert engine.fingerprint() == engine.fingerprint(), "the fingerprint changes by itself"
        assert isinstance(engine.public_settings(), dict), "public_settings gave no dict"

    def test_it_replies_to_text_and_to_messages(self, engine: Engine) -> None:
        for prompt in (self.prompts[0], [Message("user", self.prompts[0])]):
            assert isinstance(self._generate(engine, prompt).text, str), "a reply is not text"

    def test_it_keeps_to_the_token_limit_and_says_so(self, engine: Engine) -> None:
        short, long = (self._generate(engine, self.prompts[0], max_tokens=n) for n in (1, 8))
        assert short.output_tokens <= 1, f"{short} passed its limit"
        assert long.output_tokens <= 8, f"{long} passed its limit"
        assert short.cut_off or len(long.text) <= len(short.text), f"{short} is not marked cut_off"

    def test_a_stop_string_ends_the_reply_and_is_left_out(self, engine: Engine) -> None:
        _need(self.repeatable, "repeat an answer")
        whole = self._generate(engine, self.prompts[0]).text
        stop = whole.replace("\N{REPLACEMENT CHARACTER}", "").strip()[-1:]
        assert stop, "the model said nothing: set `prompts` to some that it continues"
        stopped = self._generate(engine, self.prompts[0], stop=stop)
        assert stopped.text == whole.partition(stop)[0], f"{stop!r} in {whole!r} gave {stopped}"
        assert not stopped.cut_off, "a reply that reached its stop string is marked cut_off"

    def test_a_batch_changes_no_reply(self, engine: Engine) -> None:
        _need(self.repeatable, "repeat an answer")
        alone = [self._generate(engine, prompt).text for prompt in self.prompts]
        batch = _together(Model(engine).generate(each, max_tokens=8) for each in self.prompts)
        assert [reply.text for reply in batch] == alone, f"{batch} differs from {alone}"

    def test_a_seed_decides_a_sample(self, engine: Engine) -> None:
        _need(self.repeatable, "repeat an answer")
        texts = [
            self._generate(engine, self.prompts[0], temperature=1.5, seed=seed).text
            for seed in (0, 0, 1, 2, 3, 4)
        ]
        assert texts[0] == texts[1], f"one seed gave both of {texts[:2]}"
        assert len(set(texts)) > 1, "the temperature or the seed is ignored"

    def test_scores_are_log_probabilities_in_option_order(self, engine: Engine) -> None:
        _need(self.scores_options, "score options")
        forward, backward = (
            engine.choose(self.prompts[-1], options).logprobs or ()
            for options in (_OPTIONS, _OPTIONS[::-1])
        )
        assert 0 < sum(map(math.exp, forward)) <= 1 + self.tolerance, f"{forward} are not logs"
        self._assert_close(forward, backward[::-1])

    def test_a_batch_changes_no_score(self, engine: Engine) -> None:
        _need(self.scores_options and self.repeatable, "repeat a score")
        batch = _together(Model(engine).score_options(each, _OPTIONS) for each in self.prompts)
        for prompt, scores in zip(self.prompts, batch, strict=True):
            self._assert_close(scores.logprobs, engine.choose(prompt, _OPTIONS).logprobs or ())

    def test_what_it_cannot_do_stops_the_run(self, engine: Engine) -> None:
        _need(not self.scores_options, "lack option scoring")
        try:
            scores = engine.choose(self.prompts[0], _OPTIONS)
        except FatalEngineError:
            return
        raise AssertionError(f"it cannot score options, yet gave {scores}")

    def test_a_continuation_scores_as_it_does_as_an_option(self, engine: Engine) -> None:
        _need(engine.supports("score_text") and self.scores_options, "score texts and options")
        texts = _score_texts(engine, [(self.prompts[0], option) for option in _OPTIONS])
        options = engine.choose(self.prompts[0], _OPTIONS).logprobs or ()
        self._assert_close([text.logprob for text in texts], options)
        assert sum(text.is_greedy for text in texts) <= 1, f"more than one of {texts} is greedy"

    def test_a_texts_score_is_the_sum_of_its_parts(self, engine: Engine) -> None:
        _need(engine.supports("score_text") and self.repeatable, "repeat a text's score")
        context, first, second = self.prompts[0], " four and five", " and six"
        pairs = [(context, first + second), (context, first), (context + first, second)]
        whole, *parts = _score_texts(engine, pairs)
        assert whole.logprob < parts[0].logprob < 0, f"{whole} is likelier than its start"
        assert whole.tokens == sum(part.tokens for part in parts), f"{whole} differs from {parts}"
        self._assert_close([whole.logprob], [sum(part.logprob for part in parts)])

    def test_a_batch_changes_no_texts_score(self, engine: Engine) -> None:
        _need(engine.supports("score_text") and self.repeatable, "repeat a text's score")
        pairs = [(prompt, ending) for prompt in self.prompts for ending in _ENDINGS]
        batch = [score.logprob for score in _score_texts(engine, pairs)]
        self._assert_close(batch, [_score_texts(engine, [pair])[0].logprob for pair in pairs])

    def test_a_tool_is_called_and_its_result_is_accepted(self, engine: Engine) -> None:
        _need(engine.supports("tools") and bool(self.tool_prompt), "call a tool on request")
        chat = [Message("user", self.tool_prompt or "")]
        reply = self._generate(engine, chat, tools=[self.tool], max_tokens=256)
        assert [call.name for call in reply.tool_calls] == ["add"], f"{reply} does not call add"
        [call] = reply.tool_calls
        assert call.id, f"{call} has no id"
        assert set(call.arguments) == {"a", "b"}, f"{call} lacks its arguments"
        chat.append(Message("assistant", reply.text, tool_calls=reply.tool_calls))
        chat.append(Message("tool", "5", tool_call_id=call.id))
        assert isinstance(self._generate(engine, chat, tools=[self.tool]), Reply)

    def test_it_starts_again_after_closing(self, engine: Engine) -> None:
        for _ in range(2):
            background.wait_for(engine.start())
            if self.generates:
                assert isinstance(self._generate(engine, self.prompts[0]), Reply)
            else:
                assert engine.choose(self.prompts[0], _OPTIONS).logprobs
            background.wait_for(engine.close())

    def _generate(self, engine: Engine, prompt: Any, **sampling: Any) -> Reply:
        _need(self.generates, "generate")
        return engine.ask(prompt, **{"max_tokens": 8, **sampling})

    def _assert_close(self, first: Iterable[float], second: Iterable[float]) -> None:
        for a, b in zip(first, second, strict=True):
            assert a == b or abs(a - b) <= self.tolerance, f"{first} differs from {second}"


def _need(able: bool, to: str) -> None:
    if not able:
        raise SkipTest(f"the engine is declared not to {to}")


def _score_texts(engine: Engine, pairs: Iterable[tuple[str, str]]) -> list[TextScore]:
    return _together(Model(engine).score_text(*pair) for pair in pairs)


def _together(calls: Iterable[Coroutine[Any, Any, Any]]) -> list[Any]:
    async def gather() -> list[Any]:
        return list(await asyncio.gather(*calls))

    return background.wait_for(gather())
