"""Every path, on every kind of model, against the textbook computation."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from unittest import mock

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval import hf
from pytest_edueval.engines.huggingface import layout
from pytest_edueval.engines.huggingface.architecture import PACKABLE, examine
from pytest_edueval.engines.huggingface.ordering import by_prefix
from pytest_edueval.engines.huggingface.rows import Row
from pytest_edueval.engines.huggingface.products import OneDnnProducts, WideProducts
from pytest_edueval.engines.tokens import common_length
from tests.support.models import (
    numbered_text,
    numbered_tokenizer,
    reference_logprob,
    reference_reply,
    tiny_model,
    together,
    watch,
)

_MIXED = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_QWEN = _MIXED | {"use_sliding_window": True}
SLIDING = {
    **dict.fromkeys(["gemma2", "gemma3_text", "olmo3"], _MIXED),
    **dict.fromkeys(["qwen2", "qwen2_moe", "qwen3", "smollm3"], _QWEN),
    **{kind: {"sliding_window": 8} for kind in ["mistral", "mixtral", "phi3", "starcoder2"]},
    "qwen3_moe": {"sliding_window": 8, "use_sliding_window": True},
}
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


@pytest.mark.parametrize("kind", sorted(PACKABLE))
def test_tuned_and_plain_paths_agree(kind):
    model, tokenizer = tiny_model(kind, **SLIDING.get(kind, {})), numbered_tokenizer()
    architecture = examine(model)
    assert architecture.packs
    assert architecture.sliding_window == (8 if kind in SLIDING else None)
    tuned, plain = hf(model, tokenizer), hf(model, tokenizer, share_prefixes=False)
    assert_matches_textbook(model, tuned, plain)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("qwen2", {}),
        ("mistral", {"sliding_window": None}),
        ("llama", {"_attn_implementation": "eager"}),
    ],
)
def test_tuned_path_without_a_window_or_with_eager_attention(kind, settings):
    model = tiny_model(kind, **settings)
    assert examine(model).packs
    assert_matches_textbook(model, hf(model, numbered_tokenizer()))


@pytest.mark.parametrize(
    ("kind", "settings"), [("bloom", {}), ("mamba", {}), ("opt", {}), ("llama", DYNAMIC_ROPE)]
)
def test_other_models_take_the_plain_path(kind, settings):
    model = tiny_model(kind, **settings)
    assert not examine(model).packs
    assert_matches_textbook(model, hf(model, numbered_tokenizer()))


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


@pytest.mark.parametrize("method", ["score_options", "generate"])
def test_a_shared_prefix_is_computed_once(method):
    model = tiny_model()
    shapes = watch(model)
    stem = numbered_text(range(10, 210))
    options = [[" t5", " t6", " t7"]] if method == "score_options" else []
    calls = [(f"{stem} t{n} t4", *options) for n in range(10, 30)]
    together(hf(model, numbered_tokenizer()), method, calls, **{} if options else {"max_tokens": 1})
    assert sum(rows * width for rows, width in shapes) == 200 + 20 * 2


@pytest.mark.parametrize("in_memory", [False, True])
def test_prefixes_that_return_round_after_round_are_kept(tiny_checkpoint, monkeypatch, in_memory):
    model, tokenizer = tiny_model(), numbered_tokenizer()
    engine = hf(model, tokenizer) if in_memory else hf(tiny_checkpoint)
    monkeypatch.setattr(engine, "_load", lambda: (model, tokenizer))
    stems, shapes = [list(range(first, first + 150)) for first in (10, 20, 30)], watch(model)
    for round_ in range(3):
        prompts = [[*stem, 3 + round_, last] for stem in stems for last in (8, 9)]
        expected = [reference_logprob(model, prompt, [5]) for prompt in prompts]
        shapes.clear()
        answers = together(engine, "score_options", [(numbered_text(p), [" t5"]) for p in prompts])
        assert [answer.logprobs[0] for answer in answers] == pytest.approx(expected, abs=1e-4)
    # A lent model may change between rounds, and the last prefix of a round is never kept.
    assert sum(map(math.prod, shapes)) == 3 * 3 + 150 * (3 if in_memory else 1)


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


@pytest.mark.parametrize("kind", sorted(PACKABLE))
def test_a_tree_that_is_cut_into_strips_gives_the_same(kind, monkeypatch):
    monkeypatch.setattr(layout, "_STRIP", 4)
    model = tiny_model(kind, **SLIDING.get(kind, {}))
    shapes = watch(model)
    assert_matches_textbook(model, hf(model, numbered_tokenizer()))
    assert any(rows > 3 and width > 1 for rows, width in shapes)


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
    watch(model, lambda _: during.append(torch.backends.cuda.cudnn_sdp_enabled()))
    hf(model, numbered_tokenizer()).choose("t5", [" t6"])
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

    watch(model, interrupt)
    hf(model, numbered_tokenizer()).choose("t5 t6", [" t7"])
    torch.testing.assert_close(found, call())


def test_a_long_prompt_is_read_in_pieces():
    model = tiny_model("mistral", sliding_window=40)
    prompt = [3 + n * n % 257 for n in range(1100)]
    expected = reference_logprob(model, prompt, [5])
    shapes = watch(model)
    scores = hf(model, numbered_tokenizer()).choose(numbered_text(prompt), [" t5"])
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


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("shape", [(5, 1, 64), (2, 3, 7, 64), (64,), (0, 64)])
@pytest.mark.parametrize("strided", [False, True])
def test_onednn_products_are_the_same(bias, shape, strided):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 16, bias=bias), torch.randn(shape)
    if strided:
        inputs = torch.stack([inputs, -inputs], -1)[..., 1]
    with torch.no_grad(), OneDnnProducts():
        products = layer(inputs)
    torch.testing.assert_close(products, layer(inputs))


def test_wide_products_round_as_the_emulated_ones_do():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 16).bfloat16(), torch.randn(2, 9, 64).bfloat16()
    with WideProducts():
        wide = layer(inputs)
    torch.testing.assert_close(wide, layer(inputs))
