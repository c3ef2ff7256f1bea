"""Loading a tokenizer, in the same way for every engine."""

from typing import Any

from pytest_edueval.engines.checkpoints import Source


def load_tokenizer(source: Source, *, trust_remote_code: bool = False, **options: Any) -> Any:
    """The transformers tokenizer in `source`. `options` go to `from_pretrained`."""
    from transformers import AutoTokenizer

    with source.opened() as place:
        return AutoTokenizer.from_pretrained(
            **place,
            trust_remote_code=trust_remote_code,
            # Where mistral_common is installed, a `tekken.json` would give a tokenizer that has
            # neither added tokens nor a Jinja template.
            mistral_format=False,
            **options,
        )
