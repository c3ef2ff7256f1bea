"""The forms in which two texts are compared."""

import re
import unicodedata

# Scripts that put no spaces between words: Thai, Lao, kana and the Han characters.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
ARTICLES = ("a", "an", "the")
NARROW = {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}

_TOKEN = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys('"“”„«»「」『』《》*_`。、¿¡', " ")
    | dict.fromkeys("'‘’✅✔✓\u200b\ufe0f\ufeff", "")
)
# Between digits these change a value: 3.14 is not 314, nor is 2*3 the same as 2 3.
_PRODUCT = re.compile(r"(?<=\d) ?\* ?(?=\d)")
_RAISED = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])")
_IDLE_CARET = re.compile(r"(?<=[^\W\d])\^(?=\d)")
_FULL_STOP = re.compile(r"\.(?!\d)")
_PAUSE = re.compile(r"[,;:](?!\d)|(?<!\d)[,;:]|[!?]|(?<=[^\W\d]{2})-(?=\w)")
_IDLE_SPACE = re.compile(rf"(?<=[^\w]|[{UNSPACED}]) | (?=[^\w]|[{UNSPACED}])|(?<=\d) (?=\D)")
_MOST_MARKS = 30  # the limit of Unicode's stream-safe format (UAX #15)
_PILED_MARKS = re.compile(rf"([^\w\x00-\x7f]{{{_MOST_MARKS}}})")


def fold(text: str) -> str:
    """Without differences of letter case, width or the way in which an accent is stored."""
    # Normalising sorts each run of combining marks in quadratic time, so long runs are parted.
    return "".join(unicodedata.normalize("NFKC", p) for p in _PILED_MARKS.split(text)).casefold()


def narrow(text: str) -> str:
    """With full-width letters and signs as plain ones. NFKC would also make 102 of 10²."""
    return text.translate(NARROW)


def normalise(text: str) -> str:
    """A short answer without what a marker would overlook. Signs and brackets stay."""
    powers = _IDLE_CARET.sub("", fold(_RAISED.sub("^", text)))  # x² is x^2, but 10² is not 102
    plain = _PRODUCT.sub("×", powers).translate(_PLAIN)
    words = _PAUSE.sub(" ", _FULL_STOP.sub("", plain)).split()
    if len(words) > 1 and words[0] in ARTICLES and words[1][0].isalnum():
        del words[0]
    # An answer that is all punctuation, such as "?", is compared as it stands.
    return _IDLE_SPACE.sub("", " ".join(words)) or fold(text).strip()


def tokens(text: str) -> list[str]:
    """Words, and single characters where a script has no spaces. Punctuation is dropped."""
    folded = fold(text)
    gaps = {ord(char): " " for char in set(folded) if unicodedata.category(char)[0] not in "LMN"}
    return _TOKEN.findall(folded.translate(gaps))
