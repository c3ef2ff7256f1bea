"""Answering a `TokenQuery` from the likeliest tokens, which are all that vLLM lists."""

import math
from collections.abc import Sequence

import numpy as np

from pytest_edueval.core.distributions import TokenDistributions, TokenQuery, pack, unpack
from pytest_edueval.core.errors import EngineError
from pytest_edueval.engines.tokens import Codec, Ids
from pytest_edueval.engines.vllm.runner import Logprobs

_NO_TOKEN = -1


def given_ids(query: TokenQuery, count: int) -> list[Ids] | None:
    """The tokens to read at each of `count` positions, if another model chose them."""
    if query.ids is None:
        return None
    ids = unpack(query.ids)
    if ids.shape != (count, query.top + query.tail):
        raise EngineError(
            f"the query is for a text of {len(ids)} tokens, and this one has {count}. "
            "Was it made by a model with another tokenizer?"
        )
    return list(ids.tolist())


def token_distributions(
    query: TokenQuery, ids: list[Ids] | None, tokens: Ids, rows: Sequence[Logprobs], codec: Codec
) -> TokenDistributions:
    """The answer to a query. The tail is not sampled, and a token that is not listed is NaN."""
    top, width = query.top, query.top + query.tail
    ranked = [sorted(row, key=row.__getitem__, reverse=True) for row in rows]
    if ids is None:
        ids = [(each[:top] + [_NO_TOKEN] * width)[:width] for each in ranked]
    asked = list(zip(rows, ids, strict=True))
    logprobs = [[row.get(token, math.nan) for token in wanted] for row, wanted in asked]
    own = [row[token] for row, token in zip(rows, tokens, strict=True)]
    tails = [_tail_logmass(row, wanted[:top]) for row, wanted in asked]
    return TokenDistributions(
        vocabulary=codec.vocabulary,
        tokens=pack(np.array(tokens, np.int32)),
        pieces=codec.pieces(tokens),
        token_logprobs=pack(np.array(own, np.float32)),
        likeliest=pack(np.array([each[0] for each in ranked], np.int32)),
        ids=pack(np.array(ids, np.int32).reshape(-1, width)),
        logprobs=pack(np.array(logprobs, np.float32).reshape(-1, width)),
        tail_logmass=pack(np.array(tails, np.float32)),
    )


def _tail_logmass(row: Logprobs, top: Ids) -> float:
    if not all(token in row for token in top):
        return math.nan
    others = {token: math.exp(logprob) for token, logprob in row.items()}
    rest = 1 - math.fsum(others.pop(token) for token in set(top))
    # Where the top holds nearly everything, rounding spoils the difference.
    mass = max(rest, math.fsum(others.values()))
    return math.log(mass) if mass else -math.inf
