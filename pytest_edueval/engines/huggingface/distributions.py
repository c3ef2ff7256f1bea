"""Answering a `TokenQuery` from a model's logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from numpy.typing import NDArray

from pytest_edueval.core.distributions import TokenDistributions, TokenQuery, pack, unpack
from pytest_edueval.core.errors import EngineError
from pytest_edueval.engines.huggingface.head import require_numbers
from pytest_edueval.engines.tokens import Codec, Ids

# Its multiples, modulo 1, are spread evenly: they stand in for a uniform draw at each position.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Readings:
    """What was read at some of a text's tokens. The fields are those of `TokenDistributions`."""

    token_logprobs: NDArray[np.float32]
    likeliest: NDArray[np.int32]
    ids: NDArray[np.int32]
    logprobs: NDArray[np.float32]
    tail_logmass: NDArray[np.float32]


class QueryReader:
    """Reads one text's distributions, whose scored tokens are `tokens`.

    Scoring makes one for each request with a query. It calls `read` for each piece of the text,
    in any order, and then `distributions` with the pieces in order.
    """

    def __init__(self, query: TokenQuery, tokens: Ids) -> None:
        self._query = query
        self._tokens = tokens
        self._ids = None if query.ids is None else unpack(query.ids)
        wanted = (len(tokens), query.top + query.tail)
        if self._ids is not None and self._ids.shape != wanted:
            raise EngineError(
                f"the query's ids have the shape {self._ids.shape}, and this text needs {wanted}. "
                "Were they chosen by a model with another tokenizer?"
            )

    def read(self, logits: torch.Tensor, start: int) -> Readings:
        """Read the logits of consecutive tokens, from the scored token at `start` on."""
        top, end = self._query.top, start + len(logits)
        vocabulary = logits.shape[-1]
        best, likeliest = logits.max(-1)
        require_numbers(best)
        logprobs = logits.log_softmax(-1)
        tokens = torch.tensor(self._tokens[start:end], device=logits.device)
        if self._ids is not None:
            ids = torch.tensor(self._ids[start:end], dtype=torch.long, device=logits.device)
        elif top < vocabulary:
            ids = logprobs.topk(top).indices
        else:
            raise EngineError(f"the model has only {vocabulary} tokens, so it has no top {top}.")
        # Another model's output layer may be padded to more tokens than this one's.
        known = (ids >= 0) & (ids < vocabulary)
        others = torch.nn.functional.pad(logprobs, (0, 1), value=-torch.inf)
        others.scatter_(1, ids.where(known, vocabulary)[:, :top], -torch.inf)
        if self._ids is None:
            ids = torch.cat([ids, _draw(others, self._query.tail, start)], dim=1)
            known = ids < vocabulary
        read = logprobs.gather(1, ids.where(known, 0)).where(known, torch.nan)
        return Readings(
            token_logprobs=logprobs.gather(1, tokens[:, None])[:, 0].numpy(force=True),
            likeliest=likeliest.int().numpy(force=True),
            ids=ids.int().numpy(force=True),
            logprobs=read.numpy(force=True),
            tail_logmass=others.logsumexp(-1).numpy(force=True),
        )

    def distributions(self, pieces: Sequence[Readings], codec: Codec) -> TokenDistributions:
        """The answer to the query."""
        width = self._query.top + self._query.tail
        empty = Readings(
            token_logprobs=np.empty(0, np.float32),
            likeliest=np.empty(0, np.int32),
            ids=np.empty((0, width), np.int32),
            logprobs=np.empty((0, width), np.float32),
            tail_logmass=np.empty(0, np.float32),
        )
        arrays = {
            field.name: pack(
                np.concatenate([getattr(each, field.name) for each in (empty, *pieces)])
            )
            for field in fields(Readings)
        }
        return TokenDistributions(
            vocabulary=codec.vocabulary,
            tokens=pack(np.array(self._tokens, np.int32)),
            pieces=codec.pieces(self._tokens),
            **arrays,
        )


def _draw(logprobs: torch.Tensor, count: int, start: int) -> torch.Tensor:
    """Systematic sampling: `count` evenly spaced points on each row's cumulative distribution."""
    totals = logprobs.softmax(-1).nan_to_num_(0).cumsum_(-1)
    positions = np.arange(start, start + len(logprobs))
    offsets = 1 - (positions + 1) * _GOLDEN_RATIO % 1
    points = (offsets[:, None] + np.arange(count)) / max(count, 1)
    return torch.searchsorted(totals, totals.new_tensor(points) * totals[:, -1:])
