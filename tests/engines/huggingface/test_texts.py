"""The likelihood of continuations and of whole texts, and the distributions along them."""

import asyncio

import numpy as np
import pytest
import torch

from pytest_edueval import EngineError, Message, PromptTooLong, hf
from pytest_edueval.core import background
from pytest_edueval.core.distributions import TokenQuery, pack, unpack
from pytest_edueval.core.requests import GenerateRequest, RenderRequest, Sampling, TextRequest
from pytest_edueval.engines.huggingface import head
from tests.support.models import (
    byte_tokenizer,
    numbered_text,
    numbered_tokenizer,
    reference_logprob,
    reference_reply,
    started,
    tiny_model,
)

TEXT = [3 + n * n % 257 for n in range(70)]
PATHS = {"packed": ("gemma2", True), "copying": ("lfm2", True), "plain": ("llama", False)}


@pytest.fixture(params=PATHS.values(), ids=PATHS)
def pair(request):
    """A model and its engine, with a window of 32 tokens."""
    kind, share = request.param
    model = tiny_model(kind)
    return model, hf(model, numbered_tokenizer(), share_prefixes=share, context_length=32)


def answers(engine, *requests):
    async def gather():
        return await asyncio.gather(*(getattr(engine, each.method)(each) for each in requests))

    return background.wait_for(gather())


def continuation(context, ending, **settings):
    return TextRequest(numbered_text(context), " " + numbered_text(ending), **settings)


def whole(tokens, **settings):
    return TextRequest("", numbered_text(tokens), rolling=True, **settings)


def logprobs_along(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([[0, *tokens[:-1]]])).logits[0].log_softmax(-1)


def test_a_continuation_has_its_likelihood_and_says_whether_it_is_greedy(pair):
    model, engine = pair
    greedy = reference_reply(model, TEXT[:9], 3)
    endings = [greedy, [*greedy[:2], 200], greedy[:1], [7, 8, 9, 10]]
    scores = answers(engine, *(continuation(TEXT[:9], ending) for ending in endings))
    expected = [reference_logprob(model, TEXT[:9], ending) for ending in endings]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=1e-4)
    assert [score.is_greedy for score in scores] == [True, False, True, False]
    assert [score.tokens for score in scores] == [3, 3, 1, 4]


def test_a_long_context_loses_its_start_only_on_request(pair):
    model, engine = pair
    [score] = answers(engine, continuation(TEXT, [5, 6], truncate=True))
    assert score.truncated
    assert score.logprob == pytest.approx(reference_logprob(model, TEXT[-31:], [5, 6]), abs=1e-4)
    with pytest.raises(PromptTooLong):
        answers(engine, continuation(TEXT, [5, 6]))


def test_a_whole_text_is_scored_in_windows(pair):
    model, engine = pair
    windows = [([0], TEXT[:32]), (TEXT[31:32], TEXT[32:64]), (TEXT[37:64], TEXT[64:])]
    expected = sum(reference_logprob(model, *window) for window in windows)
    score, empty = answers(engine, whole(TEXT), whole([]))
    assert (score.logprob, score.tokens) == (pytest.approx(expected, abs=1e-3), 70)
    assert (empty.logprob, empty.tokens) == (0, 0)


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
def test_an_items_continuations_share_their_context(kind):
    engine = started(hf(tiny_model(kind), numbered_tokenizer()))
    before = engine.computed_tokens
    answers(engine, *(continuation(TEXT, [n, 5, 6]) for n in range(10, 14)))
    assert engine.computed_tokens - before <= 70 + 4 * 3


@pytest.mark.parametrize("query", [None, TokenQuery()])
def test_logits_are_computed_a_few_tokens_at_a_time(pair, monkeypatch, query):
    model, engine = pair
    [expected] = answers(engine, whole(TEXT, query=query))
    monkeypatch.setattr(head, "_CPU_LOGITS", 5 * 263)
    sizes = []
    model.lm_head.register_forward_hook(lambda _, __, logits: sizes.append(logits.numel()))
    [score] = answers(engine, whole(TEXT, query=query))
    assert score.logprob == pytest.approx(expected.logprob, abs=1e-4)
    assert max(sizes) == 5 * 263


class TestDistributions:
    def test_they_hold_the_top_tokens_and_a_sample_of_the_rest(self, pair):
        model, engine = pair
        [score] = answers(engine, whole(TEXT[:30], query=TokenQuery()))
        found, expected = score.distributions, logprobs_along(model, TEXT[:30])
        ids, top = torch.tensor(unpack(found.ids)).long(), expected.topk(20)
        assert torch.equal(ids[:, :20], top.indices)
        assert not (ids[:, 20:, None] == ids[:, None, :20]).any()
        assert unpack(found.logprobs) == pytest.approx(expected.gather(1, ids).numpy(), abs=1e-4)
        tail = 1 - top.values.exp().sum(1)
        assert np.exp(unpack(found.tail_logmass)) == pytest.approx(tail.numpy(), abs=1e-5)
        assert unpack(found.token_logprobs).sum() == pytest.approx(score.logprob, abs=1e-3)
        assert unpack(found.tokens).tolist() == TEXT[:30]
        assert found.pieces[:2] == ("t3", "t4")

    def test_another_model_read_at_the_same_tokens_gives_the_kl(self):
        base, other, text = tiny_model(), tiny_model(), TEXT * 4
        other.model.layers[1].mlp.down_proj.weight.data *= 0.7
        [first] = answers(hf(base, numbered_tokenizer()), whole(text, query=TokenQuery()))
        query = TokenQuery(ids=first.distributions.ids)
        [second] = answers(hf(other, numbered_tokenizer()), whole(text, query=query))
        (p, p_tail), (q, q_tail) = (
            (unpack(each.distributions.logprobs), unpack(each.distributions.tail_logmass))
            for each in (first, second)
        )
        log_ratio = (q - p)[:, 20:] - (q_tail - p_tail)[:, None]
        within_tail = (np.expm1(log_ratio) - log_ratio).mean(1)
        top = (np.exp(p) * (p - q))[:, :20].sum(1)
        estimate = top + np.exp(p_tail) * (p_tail - q_tail + within_tail)
        exact_p, exact_q = logprobs_along(base, text), logprobs_along(other, text)
        exact = (exact_p.exp() * (exact_p - exact_q)).sum(1).mean().item()
        assert estimate.mean() == pytest.approx(exact, rel=0.03)

    def test_tokens_chosen_for_another_text_are_refused(self):
        query = TokenQuery(ids=pack(np.zeros((4, 32), np.int32)))
        with pytest.raises(EngineError, match="another tokenizer"):
            answers(hf(tiny_model(), numbered_tokenizer()), whole(TEXT, query=query))


def test_a_chat_is_rendered_without_running_the_model():
    engine = started(hf(tiny_model(), byte_tokenizer()))
    before = engine.computed_tokens
    assert answers(engine, RenderRequest((Message("user", "Hi"),))) == ["<s>user: Hi\nassistant:"]
    assert engine.computed_tokens == before


def test_the_checkpoints_repetition_penalty_applies_where_a_request_leaves_it_open():
    model, prompt = tiny_model(), list(range(3, 120))
    model.generation_config.update(repetition_penalty=3.0)
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=8)[0, len(prompt) :].tolist()
    assert expected != reference_reply(model, prompt, 8)
    sampling = Sampling(max_tokens=8, raw=True, from_checkpoint=("repetition_penalty",))
    request = GenerateRequest(numbered_text(prompt), sampling)
    [reply] = answers(hf(model, numbered_tokenizer()), request)
    assert reply.text.strip() == numbered_text(expected)
