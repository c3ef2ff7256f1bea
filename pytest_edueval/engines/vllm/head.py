"""Whether vLLM can run a model's output layer in float32."""

from pytest_edueval.engines.checkpoints import Source

# These leave the output layer alone, unless their configuration sets `lm_head`.
_SPARING_METHODS = ("awq", "bitsandbytes", "fp8", "gptq", "mxfp4")
_EXCLUSIONS = ("exclude_modules", "ignore", "ignored_layers", "modules_to_not_convert")


def has_plain_head(model: Source) -> bool:
    """Whether the output layer is known not to be quantised. vLLM casts no other."""
    config = model.read_marker()
    text_config = config.get("text_config") or {}
    quantisation = config.get("quantization_config") or text_config.get("quantization_config")
    if not quantisation:
        return not model.read("hf_quant_config.json")
    if quantisation.get("quant_method") in _SPARING_METHODS:
        return not quantisation.get("lm_head")
    return any("lm_head" in name for key in _EXCLUSIONS for name in quantisation.get(key) or ())
