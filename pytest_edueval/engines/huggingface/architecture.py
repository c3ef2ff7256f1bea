"""Which shortcuts are valid for a model. Whatever is not known to be safe is not taken."""

import inspect
from dataclasses import dataclass
from typing import Any

# Packing needs attention that sees order only through position ids and a mask, with a plain
# key-value cache. Every family here is tested against the plain path.
_FULL_ATTENTION = {"cohere", "gemma", "glm", "glm4", "gpt2", "gpt_neox", "granite", "llama"}
_FULL_ATTENTION |= {"olmo2", "phi", "stablelm"}
# With a sliding window, these take one mask for each kind of layer, and those one for all.
_MASK_BY_LAYER_TYPE = {"gemma2", "gemma3_text", "olmo3", "qwen2", "qwen2_moe", "qwen3", "smollm3"}
_ONE_SLIDING_MASK = {"mistral", "mixtral", "phi3", "qwen3_moe", "starcoder2"}
PACKABLE = _FULL_ATTENTION | _MASK_BY_LAYER_TYPE | _ONE_SLIDING_MASK
_WINDOW_KEYS = (
    "max_position_embeddings",
    "max_sequence_length",
    "max_seq_len",
    "seq_length",
    "model_max_length",
)


@dataclass(frozen=True)
class Architecture:
    seq2seq: bool
    window: int | None
    packs: bool
    """Many sequences can share one row and one cache."""
    pads_right: bool
    """Tokens after a sequence's end do not change its logits."""
    pads_left: bool
    """Masked tokens before a sequence's start do not change its logits."""
    rotary: bool
    """Positions are computed, so running past the window raises no error."""
    sliding_window: int | None
    mask_by_layer_type: bool
    cache_argument: str
    keeps_logits: bool
    """`forward` can be told which positions to compute logits for."""


def unwrap(model: Any) -> Any:
    """The transformers model inside training wrappers, with any adapter's layers still in it."""
    while True:
        own = vars(model).get("_modules", {})
        if inner := own.get("_orig_mod") or own.get("module"):  # torch.compile, data parallelism
            model = inner
        elif hasattr(type(model), "get_base_model") and _adapts_in_place(model):
            model = model.get_base_model()
        else:
            return model


def examine(model: Any) -> Architecture:
    config = model.config.get_text_config(decoder=True)
    native = type(model).__module__.startswith("transformers.models.")
    kind = model.config.model_type
    seq2seq = bool(getattr(model.config, "is_encoder_decoder", False))
    rope = str(getattr(config, "rope_parameters", None) or "")
    # These rescale positions by the longest sequence in the batch.
    pads = native and "dynamic" not in rope and "longrope" not in rope
    parameters = inspect.signature(model.forward).parameters
    sliding = kind in _MASK_BY_LAYER_TYPE | _ONE_SLIDING_MASK
    windows = [getattr(config, key, None) for key in _WINDOW_KEYS]
    return Architecture(
        seq2seq=seq2seq,
        window=next((size for size in windows if isinstance(size, int) and size > 0), None),
        packs=pads
        and kind in PACKABLE
        and config._attn_implementation in ("sdpa", "eager")
        and not getattr(config, "use_bidirectional_attention", False),
        pads_right=pads,
        pads_left=pads
        and not getattr(model, "_is_stateful", False)
        and (seq2seq or "position_ids" in parameters or kind == "bloom"),
        rotary=bool(rope),
        sliding_window=(getattr(config, "sliding_window", None) or None) if sliding else None,
        mask_by_layer_type=kind in _MASK_BY_LAYER_TYPE,
        cache_argument="cache" if "cache" in parameters else "past_key_values",
        keeps_logits=native and "logits_to_keep" in parameters,
    )


def _adapts_in_place(model: Any) -> bool:
    """Whether a PEFT model works without its wrapper, which some methods need to run."""
    config = model.active_peft_config
    return bool(config.peft_type == "LORA" and not getattr(config, "alora_invocation_tokens", None))
