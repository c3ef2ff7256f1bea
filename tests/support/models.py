"""Real architectures with tiny random weights, and tokenizers to go with them."""

import asyncio

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from pytest_edueval import Model
from pytest_edueval.core import background

SPECIAL = ["<s>", "</s>", "<unk>"]
CHAT = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{{ cue }}{% endif %}"
)
_SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,  # large enough for a wrong mask or position to show
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
}
_IF_PRESENT = {
    "num_key_value_heads": 2,
    "head_dim": 8,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
    "num_experts": 4,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}

_EXPERTS = {"n_routed_experts": 4, "n_group": 1, "topk_group": 1}
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 16}
_LINEAR = {"layer_types": ["linear_attention", "full_attention"]}
_DELTA = _LINEAR | {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
_DELTA |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
# What else a family needs to be small, and to have a layer of each of its kinds.
_FAMILIES = {
    "deepseek_v3": _EXPERTS
    | {"num_key_value_heads": 4, "first_k_dense_replace": 1, "kv_lora_rank": 8, "q_lora_rank": 8}
    | {"qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 8},
    "falcon_h1": _MAMBA | {"mamba_d_ssm": 64},
    "gemma4_text": {"vocab_size_per_layer_input": 263, "hidden_size_per_layer_input": 8}
    | {"global_head_dim": 16, "head_dim": 8},
    "glm4_moe": _EXPERTS,
    "granitemoehybrid": _MAMBA | _LINEAR | {"shared_intermediate_size": 16},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "mamba_dt_rank": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"], "block_multiple_of": 16},
    "llama4_text": {"intermediate_size_mlp": 48, "attention_chunk_size": 16}
    | {"no_rope_layers": [1, 0], "floor_scale": 4},
    "minimax": _LINEAR | {"block_size": 16},
    "nemotron_h": _EXPERTS
    | {"layers_block_type": ["linear_attention", "moe", "full_attention"], "n_groups": 1}
    | {"mamba_num_heads": 4, "mamba_head_dim": 16, "ssm_state_size": 4, "chunk_size": 16}
    | {"moe_shared_expert_intermediate_size": 16},
    "qwen3_5_text": _DELTA,
    "qwen3_next": _DELTA,
}


def _wrap(core, bos, template=None):
    if bos:
        core.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 0)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        unk_token="<unk>",
        chat_template=template,
    )


def byte_tokenizer(*, bos=False, template=CHAT):
    """A token for each byte, and one each for " A" to " D"."""
    merges = [("Ġ", letter) for letter in "ABCD"]
    tokens = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    core = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, merges))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return _wrap(core, bos, template)


def word_tokenizer(words):
    vocabulary = {token: n for n, token in enumerate([*SPECIAL, *words])}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    return _wrap(core, bos=False)


def tiny_config(kind="llama", *, vocab_size=263, **overrides):
    defaults = transformers.AutoConfig.for_model(kind)
    known = {*dir(type(defaults)), *vars(defaults), *defaults.attribute_map}
    settings = _SMALL | {k: v for k, v in _IF_PRESENT.items() if k in known}
    settings |= _FAMILIES.get(kind, {})
    if kind not in ("bloom", "mamba"):
        settings["max_position_embeddings"] = 2048
    return transformers.AutoConfig.for_model(kind, vocab_size=vocab_size, **settings | overrides)


def tiny_model(kind="llama", *, seed=0, **overrides):
    config = tiny_config(kind, **overrides)
    torch.manual_seed(seed)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save_checkpoint(folder, model=None, tokenizer=None):
    (model or tiny_model()).save_pretrained(folder)
    (tokenizer or byte_tokenizer()).save_pretrained(folder)
    return folder


def reciter(*chains, **overrides):
    """A Llama and its tokenizer. After each piece of a chain it writes the next, and then ends.

    Only the last token counts, so a piece must not come twice.
    """
    tokenizer = byte_tokenizer()
    tokenizer.add_tokens([piece for chain in chains for piece in chain if len(piece) > 1])
    size = len(tokenizer)
    model = tiny_model(vocab_size=size, hidden_size=320, num_hidden_layers=1, **overrides)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        model.model.embed_tokens.weight.copy_(torch.eye(size, 320))
        for chain in chains:
            ids = [*tokenizer.encode("".join(chain)), tokenizer.eos_token_id]
            model.lm_head.weight[ids[1:], ids[:-1]] = 1
    return model, tokenizer


def started(engine):
    """The engine once it has loaded, so that `watch` does not see its probe."""
    background.wait_for(engine.start())
    return engine


def watch(model, action=lambda ids: None):
    """The shapes of the model's inputs, as they come. `action` may raise, as a device would."""
    shapes = []

    def look(module, args):
        action(args[0])
        shapes.append(tuple(args[0].shape))

    model.get_input_embeddings().register_forward_pre_hook(look)
    return shapes


def together(engine, method, calls, **keywords):
    """Make all the calls at once, as a run would. An exception is returned, not raised."""

    async def gather():
        work = (getattr(Model(engine), method)(*call, **keywords) for call in calls)
        return await asyncio.gather(*work, return_exceptions=True)

    return background.wait_for(gather())


def reference_logprob(model, context, ending):
    """The textbook computation: one whole sequence, all of its logits."""
    with torch.no_grad():
        logits = model(input_ids=torch.tensor([context + ending]), use_cache=False).logits[0]
    logprobs = logits.float().log_softmax(-1)
    return sum(logprobs[len(context) - 1 + n, token].item() for n, token in enumerate(ending))


def reference_reply(model, prompt, count, end=1):
    """Greedy decoding by the textbook: the whole sequence again for each token."""
    ids = list(prompt)
    with torch.no_grad():
        while len(ids) < len(prompt) + count and ids[len(prompt) :][-1:] != [end]:
            logits = model(input_ids=torch.tensor([ids]), use_cache=False).logits
            ids.append(int(logits[0, -1].argmax()))
    return ids[len(prompt) :]


def numbered_tokenizer(size=263):
    """Token N is the word "tN", so that a reply shows each token that a random model chose."""
    return word_tokenizer([f"t{n}" for n in range(len(SPECIAL), size)])


def numbered_text(ids):
    return " ".join(f"t{n}" for n in ids if n >= len(SPECIAL))
