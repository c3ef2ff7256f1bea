"""The tokens that a model is given, for plain prompts, options and chats."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from pytest_edueval import FatalEngineError, GenerateRequest, Message, UsageError, hf
from pytest_edueval.engines.chat_templates import BUILT_IN, resolve_template
from pytest_edueval.engines.tokens import Codec
from tests.support.models import byte_tokenizer, reciter, started, tiny_model, watch, word_tokenizer

HI = [Message("user", "Hi")]
CHAT = Message("system", "S"), Message("user", "U"), Message("assistant", "A"), Message("user", "V")
_CHATML = "".join(f"<|im_start|>{m.role}\n{m.content}<|im_end|>\n" for m in CHAT)
_LLAMA3 = "".join(
    f"<|start_header_id|>{m.role}<|end_header_id|>\n\n{m.content}<|eot_id|>" for m in CHAT
)
FORMATS = {
    **dict.fromkeys(["chatml", "qwen", "yi"], f"{_CHATML}<|im_start|>assistant\n"),
    "plain": "<s>S\n\nU\n\nA\n\nV\n\n",
    "glm": "<s><|system|>\nS<|user|>\nU<|assistant|>\nA<|user|>\nV<|assistant|>",
    "chatglm2": "<s>S\n\n[Round 1]\n\n问：U\n\n答：A\n\n[Round 2]\n\n问：V\n\n答：",
    "baichuan": "S<reserved_102>U<reserved_103>A</s><reserved_102>V<reserved_103>",
    "baichuan2": "S<reserved_106>U<reserved_107>A<reserved_106>V<reserved_107>",
    "llama2": "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A </s><s>[INST] V [/INST]",
    "llama3": f"<|begin_of_text|>{_LLAMA3}<|start_header_id|>assistant<|end_header_id|>\n\n",
    "vicuna": "<s>S USER: U ASSISTANT: A</s>USER: V ASSISTANT:",
}


def shown(prompt, tokenizer=None, **settings):
    """The text that the model is given."""
    model, tokenizer, seen = tiny_model(), tokenizer or byte_tokenizer(bos=True), []
    engine = started(hf(model, tokenizer, **settings))
    watch(model, seen.append)
    reply = engine.ask(prompt, max_tokens=1)
    return tokenizer.decode(seen[0].flatten()[: reply.prompt_tokens])


def trained(pre_tokenizer, text):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizer, decoders.Metaspace()
    core.train_from_iterator([text], trainers.BpeTrainer(vocab_size=60, show_progress=False))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core)


@pytest.mark.parametrize("prompt", ["Hi", "<s>Hi", HI])
def test_there_is_exactly_one_bos(prompt):
    text = shown(prompt)
    assert text.startswith("<s>")
    assert text.count("<s>") == 1


def test_an_option_that_would_merge_with_the_context_is_still_scored():
    merges = [("s", "u"), ("su", "n"), ("s", "e"), ("se", "t"), ("sun", "set")]
    pieces = [*"sunet\na", *map("".join, merges)]
    core = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core)
    assert tokenizer.tokenize("sunset") == ["sunset"]
    model, [sun, set_] = tiny_model(), tokenizer.convert_tokens_to_ids(["sun", "set"])
    expected = model(torch.tensor([[sun]])).logits[0, 0].log_softmax(-1)[set_].item()
    assert hf(model, tokenizer).choose("sun", ["set"]).logprobs == pytest.approx([expected])


def test_a_space_scores_alike_on_either_side_of_the_join():
    engine = hf(tiny_model(), byte_tokenizer())
    assert engine.choose("Pick: ", ["B"]) == engine.choose("Pick:", [" B"])


@pytest.mark.parametrize("share_prefixes", [True, False])
def test_an_option_scores_the_sum_of_its_own_tokens(share_prefixes):
    model = tiny_model(vocab_size=8)
    model.lm_head.weight.data.zero_()
    engine = hf(model, word_tokenizer("abcde"), share_prefixes=share_prefixes)
    scores = engine.choose("a", [" b c", " a b c d e"])
    assert scores.logprobs == pytest.approx([-4.159, -10.397], abs=1e-3)


_PIECES = ["ab", "aaa", " ", "  ", "\n", "\n\n", "0", "000", "学", "b" * 90, " " * 90, "ba ab 0.\n"]
_TEXTS = st.lists(st.sampled_from(_PIECES), max_size=40).map("".join)


@pytest.mark.parametrize(
    "pre_tokenizer", [pre_tokenizers.ByteLevel(), pre_tokenizers.Metaspace(split=False)]
)
def test_encoding_shared_lines_once_changes_no_token(pre_tokenizer):
    tokenizer = trained(pre_tokenizer, "".join(a + b for a in _PIECES for b in _PIECES))

    @given(stem=_TEXTS, rests=st.lists(_TEXTS, min_size=2, max_size=3))
    def check(stem, rests):
        codec = Codec(tokenizer, window=None)
        for rest in rests:
            text = "ab 0 aaa.\n" * 60 + stem + rest
            assert codec.for_generation(GenerateRequest(text)).prompt == tokenizer.encode(text)

    check()


def test_a_reply_keeps_its_first_space_under_sentencepiece():
    tokenizer = trained(pre_tokenizers.Metaspace(), "a b a b")
    codec = Codec(tokenizer, window=None)
    job = codec.for_generation(GenerateRequest("a"))
    assert codec.reply(job, tokenizer.encode("b"), ended=False).text == " b"


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_formats(name):
    assert shown(CHAT, byte_tokenizer(bos=True, template=None), chat_template=name) == FORMATS[name]


def test_formats_that_were_tuned_with_a_system_prompt_supply_it():
    assert shown(HI, chat_template="qwen").startswith("<|im_start|>system\nYou are a helpful")
    assert shown(HI, chat_template="vicuna").endswith("questions. USER: Hi ASSISTANT:")
    assert shown(HI, chat_template="yi").startswith("<|im_start|>user")


@pytest.mark.parametrize(
    ("name", "cue", "marker"),
    [
        ("qwen", "\n", ["<|im_end|>"]),
        ("llama3", "\n", ["<|eot_id|>"]),
        ("glm", ">", ["<|user|>"]),
        ("baichuan2", ">", ["<reserved_106>"]),
        ("vicuna", "T:", ["US", "ER:"]),
    ],
)
def test_a_formats_end_of_turn_ends_the_reply(name, cue, marker):
    engine = hf(*reciter([cue, "Done.", *marker, "More"]), chat_template=name)
    reply = engine.ask(HI)
    assert (reply.text, reply.cut_off, reply.output_tokens) == ("Done.", False, 1 + len(marker))
    assert engine.ask(cue).text.endswith("More")  # plain text has no turns


def test_the_token_that_ends_a_turn_in_the_models_own_template_ends_the_reply():
    model, tokenizer = reciter([":", "Done.", "<end>", "More"])
    tokenizer.add_special_tokens({"additional_special_tokens": ["<end>"]})
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}:"
    assert hf(model, tokenizer).ask(HI).text == "Done."


def test_a_template_file_takes_arguments(tmp_path):
    path = tmp_path / "own.jinja"
    path.write_text("{{ messages[0].content }} {{ mood }}")
    assert shown(HI, chat_template=str(path), chat_template_args={"mood": "calm"}) == "Hi calm"


def test_a_template_sees_the_same_date_every_day():
    template = "{{ messages[0].content }} {{ strftime_now('%d %b %Y') }}"
    assert shown(HI, chat_template=template) == "Hi 01 Jan 2025"


def test_a_chat_without_a_template_names_the_remedy():
    with pytest.raises(FatalEngineError, match=r"no chat template.*chat_template=FILE.*qwen"):
        shown(HI, byte_tokenizer(template=None))


@pytest.mark.parametrize(
    ("setting", "message"), [("vicunna", "Did you mean 'vicuna'"), ("{{ prompt }}", "never reads")]
)
def test_a_bad_template_is_refused(setting, message):
    with pytest.raises(UsageError, match=message):
        resolve_template(setting)
