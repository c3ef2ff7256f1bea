"""Which GPUs there are, and which of them each worker gets. Nothing here imports torch."""

import os
import re
import subprocess
from functools import cache

from pytest_edueval.core.errors import UsageError

VISIBLE = "CUDA_VISIBLE_DEVICES"
_PART = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")


def visible_gpus() -> list[str]:
    """By the names that `CUDA_VISIBLE_DEVICES` takes."""
    if (listed := os.environ.get(VISIBLE)) is None:
        return [str(number) for number in range(_installed())]
    names = [name.strip() for name in listed.split(",")]
    # CUDA ignores everything from the first invalid entry on, and -1 is the usual way to say none.
    invalid = (at for at, name in enumerate(names) if not re.fullmatch(r"\d+|(GPU|MIG)-.+", name))
    return names[: next(invalid, None)]


def gpu_groups(
    wanted: str | None, size: int | None = None, *, local: bool = True
) -> list[list[str]]:
    """The `wanted` GPUs, `size` to each worker of a host. There are none if neither is given."""
    if not (wanted or size):
        return []
    size = size or 1
    if wanted is None or wanted in ("all", "auto"):
        if not local:
            raise UsageError("for workers on other hosts, list the GPUs: --edueval-gpus=0-7.")
        if not (gpus := visible_gpus()):
            raise UsageError(f"no GPU is visible: see nvidia-smi and {VISIBLE}.")
    else:
        gpus = _named(_positions(wanted)) if local else list(map(str, _positions(wanted)))
    if len(gpus) % size:
        raise UsageError(f"{len(gpus)} GPUs do not make groups of {size}.")
    return [gpus[start : start + size] for start in range(0, len(gpus), size)]


def _positions(text: str) -> list[int]:
    positions: list[int] = []
    for part in text.split(","):
        match = _PART.fullmatch(part.strip())
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise UsageError(f"--edueval-gpus takes all, or a list such as 0,1,4-7, not {text!r}.")
        positions += span
    return positions


def _named(positions: list[int]) -> list[str]:
    """Positions count within the visible GPUs, as torch's `cuda:N` does."""
    visible = visible_gpus()
    if not visible and VISIBLE not in os.environ:  # without nvidia-smi, there is no telling
        return list(map(str, positions))
    if max(positions) >= len(visible):
        within = f" within {VISIBLE}={os.environ[VISIBLE]}" if VISIBLE in os.environ else ""
        raise UsageError(
            f"there is no GPU {max(positions)}: {len(visible)} are visible, "
            f"and --edueval-gpus counts them from 0{within}."
        )
    return [visible[position] for position in positions]


@cache
def _installed() -> int:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return 0
    return len(re.findall(r"(?m)^GPU \d+:", listing.stdout))
