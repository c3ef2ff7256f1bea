"""How much of a reference a free-text answer shares, from 0 to 1. No answer scores 0."""

from collections import Counter, defaultdict
from functools import cache
from types import SimpleNamespace
from typing import Any

from pytest_edueval.scoring.normalising import ARTICLES, fold, tokens

# rouge-score fills a table with a cell for each pair of tokens: too many for a runaway reply.
_MOST_CELLS = 1_000_000


def rouge_l(answer: str | None, reference: str) -> float:
    """The F-measure of the longest common subsequence (Lin, 2004). Chinese counts by character."""
    given, wanted = tokens(answer or ""), tokens(reference)
    if len(given) * len(wanted) > _MOST_CELLS:
        return 2 * _common_subsequence(wanted, given) / (len(given) + len(wanted))
    return float(_rouge().score(wanted, given)["rougeL"].fmeasure)


def bleu(answer: str | None, reference: str) -> float:
    """sacreBLEU's sentence score, with its tokenizer for Chinese, which keeps other words whole."""
    score: float = _bleu().sentence_score(fold(answer or ""), [fold(reference)]).score
    return min(1.0, round(score / 100, 12))


def f1(answer: str | None, reference: str) -> float:
    """The F-measure of shared tokens, in any order and without articles, as for SQuAD."""
    given, wanted = _bag(answer or ""), _bag(reference)
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


def _bag(text: str) -> Counter[str]:
    words = tokens(text)
    return Counter([word for word in words if word not in ARTICLES] or words)


def _common_subsequence(first: list[str], second: list[str]) -> int:
    """The same length as rouge-score's, with a row of its table in one integer (Hyyrö, 2004)."""
    places: dict[str, int] = defaultdict(int)
    for place, token in enumerate(first):
        places[token] |= 1 << place
    row = ones = (1 << len(first)) - 1
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & ones
    return len(first) - row.bit_count()


@cache
def _rouge() -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    # It is handed tokens. Its own tokenizer would drop all but ASCII.
    return RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=list))


@cache
def _bleu() -> Any:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="zh", effective_order=True)
