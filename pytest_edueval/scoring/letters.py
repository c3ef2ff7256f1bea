"""Finding the option that a reply gives as its answer, by its letter or by its text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.normalising import narrow, tokens
from pytest_edueval.scoring.numbers import extract_number, parse_quantity
from pytest_edueval.scoring.phrases import contains, same_text
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import (
    LONGEST_PHRASE,
    REASON,
    SENTENCE_END,
    Statement,
    is_aside,
)

DRESS = r"(?:[ \t*_`$\"'“”‘’「」(\[{【<]|\\(?:boxed|textbf|text|mathbf|mathrm|[(\[])){0,16}"
# "A" and "I" are words when another word follows, unless it is one of these.
WORD_FOLLOWS = re.compile(
    rf" (?!{words.OR}|{words.AND}|{words.BECAUSE}|(?:is|are|was|as|which|would|for|given|only|both"
    r"|seems?|fits?|appl(?:y|ies)|aligns?|ist|est|es)\b)[a-z0-9]"
)
DENIED = re.compile(
    r"(?i)[)*\]]{0,3} ?(?:(?:is|are|does|do)(?: not\b|n['’]t)|(?:is|are) (?:wrong|incorrect|false"
    r"|unrelated)|ist falsch|(?:选?项)?是?(?:错误|不正确|不对|错的))"
)
NEGATION = re.compile(
    r"(?i)(?:\b(?:not|never|nor|neither|unlike|than|except|(?:anything|all) but|nicht)"
    r"|n['’]t|不[是选]?|排除)"
    r"(?: be)?(?: option)?[ (*]{0,3}$"
)
_CAPITAL = r"(?<![A-Za-z0-9'’.\\°¹²³⁴-⁹-])(?P<letter>[A-Z])(?![A-Za-z0-9₀-₉]|['’-][a-z])"
_LETTER = re.compile(_CAPITAL)
_OPTION = re.compile(
    rf"{DRESS}(?:(?i:(?:the |la |die )?(?:option|choice|letter|opción)\b|la |选项|選択肢){DRESS})?"
    r"(?P<letter>[A-Za-z])(?![A-Za-z0-9]|['’-][a-z])"
)
_LABEL_END = re.compile(
    r"[*_`$\"'}]{0,4}(?:[ \t]{0,4}(?:\n|$)|[)\]】:、。,]|\.(?![a-z]\.)| [-–—(])"
)
_LIST = re.compile(rf"(?:[ *()\[\]{{}}$\"'.,;:/&+、-]|\\boxed|(?i:{words.AND})|{_CAPITAL})*")
_JOINED = re.compile(rf"[ *.()A-Z]*(?:{words.AND}|[/&+、])")
HEDGE = re.compile(
    rf"[*_`$\"'”’)\]}}>,( ]{{0,8}}(?i:{words.OR}|vs\.?|[-=]>|→|^-)"
    r"(?i: (?:maybe|possibly|perhaps|option))?"
    rf"{DRESS}(?P<letter>[A-Z]{{1,2}})(?![A-Za-z0-9]|['’-][a-z])"
)
# The rest of a label's clause rules it out, as in "A. Oxygen is wrong, since".
_REJECTED = re.compile(r"..[^.,;\n(]{0,100} is (?:wrong|incorrect)\b")
_APPROVED = re.compile(
    r"[)*\]]{0,3} ?(?:(?:is|ist|est|es) (?:the |also )?(?:correct|right|best|answer|richtig)"
    r"|(?:选?项)?(?:是?(?:正确|对的)|符合题意)|が正)"
)
_LINE_LABEL = re.compile(r"(?m)^[ *(]{0,4}([A-Z])[.):]")
_LISTED = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=[a-z0-9]))[(（]?([A-Z])[.．、)）:：]")
_DOUBT = re.compile(
    r"(?i)\b(?:not?|never|neither|none|cannot|except|unsure|or)\b|n['’]t|[不没无非或?？]"
)


def extract_letter(
    reply: str,
    letters: Sequence[str] = "ABCD",
    *,
    cut_off: bool = False,
    options: Sequence[str] = (),
    question: str = "",
) -> str | None:
    """The letter of the option that a reply gives as its answer, or None.

    The last `Answer:` line decides. Without one, the reply may pick a letter, start or end with
    one, or mention just one. A hedge such as "A or B" is no answer.

    Args:
        reply: The model's text. Any reasoning in it is ignored.
        letters: The letters that label options.
        cut_off: The token limit ended the reply, so it counts only if it had stated its answer.
        options: The options' texts, in the order of `letters`. A reply may then give the text.
        question: What was asked. Without `options`, they are looked for in it.
    """
    texts = dict(zip(letters, options, strict=False)) or listed_options(question)
    plain = {letter: narrow(text).strip() for letter, text in texts.items() if letter in letters}
    reader = _LetterReader(tuple(letters), plain, question)
    return read_answer(narrow(reply), reader, cut_off=cut_off, question=question)


def listed_options(question: str) -> dict[str, str]:
    """The options that a question lists in its own text, by their labels, from A."""
    labels: list[re.Match[str]] = []
    for label in _LISTED.finditer(question):
        if label[1] == chr(ord("A") + len(labels)):
            labels.append(label)
        elif label[1] == "A" and len(labels) == 1:
            labels = [label]
    spans = [(a[1], question[a.end() : b.start()]) for a, b in pairwise(labels)]
    if not spans:
        return {}
    spans.append((labels[-1][1], question[labels[-1].end() :]))
    return {letter: text.strip().partition("\n")[0].strip() for letter, text in spans}


def listed_letters(question: str) -> str:
    """The labels, from A, of the options that a question lists, in whatever order."""
    found = set(_LISTED.findall(question))
    letters = ""
    while (letter := chr(ord("A") + len(letters))) in found:
        letters += letter
    return letters if len(letters) > 1 else ""


@dataclass(frozen=True)
class _LetterReader(Reader[str]):
    """Reads one option. `options` has their texts by letter, if they are known."""

    cue = re.compile(
        r"(?i)\b(?:(?:correct|right|best|final|my) (?:option|choice|one)[*]{0,2}(?: is| would be|:)"
        r"|(?<!not )(?<!n't )(?:choose|pick|select|go with)\b)|\"choice\":"
        r"|(?<![不可])选择?(?!项)|(?:正确|符合题意|最合适|最恰当)的?(?:一项|选项)?[是为]"
    )

    letters: tuple[str, ...]
    options: dict[str, str]
    question: str

    def stated(self, statement: Statement) -> Candidates[str]:
        line = statement.line
        if line.islower() and all(len(word) == 1 or word in ("and", "or") for word in tokens(line)):
            line = self._in_capitals(line)
        label = _OPTION.match(line)
        # An option may be called C, but a C alone is a label, since a letter was asked for.
        is_bare_label = label and sum(map(str.isalnum, line)) == 1 and self._is_option(label)
        if not is_bare_label and (named := self._named(line)):
            return named
        if label is None or not _is_label(line, label):
            rejects_all = re.match(r"[\W_]*(?:(?i:none|neither|no|not)\b|[A-H]{2,}\b)", line)
            return [None] if rejects_all and statement.form != "prose" else []
        if not self._is_option(label):
            return [None]
        letter = label["letter"].upper()
        next_line = statement.text.partition("\n")[2].partition("\n")[0]
        return [letter, *self._rivals(line[label.end() :], letter), *self._quoted(next_line)]

    def opening(self, text: str, *, cut_off: bool) -> Candidates[str]:
        start = Statement("prose", text[:LONGEST_PHRASE], 0)
        label = _OPTION.match(text)
        if label is None or not _LABEL_END.match(text, label.end()):
            return [] if cut_off else self._named(start.line)
        # A reply that goes through the options in turn chooses nothing by starting with the first.
        goes_on = set(_LINE_LABEL.findall(text)) - {label["letter"]}
        is_first = label["letter"] == self.letters[0] and len(start.line) > 4
        if (is_first and goes_on) or _REJECTED.match(text, label.end()):
            return []
        candidates = self.stated(start)
        # Several labels may be the subject of a sentence: "A, B and D are solid".
        return candidates if self._is_option(label) and len(set(candidates)) == 1 else []

    def prose(self, text: str) -> Candidates[str]:
        text = text[-4 * LONGEST_PHRASE :]
        labelled = self._as_labels(text, only_with_capitals=True)
        found = [m for m in _LETTER.finditer(labelled) if self._is_option(m)]
        found = [m for m in found if _is_label(labelled, m)]
        if found and all(is_aside(labelled, m.start()) for m in found):
            return [None]  # as in "Many think that it is B"
        approved = [m["letter"] for m in found if _is_approved(labelled, m)]
        mentioned = [m["letter"] for m in found]
        hedge = HEDGE.search(SENTENCE_END.split(labelled.strip())[-1])
        if hedge and hedge["letter"] in mentioned:
            return [None]
        return approved or self._closing(text) or mentioned or self._spoken_of(text)

    def _closing(self, text: str) -> Candidates[str]:
        """A last line that is an option, perhaps after "So" or a label in any language."""
        before, _, last = text.strip().rpartition("\n")
        last = re.sub(r"^(?:(?:So|Thus|Hence|Therefore),? |\W*[^\W\d]{2,}\W{0,3}: ?)", "", last)
        label = _OPTION.match(last)
        if label is None or not _LABEL_END.match(last, label.end()) or not self._is_option(label):
            return []
        earlier = _LINE_LABEL.findall(before)
        ends_a_list = earlier and label["letter"] not in earlier and len(last) > 4
        if ends_a_list or _REJECTED.match(last, label.end()):
            return []
        return self.stated(Statement("prose", last, 0))

    def _rivals(self, rest: str, letter: str) -> list[str]:
        """The other options that the rest of a statement's line offers beside its letter."""
        if not rest.strip(" .*)"):
            return []
        named = self._named(rest.lstrip(" .:*)-"))
        if named:
            return [] if letter in named else named
        rest = REASON.split(self._as_labels(rest))[0]
        listed = _LIST.match(rest)
        run = listed[0] if listed else ""
        others = [m["letter"] for m in _LETTER.finditer(run) if m["letter"] != letter]
        # In "C. A and B are solid" the others start a remark. In "C and D are right" they do not.
        starts_a_remark = run != rest and run.rstrip(")* ")[-1:].isupper()
        if others and starts_a_remark and not _JOINED.match(run.partition(others[0])[0]):
            others = []
        others += [match["letter"] for match in HEDGE.finditer(rest)]
        others += [m["letter"] for m in _LETTER.finditer(rest) if _APPROVED.match(rest, m.end())]
        return [other for other in others if other in self.letters]

    def _quoted(self, line: str) -> list[str]:
        """The option of which a line is just the label, or the label and the text."""
        bare = line.strip("-*(). ")
        letter, text = bare[:1], bare[1:].lstrip("*).: ")
        return [letter] if letter in self.letters and text in ("", self.options.get(letter)) else []

    def _in_capitals(self, line: str) -> str:
        """A list of small letters, such as "b, d", unless it is an option's text."""
        return line if self._named(line) else line.upper()

    def _is_option(self, label: re.Match[str]) -> bool:
        return label["letter"].upper() in self.letters

    def _named(self, said: str) -> list[str]:
        """The options whose text, or whose number, is all that is said."""
        options = self.options.items()
        exact = [letter for letter, text in options if said.rstrip(".") == text]
        similar = [letter for letter, text in options if said and same_text(said, text)]
        if exact or similar or not options or (quantity := parse_quantity(said)) is None:
            return exact or similar
        keys = ((letter, parse_quantity(text)) for letter, text in options)
        return [a for a, key in keys if key == quantity and quantity.unit in ("", key.unit)]

    def _spoken_of(self, text: str) -> list[str]:
        """The options that a text holds, unless it may be denying them."""
        if not self.options or _DOUBT.search(text):
            return []
        values = {letter: parse_quantity(option) for letter, option in self.options.items()}
        if all(values.values()):
            number = extract_number(text, question=self.question)
            return [letter for letter, key in values.items() if key and key.value == number]
        options = self.options.items()
        return [letter for letter, option in options if len(option) > 1 and contains(text, option)]

    def _as_labels(self, text: str, *, only_with_capitals: bool = False) -> str:
        """Each option's label in place of its text. So the C of "Vitamin C" is no label."""
        labels = {
            option.lower(): f"({letter})"
            for option, letter in self._long_options.items()
            if not only_with_capitals or _LETTER.search(option)
        }
        if not labels:
            return text
        texts = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        pattern = rf"(?i)(?<!\w)(?:{texts})(?!\w|[.,]\d)"
        return re.sub(pattern, lambda match: labels.get(match[0].lower(), match[0]), text)

    @cached_property
    def _long_options(self) -> dict[str, str]:
        options = self.options.items()
        return {text.rstrip("."): a for a, text in options if 2 < len(text) < LONGEST_PHRASE}


def _is_label(text: str, match: re.Match[str]) -> bool:
    """Whether a letter names an option, and the text does not deny it."""
    letter, (start, end) = match["letter"], match.span("letter")
    if DENIED.match(text, end) or NEGATION.search(text[max(0, start - 24) : start]):
        return False
    if letter.islower():
        return bool(_LABEL_END.match(text, end))
    # Within a sentence, the article has no capital.
    if letter == "A" and text[max(0, start - 2) : start].removesuffix(" ").islower():
        return True
    return letter not in "AI" or not WORD_FOLLOWS.match(text, end)


def _is_approved(text: str, match: re.Match[str]) -> bool:
    before = text[max(0, match.start() - 16) : match.start()].rstrip(" (*").lower()
    singled_out = (
        before.removesuffix("选项").removesuffix(" option").endswith(("only", "只有", "nur"))
    )
    return (
        singled_out
        or before.endswith(("it is", "it's"))
        or bool(_APPROVED.match(text, match.end()))
    )
