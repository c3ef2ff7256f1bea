import asyncio
import math
from collections import Counter

import pytest
import torch

from pytest_edueval import EngineError, FewShot, Message, Model, PromptTooLong, hf
from pytest_edueval.core import background
from pytest_edueval.engines.huggingface import batches
from tests.support.models import (
    byte_tokenizer,
    numbered_text,
    numbered_tokenizer,
    reciter,
    reference_reply,
    started,
    tiny_model,
    together,
    watch,
)


@pytest.fixture(params=[True, False], ids=["packed", "plain"])
def engine_for(request):
    return lambda *pair, **settings: hf(*pair, share_prefixes=request.param, **settings)


def at_once(engine, *calls):
    """Generate for each prompt with settings of its own."""

    async def gather():
        return await asyncio.gather(*(Model(engine).generate(p, **each) for p, each in calls))

    return background.wait_for(gather())


def test_a_stop_string_does_not_apply_within_reasoning(engine_for):
    pair = reciter(["Q", "<think>", "a\n\n", "b", "</think>", "\n\n9", "\n", "\nNext", "more"])
    reply = engine_for(*pair).ask("Q", stop="\n\n")
    assert (reply.text, reply.reasoning, reply.cut_off) == ("9", "a\n\nb", False)
    assert reply.output_tokens == 7


def test_each_reply_of_a_batch_stops_at_its_own_stop_string(engine_for):
    pair = reciter(["P", "4", ";x", "z"], ["Q", "one", " two", " three", ";", "y"])
    replies = together(engine_for(*pair), "generate", [("P",), ("Q",)], stop=[";"])
    assert [(r.text, r.output_tokens) for r in replies] == [("4", 2), ("one two three", 4)]


def test_a_stop_given_as_a_string_is_not_a_list_of_letters(engine_for):
    pair = reciter(["Q", "No,", " 5", " E", "ND", " x"])
    assert engine_for(*pair).ask("Q", stop="END").text == "No, 5 "


def test_only_the_token_limit_cuts_a_reply_off(engine_for):
    engine = engine_for(*reciter(["Q", "a", "b"]))
    replies = [engine.ask("Q", max_tokens=limit) for limit in (1, 3)]
    assert [(reply.text, reply.cut_off) for reply in replies] == [("a", True), ("ab", False)]


def test_prompts_give_the_same_alone_and_batched(engine_for):
    engine = engine_for(tiny_model(), numbered_tokenizer())
    prompts = [numbered_text(range(size, 2 * size)) for size in (3, 11, 40)]
    batched = together(engine, "generate", [(prompt,) for prompt in prompts], max_tokens=8)
    assert batched == [engine.ask(prompt, max_tokens=8) for prompt in prompts]
    scores = together(engine, "score_options", [(prompt, [" t5", " t6 t7"]) for prompt in prompts])
    for prompt, each in zip(prompts, scores, strict=True):
        alone = engine.choose(prompt, [" t5", " t6 t7"])
        assert each.logprobs == pytest.approx(alone.logprobs, abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_small_window_caps_the_reply_and_never_the_prompt(engine_for, kind):
    model = tiny_model(kind, max_position_embeddings=64)
    engine = engine_for(model, numbered_tokenizer())
    calls = [(numbered_text(range(3, 3 + size)),) for size in (60, 50, 64)]
    tight, loose, full = together(engine, "generate", calls, max_tokens=100)
    assert (tight.prompt_tokens, tight.capped_at, tight.output_tokens) == (60, 4, 4)
    assert (loose.capped_at, loose.output_tokens, loose.cut_off) == (14, 14, True)
    assert isinstance(full, PromptTooLong)


def test_whole_examples_give_way_to_the_question():
    model = tiny_model(max_position_embeddings=64)
    asker = Model(hf(model, byte_tokenizer()))
    prompt = FewShot(lambda shots: "one example: yes\n" * shots + "The question:", 5)
    background.wait_for(asker.score_options(prompt, [" A", " B"]))
    [turn] = asker.turns
    assert (turn.prompt, turn.dropped_examples) == (prompt.render(3), 2)


def test_room_is_what_the_window_holds_after_the_prompt():
    engine = hf(tiny_model(), byte_tokenizer(bos=True), context_length=20)
    calls = [("12345",), ("x" * 30,), ([Message("user", "hi")],)]
    chat = len("user: hi\nassistant:") + 1
    assert together(engine, "room", calls) == [14, -11, 20 - chat]
    assert together(hf(tiny_model("bloom"), byte_tokenizer()), "room", [("hi",)]) == [None]


def test_the_checkpoints_own_sampling_defaults_are_not_used(engine_for):
    model = tiny_model()
    expected = numbered_text(reference_reply(model, [5, 6], 12))
    model.generation_config.update(
        do_sample=True, temperature=5.0, num_beams=2, no_repeat_ngram_size=1, max_new_tokens=2
    )
    assert (
        engine_for(model, numbered_tokenizer()).ask("t5 t6", max_tokens=12).text.strip() == expected
    )


def test_a_repetition_penalty_means_what_it_does_in_transformers(engine_for):
    model, prompts = tiny_model(), [list(range(3, 120)), [7, 8]]
    settings = {"repetition_penalty": 3.0, "do_sample": False, "max_new_tokens": 12}
    expected = [
        model.generate(torch.tensor([p]), **settings)[0, len(p) :].tolist() for p in prompts
    ]
    assert expected[0] != reference_reply(model, prompts[0], 12)
    engine, calls = engine_for(model, numbered_tokenizer()), [(numbered_text(p),) for p in prompts]
    replies = together(engine, "generate", calls, max_tokens=12, repetition_penalty=3.0)
    assert [reply.text.strip() for reply in replies] == list(map(numbered_text, expected))


def test_a_seed_gives_one_reply_in_any_batch(engine_for):
    engine = engine_for(tiny_model(), numbered_tokenizer())
    calls = [("t5 t6", {"temperature": 1.0, "seed": seed, "max_tokens": 6}) for seed in range(3)]
    calls += [
        ("t9", {"max_tokens": 6}),
        ("t5", {"temperature": 0.5, "top_p": 0.9, "max_tokens": 3}),
    ]
    replies = at_once(engine, *calls)
    assert replies == [engine.ask(prompt, **settings) for prompt, settings in calls]
    assert len({reply.text for reply in replies}) == 5


@pytest.mark.parametrize(
    ("rules", "chances"),
    [
        ({}, [0.6, 0.3, 0.1]),
        ({"temperature": 0.5}, [36 / 46, 9 / 46, 1 / 46]),
        ({"top_p": 0.8}, [2 / 3, 1 / 3, 0]),
        ({"top_k": 2}, [2 / 3, 1 / 3, 0]),
        ({"min_p": 0.2}, [2 / 3, 1 / 3, 0]),
    ],
)
def test_tokens_are_drawn_with_their_chances(rules, chances):
    model = tiny_model(vocab_size=6)
    fixed = torch.tensor([0, 0, 0, 0.6, 0.3, 0.1]).log()
    model.lm_head.register_forward_hook(lambda _, __, logits: fixed.expand_as(logits))
    settings = {"temperature": 1.0, "max_tokens": 30} | rules
    calls = [("t3", settings | {"seed": seed}) for seed in range(64)]
    replies = at_once(hf(model, numbered_tokenizer(6)), *calls)
    drawn = Counter(word for reply in replies for word in reply.text.split())
    assert [drawn[f"t{n}"] / 1920 for n in (3, 4, 5)] == pytest.approx(chances, abs=0.03)
    assert bool(drawn["t5"]) == bool(chances[2])


def test_a_batch_is_refilled_as_its_replies_end():
    model, limits = tiny_model(), [70, 2, 9, 3, 5, 4, 8, 6]
    prompts = [list(range(n + 3, 3 * n + 5)) for n in range(8)]
    expected = [reference_reply(model, p, limit) for p, limit in zip(prompts, limits, strict=True)]
    engine = started(hf(model, numbered_tokenizer(), batch_size=3))
    shapes = watch(model)
    calls = [(numbered_text(p), {"max_tokens": n}) for p, n in zip(prompts, limits, strict=True)]
    replies = at_once(engine, *calls)
    assert [reply.text.strip() for reply in replies] == list(map(numbered_text, expected))
    steps = [rows for rows, width in shapes if width == 1]
    assert (max(steps), len(steps)) == (3, 69)
    assert sum(steps) == sum(limits) - len(limits)


def test_a_later_request_joins_the_batch_under_way():
    model = tiny_model()
    expected = [reference_reply(model, *call) for call in (([3, 4], 40), ([7, 8], 5))]
    asker, shapes = Model(started(hf(model, numbered_tokenizer()))), watch(model)

    async def two_turns():
        await asker.generate("t5 t6", max_tokens=2)
        return await asker.generate("t7 t8", max_tokens=5)

    async def both():
        return await asyncio.gather(asker.generate("t3 t4", max_tokens=40), two_turns())

    replies = background.wait_for(both())
    assert [reply.text.strip() for reply in replies] == list(map(numbered_text, expected))
    assert [rows for rows, width in shapes if width == 1] == [2] * 5 + [1] * 34


def test_a_request_that_cannot_join_is_not_overtaken_for_ever():
    asker, finished = Model(hf(tiny_model(), numbered_tokenizer())), []

    async def chatter(tokens):
        for _ in range(6):
            await asker.generate("t5 t6", max_tokens=tokens)
        finished.append("chatter")

    async def scorer():
        await asker.generate("t5", max_tokens=1)
        await asker.score_options("t5", [" t6"])
        finished.append("scorer")

    async def everyone():
        await asyncio.gather(chatter(3), chatter(5), scorer())

    background.wait_for(everyone())
    assert finished[0] == "scorer"


def test_a_batch_grows_again_after_a_passing_fault():
    model, faults = tiny_model(), [RuntimeError("a hiccup")]

    def fail_once(ids):
        if faults:
            raise faults.pop()

    engine = started(hf(model, numbered_tokenizer(), batch_size=4))
    shapes = watch(model, fail_once)
    calls = [(f"t{n} t4",) for n in range(10, 22)]
    assert all(reply.text for reply in together(engine, "generate", calls, max_tokens=2))
    assert [rows for rows, width in shapes if width == 1] == [2, 2, 4, 4]


def test_a_fault_before_any_prompt_is_read_is_an_error_and_no_endless_loop(monkeypatch):
    engine = started(hf(tiny_model(), numbered_tokenizer()))
    monkeypatch.setattr("pytest_edueval.engines.huggingface.network.fast_products", None)
    errors = together(engine, "generate", [("t5",), ("t6",)])
    assert list(map(type, errors)) == [EngineError] * 2


def test_replies_that_outgrow_memory_take_turns(monkeypatch):
    model = tiny_model(eos_token_id=None)
    calls = [(f"t{n}", {"max_tokens": 170, "temperature": 0.3, "seed": n}) for n in (5, 6)]
    model.lm_head.weight.data[1] = 0
    expected = at_once(hf(model, numbered_tokenizer()), *calls)
    assert [reply.output_tokens for reply in expected] == [170, 170]
    small = batches.Budgets(*(batches.Budget(400) for _ in range(4)))
    monkeypatch.setattr(
        "pytest_edueval.engines.huggingface.runner.choose_budgets", lambda *_: small
    )
    shapes = watch(model)
    assert at_once(hf(model, numbered_tokenizer()), *calls) == expected
    assert max(width for _, width in shapes) > 100  # one came back as a longer prompt


@pytest.mark.parametrize("method", ["score_options", "generate"])
class TestBatches:
    @staticmethod
    def ask(engine, method, sizes):
        prompts = [numbered_text(range(3 + n, 3 + n + size)) for n, size in enumerate(sizes)]
        if method == "generate":
            return together(engine, method, [(prompt,) for prompt in prompts], max_tokens=3)
        answers = together(engine, method, [(prompt, [" t5", " t6"]) for prompt in prompts])
        return [
            a if isinstance(a, Exception) else pytest.approx(a.logprobs, abs=1e-4) for a in answers
        ]

    def expected(self, method, sizes):
        answers = self.ask(hf(tiny_model(), numbered_tokenizer(), batch_size=1), method, sizes)
        return [getattr(answer, "expected", answer) for answer in answers]

    def test_only_the_item_that_cannot_fit_in_memory_is_an_error(self, engine_for, method):
        def run_out(ids):
            if ids.numel() > 100:
                raise torch.OutOfMemoryError("CUDA out of memory.")

        model, sizes = tiny_model(), [30] * 4 + [150] + [30] * 4
        watch(model, run_out)
        answers = self.ask(engine_for(model, numbered_tokenizer()), method, sizes)
        expected, error = self.expected(method, sizes), answers.pop(4)
        assert answers == expected[:4] + expected[5:]
        assert type(error) is EngineError
        assert "out of memory" in str(error)

    def test_an_overflow_in_one_item_spoils_no_other(self, engine_for, method):
        model, sizes = tiny_model(), [10, 10, 200, 10]
        model.model.embed_tokens.weight.data[190] = math.nan
        answers = self.ask(engine_for(model, numbered_tokenizer()), method, sizes)
        expected, error = self.expected(method, sizes), answers.pop(2)
        assert answers == expected[:2] + expected[3:]
        assert "weights may be damaged" in str(error)

    def test_batch_size_is_the_most_sequences_in_a_pass(self, engine_for, method):
        model = tiny_model()
        engine = engine_for(model, numbered_tokenizer(), batch_size=2)
        self.ask(engine, method, [10])  # the probe runs once
        shapes = watch(model)
        self.ask(engine, method, [10] * 5)
        assert max(rows * width for rows, width in shapes) == 20
