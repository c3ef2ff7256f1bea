"""Every path, on every kind of model, against the textbook computation."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval import hf
from pytest_edueval.core import background
from pytest_edueval.engines.huggingface import batches, layout, runner
from pytest_edueval.engines.huggingface.architecture import PACKABLE, examine
from pytest_edueval.engines.huggingface.ordering import by_prefix
from pytest_edueval.engines.huggingface.rows import Row
from pytest_edueval.engines.tokens import common_length
from tests.support.models import (
    numbered_text,
    numbered_tokenizer,
    reference_logprob,
    reference_reply,
    started,
    tiny_model,
    together,
    watch,
)

_MIXED = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_QWEN = _MIXED | {"use_sliding_window": True}
SLIDING = {
    **dict.fromkeys(["cohere2", "gemma2", "gemma3_text", "gemma4_text"], _MIXED),
    **dict.fromkeys(["gpt_oss", "ministral", "olmo3"], _MIXED),
    **dict.fromkeys(["qwen2", "qwen2_moe", "qwen3", "smollm3"], _QWEN),
    **{kind: {"sliding_window": 8} for kind in ["mistral", "mixtral", "phi3", "starcoder2"]},
    "ministral3": {"sliding_window": 8},
    "qwen3_moe": {"sliding_window": 8, "use_sliding_window": True},
}
COPYING = ["bloom", "falcon_h1", "granitemoehybrid", "jamba", "lfm2", "llama4_text", "mamba"]
COPYING += ["nemotron_h", "opt", "qwen3_5_text"]
SHARED_KEYS = _MIXED | {"num_hidden_layers": 4, "num_kv_shared_layers": 2}
SHARED_KEYS["layer_types"] = 2 * _MIXED["layer_types"]
DYNAMIC_ROPE = {
    "rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0},
}


def _prompts():
    """Three that start alike, two others, and one that is the start of another."""
    draw = random.Random(0)
    stem, *rests = ([draw.randrange(3, 263) for _ in range(n)] for n in (34, 6, 2, 9, 3, 11))
    return [stem + rests[0], rests[3], stem + rests[1], rests[4], stem, stem + rests[2]]


PROMPTS = _prompts()
OPTIONS = [[5], [6], [5, 7, 8], [9, 10]]


def scores_of(engine):
    options = [f" {numbered_text(option)}" for option in OPTIONS]
    answers = together(engine, "score_options", [(numbered_text(p), options) for p in PROMPTS])
    return [value for answer in answers for value in answer.logprobs]


def replies_of(engine, count=5):
    calls = [(numbered_text(prompt),) for prompt in PROMPTS]
    return [reply.text.strip() for reply in together(engine, "generate", calls, max_tokens=count)]


def assert_matches_textbook(model, *engines):
    scores = [reference_logprob(model, prompt, option) for prompt in PROMPTS for option in OPTIONS]
    replies = [numbered_text(reference_reply(model, prompt, 5)) for prompt in PROMPTS]
    for engine in engines:
        assert scores_of(engine) == pytest.approx(scores, abs=5e-5)
        assert replies_of(engine) == replies


def path_of(engine):
    [path] = re.findall(r"hf took the (\w+) path", " ".join(started(engine).run_notes()))
    return path


@pytest.mark.parametrize("kind", sorted(PACKABLE))
def test_each_listed_family_is_right_on_the_packed_path(kind, monkeypatch):
    monkeypatch.setattr(layout, "_STRIP", 4)
    model = tiny_model(kind, **SLIDING.get(kind, {}))
    assert examine(model).sliding_window == (8 if kind in SLIDING else None)
    engine = hf(model, numbered_tokenizer())
    assert path_of(engine) == "packed"
    shapes = watch(model)
    assert_matches_textbook(model, engine)
    assert any(rows > 3 and width > 1 for rows, width in shapes)


@pytest.mark.parametrize("kind", COPYING)
def test_other_decoders_are_right_on_the_copying_path(kind):
    model = tiny_model(kind)
    engine = hf(model, numbered_tokenizer())
    assert path_of(engine) == "copying"
    assert_matches_textbook(model, engine)


@pytest.mark.parametrize("kind", ["llama", "gemma3_text", "gpt2", "mamba", "minimax"])
def test_the_plain_path_is_right(kind):
    model = tiny_model(kind, **SLIDING.get(kind, {}))
    engine = hf(model, numbered_tokenizer(), share_prefixes=False)
    assert path_of(engine) == "plain"
    assert_matches_textbook(model, engine)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("qwen2", {}),
        ("mistral", {"sliding_window": None}),
        ("llama", {"_attn_implementation": "eager"}),
        ("llama", DYNAMIC_ROPE),
        ("gemma4_text", SHARED_KEYS),
    ],
)
def test_packing_without_a_window_or_with_other_attention(kind, settings):
    model = tiny_model(kind, **settings)
    engine = hf(model, numbered_tokenizer())
    assert path_of(engine) == "packed"
    assert_matches_textbook(model, engine)


def test_positions_that_are_rescaled_in_long_sequences_only():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    model = tiny_model("phi3", rope_parameters=rope, original_max_position_embeddings=38)
    engine = hf(model, numbered_tokenizer())
    assert path_of(engine) == "packed"
    scores = [reference_logprob(model, p, option) for p in PROMPTS for option in OPTIONS]
    # The textbook also reads an option's last token, which can tip the scale.
    near = [len(p) + len(option) == 39 for p in PROMPTS for option in OPTIONS]
    for found, expected, skipped in zip(scores_of(engine), scores, near, strict=True):
        assert skipped or found == pytest.approx(expected, abs=5e-5)


class TestProbe:
    def test_a_model_that_ignores_positions_is_not_packed(self):
        def forget_positions(_, arguments, settings):
            return arguments, settings | {"position_ids": None}

        model = tiny_model()
        model.model.register_forward_pre_hook(forget_positions, with_kwargs=True)
        engine = hf(model, numbered_tokenizer())
        assert path_of(engine) == "copying"
        assert "without packing, which gave other logits" in engine.run_notes()[0]
        assert_matches_textbook(model, engine)

    def test_a_cache_that_cannot_be_copied_or_padded_leaves_the_plain_path(self):
        model = tiny_model("minimax")
        engine = hf(model, numbered_tokenizer())
        assert_matches_textbook(model, engine)
        assert path_of(engine) == "plain"
        assert "without padding on the left" in engine.run_notes()[-1]

    @pytest.mark.parametrize(("kind", "path"), [("llama", "packed"), ("qwen3_5_text", "copying")])
    def test_rounding_in_half_precision_is_no_reason_to_step_down(self, kind, path):
        assert path_of(hf(tiny_model(kind).bfloat16(), numbered_tokenizer())) == path


def test_a_subclass_is_not_trusted_to_behave_as_its_family():
    class Custom(transformers.LlamaForCausalLM):
        pass

    assert not examine(Custom(tiny_model().config)).packs


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_encoder_decoders(kind):
    sizes = {
        "t5": {"d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        "bart": {"encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3},
    }
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=263, d_model=32, eos_token_id=1, decoder_start_token_id=2, **sizes[kind]
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()

    def logprobs(prompt, output):
        inputs = {"input_ids": [prompt], "decoder_input_ids": [[2, *output]]}
        logits = model(**{key: torch.tensor(ids) for key, ids in inputs.items()}).logits
        return logits[0].log_softmax(-1)

    def reply(prompt):
        output = []
        while len(output) < 5 and 1 not in output:
            output.append(int(logprobs(prompt, output)[-1].argmax()))
        return numbered_text(output)

    scores = [logprobs(p, o)[range(len(o)), o].sum().item() for p in PROMPTS for o in OPTIONS]
    engine = hf(model, numbered_tokenizer())
    assert scores_of(engine) == pytest.approx(scores, abs=1e-4)
    assert replies_of(engine) == list(map(reply, PROMPTS))


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text", "mamba"])
@pytest.mark.parametrize("method", ["score_options", "generate"])
def test_a_shared_prefix_is_computed_once(kind, method):
    model, stem = tiny_model(kind), list(range(10, 210))
    engine = started(hf(model, numbered_tokenizer()))
    prompts = [[*stem, *range(n, n + 2 + n % 2)] for n in range(10, 30)]
    calls, before = [(numbered_text(prompt),) for prompt in prompts], engine.computed_tokens
    if method == "generate":
        found = [reply.text.strip() for reply in together(engine, method, calls, max_tokens=2)]
        assert found[:2] == [numbered_text(reference_reply(model, p, 2)) for p in prompts[:2]]
    else:
        found = [each.logprobs[0] for each in together(engine, method, calls, options=[" t5"])]
        expected = [reference_logprob(model, prompt, [5]) for prompt in prompts[:2]]
        assert found[:2] == pytest.approx(expected, abs=1e-4)
    assert 200 + 50 <= engine.computed_tokens - before <= 200 + 20 * 4


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
class TestRounds:
    STEMS = tuple(list(range(first, first + 192)) for first in (10, 20, 30))

    def tokens_by_round(self, model, engine):
        counts = []
        for round_ in range(4):
            prompts = [[*stem, 3 + round_, 4] for stem in self.STEMS]
            calls, before = [(numbered_text(p), [" t5"]) for p in prompts], engine.computed_tokens
            found = [each.logprobs[0] for each in together(engine, "score_options", calls)]
            counts.append(engine.computed_tokens - before)
            expected = [reference_logprob(model, prompt, [5]) for prompt in prompts]
            assert found == pytest.approx(expected, abs=1e-4)
        return counts

    def test_prefixes_are_kept_until_the_run_ends(self, kind):
        model = tiny_model(kind)
        engine = hf(model, numbered_tokenizer())
        engine.expect_rounds()
        assert self.tokens_by_round(model, engine)[2:] == [3 * 2] * 2
        background.wait_for(engine.close())
        model.load_state_dict(tiny_model(kind, seed=1).state_dict())
        assert min(self.tokens_by_round(model, engine)) >= 3 * 194

    def test_no_more_is_kept_than_memory_allows(self, kind, monkeypatch):
        def room_for_one(*arguments):
            return replace(batches.choose_budgets(*arguments), cache_tokens=200)

        monkeypatch.setattr(runner, "choose_budgets", room_for_one)
        model = tiny_model(kind)
        engine = hf(model, numbered_tokenizer())
        engine.expect_rounds()
        assert 2 * 190 < self.tokens_by_round(model, engine)[-1] < 2 * 200


def test_prompts_that_start_alike_come_together_with_the_earliest_first():
    prompts = [[9, 8], [1], [9, 2, 7], [5], [9, 8, 1], [1, 1]]
    assert by_prefix(prompts, list) == [[9, 8], [9, 8, 1], [9, 2, 7], [1], [1, 1], [5]]


@given(st.lists(st.lists(st.integers(0, 2), max_size=5), max_size=12))
def test_the_order_is_a_walk_of_the_prefix_tree(prompts):
    def branches(at):
        starts = [prompts[at][: n + 1] for n in range(len(prompts[at]))]
        first = [next(n for n, p in enumerate(prompts) if p[: len(s)] == s) for s in starts]
        return [*first, at]

    places = range(len(prompts))
    assert by_prefix(places, prompts.__getitem__) == sorted(places, key=branches)


@given(st.lists(st.lists(st.integers(3, 4), min_size=1, max_size=12), min_size=2, max_size=8))
def test_each_token_of_a_layout_sees_its_ancestors_and_nothing_else(prompts):
    kept, *prompts = prompts
    shared = [min(common_length(a, b), len(b) - 1) for a, b in pairwise([kept, *prompts])]
    rows = [Row(prompt) for prompt in prompts]
    with mock.patch.object(layout, "_STRIP", 2):
        laid = layout.lay_out(list(zip(rows, shared, strict=True)), torch.device("cpu"))
    tokens = torch.cat([torch.tensor(kept[: shared[0]], dtype=int), laid.tokens.flatten()])
    for prompt, path, read in zip(prompts, laid.paths, laid.reads.tolist(), strict=True):
        assert tokens[path].tolist() == prompt
        assert path[-1] == shared[0] + read
        for depth, slot in list(enumerate(path.tolist()))[shared[0] :]:
            strip, at = divmod(slot - shared[0], laid.tokens.shape[1])
            seen = laid.distance[strip, at] >= 0
            assert laid.keys[strip, seen].tolist() == path[: depth + 1].tolist()
            assert laid.distance[strip, at, seen].tolist() == list(range(depth, -1, -1))


def test_a_lent_model_and_torch_get_their_attention_settings_back():
    model, during, before = tiny_model(), [], torch.backends.cuda.cudnn_sdp_enabled()
    engine = started(hf(model, numbered_tokenizer()))
    watch(model, lambda _: during.append(torch.backends.cuda.cudnn_sdp_enabled()))
    engine.choose("t5", [" t6"])
    assert during == [False]
    assert torch.backends.cuda.cudnn_sdp_enabled() == before
    assert model.config._attn_implementation == "sdpa"


def test_its_owner_may_call_a_lent_model_in_the_middle_of_a_pass():
    model, found = tiny_model(), []
    ids = torch.tensor([[5, 6, 7], [8, 9, 10]])
    masks = None, torch.tensor([[0, 1, 1], [1, 1, 1]])

    def call():
        return [model(ids, attention_mask=mask).logits[:, 1:] for mask in masks]

    def interrupt(seen):
        if seen is not ids:
            with ThreadPoolExecutor() as owner:
                found.extend(owner.submit(call).result())

    engine = started(hf(model, numbered_tokenizer()))
    watch(model, interrupt)
    engine.choose("t5 t6", [" t7"])
    torch.testing.assert_close(found, call())


def test_a_long_prompt_is_read_in_pieces():
    model = tiny_model("mistral", sliding_window=40)
    prompt = [3 + n * n % 257 for n in range(1100)]
    expected = reference_logprob(model, prompt, [5])
    engine = started(hf(model, numbered_tokenizer()))
    shapes = watch(model)
    scores = engine.choose(numbered_text(prompt), [" t5"])
    assert scores.logprobs == pytest.approx([expected], abs=1e-4)
    assert len(shapes) == 2


@pytest.mark.parametrize("share_prefixes", [True, False])
def test_close_options_do_not_tie_in_bfloat16(share_prefixes):
    model = tiny_model().bfloat16()
    with torch.no_grad():
        model.lm_head.weight[6] = model.lm_head.weight[5]
        model.lm_head.weight[5:7, 0] = torch.tensor([0, 1e-5])
    engine = hf(model, numbered_tokenizer(), share_prefixes=share_prefixes)
    first, second = engine.choose(numbered_text(PROMPTS[0]), [" t5", " t6"]).logprobs
    assert first != second
    assert first == pytest.approx(reference_logprob(model, PROMPTS[0], [5]), abs=0.1)
