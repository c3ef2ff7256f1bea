"""The parts of a reply: reasoning, stated answers, corrections, and questions of its own."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_edueval.core.replies import MARKERS, Markers
from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.json_replies import first_field, last_field

# Only so much text is ever read closely, and every repeat in a pattern that searches a whole reply
# is bounded. That keeps the time linear in the reply.
LONGEST_PHRASE = 1000
_MOST_STATEMENTS = 64
_CONTEXT = 120

# Engines leave these in the text, since it is a prompt that asks for them.
_ASKED_TAGS = ("thinking", "reasoning", "scratchpad")
_MARKERS = (
    *MARKERS,
    *(Markers(f"<{tag}>", f"</{tag}>") for tag in _ASKED_TAGS),
    Markers(
        "<|begin_of_thought|>",
        "<|end_of_thought|>",
        ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ),
    Markers("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", ("[END FINAL RESPONSE]",)),
)

SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\d!)\s+|(?<=!) (?=[A-Z])|[\n。]")
REASON = re.compile(rf"(?i){words.BECAUSE}")
_CUE = re.compile(
    r"(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?P<heading><answer>|【答案】[:：]?|^#### ?(?=[-$]{0,2}\d[\d,./]{0,30} ?$))"
    rf"|(?P<word>(?<![^\W_])(?<![^\W_]_)(?:{words.ANSWER})|{words.ANSWER_UNSPACED})"
    rf"(?: (?:{words.QUALIFIER}))?[*_\"'】 \u00a0\u202f]{{0,4}}"
    rf"(?:(?P<verb>(?<= )(?:{words.IS})\b|{words.IS_UNSPACED})[*]{{0,2}} ?[:：]?"
    r"|[:：=]|(?<= )[-–—] |(?P<bare>$))",
    re.IGNORECASE | re.MULTILINE,
)
_LINE_START = re.compile(r"(?:^|\n)[\W\d_]{0,12}(?:\w+ ){0,2}(?:最终|正确)?[*_]{0,2}\Z")
_WRONG = re.compile(rf"(?i)(?:{words.WRONG})[ *]{{0,3}}\Z")
_ASIDE = re.compile(rf"(?i){words.ASIDE}")
_LEAD_IN = re.compile(
    r"(?i)(?:[\s:：]|[*_]+(?=\s)|\\\[|\$\$|```\w*(?=\n)"
    r"|,? ?(?:therefore|thus|then|clearly|definitely|probably|(?:most )?likely|still)\b,?)*"
)
_CLAUSE_END = re.compile(r"[.,!?;)]\s|,\D|[\n。，]")
_CLAUSE_START = r"(?:^|(?<=[.!?,;:(…—。，！`}]))[ *_(]{0,4}(?:(?:but|oh|ah|so|and|no(?= wait)),? )?"
_REPLACEMENT = (
    r"(?:it(?: is|'s| (?:should|must) be)|应?该?是|es ist|c'est|es\b)"
    r"(?! (?:the|an?|not|correct|right)\b)"
)
_RETRACTION = re.compile(
    rf"{_CLAUSE_START}(?:(?P<firm>(?:{words.CORRECTION})\b|{words.CORRECTION_UNSPACED})"
    rf"|(?:{words.DOUBT})\b|{words.DOUBT_UNSPACED})"
    rf"[ *,:.!…—，：。]{{0,6}}(?P<then>{_REPLACEMENT})?",
    re.IGNORECASE | re.MULTILINE,
)
# Each opens another question: a heading, a chat turn, the prompt's blank form, and a line that asks
# something and is followed by options.
_NEW_QUESTION = re.compile(
    r"(?im)^[#*【\[ \t]{0,8}(?:(?:new|next|another|example|follow[- ]up|your) ){0,2}"
    rf"(?:{words.QUESTION})(?: ?\d{{1,3}})?[* ]{{0,4}}(?:[:：】\]]|(?<=\d)\.|$)"
    r'|<\|\w{1,30}\|>|<(?:end|start)_of_turn>|\[INST\]|"reasoning" ?: ?"(?:___|Your )'
    r"|^(?=.{4,400}[?？][* ]{0,4}\n{1,2}\(?A[.)．、].{1,200}\s\(?B[.)．、])"
)
# After a stated answer, a question needs no heading of its own: it may run on in the same line, or
# be a paragraph that asks something and is answered. With "I" or "that", it asks about the answer.
_RUN_ON_QUESTION = re.compile(
    r"(?<=[\w.] )(?:Question|Q): |(?<=\n\n)(?i:(?!.{0,400}\b(?:i|we|that|this|it|so|but|why)\b))"
    r".{12,400}[?？]\n{1,2}[*]{0,2}Answer:"
)

Form = Literal["label", "json", "box", "prose"]


@dataclass(frozen=True)
class Statement:
    """A place where a reply says what its answer is."""

    form: Form
    """After `Answer:`, in a JSON field, in `\\boxed{}`, or after words such as "the answer is"."""
    text: str
    """What is said there. Without a closing brace or quote, it runs on into the rest."""
    start: int
    """Where that text starts in the reply. For a JSON field, where it ends."""

    @property
    def line(self) -> str:
        """Its first line. A box or a field is one line, however it is laid out."""
        if self.form in ("box", "json"):
            return self.text.replace("\n", " ")
        return self.text.partition("\n")[0].strip()

    @property
    def sentence(self) -> str:
        return SENTENCE_END.split(self.line, maxsplit=1)[0]

    @property
    def is_complete(self) -> bool:
        """Whether it is known to have ended: `12` may have been going to be `125`."""
        return self.form in ("box", "json") or bool(_CLAUSE_END.search(self.text))


@dataclass(frozen=True)
class Retraction:
    """Words that take back an answer, such as "Correction:", or that doubt it, such as "Wait"."""

    is_firm: bool
    end: int


def without_reasoning(reply: str) -> str:
    """What follows the last reasoning that ended, up to any that did not."""
    for markers in _MARKERS:
        if markers.opens in reply or markers.closes in reply:
            reply = reply.rpartition(markers.closes)[2].partition(markers.opens)[0]
            for part in markers.framing:
                reply = reply.replace(part, "")
    # This is gpt-oss, from a server that drops special tokens.
    if "assistantfinal" in reply or re.match(r"\s?analysis[A-Z]", reply):
        reply = reply.partition("assistantfinal")[2]
    # GLM marks its answer with tokens of its own.
    return reply.replace("<|begin_of_box|>", r"\boxed{").replace("<|end_of_box|>", "}")


def new_question(text: str, start: int = 0) -> re.Match[str] | None:
    """The first place from `start` on where the text opens a question."""
    return _NEW_QUESTION.search(text, start)


def without_new_question(text: str, key: str = "answer") -> str:
    """The text up to any question that it poses after it has stated an answer.

    `key` is the field that holds the answer, if the text is JSON.
    """
    if new_question(text, 1) is None and not _RUN_ON_QUESTION.search(text):
        return text
    field, cue = first_field(text, key), next(_cues(text), None)
    answered = field.end if field else len(text)
    # What a JSON reply says within its reasoning is not yet its answer.
    if cue and not (field and "{" in text[: cue[1].start()]):
        answered = min(answered, cue[1].end())
    headings = [new_question(text, answered)]
    # A reply that asked itself something before its first answer is working in steps.
    if "?" not in text[:answered]:
        headings.append(_RUN_ON_QUESTION.search(text, answered))
    return text[: min((each.start() for each in headings if each), default=None)]


def statements_in(text: str, cue: re.Pattern[str] | None = None) -> list[Statement]:
    """The last statements in a text, in order. `cue` finds those of one kind of answer.

    A match of its group `label` is a label. Any other match is prose.
    """
    cues = deque(_cues(text), maxlen=_MOST_STATEMENTS)
    places = [(form, match.end()) for form, match in cues]
    for match in deque(cue.finditer(text), maxlen=_MOST_STATEMENTS) if cue else ():
        if match.lastgroup == "label":
            places.append(("label", match.end()))
        elif not is_aside(text, match.start()):
            places.append(("prose", match.end()))
    found = (statement_at(text, start, form) for form, start in sorted(places, key=lambda p: p[1]))
    return [statement for statement in found if statement]


def statement_at(text: str, start: int, form: Form) -> Statement | None:
    """The statement that begins at `start`. None if it is empty, or a box that never closes."""
    rest = text[start : start + LONGEST_PHRASE]
    if form == "box":
        end = _closing_brace(rest)
        return Statement(form, rest[:end].strip(), start) if end else None
    lead_in = _LEAD_IN.match(rest)
    skipped = lead_in.end() if lead_in else 0
    said = rest[skipped:].replace("</answer>", "\n\n")
    return Statement(form, said, start + skipped) if said.strip() else None


def json_statement(text: str, *, cut_off: bool = False) -> Statement | None:
    """The last `answer` field of a reply in JSON."""
    field = last_field(text, "answer", cut_off=cut_off)
    if field is None:
        return None
    return Statement("json", field.text(latex=True).strip()[-LONGEST_PHRASE:], field.end)


def boxed(text: str) -> str | None:
    """What the last `\\boxed{}` of a text holds."""
    boxes = [statement.text for statement in statements_in(text) if statement.form == "box"]
    return boxes[-1] if boxes else None


def retraction_in(text: str) -> Retraction | None:
    """The last firm retraction in a text, or else the first doubt.

    The text starts with an answer, which retracts nothing even if it is "No" or "Correction".
    """
    found = None
    for match in _RETRACTION.finditer(text, 1):
        if match["firm"] or match["then"]:
            found = Retraction(True, match.end())
        elif found is None:
            found = Retraction(False, match.end())
    return found


def _cues(text: str) -> Iterator[tuple[Form, re.Match[str]]]:
    for match in _CUE.finditer(text):
        before = text[max(0, match.start() - _CONTEXT) : match.start()]
        if match["box"]:
            yield "box", match
        elif match["heading"]:
            yield "label", match
        elif _WRONG.search(before[-16:]) or before.endswith(('"', "'")):
            continue  # a quoted word is a JSON key, or the prompt's words
        elif match["bare"] is not None:
            if _LINE_START.search(before):
                yield "label", match
        elif not match["verb"] and _LINE_START.search(before):
            yield "label", match
        elif not is_aside(text, match.start()):
            yield "prose" if match["verb"] or match["word"].islower() else "label", match


def is_aside(text: str, at: int) -> bool:
    """Whether the sentence up to this place supposes an answer, or reports another's."""
    sentence = SENTENCE_END.split(text[max(0, at - _CONTEXT) : at])[-1]
    return bool(_ASIDE.search(sentence))


def _closing_brace(text: str) -> int | None:
    """Where the brace that was opened just before this text is closed."""
    depth = 1
    for position, char in enumerate(text):
        depth += (char == "{") - (char == "}")
        if depth == 0:
            return position
    return None
