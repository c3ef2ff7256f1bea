"""Scoring the options and the texts of one group of requests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.requests import OptionScores, OptionsRequest, TextRequest, TextScore
from pytest_edueval.engines.batcher import RequestGroup
from pytest_edueval.engines.huggingface.batches import Budget, run_batches
from pytest_edueval.engines.huggingface.distributions import QueryReader, Readings
from pytest_edueval.engines.huggingface.head import Head, require_numbers
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.rows import Reader, Readout, Row
from pytest_edueval.engines.tokens import Codec, Ids, Span, TextScoring

# A continuation with more tokens than this gains nothing from sharing its context.
_LONG_CONTINUATION = 1024


@dataclass(frozen=True)
class _SpanScore:
    logprob: float
    is_greedy: bool
    readings: Sequence[Readings] = ()


@dataclass(eq=False)
class _Pending:
    """A request whose spans are being scored: its options, or the windows of its text."""

    number: int
    spans: Sequence[Span]
    text: TextScoring | None = None
    query: QueryReader | None = None
    scores: dict[int, _SpanScore] = field(default_factory=dict)


@dataclass(frozen=True)
class _Target:
    """One span of a request."""

    request: _Pending
    position: int
    start: int
    """How many of the request's tokens are scored in earlier spans."""

    @property
    def tokens(self) -> Ids:
        return self.request.spans[self.position].scored


class Scorer:
    """Turns one group's requests into rows, and the rows' logits into answers.

    The runner calls `add` for each request, and then `run` with a reader for `sharing_rows`, and
    with one for `lone_rows`. A request is answered when its last row has been read.
    """

    def __init__(self, network: Network, codec: Codec, group: RequestGroup) -> None:
        self._network = network
        self._codec = codec
        self._group = group
        self._rows: dict[tuple[tuple[int, ...], int], Row] = {}
        self._targets: dict[Row, list[_Target]] = {}
        self._finished: list[_Pending] = []
        self.sharing_rows: list[Row] = []
        self.lone_rows: list[Row] = []
        """Rows that cannot share a prefix, or that would be slower if they did."""

    def add(self, number: int, request: OptionsRequest | TextRequest) -> None:
        """Tokenize a request. It raises what the codec raises."""
        if isinstance(request, OptionsRequest):
            scoring = self._codec.for_scoring(request)
            pending = _Pending(number, [Span(scoring.context, each) for each in scoring.options])
        else:
            text = self._codec.for_text(request)
            query = QueryReader(request.query, text.scored) if request.query else None
            pending = _Pending(number, text.spans, text, query)
        rolling = isinstance(request, TextRequest) and request.rolling
        start = 0
        for position, span in enumerate(pending.spans):
            row = self._row_for(span, lone=rolling or len(span.scored) > _LONG_CONTINUATION)
            self._targets[row].append(_Target(pending, position, start))
            start += len(span.scored)
        if not pending.spans:
            self._group.answer(number, self._result(pending))

    def run(self, rows: Sequence[Row], reader: Reader, budget: Budget) -> None:
        """Read these rows in batches, and answer the requests that they complete."""
        network = self._network

        def score_batch(batch: Sequence[Row]) -> list[list[_SpanScore]]:
            with network.evaluating():
                readout = reader.read(batch)
                # Answers wake the tests, whose Python would hold up the launch of a GPU's kernels.
                # So a batch's answers wait until the next batch has been launched.
                self._answer_finished()
                scores = _score(network.head, readout, [self._targets[row] for row in batch])
                reader.confirm()
            return scores

        stop = self._group.stop
        for row, scores in run_batches(reader.order(rows), reader.costs, score_batch, budget, stop):
            for index, target in enumerate(self._targets[row]):
                self._record(target, scores if isinstance(scores, EngineError) else scores[index])
            if network.device.type == "cpu":
                self._answer_finished()
        self._answer_finished()

    def _row_for(self, span: Span, *, lone: bool) -> Row:
        tokens = span.context + span.scored[:-1]
        key = tuple(tokens), len(span.scored)
        if key not in self._rows:
            row = self._rows[key] = Row(tokens, len(span.scored))
            self._targets[row] = []
            rescaled = len(row) > self._network.architecture.stable_length
            (self.lone_rows if lone or rescaled else self.sharing_rows).append(row)
        return self._rows[key]

    def _record(self, target: _Target, score: _SpanScore | EngineError) -> None:
        request = target.request
        if isinstance(score, EngineError):
            self._group.answer(request.number, score)
            return
        request.scores[target.position] = score
        if len(request.scores) == len(request.spans):
            self._finished.append(request)

    def _answer_finished(self) -> None:
        finished, self._finished = self._finished, []
        for request in finished:
            self._group.answer(request.number, self._result(request))

    def _result(self, request: _Pending) -> OptionScores | TextScore:
        scores = [request.scores[position] for position in range(len(request.spans))]
        logprobs = tuple(score.logprob for score in scores)
        if request.text is None:
            return OptionScores(logprobs, prompt_tokens=len(request.spans[0].context))
        readings = [each for score in scores for each in score.readings]
        distributions = None
        if request.query:
            distributions = request.query.distributions(readings, self._codec)
        return TextScore(
            math.fsum(logprobs),
            all(score.is_greedy for score in scores),
            len(request.text.scored),
            prompt_tokens=request.text.prompt_tokens,
            truncated=request.text.truncated,
            distributions=distributions,
        )


def _score(
    head: Head, readout: Readout, targets: Sequence[Sequence[_Target]]
) -> list[list[_SpanScore]]:
    """The score of each target of each row."""
    by_row = list(zip(targets, readout.places, strict=True))
    plain = [
        (each.tokens, places) for row, places in by_row for each in row if not each.request.query
    ]
    plain_scores = iter(_score_tokens(head, readout.states, plain) if plain else ())
    return [
        [
            _score_with_query(head, readout.states[list(places)], each.request.query, each)
            if each.request.query
            else next(plain_scores)
            for each in row
        ]
        for row, places in by_row
    ]


def _score_tokens(
    head: Head, states: torch.Tensor, spans: Sequence[tuple[Ids, Sequence[int]]]
) -> list[_SpanScore]:
    """Score spans, each given as its tokens and the places of the states that predict them."""
    tokens = np.concatenate([tokens for tokens, _ in spans])
    places = np.concatenate([places for _, places in spans])
    logprobs, greedy = np.empty(len(tokens)), np.empty(len(tokens), bool)
    for piece in head.pieces(len(states)):
        within = (places >= piece.start) & (places < piece.stop)
        wanted = np.stack([places[within] - piece.start, tokens[within]])
        pairs = torch.tensor(wanted, device=states.device)
        logits = head.logits(states[piece], exact=pairs)
        positions, ids = pairs.to(logits.device)
        best, likeliest = logits.max(-1)
        require_numbers(best)
        logprobs[within] = logits.log_softmax(-1)[positions, ids].numpy(force=True)
        greedy[within] = (likeliest[positions] == ids).numpy(force=True)
    starts = np.cumsum([0, *(len(tokens) for tokens, _ in spans[:-1])])
    sums, all_greedy = np.add.reduceat(logprobs, starts), np.logical_and.reduceat(greedy, starts)
    return [_SpanScore(*pair) for pair in zip(sums.tolist(), all_greedy.tolist(), strict=True)]


def _score_with_query(
    head: Head, states: torch.Tensor, query: QueryReader, target: _Target
) -> _SpanScore:
    """No logit is made exact here, since that would distort the distribution that is compared."""
    readings = [
        query.read(head.logits(states[piece]), target.start + piece.start)
        for piece in head.pieces(len(states))
    ]
    logprob = sum(each.token_logprobs.sum(dtype=float) for each in readings)
    likeliest = np.concatenate([each.likeliest for each in readings])
    return _SpanScore(float(logprob), likeliest.tolist() == target.tokens, readings)
