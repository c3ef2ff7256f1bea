"""Scoring options and texts, so that the continuations of one context compute it once."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_edueval.core.requests import OptionScores, OptionsRequest, TextRequest, TextScore
from pytest_edueval.engines.tokens import Ids, Span, too_long
from pytest_edueval.engines.vllm.distributions import given_ids, token_distributions
from pytest_edueval.engines.vllm.runner import Backend, Logprobs

# vLLM reads the last scored token too, and then needs a place for a token to generate.
_UNUSABLE_PLACES = 2


@dataclass(frozen=True)
class _Group:
    """The continuations of one context that were asked for together, and the work on them."""

    continuations: list[Ids]
    work: asyncio.Future[list[list[Logprobs]]]


class Scorer:
    """Answers the requests for scores. A started vLLM has one, which the engine calls."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._groups: dict[tuple[int, ...], _Group] = {}

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        """The log-probability of each option."""
        scoring = self._backend.codec.for_scoring(request)
        context, options = scoring.context, scoring.options
        needed = len(context) + max(map(len, options))
        if needed > self._backend.window:
            raise too_long(needed, self._backend.window)
        rows = await self._read(context, options)
        return OptionScores(tuple(map(_total, options, rows)), prompt_tokens=len(context))

    async def score_text(self, request: TextRequest) -> TextScore:
        """The log-likelihood of a continuation or of a whole text."""
        backend, query = self._backend, request.query
        text = backend.codec.for_text(request, reserve=_UNUSABLE_PLACES)
        tokens = text.scored
        ids = given_ids(query, len(tokens)) if query else None
        if query:
            reads = [backend.span_logprobs(span, backend.most_listed) for span in text.spans]
        else:
            reads = [self._read_in_group(span) for span in text.spans]
        rows = [row for span in await asyncio.gather(*reads) for row in span]
        return TextScore(
            _total(tokens, rows),
            all(row[token] >= max(row.values()) for token, row in zip(tokens, rows, strict=True)),
            len(tokens),
            prompt_tokens=text.prompt_tokens,
            truncated=text.truncated,
            distributions=(
                token_distributions(query, ids, tokens, rows, backend.codec) if query else None
            ),
        )

    async def _read_in_group(self, span: Span) -> list[Logprobs]:
        context = tuple(span.context)
        if context not in self._groups:
            self._groups[context] = _Group([], asyncio.ensure_future(self._read_group(context)))
        group = self._groups[context]
        position = len(group.continuations)
        group.continuations.append(span.scored)
        return (await asyncio.shield(group.work))[position]

    async def _read_group(self, context: tuple[int, ...]) -> list[list[Logprobs]]:
        """It starts at the event loop's next turn, when requests made together have joined."""
        return await self._read(list(context), self._groups.pop(context).continuations)

    async def _read(self, context: Ids, continuations: Sequence[Ids]) -> list[list[Logprobs]]:
        """What the model expects at each token of each continuation."""
        backend, longest = self._backend, max(map(len, continuations))
        most_requests = len(continuations) + 1
        # Cutting them here spares listing all the starts of a long text.
        starts = len(_following([each[: most_requests + 1] for each in continuations]))
        fills_window = len(context) + longest == backend.window
        if starts <= most_requests or fills_window:
            return await self._read_token_by_token(context, continuations)
        if not backend.shares(context):
            spans = (Span(context, tokens) for tokens in continuations)
            return await asyncio.gather(*map(backend.span_logprobs, spans))
        # A span's request computes logits at every position that is not cached, so the context
        # goes first on its own. The others follow at once, before it can leave the cache.
        first = backend.next_logprobs(context, sorted({tokens[0] for tokens in continuations}))
        first_read = asyncio.ensure_future(first)
        later_reads = asyncio.gather(*(self._read_rest(context, each) for each in continuations))
        first_row, later_rows = await asyncio.gather(first_read, later_reads)
        return [[first_row, *rows] for rows in later_rows]

    async def _read_rest(self, context: Ids, tokens: Ids) -> list[Logprobs]:
        if len(tokens) == 1:
            return []
        return await self._backend.span_logprobs(Span(context + tokens[:1], tokens[1:]))

    async def _read_token_by_token(
        self, context: Ids, continuations: Sequence[Ids]
    ) -> list[list[Logprobs]]:
        """One request for each distinct start of a continuation, so one in all for " A" to " D"."""
        following = _following(continuations)
        reads = [
            self._backend.next_logprobs([*context, *start], sorted(tokens))
            for start, tokens in following.items()
        ]
        rows = dict(zip(following, await asyncio.gather(*reads), strict=True))
        return [[rows[tuple(each[:at])] for at in range(len(each))] for each in continuations]


def _following(continuations: Sequence[Ids]) -> dict[tuple[int, ...], set[int]]:
    """Each distinct start of a continuation, with the tokens that follow it."""
    following = defaultdict(set)
    for tokens in continuations:
        for at, token in enumerate(tokens):
            following[tuple(tokens[:at])].add(token)
    return following


def _total(tokens: Ids, rows: Sequence[Logprobs]) -> float:
    return math.fsum(row[token] for token, row in zip(tokens, rows, strict=True))
