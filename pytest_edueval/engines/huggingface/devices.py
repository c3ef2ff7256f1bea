"""Where a model will run, and in which dtype, told without importing torch.

The dtype is part of the cache's key, and a run that is all cached must not wait for torch.
"""

import os
import platform
import runpy
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_edueval.engines.huggingface.settings import HfSettings

# For each kind of torch build, the files that its driver makes. WSL has /dev/dxg for all.
_DRIVER_FILES = {"cuda": "/dev/nvidiactl", "hip": "/dev/kfd", "xpu": "/dev/dri"}


def choose_dtype(settings: HfSettings, config: Mapping[str, Any]) -> str:
    """It stays "auto" only if the checkpoint does not say what its weights are."""
    if settings.dtype != "auto":
        return settings.dtype
    # A CPU's half-precision arithmetic is slow or missing, and moves scores.
    if expects_cpu(settings):
        return "float32"
    return str(config.get("dtype") or config.get("torch_dtype") or "auto")


def placed_on_cpu(settings: HfSettings) -> bool:
    """Whether the settings themselves keep the model off any accelerator."""
    if isinstance(settings.device_map, dict):
        return set(settings.device_map.values()) <= {"cpu", "disk"}
    return settings.device == "cpu"


def expects_cpu(settings: HfSettings) -> bool:
    if settings.device != "auto" or isinstance(settings.device_map, dict):
        return placed_on_cpu(settings)
    return not _has_accelerator()


def _has_accelerator() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    build = _torch_build()
    if build is None or (build != "xpu" and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")):
        return False
    if sys.platform == "win32":
        return build != "cuda" or bool(shutil.which("nvidia-smi"))
    return Path(_DRIVER_FILES[build]).exists() or Path("/dev/dxg").exists()


@cache
def _torch_build() -> str | None:
    spec = find_spec("torch")
    facts = (
        runpy.run_path(str(Path(spec.origin).with_name("version.py")))
        if spec and spec.origin
        else {}
    )
    return next((kind for kind in _DRIVER_FILES if facts.get(kind)), None)
