"""Options' log-probabilities, from the two things that a server may reveal."""

import math
from collections.abc import Mapping, Sequence

from pytest_edueval.engines.api.completions import Logprobs


def likeliest(logprobs: Logprobs | None) -> dict[str, float]:
    """The likeliest first tokens, by their text. Empty if the server listed none."""
    listed: list[tuple[str, float | None]] = []
    if logprobs and logprobs.content:
        listed = [(each.token, each.logprob) for each in logprobs.content[0].top_logprobs or ()]
    elif logprobs and logprobs.top_logprobs:
        listed = list((logprobs.top_logprobs[0] or {}).items())
    # Two tokens can have one text. The likelier is the one that the tokenizer would have made.
    known = [(token, logprob) for token, logprob in listed if logprob is not None]
    return dict(sorted(known, key=lambda pair: pair[1]))


def echoed(logprobs: Logprobs | None, option: str, context: int, generated: int) -> float | None:
    """The score of the option that ends an echoed prompt. None if the prompt was not echoed.

    `context` and `generated` count the tokens before and after it.
    """
    if not (logprobs and logprobs.tokens and logprobs.token_logprobs):
        return None
    end = len(logprobs.tokens) - generated
    tokens, scores = logprobs.tokens[:end], logprobs.token_logprobs[:end]
    if end < 2:
        return None
    # Tokens that split a character have no text of their own, so the count is the fallback.
    starts = range(end - 1, max(0, end - 1 - len(option.encode())), -1)
    start = next((at for at in starts if "".join(tokens[at:]) == option), min(context, end - 1))
    own = [score for score in scores[start:] if score is not None]
    return math.fsum(own) if start and len(own) == end - start else None


def settled(top: Mapping[str, float], options: Sequence[str]) -> tuple[float, ...] | None:
    """Scores from the likeliest tokens alone, with -inf for the rest, if the best is certain.

    An option is no likelier than its first token. So one that is not listed can be the best only
    if it starts with a listed token that is likelier than every listed option.
    """
    scores = tuple(top.get(option, -math.inf) for option in options)
    best = max(scores)
    rivals = [token for token, logprob in top.items() if logprob >= best]
    unlisted = [option for option in options if option not in top]
    doubt = any(_may_start(option, token) for option in unlisted for token in rivals)
    return None if doubt or math.isinf(best) else scores


def _may_start(option: str, token: str) -> bool:
    # Servers show a part of a character as nothing, as U+FFFD, or by its bytes.
    if token and "\ufffd" not in token and not token.startswith("bytes:"):
        return option.startswith(token)
    return not option.isascii()
