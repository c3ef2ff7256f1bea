"""What a run keeps of a model's next-token distributions, and the KL of another model from them.

For each token it keeps the 20 likeliest next tokens, a sample of 12 from the tail, and the tail's
mass. With p and P the baseline's probabilities and tail mass, q and Q the candidate's, and
ρ = (q/Q) / (p/P) for each sampled token:

    KL = Σ_top p·ln(p/q) + P·[ln(P/Q) + mean(ρ − 1 − ln ρ)]

The mean estimates the KL within the tail without bias, and none of its terms is negative.
"""

from __future__ import annotations

import base64
import hashlib
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_edueval.core.distributions import TokenDistributions, TokenQuery, pack, unpack
from pytest_edueval.core.errors import DataError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TOP, _TAIL = 20, 12
_ROW = [
    ("ids", "<i4", (_TOP + _TAIL,)),
    ("logprobs", "<f2", (_TOP + _TAIL,)),
    ("tail_logmass", "<f2"),
    ("token_logprob", "<f2"),
    ("likeliest", "<i4"),
]
_FORMAT = "1"
# It stands for a probability of 0, so that one impossible token gives a large KL and not infinity.
_LEAST_LOGPROB = -100.0

RECORDING = TokenQuery(top=_TOP, tail=_TAIL)
"""What to ask a model whose distributions are to be kept."""


@dataclass(frozen=True)
class TokenDrift:
    """How a candidate differs from a `Reference`, at each token of a document."""

    kl: NDArray[Any]
    agrees: NDArray[Any]
    """Both models have the same likeliest token."""
    before: NDArray[Any]
    after: NDArray[Any]
    """The probabilities that the baseline and the candidate give the document's own token."""
    is_lower_bound: bool
    """An engine could not read some tokens, whose mass was then taken as one token's."""


@dataclass(frozen=True)
class Reference:
    """One document as the baseline saw it. It is saved as one line of numbers, without code."""

    vocabulary: str
    """A fingerprint of the tokenizer's vocabulary."""
    tokens: str
    """A fingerprint of the document's tokens."""
    room: int | None
    """About as many tokens as the model's window holds."""
    packed_rows: str

    @classmethod
    def of(cls, read: TokenDistributions, room: int | None) -> Reference:
        """From the answer to `RECORDING`."""
        import numpy as np

        ids = unpack(read.ids)
        rows = np.empty(len(ids), _ROW)
        rows["ids"], rows["likeliest"] = ids, unpack(read.likeliest)
        rows["logprobs"] = _logprobs(read.logprobs)
        rows["tail_logmass"] = _logprobs(read.tail_logmass)
        rows["token_logprob"] = _logprobs(read.token_logprobs)
        # Each byte of a row is stored beside that of the other rows, which compresses far better.
        columns = rows.view(np.uint8).reshape(len(rows), rows.itemsize).T
        packed = base64.b64encode(zlib.compress(columns.tobytes())).decode()
        return cls(read.vocabulary, _fingerprint_tokens(read), room, packed)

    @classmethod
    def parse(cls, text: str) -> Reference:
        """From what `saved` gave. Raises `DataError`."""
        try:
            version, vocabulary, tokens, room, packed = text.split(" ")
            if version != _FORMAT:
                raise DataError(f"they have format {version[:8]}. Upgrade pytest-edueval.")
            reference = cls(vocabulary, tokens, int(room) or None, packed)
            reference._rows()
        except (AttributeError, ValueError, zlib.error):
            raise DataError("they are damaged.") from None
        return reference

    @property
    def saved(self) -> str:
        """The text that `parse` reads."""
        return f"{_FORMAT} {self.vocabulary} {self.tokens} {self.room or 0} {self.packed_rows}"

    def query(self) -> TokenQuery:
        """What to ask a candidate, so that its answer can be compared."""
        return TokenQuery(top=_TOP, tail=_TAIL, ids=pack(self._rows()["ids"]))

    def has_tokens_of(self, read: TokenDistributions) -> bool:
        """Whether a candidate has the same vocabulary, and split the document in the same way."""
        return (self.vocabulary, self.tokens) == (read.vocabulary, _fingerprint_tokens(read))

    def drift(self, read: TokenDistributions) -> TokenDrift:
        """Compare a candidate's answer to `query`."""
        import numpy as np

        rows = self._rows()
        log_p, log_q = rows["logprobs"].astype(float), _logprobs(read.logprobs)
        log_tail_p = rows["tail_logmass"].astype(float)
        # Rounding to 16 bits left the probabilities' sum a little off 1.
        total = np.logaddexp(np.logaddexp.reduce(log_p[:, :_TOP], axis=1), log_tail_p)
        log_p, log_tail_p = log_p - total[:, None], log_tail_p - total
        unread = np.isnan(log_p - log_q)
        top_p, top_q, top_unread = np.exp(log_p[:, :_TOP]), log_q[:, :_TOP], unread[:, :_TOP]
        head = np.nansum(top_p * (log_p[:, :_TOP] - top_q), axis=1)

        # A top token that the candidate's engine could not read joins the tail.
        rest_p = np.exp(log_tail_p) + (top_p * top_unread).sum(axis=1)
        rest_q = np.maximum(1 - np.nansum(np.exp(top_q), axis=1), np.finfo(np.float32).eps)
        log_rest_q = np.where(top_unread.any(axis=1), np.log(rest_q), _logprobs(read.tail_logmass))
        log_ratio = log_q[:, _TOP:] - log_p[:, _TOP:] + (log_tail_p - log_rest_q)[:, None]
        within = np.where(unread.any(axis=1), 0, (np.expm1(log_ratio) - log_ratio).mean(axis=1))
        return TokenDrift(
            kl=np.maximum(head + rest_p * (np.log(rest_p) - log_rest_q + within), 0),
            agrees=rows["likeliest"] == unpack(read.likeliest),
            before=np.exp(rows["token_logprob"].astype(float)),
            after=np.exp(_logprobs(read.token_logprobs)),
            is_lower_bound=bool(unread.any()),
        )

    def _rows(self) -> NDArray[Any]:
        import numpy as np

        row = np.dtype(_ROW)
        raw = zlib.decompress(base64.b64decode(self.packed_rows, validate=True))
        columns = np.frombuffer(raw, np.uint8).reshape(row.itemsize, len(raw) // row.itemsize)
        return np.frombuffer(columns.T.tobytes(), row)


def _logprobs(packed: str) -> NDArray[Any]:
    return unpack(packed).astype(float).clip(min=_LEAST_LOGPROB)


def _fingerprint_tokens(read: TokenDistributions) -> str:
    return hashlib.sha256(unpack(read.tokens).astype("<i4").tobytes()).hexdigest()[:12]
