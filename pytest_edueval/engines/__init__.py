"""Back ends. Importing one is cheap: its libraries load with its model."""

from typing import Any

from pytest_edueval.core.engine import Engine

__all__ = ["hf"]


def hf(model: Any, tokenizer: Any = None, **settings: Any) -> Engine:
    """An engine for a Hub name, a checkpoint folder, or a model and tokenizer held in memory."""
    from pytest_edueval.engines.huggingface.engine import from_python

    return from_python(model, tokenizer, settings)
