"""`trainer_callback()`, which imports transformers only when it is called."""

import os
from typing import Any

from pytest_edueval.core.errors import require_extra


def trainer_callback(*pytest_args: str | os.PathLike[str], tokenizer: Any = None) -> Any:
    """A callback for transformers' `Trainer`, which scores the model at each evaluation or save.

    It logs `RunResult.flat()` through the Trainer, and so to each tracker of `report_to`. A failed
    gate does not stop the training. The callback's `results` has each step's `RunResult`.

    Args:
        *pytest_args: As for `run`.
        tokenizer: Needed only if the Trainer has no `processing_class`.
    """
    require_extra("hf", "transformers")
    from pytest_edueval.plugin.trainer_hooks import EduevalCallback

    return EduevalCallback([os.fspath(each) for each in pytest_args], tokenizer)
