"""Texts become the token sequences that lm-evaluation-harness would give its model."""

import random

import pytest
import transformers

from pytest_edueval.core.errors import EngineError, PromptTooLong
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    RenderRequest,
    Sampling,
    TextRequest,
)
from pytest_edueval.engines.checkpoints import find_tokenizer
from pytest_edueval.engines.tokens import Codec, Span, load_tokenizer
from tests.support.models import byte_tokenizer, tiny_model

WINDOW = 24


def random_text(draw, most):
    return "".join(
        draw.choices(["A", "B", " ", " ", "\n", "é", "x", "<s>"], k=draw.randint(1, most))
    )


@pytest.mark.parametrize("bos", [False, True])
@pytest.mark.parametrize("add_bos_token", [None, False, True])
def test_spans_are_those_of_lm_eval(tmp_path, bos, add_bos_token):
    lm_eval = pytest.importorskip("lm_eval.models.huggingface")
    from lm_eval.api.instance import Instance

    byte_tokenizer(bos=bos).save_pretrained(tmp_path)
    theirs = lm_eval.HFLM(
        tiny_model(), tokenizer=str(tmp_path), max_length=WINDOW, add_bos_token=add_bos_token
    )
    seen = []

    def look(requests, **_):
        seen.extend((context, scored) for _, context, scored in requests)
        return [(0.0, False)] * len(requests)

    theirs._loglikelihood_tokens = look
    tokenizer = load_tokenizer(find_tokenizer(str(tmp_path), tmp_path))
    codec = Codec(tokenizer, window=WINDOW, add_bos_token=add_bos_token)
    draw = random.Random(0)
    for _ in range(150):
        context = draw.choice(["", "x" + random_text(draw, 40), random_text(draw, 9) + "x"])
        ending, text = random_text(draw, 4) + "x", random_text(draw, 80)
        seen.clear()
        theirs.loglikelihood([Instance("loglikelihood", {}, (context, ending), 0)], True)
        [(before, scored)] = seen
        ours = codec.for_text(TextRequest(context, ending, truncate=True))
        assert ours.spans == [Span(before[-(WINDOW + 1 - len(scored)) :], scored)]
        assert ours.truncated == (len(before + scored) > WINDOW + 1)
        seen.clear()
        theirs.loglikelihood_rolling([Instance("loglikelihood_rolling", {}, (text,), 0)], True)
        rolled = codec.for_text(TextRequest("", text, rolling=True))
        assert rolled.spans == [Span(*each) for each in seen]


def test_a_rolling_window_may_be_shorter_than_the_models():
    codec = Codec(byte_tokenizer(), window=WINDOW)
    spans = codec.for_text(TextRequest("", "abcdefghij", rolling=True, window=4)).spans
    assert [(len(span.context), len(span.scored)) for span in spans] == [(1, 4), (1, 4), (3, 2)]
    assert codec.for_text(TextRequest("", "", rolling=True)).spans == []


def test_what_cannot_be_scored_is_refused():
    codec = Codec(byte_tokenizer(), window=WINDOW)
    with pytest.raises(PromptTooLong, match="the prompt needs 30 tokens"):
        codec.for_text(TextRequest("x" * 30, "y"))
    with pytest.raises(PromptTooLong, match="the continuation needs 30 tokens"):
        codec.for_text(TextRequest("x", "y" * 30, truncate=True))
    with pytest.raises(EngineError, match="adds no tokens"):
        codec.for_text(TextRequest("x", ""))


def test_a_prompt_loses_its_start_only_if_that_is_allowed_and_helps():
    tokenizer = byte_tokenizer()
    codec, prompt = Codec(tokenizer, window=WINDOW), "abcdefghijklmnopqrst"
    job = codec.for_generation(GenerateRequest(prompt, Sampling(max_tokens=20, truncate=True)))
    assert (tokenizer.decode(job.prompt), job.limit) == ("qrst", 20)
    assert codec.reply(job, [5], ended=False).truncated
    for sampling in (Sampling(max_tokens=20), Sampling(max_tokens=99, truncate=True)):
        job = codec.for_generation(GenerateRequest(prompt, sampling))
        assert (len(job.prompt), job.limit, job.truncated) == (20, 4, False)


def test_the_checkpoint_decides_only_the_fields_that_are_left_to_it():
    config = transformers.GenerationConfig(repetition_penalty=1.2, do_sample=True, top_p=0.8)
    codec = Codec(byte_tokenizer(), window=None, generation_config=config.to_diff_dict())
    asked = Sampling(top_k=50, from_checkpoint=("repetition_penalty", "top_k"))
    used = codec.for_generation(GenerateRequest("a", asked)).sampling
    assert (used.repetition_penalty, used.top_k, used.top_p) == (1.2, 50, 1.0)


@pytest.mark.parametrize(
    ("written", "text", "stopped"),
    [
        (" <think>a\n\nb</think>c", " <think>a", True),
        (" a<unk>", " a", True),
        (" a<s>b ", " ab ", False),
    ],
)
def test_a_raw_reply_is_only_cut_at_its_stop_strings(written, text, stopped):
    tokenizer = byte_tokenizer()
    codec = Codec(tokenizer, window=None)
    job = codec.for_generation(GenerateRequest("a", Sampling(raw=True, stop=("\n\n", "<unk>"))))
    output = tokenizer.encode(written)
    assert any(codec.has_stopped(job, output[: n + 1]) for n in range(len(output))) == stopped
    reply = codec.reply(job, output, ended=False)
    assert (reply.text, reply.reasoning, reply.cut_off) == (text, "", not stopped)


def test_a_chat_is_rendered_up_to_the_reply_or_into_it():
    codec = Codec(byte_tokenizer(), window=None)
    chat = Message("user", "2+2?"), Message("assistant", "It is")
    assert codec.render_chat(RenderRequest(chat[:1])) == "<s>user: 2+2?\nassistant:"
    continued = codec.render_chat(RenderRequest(chat, continue_last=True))
    assert continued == "<s>user: 2+2?\nassistant: It is"
