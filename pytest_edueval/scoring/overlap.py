"""How much of a reference a free-text answer shares, from 0 to 1. No answer scores 0."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any

from pytest_edueval.scoring.normalising import ARTICLES, fold, tokens


def rouge_l(answer: str | None, reference: str) -> float:
    """The F-measure of the longest common subsequence (Lin, 2004). Chinese counts by character."""
    from rouge_score.scoring import fmeasure

    given, wanted = tokens(answer or ""), tokens(reference)
    common = _common_subsequence(wanted, given)
    return float(fmeasure(common / len(given), common / len(wanted))) if common else 0.0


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
    """Its length, with a row of the usual table in one integer (Hyyrö, 2004).

    rouge-score keeps a cell for each pair of tokens, which takes minutes for a runaway reply.
    """
    places: dict[str, int] = defaultdict(int)
    for place, token in enumerate(first):
        places[token] |= 1 << place
    row = ones = (1 << len(first)) - 1
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & ones
    return len(first) - row.bit_count()


@cache
def _bleu() -> Any:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="zh", effective_order=True)
