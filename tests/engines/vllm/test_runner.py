"""The logic above vLLM, over a transformers model that stands in for it."""

import asyncio
import math

import numpy as np
import pytest
import torch

from pytest_edueval import EngineError, GenerateRequest, OptionsRequest, PromptTooLong, Sampling, hf
from pytest_edueval.core import background
from pytest_edueval.core.distributions import TokenQuery, unpack
from pytest_edueval.core.requests import TextRequest
from pytest_edueval.engines.tokens import Codec
from pytest_edueval.engines.vllm import runner
from pytest_edueval.engines.vllm.scoring import Scorer
from tests.support.models import byte_tokenizer, reference_logprob, reference_reply, tiny_model

END = 1
ENDINGS = (" is done.", " is not yet done.", " A", " waits.")


class StandIn:
    window = 64
    most_listed = 64

    def __init__(self, says=""):
        self.model, self.tokenizer = tiny_model(), byte_tokenizer()
        self.codec = Codec(self.tokenizer, window=self.window)
        self.unsaid = [*self.tokenizer.encode(says), END]
        self.requests = 0

    def shares(self, context):
        return len(context) >= 16

    async def next_logprobs(self, prompt, tokens):
        return self._listed(self._logprobs(prompt)[-1], tokens, 1)

    async def span_logprobs(self, span, listed=1):
        rows = self._logprobs(span.context + span.scored)[len(span.context) - 1 : -1]
        return [self._listed(row, [t], listed) for row, t in zip(rows, span.scored, strict=True)]

    def _logprobs(self, prompt):
        assert len(prompt) < self.window
        self.requests += 1
        with torch.no_grad():
            return self.model(torch.tensor([prompt])).logits[0].log_softmax(-1)

    def _listed(self, row, tokens, count):
        return {token: row[token].item() for token in (*tokens, *row.topk(count).indices.tolist())}

    async def stream(self, job):
        """Three tokens at a time, as when the reader lags."""
        del self.unsaid[job.limit :]
        while self.unsaid:
            tokens, self.unsaid = self.unsaid[:3], self.unsaid[3:]
            yield tokens, tokens[-1] == END

    def score(self, prompt, options):
        return background.wait_for(Scorer(self).score_options(OptionsRequest(prompt, options)))

    def score_texts(self, *requests):
        async def together():
            return await asyncio.gather(*map(Scorer(self).score_text, requests))

        return background.wait_for(together())

    def generate(self, **sampling):
        request = GenerateRequest("Q", Sampling(**sampling))
        return background.wait_for(runner.generate(self, request))


@pytest.mark.parametrize(
    ("options", "requests"), [((" A", " B"), 1), ((" 1", " 2", " 3"), 2), (ENDINGS, 4)]
)
def test_options_are_exact_in_few_requests(options, requests):
    backend = StandIn()
    encode = backend.tokenizer.encode
    expected = [reference_logprob(backend.model, encode("Pick:"), encode(o)) for o in options]
    assert backend.score("Pick:", options).logprobs == pytest.approx(expected, abs=1e-4)
    assert backend.requests == requests


def test_the_generated_token_needs_a_place_in_the_window():
    with pytest.raises(PromptTooLong, match="needs 65 tokens"):
        StandIn().score("x" * 64, (" A", " B"))


def test_long_options_can_fill_the_window():
    assert StandIn().score("x" * 47, ENDINGS).best is not None


@pytest.mark.parametrize("context", ["Short", "A context that is long enough to share"])
def test_a_contexts_continuations_are_exact_and_take_no_request_for_each_token(context):
    backend = StandIn()
    encode = backend.tokenizer.encode
    scores = backend.score_texts(*(TextRequest(context, ending) for ending in ENDINGS))
    expected = [reference_logprob(backend.model, encode(context), encode(e)) for e in ENDINGS]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=1e-4)
    assert [score.tokens for score in scores] == [len(encode(ending)) for ending in ENDINGS]
    assert backend.requests == 4


def test_only_the_models_own_continuation_is_greedy():
    backend = StandIn()
    tokenizer = backend.tokenizer
    replies = {
        start: tokenizer.decode(reference_reply(backend.model, tokenizer.encode(start), 3))
        for start in "abcdefghijklmnopqrstuvwxyz"
    }
    start, own = next(pair for pair in replies.items() if pair[1].isascii())
    scores = backend.score_texts(TextRequest(start, own), TextRequest(start, own + "zzz"))
    assert [score.is_greedy for score in scores] == [True, False]


def test_a_long_context_is_cut_only_if_that_is_allowed():
    [score] = StandIn().score_texts(TextRequest("x" * 99, " and so on", truncate=True))
    assert (score.truncated, score.prompt_tokens + score.tokens) == (True, 63)
    with pytest.raises(PromptTooLong):
        StandIn().score_texts(TextRequest("x" * 99, " and so on"))


def test_distributions_are_those_of_hf_as_far_as_tokens_are_listed():
    backend = StandIn()
    engine = hf(backend.model, backend.tokenizer)

    def ask(query):
        return TextRequest("", "Several windows. " * 6, rolling=True, window=40, query=query)

    exact = background.wait_for(engine.score_text(ask(TokenQuery())))
    background.wait_for(engine.close())
    theirs = exact.distributions
    base, candidate = backend.score_texts(ask(TokenQuery()), ask(TokenQuery(ids=theirs.ids)))
    for score in (base, candidate):
        ours = score.distributions
        assert score.logprob == pytest.approx(exact.logprob, abs=1e-3)
        assert (ours.tokens, ours.likeliest) == (theirs.tokens, theirs.likeliest)
        assert unpack(ours.tail_logmass) == pytest.approx(unpack(theirs.tail_logmass), abs=1e-4)
        read, expected = unpack(ours.logprobs), unpack(theirs.logprobs)
        assert not np.isnan(read[:, :20]).any()
        assert np.nanmax(abs(read - expected)) < 1e-4
    assert np.isnan(unpack(base.distributions.logprobs)[:, 20:]).all()
    assert 0 < np.isnan(unpack(candidate.distributions.logprobs)[:, 20:]).mean() < 1

    backend.most_listed = 5
    [few] = backend.score_texts(ask(TokenQuery(ids=theirs.ids)))
    assert all(map(math.isnan, unpack(few.distributions.tail_logmass)))
    with pytest.raises(EngineError, match="another tokenizer"):
        backend.score_texts(TextRequest("", "Less", rolling=True, query=TokenQuery(ids=theirs.ids)))


def test_an_empty_text_has_no_tokens_to_score():
    [score] = StandIn().score_texts(TextRequest("", "", rolling=True, query=TokenQuery()))
    assert (score.logprob, unpack(score.distributions.ids).shape) == (0, (0, 32))


def test_a_stop_string_spares_reasoning_and_ends_the_work():
    backend = StandIn("<think>a\n\nb</think>\n\n9\n\nNext question")
    reply = backend.generate(stop=("\n\n",))
    assert (reply.reasoning, reply.text, reply.cut_off) == ("a\n\nb", "9", False)
    assert reply.output_tokens == 24
    assert backend.unsaid


@pytest.mark.parametrize(("limit", "text", "cut_off"), [(5, "four", False), (3, "fou", True)])
def test_only_the_limit_cuts_a_reply_off(limit, text, cut_off):
    reply = StandIn("four").generate(max_tokens=limit)
    assert (reply.text, reply.cut_off, reply.output_tokens) == (text, cut_off, limit)
