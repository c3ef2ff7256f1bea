"""The logic above vLLM, over a transformers model that stands in for it."""

import pytest
import torch

from pytest_edueval import GenerateRequest, OptionsRequest, PromptTooLong, Sampling
from pytest_edueval.core import background
from pytest_edueval.engines.tokens import Codec
from pytest_edueval.engines.vllm import runner
from tests.support.models import byte_tokenizer, reference_logprob, tiny_model

END = 1


class StandIn:
    window = 64

    def __init__(self, says=""):
        self.model, self.tokenizer = tiny_model(), byte_tokenizer()
        self.codec = Codec(self.tokenizer, window=self.window)
        self.unsaid = [*self.tokenizer.encode(says), END]
        self.requests = 0

    async def next_logprobs(self, prompt, tokens):
        self.requests += 1
        with torch.no_grad():
            logprobs = self.model(torch.tensor([prompt])).logits[0, -1].log_softmax(-1)
        return {token: logprobs[token].item() for token in tokens}

    async def stream(self, job):
        """Three tokens at a time, as when the reader lags."""
        del self.unsaid[job.limit :]
        while self.unsaid:
            tokens, self.unsaid = self.unsaid[:3], self.unsaid[3:]
            yield tokens, tokens[-1] == END

    def score(self, prompt, options):
        return background.wait_for(runner.score_options(self, OptionsRequest(prompt, options)))

    def generate(self, **sampling):
        request = GenerateRequest("Q", Sampling(**sampling))
        return background.wait_for(runner.generate(self, request))


@pytest.mark.parametrize(("options", "requests"), [((" A", " B"), 1), ((" A", " su", " sun"), 4)])
def test_options_are_exact_at_one_request_for_each_distinct_start(options, requests):
    backend = StandIn()
    encode = backend.tokenizer.encode
    expected = [reference_logprob(backend.model, encode("Pick:"), encode(o)) for o in options]
    assert backend.score("Pick:", options).logprobs == pytest.approx(expected, abs=1e-4)
    assert backend.requests == requests


def test_the_generated_token_needs_a_place_in_the_window():
    with pytest.raises(PromptTooLong, match="needs 65 tokens"):
        StandIn().score("x" * 64, (" A", " B"))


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
