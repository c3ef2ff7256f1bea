"""Log-probabilities, from the two things that a server may reveal."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_edueval.core.answers import TextScore
from pytest_edueval.core.errors import EngineError
from pytest_edueval.engines.api.completions import Logprobs


@dataclass(frozen=True)
class Echo:
    """A prompt's tokens, each with its log-probability and the likeliest tokens in its place."""

    tokens: Sequence[str]
    logprobs: Sequence[float | None]
    top: Sequence[Mapping[str, float | None] | None]

    def start_of(self, ending: str) -> int | None:
        """The first token of a text that ends the prompt, if the tokens' own texts show it."""
        joined = ""
        for at in range(len(self.tokens) - 1, 0, -1):
            joined = self.tokens[at] + joined
            if len(joined) >= len(ending):
                # The token before may hold the first bytes of this one's character.
                is_split = not ending[:1].isascii() and _is_partial(self.tokens[at - 1])
                return at if joined == ending and not is_split else None
        return None

    def score_from(self, start: int) -> TextScore:
        """The score of the tokens from this position on."""
        own = [logprob for logprob in self.logprobs[start:] if logprob is not None]
        if not own or len(own) != len(self.tokens) - start:
            raise EngineError("the server left out the log-probability of an echoed token.")
        best = [_highest(top) for top in self.top[start:]]
        is_greedy = len(best) == len(own) and all(map(operator.ge, own, best))
        return TextScore(math.fsum(own), is_greedy, len(own), prompt_tokens=start)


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


def read_echo(logprobs: Logprobs | None, generated: int) -> Echo | None:
    """The prompt's part of a completion, which ends in `generated` tokens. None if it has none."""
    if not (logprobs and logprobs.tokens and logprobs.token_logprobs):
        return None
    end = len(logprobs.tokens) - generated
    if end < 1:
        return None
    top = logprobs.top_logprobs or []
    return Echo(logprobs.tokens[:end], logprobs.token_logprobs[:end], top[:end])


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
    return not option.isascii() if _is_partial(token) else option.startswith(token)


def _is_partial(token: str) -> bool:
    """Servers show a part of a character as nothing, as U+FFFD, or by its bytes."""
    return not token or "\ufffd" in token or token.startswith("bytes:")


def _highest(top: Mapping[str, float | None] | None) -> float:
    return max((each for each in (top or {}).values() if each is not None), default=math.inf)
