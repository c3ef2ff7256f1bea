"""Checking each shortcut on the loaded model, against the plainest possible call of it.

The shortcuts lean on how transformers handles masks and caches. If a model or a release handles
them differently, the engine must get slower and not wrong.
"""

import random
from collections.abc import Callable

import torch

from pytest_edueval.core.errors import explain
from pytest_edueval.engines.huggingface import padded
from pytest_edueval.engines.huggingface.batch_cache import BatchCache
from pytest_edueval.engines.huggingface.copied import Prefix, PrefixStates, continue_cache
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.packed import PackedReader
from pytest_edueval.engines.huggingface.padding import padded_reads
from pytest_edueval.engines.huggingface.plain import PlainReader, decoder_start
from pytest_edueval.engines.huggingface.rows import Readout, Row
from pytest_edueval.engines.tokens import Ids

_STEM, _READS = 8, 3
# The mean distance from the expected logits, as a share of their spread, that rounding explains.
_TOLERANCE_32, _TOLERANCE_16 = 0.003, 0.15


class Probe:
    """Two short sequences with a common start, and their logits when each is read alone.

    Each of the public methods tries one shortcut. It returns None if that gives the same logits,
    and else a few words on what went wrong.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        vocabulary = network.model.config.get_text_config(decoder=True).vocab_size
        # Special tokens lie at either end of a vocabulary.
        tokens = random.Random(0).choices(range(vocabulary // 8, vocabulary // 2), k=_STEM + 5)
        stem, other = tokens[:_STEM], tokens[_STEM:]
        # A trained model goes on with what is repeated, so its logits depend on all the context.
        self._rows = [Row(stem + other + stem[:4], _READS), Row(stem + stem[3:7], _READS)]
        self._expected: torch.Tensor | None = None

    def packing(self) -> str | None:
        """Read a tree after a prefix of an earlier pass, and take one step of generation."""
        network, reader, cache = self._network, PackedReader(self._network), BatchCache()

        def compute() -> torch.Tensor:
            reader.read([Row(self._rows[0].tokens[: _STEM - 2])])
            reader.confirm()
            readout = reader.read([Row(row.tokens[:-1], _READS - 1) for row in self._rows])
            cache.reserve(len(self._rows), len(self._rows[0]))
            cache.store(0, readout.layers, readout.paths)
            last = [row.tokens[-1] for row in self._rows]
            stepped = cache.step(network, last, [len(row) - 1 for row in self._rows])
            return torch.cat([self._logits(readout), stepped[:, None].float()], dim=1)

        return self._check(compute)

    def copying(self) -> str | None:
        """Read both rests from copies of the stem's cache, drop a row, and take one step."""
        network, (long, short) = self._network, self._rows

        def compute() -> torch.Tensor:
            cache = PrefixStates(network).copies(Prefix(tuple(long.tokens[:_STEM]), Prefix()), 2)
            rests = [short.tokens[_STEM:], long.tokens[_STEM:-1]]
            reads, _ = padded_reads([short, Row(long.tokens, _READS - 1)], rests, network.device)
            states, cache = continue_cache(network, cache, _STEM, rests, reads)
            cache.reorder_cache(torch.tensor([1], device=network.device))
            first = torch.tensor([0])
            last, _ = continue_cache(network, cache, len(long) - 1, [long.tokens[-1:]], first)
            return network.head.logits(torch.cat([states, last])).view(2, _READS, -1).flip(0)

        return self._check(compute)

    def right_padding(self) -> str | None:
        """Score both sequences in one padded batch."""
        reader = PlainReader(self._network, pads=True)
        return self._check(lambda: self._logits(reader.read(self._rows)))

    def left_padding(self) -> str | None:
        """Generate the ends of both sequences in one padded batch."""
        steps: list[torch.Tensor] = []

        def choose(logits: torch.Tensor) -> Ids:
            steps.append(logits.float().clone())
            return [
                row.tokens[min(row.first_read + len(steps), len(row) - 1)] for row in self._rows
            ]

        def compute() -> torch.Tensor:
            prompts = [row.context for row in self._rows]
            padded.generate(
                self._network, prompts, limit=_READS, choose=choose, finished=lambda: False
            )
            return torch.stack(steps, dim=1)

        return self._check(compute)

    def _check(self, compute: Callable[[], torch.Tensor]) -> str | None:
        try:
            with self._network.evaluating():
                if self._expected is None:
                    self._expected = torch.stack([self._read_alone(row) for row in self._rows])
                found = compute().to(self._expected.device)
                distance = _distance(found, self._expected)
        except Exception as error:  # a model may raise anything
            return f"failed ({explain(error).splitlines()[0]})"
        tolerance = _TOLERANCE_32 if self._network.dtype.itemsize >= 4 else _TOLERANCE_16
        return None if distance <= tolerance else "gave other logits than a plain pass"

    def _read_alone(self, row: Row) -> torch.Tensor:
        network = self._network
        sequences = {"input_ids": row.tokens}
        if network.architecture.seq2seq:
            answer = decoder_start(network) + row.tokens[row.first_read + 1 :]
            sequences = {"input_ids": row.context, "decoder_input_ids": answer}
        inputs = {key: torch.tensor([ids], device=network.device) for key, ids in sequences.items()}
        logits: torch.Tensor = network.model(**inputs, use_cache=False).logits
        return logits[0, -_READS:].float()

    def _logits(self, readout: Readout) -> torch.Tensor:
        places = torch.tensor([list(each) for each in readout.places])
        return self._network.head.logits(readout.states)[places]


def _distance(found: torch.Tensor, expected: torch.Tensor) -> float:
    """For the worse sequence. Tokens that the model rules out, with -inf, are left out."""
    usable = expected.flatten(0, 1).amin(0) > -1e4
    if not usable.any():  # as with damaged weights
        return float("nan")
    found, expected = found[..., usable], expected[..., usable]
    errors = (found - expected).std(-1) / expected.std(-1).clamp_min(1e-6)
    return float(errors.mean(-1).max())
