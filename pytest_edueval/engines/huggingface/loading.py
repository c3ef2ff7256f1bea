"""Loading a checkpoint, and refusing one that would run with weights it does not have."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any

import torch
import transformers

from pytest_edueval.core.errors import FatalEngineError, some
from pytest_edueval.engines.checkpoints import Checkpoint, Source
from pytest_edueval.engines.huggingface.devices import choose_dtype, expects_cpu
from pytest_edueval.engines.huggingface.settings import HfSettings

_ALL_THREADS = torch.get_num_threads()


def load_model(checkpoint: Checkpoint, settings: HfSettings, workers: int) -> Any:
    """The model, with any adapter. `workers` processes share this machine."""
    trust = settings.trust_remote_code
    declared = checkpoint.model.read_marker()
    native = declared.get("model_type") in transformers.CONFIG_MAPPING
    if "auto_map" in declared and not native and not trust:
        raise FatalEngineError(
            "it needs to run code that comes with the checkpoint. If you trust that code, "
            "pass --edueval-model-arg trust_remote_code=true."
        )
    device = _device(settings.device)
    dtype = choose_dtype(settings, declared)
    # The dtype was chosen before torch could be asked, and cached answers are filed under it.
    guessed = settings.dtype == "auto" and not isinstance(settings.device_map, dict)
    if guessed and (device == "cpu") != expects_cpu(settings):
        found = "cannot use this machine's GPU" if device == "cpu" else "found an unexpected GPU"
        raise FatalEngineError(
            f"torch {found}. To run on {device}, pass --edueval-model-arg device={device}."
        )
    if device == "cpu" and workers > 1 and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, _ALL_THREADS // workers))
    options: dict[str, Any] = {}
    if settings.attn_implementation:
        options["attn_implementation"] = settings.attn_implementation
    with checkpoint.model.opened() as place:
        config = transformers.AutoConfig.from_pretrained(**place, trust_remote_code=trust)
        if checkpoint.model.is_gguf:  # reading the file's config again would take seconds
            options["config"] = config
        model, report = _model_class(config).from_pretrained(
            **place,
            trust_remote_code=trust,
            dtype=dtype if dtype == "auto" else getattr(torch, dtype),
            device_map=settings.device_map or (None if device == "cpu" else device),
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are refused below, by name
            **options,
        )
    _require_all_weights(model, report)
    if not checkpoint.model.commit:
        _own_weights(model)
    if checkpoint.adapter:
        model = _add_adapter(model, checkpoint.adapter)
    return model


def _require_all_weights(model: Any, report: dict[str, Any]) -> None:
    unused = report["unexpected_keys"]
    if missing := report["missing_keys"]:
        raise FatalEngineError(
            f"the checkpoint lacks {_weights(missing)}, which would be left random."
            + (f" It has unused {_weights(unused)}." if unused else "")
        )
    if misfits := [key for key, *_ in report["mismatched_keys"]]:
        raise FatalEngineError(
            f"{_weights(misfits)} have another shape than config.json gives them."
        )
    # A value head, a vision tower or layers for speculative decoding may go unused. One more of
    # the model's own layers means that the config is another model's.
    if getattr(model.config.get_text_config(), "num_nextn_predict_layers", 0):
        return
    modules = dict(model.named_modules())
    layers = filter(None, (re.match(r"(.*?)\.\d+(?=\.)", key) for key in unused))
    if dropped := [each.string for each in layers if each[1] in modules and each[0] not in modules]:
        raise FatalEngineError(
            f"config.json has no place for the checkpoint's {_weights(dropped)}."
        )


def _own_weights(model: Any) -> None:
    """On a CPU, weights stay mapped to their file, and would change if a trainer wrote over it."""
    for weight in model.parameters():
        if type(weight) is torch.nn.Parameter and weight.device.type == "cpu":
            weight.data = weight.data.clone()


def _device(wanted: str) -> str:
    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "xpu": torch.xpu.is_available,
        "cpu": lambda: True,
    }
    if wanted == "auto":
        return next(kind for kind, available in present.items() if available())
    if not present[wanted.partition(":")[0]]():
        raise FatalEngineError(f"device={wanted}, but this torch sees no such device.")
    return wanted


def _model_class(config: Any) -> Any:
    remote = getattr(config, "auto_map", None) or {}
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if remote and "AutoModelForCausalLM" not in remote and "AutoModel" in remote:
        return transformers.AutoModel  # ChatGLM registers its language model only under this name
    if (
        not remote
        and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _add_adapter(model: Any, adapter: Source) -> Any:
    from peft import PeftModel

    tuned = PeftModel.from_pretrained(model, adapter.location, revision=adapter.commit)
    if tuned.active_peft_config.is_prompt_learning:
        return tuned
    # Only load_adapter tells which weights found no place, so the weights are read once more.
    result = tuned.load_adapter(adapter.location, tuned.active_adapter, revision=adapter.commit)
    if result.unexpected_keys:
        raise FatalEngineError(
            f"no module matches the adapter's {_weights(result.unexpected_keys)}."
        )
    if result.missing_keys:
        raise FatalEngineError(f"the adapter lacks {_weights(result.missing_keys)}.")
    return tuned


def _weights(keys: Collection[str]) -> str:
    return f"weights {some(sorted(keys))}"
