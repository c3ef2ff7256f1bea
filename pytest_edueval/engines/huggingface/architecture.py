"""Which shortcuts a model's class and config allow. `probe` then checks them on the model."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

# Packing needs attention that sees order only through position ids and a mask, with a plain
# key-value cache. A short probe cannot show that for long prompts, so the families are listed,
# and each is tested. Any other decoder with a cache shares prefixes by copying that cache.
_FULL_ATTENTION = {"cohere", "deepseek_v3", "gemma", "glm", "glm4", "glm4_moe", "gpt2"}
_FULL_ATTENTION |= {"gpt_neox", "granite", "llama", "olmo2", "phi", "stablelm"}
# With a sliding window, these take one mask for each kind of layer, and those one for all.
_MASK_BY_LAYER_TYPE = {"cohere2", "gemma2", "gemma3_text", "gemma4_text", "gpt_oss", "ministral"}
_MASK_BY_LAYER_TYPE |= {"olmo3", "qwen2", "qwen2_moe", "qwen3", "smollm3"}
_ONE_SLIDING_MASK = {"ministral3", "mistral", "mixtral", "phi3", "qwen3_moe", "starcoder2"}
PACKABLE = _FULL_ATTENTION | _MASK_BY_LAYER_TYPE | _ONE_SLIDING_MASK
# Models for images and text that hand a text, with its mask, straight to their decoder.
_DECODER_WRAPPERS = {"gemma3", "gemma4", "mistral3"}
_ASSUMED_LAYERS = 32
_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")
_WINDOW_KEYS = (
    "max_position_embeddings",
    "max_sequence_length",
    "max_seq_len",
    "seq_length",
    "model_max_length",
)


@dataclass(frozen=True)
class Architecture:
    """What can be told of a model without running it."""

    native: bool
    """It is one of transformers' own classes, and neither a subclass nor remote code."""
    seq2seq: bool
    window: int | None
    packs: bool
    """Many sequences can share one row and one cache."""
    stable_length: float
    """Beyond this, positions are rescaled by the longest sequence in the batch."""
    rotary: bool
    """Positions are computed, so running past the window raises no error."""
    sliding_window: int | None
    mask_by_layer_type: bool
    cache_argument: str | None
    takes_positions: bool


def unwrap(model: Any) -> Any:
    """The transformers model inside training wrappers, with any adapter's layers still in it."""
    while True:
        own = vars(model).get("_modules", {})
        inner = own.get("_orig_mod") or own.get("module")  # torch.compile, data parallelism
        if inner:
            model = inner
        elif hasattr(type(model), "get_base_model") and _adapts_in_place(model):
            model = model.get_base_model()
        else:
            return model


def examine(model: Any) -> Architecture:
    """Read a model's architecture from its class and its config."""
    config = model.config.get_text_config(decoder=True)
    native = type(model).__module__.startswith("transformers.models.")
    kind = model.config.model_type
    if kind in _DECODER_WRAPPERS:
        kind = config.model_type
    parameters = inspect.signature(model.forward).parameters
    layers = layer_configs(model)
    sliding_windows: set[Any] = set()
    if kind in _MASK_BY_LAYER_TYPE | _ONE_SLIDING_MASK:
        sliding_windows = {getattr(each, "sliding_window", None) for each in layers} - {None, 0}
    windows = [getattr(config, key, None) for key in _WINDOW_KEYS]
    # Gemma 4's "vision" leaves text causal.
    causal = getattr(config, "use_bidirectional_attention", None) in (None, False, "vision")
    return Architecture(
        native=native,
        seq2seq=bool(getattr(model.config, "is_encoder_decoder", False)),
        window=next((size for size in windows if isinstance(size, int) and size > 0), None),
        packs=native
        and causal
        and kind in PACKABLE
        and len(sliding_windows) <= 1
        and config._attn_implementation in ("sdpa", "eager"),
        stable_length=min(map(_stable_length, layers)),
        rotary=any(getattr(each, "rope_parameters", None) for each in layers),
        sliding_window=max(sliding_windows, default=None),
        mask_by_layer_type=kind in _MASK_BY_LAYER_TYPE,
        cache_argument=next((name for name in _CACHE_ARGUMENTS if name in parameters), None),
        takes_positions="position_ids" in parameters,
    )


def layer_configs(model: Any) -> list[Any]:
    """A config for each layer. Where layers differ, the model's own refuses to be read."""
    config = model.config.get_text_config(decoder=True)
    if getattr(config, "is_heterogeneous", False):
        return list(config.per_layer_config)
    return [config] * (getattr(config, "num_hidden_layers", None) or _ASSUMED_LAYERS)


def _stable_length(config: Any) -> float:
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [each for each in rope.values() if isinstance(each, dict)]
    lengths = [math.inf]
    for parameters in by_layer_type or [rope]:
        if parameters.get("rope_type") == "longrope":
            lengths.append(parameters.get("original_max_position_embeddings", 0))
        elif "dynamic" in parameters.get("rope_type", ""):
            # Once a long sequence has changed the scale, only one below this length resets it.
            lengths.append(config.max_position_embeddings - 1)
    return min(lengths)


def _adapts_in_place(model: Any) -> bool:
    """Whether a PEFT model works without its wrapper, which some methods need to run."""
    config = model.active_peft_config
    return bool(config.peft_type == "LORA" and not getattr(config, "alora_invocation_tokens", None))
