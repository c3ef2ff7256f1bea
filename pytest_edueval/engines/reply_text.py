"""Reading a reply that arrives as text: from a server, a function or a file."""

from pytest_edueval.core.replies import Split, split_reply
from pytest_edueval.core.requests import Sampling


def read_reply_text(text: str, sampling: Sampling, *, thinking: bool = False) -> Split:
    """The reasoning, and the answer up to its first stop string. A raw reply is all answer.

    `thinking` says that the prompt itself opened the reasoning.
    """
    if not sampling.raw:
        return split_reply(text, sampling.stop, thinking=thinking)
    answer = text
    for stop in sampling.stop:
        answer = answer.partition(stop)[0]
    return Split("", answer, stopped=answer != text)
