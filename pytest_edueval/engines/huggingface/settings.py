"""The settings of the `hf` engine."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from pytest_edueval.core.settings import PathOrName, Settings

_DEVICE = r"^(auto|cpu|mps|(cuda|xpu)(:\d+)?)$"
_Positive = Annotated[int, Field(ge=1)]


class HfSettings(Settings):
    """What `--edueval-model-arg` and `hf(...)` accept. docs/hf.md explains each."""

    name: ClassVar[str] = "hf"

    # How the model is loaded.
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: Annotated[str, Field(pattern=_DEVICE)] = "auto"
    device_map: (
        Literal["auto", "balanced", "balanced_low_0", "sequential"] | dict[str, int | str] | None
    ) = None
    revision: str | None = None
    adapter: PathOrName | None = None
    tokenizer: PathOrName | None = None
    trust_remote_code: bool = False
    attn_implementation: str | None = None

    # How it is run, which applies to a model held in memory too.
    batch_size: _Positive | Literal["auto"] = "auto"
    context_length: _Positive | None = None
    chat_template: PathOrName | None = None
    chat_template_args: dict[str, Any] | None = None
    add_bos_token: bool | None = None
    share_prefixes: bool = True


RUN_SETTINGS = frozenset(
    {
        "batch_size",
        "context_length",
        "chat_template",
        "chat_template_args",
        "add_bos_token",
        "share_prefixes",
    }
)
