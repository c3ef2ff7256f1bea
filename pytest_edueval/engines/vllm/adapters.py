"""What vLLM needs to know of a LoRA adapter, and which adapters it would get wrong."""

from pytest_edueval.core.errors import UsageError
from pytest_edueval.engines.checkpoints import Source

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
# vLLM refuses some of these once the model has loaded, and ignores the others.
_BEYOND_VLLM = ("layer_replication", "modules_to_save", "trainable_token_indices", "use_dora")


def max_rank(adapter: Source) -> int:
    """The smallest `max_lora_rank` that holds the adapter."""
    config = adapter.read_marker()
    kind = config.get("peft_type", "LORA")
    ranks = [config.get("r", 0), *(config.get("rank_pattern") or {}).values()]
    if kind != "LORA":
        problem = f"is of type {kind}"
    elif features := [feature for feature in _BEYOND_VLLM if config.get(feature)]:
        problem = f"uses {features[0]}"
    elif odd := [r for r in ranks if not (isinstance(r, int) and 0 < r <= _RANKS[-1])]:
        problem = f"has rank {odd[0]}"
    else:
        return next(size for size in _RANKS if size >= max(ranks))
    raise UsageError(
        f"the adapter {adapter.location} {problem}, which vLLM cannot apply. "
        "Merge it into its model, or use the hf engine."
    )


def local_folder(adapter: Source) -> str:
    """vLLM would fetch a Hub adapter's latest commit, not the one that was fingerprinted."""
    if adapter.commit is None:
        return adapter.location
    from huggingface_hub import snapshot_download

    return snapshot_download(adapter.location, revision=adapter.commit, token=adapter.token)
