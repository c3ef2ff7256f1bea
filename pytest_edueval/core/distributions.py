"""A model's next-token distributions along a text, in the few numbers that estimate a KL.

Arrays travel as base64 text, so that these values can be cached and sent like any others.
"""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenQuery:
    """Which log-probabilities to read at each of a text's N scored tokens.

    Without `ids`, the engine chooses them: its `top` likeliest tokens, likeliest first, and then
    `tail` tokens drawn from all the others by systematic sampling in proportion to their
    probability. A token may be drawn more than once. The draw depends only on the position and
    the distribution.
    """

    top: int = 20
    tail: int = 12
    ids: str | None = None
    """Packed int32, N by `top + tail`: read these tokens, which another model chose."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenDistributions:
    """The answer to a `TokenQuery`. Each packed array has a row for each scored token."""

    vocabulary: str
    """A fingerprint of the tokenizer's vocabulary."""
    tokens: str
    """Packed int32: the text's own tokens."""
    pieces: tuple[str, ...]
    """The text of each of those tokens."""
    token_logprobs: str
    """Packed float32: the log-probability of each of those tokens."""
    likeliest: str
    """Packed int32: the token that the model found likeliest."""
    ids: str
    """Packed int32, N by `top + tail`: the tokens that were read."""
    logprobs: str
    """Packed float32, like `ids`. NaN is a token that the engine could not read."""
    tail_logmass: str
    """Packed float32: the log of the probability of all tokens but the first `top` of `ids`."""


def pack(array: NDArray[Any]) -> str:
    """An array as text."""
    import numpy

    file = io.BytesIO()
    numpy.save(file, array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def unpack(text: str) -> NDArray[Any]:
    """The array that `pack` was given."""
    import numpy

    array: NDArray[Any] = numpy.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
    return array
