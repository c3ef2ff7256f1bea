"""From prompts to token ids and back, for any engine that has a transformers tokenizer."""

from pytest_edueval.engines.tokens.codec import Codec
from pytest_edueval.engines.tokens.encoding import common_length
from pytest_edueval.engines.tokens.files import (
    TOOLS_REMEDY,
    may_be_within_reasoning,
    parses_tool_calls,
    reading_revision,
)
from pytest_edueval.engines.tokens.jobs import Generation, Ids, Scoring, Span, TextScoring
from pytest_edueval.engines.tokens.loading import load_tokenizer
from pytest_edueval.engines.tokens.spans import too_long

__all__ = [
    "TOOLS_REMEDY",
    "Codec",
    "Generation",
    "Ids",
    "Scoring",
    "Span",
    "TextScoring",
    "common_length",
    "load_tokenizer",
    "may_be_within_reasoning",
    "parses_tool_calls",
    "reading_revision",
    "too_long",
]
