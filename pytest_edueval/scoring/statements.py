"""The places where a reply in prose says what its answer is."""

import re
from collections import deque
from collections.abc import Iterator

from pytest_edueval.core.replies import THINK_CLOSE, THINK_OPEN

# Only so much text is ever read closely, which keeps the time linear in the reply.
LONGEST_PHRASE = 1000
_MOST_STATEMENTS = 16

# An answer may be announced by a heading or a tag, without a colon.
HEADING = (
    r"(?im:^[#* ]{0,8}(?:final |correct )?answer[* ]{0,4}(?:$| [-–—] ))"
    r"|(?i:<answer>)|【答案】[:：]?"
)
# What follows these is spoken of, and not given.
NOT_MEANT = r"(?i:(?<!wrong )(?<!incorrect )(?<!tempting )(?<!if the )(?<!错误))"

_THINKING = re.compile(r"<(/?)(?:thinking|thought)>")
_CUE = re.compile(
    r"(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?m:^)#### ?(?=[-$]{0,2}\d[\d,./]{0,30} ?(?m:$))"
    rf"|{HEADING}"
    rf"|\b(?=[Aa]){NOT_MEANT}"
    r"(?i:answer(?: to (?:the|this|your) (?:question|problem))?)[*_\"' ]{0,4}"
    r"(?:(?:is|would be|will be|should be|must be)\b:?|[:：=])"
    r"|答案(?:[是为][:：]?|[:：])|答[:：]"
)
_PHRASE = re.compile(r"(?:[\s*]|\\\[|\$\$)*(.*?)(\n|。|</answer>|(?<=[.!?])\s|\Z)")


def without_reasoning(reply: str) -> str:
    return _THINKING.sub(r"<\1think>", reply).rpartition(THINK_CLOSE)[2].partition(THINK_OPEN)[0]


def stated_answers(text: str, *, cut_off: bool = False) -> Iterator[str]:
    """What is boxed, and the rest of each sentence that announces the answer, the last first.

    A statement that the token limit interrupted is left out: `12` may have been going to be `125`.
    """
    for cue in reversed(deque(_CUE.finditer(text), maxlen=_MOST_STATEMENTS)):
        rest = text[cue.end() : cue.end() + LONGEST_PHRASE]
        if cue["box"]:
            if (end := closing_brace(rest)) is not None:
                yield rest[:end].strip()
        elif (phrase := _PHRASE.match(rest)) and (phrase[2] or not cut_off):
            yield phrase[1].strip()


def closing_brace(text: str) -> int | None:
    """Where the brace that was opened just before this text is closed."""
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return None
