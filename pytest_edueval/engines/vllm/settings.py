"""The settings of the `vllm` engine: those it shares with `hf`, and vLLM's own."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.settings import Given, PathOrName, Settings

_Positive = Annotated[int, Field(ge=1)]

# vLLM's settings that decide how fast an answer comes. Any other may change it.
SPEED_ONLY = frozenset(
    {
        "cpu_offload_gb",
        "disable_custom_all_reduce",
        "disable_log_stats",
        "distributed_executor_backend",
        "download_dir",
        "enable_chunked_prefill",
        "enable_prefix_caching",
        "enforce_eager",
        "gpu_memory_utilization",
        "kv_cache_memory_bytes",
        "max_num_batched_tokens",
    }
)
CREDENTIALS = frozenset({"hf_token"})
_TAKEN = {
    "model": "Name it as vllm:NAME.",
    "enable_lora": "Give adapter=DIR.",
    "logprobs_mode": "Scores need raw log-probabilities.",
    "seed": "Use --edueval-seed.",
    "tokenizer_revision": "Give the tokenizer's folder as tokenizer=DIR.",
}


class VllmSettings(Settings):
    """The settings that the engine reads itself. docs/vllm.md explains each."""

    name: ClassVar[str] = "vllm"

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    revision: str | None = None
    adapter: PathOrName | None = None
    tokenizer: PathOrName | None = None
    trust_remote_code: bool = False
    context_length: _Positive | None = None
    chat_template: PathOrName | None = None
    chat_template_args: dict[str, Any] | None = None
    add_bos_token: bool | None = None

    tensor_parallel_size: _Positive | None = None
    pipeline_parallel_size: _Positive = 1
    max_num_seqs: _Positive | None = None


def read_settings(values: Mapping[str, Any]) -> tuple[VllmSettings, dict[str, Any]]:
    """Ours, and those that go to vLLM as they are. It checks the latter when it starts."""
    known = VllmSettings().settings()
    own = VllmSettings(**{key: value for key, value in values.items() if key in known})
    passed = {
        key: value.parsed() if isinstance(value, Given) else value
        for key, value in values.items()
        if key not in known
    }
    if taken := sorted(set(passed) & set(_TAKEN)):
        raise UsageError(f"the vllm engine sets {taken[0]} itself. {_TAKEN[taken[0]]}")
    if own.context_length and "max_model_len" in passed:
        raise UsageError("context_length and max_model_len are the same setting. Give one.")
    if not isinstance(passed.get("gpu_memory_utilization", 1), int | float):
        raise UsageError("gpu_memory_utilization is a share of the GPU's memory, such as 0.8.")
    return own, passed
