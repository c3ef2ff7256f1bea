"""A task's `generation_kwargs`, read as lm-eval's own Hugging Face back end reads them."""

from collections.abc import Mapping
from typing import Any

from pytest_edueval.benchmarks._harness.definitions import Config

SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "min_p", "repetition_penalty", "stop")
"""Our settings that take the place of the task's own."""

_LENGTHS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
# Where the task is silent on these, the checkpoint's generation_config decides, and then these.
_DEFAULTS = {"repetition_penalty": 1.0, "top_p": 1.0, "top_k": 50, "min_p": None}
_KNOWN = {*_LENGTHS, *_DEFAULTS, "until", "do_sample", "temperature", "num_beams"}


def generates(config: Config) -> bool:
    """Whether the task's requests are for text, and not for likelihoods."""
    return bool(config.get("output_type", "generate_until") == "generate_until")


def generation_kwargs(config: Config) -> dict[str, Any]:
    """Those of a task. Without stop strings of its own, it stops where an example would end."""
    until = [config.get("fewshot_delimiter", "\n\n")]
    return {"until": until, **(config.get("generation_kwargs") or {})}


def sampling_of(kwargs: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Sampling` for one request. `given` has the settings that the user gave."""
    until = kwargs.get("until") or []
    lengths = (kwargs[key] for key in _LENGTHS if kwargs.get(key) is not None)
    own = {key: kwargs[key] for key in _DEFAULTS if kwargs.get(key) is not None}
    own["stop"] = tuple(stop for stop in ([until] if isinstance(until, str) else until) if stop)
    own["max_tokens"] = int(next(lengths, 256))
    own["temperature"] = _temperature(kwargs)
    own |= {key: given[key] for key in SETTINGS if given.get(key) is not None}
    if own.get("top_k", 1) <= 0:
        own["top_k"] = None
    if not own["temperature"]:  # these cannot change a greedy reply, and some servers refuse them
        own |= {"top_p": 1.0, "top_k": None, "min_p": None}
    unset = tuple(key for key in _DEFAULTS if key not in own)
    return _DEFAULTS | own | {"from_checkpoint": unset}


def unsupported_generation(kwargs: Mapping[str, Any]) -> str | None:
    """What these ask for that our engines cannot do, if anything."""
    if int(kwargs.get("num_beams") or 1) > 1:
        return "beam search"
    if others := sorted(kwargs.keys() - _KNOWN):
        return f"the generation setting {others[0]}"
    return None


def _temperature(kwargs: Mapping[str, Any]) -> float:
    samples = kwargs.get("do_sample")
    if samples is False:
        return 0.0
    return float(kwargs.get("temperature", 1.0 if samples else 0.0))
