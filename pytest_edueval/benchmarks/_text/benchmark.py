"""Scoring every token of some documents, alone or against a baseline's distributions."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field

from pytest_edueval.benchmarks._text.documents import default_documents, read_documents
from pytest_edueval.benchmarks._text.reference import RECORDING, Reference, TokenDrift
from pytest_edueval.core.benchmark import GENERATION_SETTINGS, Benchmark, Task
from pytest_edueval.core.distributions import TokenDistributions, unpack
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.model import Model

_TOKENS = Metric("tokens", high=None, detail=True)
_IS_BOUND = Metric("kl_is_bound", detail=True, optional=True)
_PERPLEXITY = Metric("perplexity", aggregate="perplexity")
_BITS_PER_BYTE = Metric("bits_per_byte", aggregate="bits_per_byte")
KL = Metric(
    "kl",
    high=None,
    better="lower",
    weight=_TOKENS.name,
    skewed=True,
    against_baseline=True,
    lower_bound_if=_IS_BOUND.name,
)
AGREEMENT = Metric("top1_agreement", weight=_TOKENS.name, against_baseline=True)

# Fewer documents than this give no useful interval, so it is taken over sections of them.
_FEW_DOCUMENTS = 16
_SECTIONS_IN_ALL = 32
_LEAST_SECTION_TOKENS = 16
_MOST_MOVED = 5
_OTHER_WINDOW = (
    "the baseline's window had another length, which adds to the KL of long documents. Give both "
    "runs one that both models hold, as in text.window=2048"
)


class Text(Benchmark):
    """The documents of a file, or else passages of WikiText-2. Each document is an item.

    Without a baseline, each attempt keeps the model's distributions. Before a run with one, the
    run hands them to `compare_with`, and each attempt then has `kl` and `top1_agreement`.
    """

    name: str = "text"
    path: Path | None = None
    window: Annotated[int, Field(ge=2)] | None = None

    metrics = (_PERPLEXITY, _BITS_PER_BYTE, KL, AGREEMENT, _TOKENS, _IS_BOUND)
    numbered = True
    scores_itself = True
    item_files = frozenset({"path"})
    _references = cast(Mapping[str, Reference] | None, None)
    _sections = 1

    def idle_settings(self) -> frozenset[str]:
        return GENERATION_SETTINGS

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        return [Task(self.name, needs=("score_text",))]

    def load(self, task: str, data: Path | None) -> list[Item]:
        documents = read_documents(self.path) if self.path else default_documents(data)
        kept = [(row, document) for row, document in enumerate(documents) if document.strip()]
        if len(kept) < _FEW_DOCUMENTS:
            self._sections = math.ceil(_SECTIONS_IN_ALL / len(kept))
        return [Item(id=f"{task}-{row}", question=document) for row, document in kept]

    def compare_with(self, references: Mapping[str, Reference]) -> None:
        """Measure the drift of each item that has a reference under its id."""
        self._references = references

    async def solve(self, item: Item, model: Model) -> Attempt:
        reference = (self._references or {}).get(item.id)
        query = reference.query() if reference else RECORDING
        score = await model.score_text(
            "",
            item.question,
            rolling=True,
            window=self.window,
            bare=True,
            query=query if model.supports("token_distributions") else None,
        )
        size, read = len(item.question.encode(errors="replace")), score.distributions
        scores = _likelihood(score.logprob, score.tokens, size)
        if read is None or not score.tokens:
            return Attempt(score.logprob, scores=scores)
        room = await model.room(".")
        if reference is None:
            scores |= self._section_scores(read, size, None)
            return Attempt(
                score.logprob, scores=scores, distributions=Reference.of(read, room).saved
            )
        if not reference.has_tokens_of(read):
            raise FatalEngineError(
                f"{model.name} and the baseline have different tokenizers, so no KL can be taken."
            )
        drift = reference.drift(read)
        scores |= _drift_scores(drift, slice(None)) | self._section_scores(read, size, drift)
        shorter = min(room or math.inf, reference.room or math.inf)
        differs = room != reference.room and min(score.tokens, self.window or math.inf) > shorter
        return Attempt(
            score.logprob,
            scores=scores,
            details=self._details(read, drift),
            notes=(_OTHER_WINDOW,) if differs else (),
        )

    def scores(self, item: Item, attempt: Attempt) -> dict[str, Any]:
        """A document's scores. The run records them even if the test does not."""
        return dict(attempt.scores)

    def _section_scores(
        self, read: TokenDistributions, size: int, drift: TokenDrift | None
    ) -> dict[str, Any]:
        logprobs = unpack(read.token_logprobs).astype(float)
        tokens = len(logprobs)
        count = min(self._sections, tokens // _LEAST_SECTION_TOKENS)
        if count < 2:
            return {}
        # A token may hold a part of a character, so the document's bytes are shared out by length.
        lengths = [max(1, len(piece.encode(errors="replace"))) for piece in read.pieces]
        bytes_per_length = size / sum(lengths)
        sections = []
        for start, end in pairwise(tokens * number // count for number in range(count + 1)):
            own_bytes = bytes_per_length * sum(lengths[start:end])
            section = _likelihood(float(logprobs[start:end].sum()), end - start, own_bytes)
            sections.append(section | (_drift_scores(drift, slice(start, end)) if drift else {}))
        return {"sections": sections}

    def _details(self, read: TokenDistributions, drift: TokenDrift) -> dict[str, Any]:
        moved = [
            {
                "position": int(position),
                "kl": _short(drift.kl[position]),
                "before": _short(drift.before[position]),
                "after": _short(drift.after[position]),
            }
            for position in (-drift.kl).argsort(kind="stable")[:_MOST_MOVED]
        ]
        return {
            "pieces": read.pieces,
            "token_kl": list(map(_short, drift.kl)),
            "window": self.window,
            "moved": moved,
        }


def text(path: str | os.PathLike[str] | None = None, **settings: Any) -> Text:
    """The benchmark that scores every token of a text.

    Args:
        path: Plain text, which is one document, or a table with a document in each row of its
            `text` column. Without it, the documents are passages of WikiText-2's test set.
        **settings: `window`, the most tokens that the model sees at once; `name`; and `subset`.
    """
    return Text(path=None if path is None else Path(path), **settings)


def _likelihood(logprob: float, tokens: int, size: float) -> dict[str, Any]:
    return {
        _PERPLEXITY.name: (logprob, tokens),
        _BITS_PER_BYTE.name: (logprob, size),
        _TOKENS.name: tokens,
    }


def _drift_scores(drift: TokenDrift, part: slice) -> dict[str, Any]:
    return {
        KL.name: float(drift.kl[part].mean()),
        AGREEMENT.name: float(drift.agrees[part].mean()),
        _IS_BOUND.name: float(drift.is_lower_bound),
    }


def _short(value: float) -> float:
    return float(f"{value:.3g}")
