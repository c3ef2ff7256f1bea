"""The plain way to score, valid for any model: whole sequences, in batches of similar length."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.padding import by_length, pad, padded_costs, padded_reads
from pytest_edueval.engines.huggingface.rows import Readout, Row


class PlainReader:
    """A `Reader` that shares nothing. Unless it `pads`, a batch's rows are of one length."""

    def __init__(self, network: Network, *, pads: bool) -> None:
        self._network = network
        self._pads = pads

    def order(self, rows: Sequence[Row]) -> list[Row]:
        return by_length(rows, len, self._network.device)

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        rest = iter(rows)
        first, stable = next(rest), self._network.architecture.stable_length

        def joins(row: Row) -> bool:
            if self._pads and max(len(first), len(row)) <= stable:
                return True
            return (len(row), row.reads) == (len(first), first.reads)

        lengths = map(len, chain([first], takewhile(joins, rest)))
        return padded_costs(lengths, 2 * self._network.pass_cost)

    def read(self, rows: Sequence[Row]) -> Readout:
        network = self._network
        if network.architecture.seq2seq:
            start = decoder_start(network)
            sequences = [start + row.tokens[row.first_read + 1 :] for row in rows]
            ids, mask = pad([row.context for row in rows], network.device)
            inputs = {"input_ids": ids, "decoder_input_ids": pad(sequences, network.device)[0]}
        else:
            sequences = [row.tokens for row in rows]
            ids, mask = pad(sequences, network.device)
            inputs = {"input_ids": ids}
        # Causal attention never sees padding on the right, and is faster without a mask.
        if not network.architecture.packs:
            inputs["attention_mask"] = mask
        reads, places = padded_reads(rows, sequences, network.device)
        states, _ = network.head.run({**inputs, "use_cache": False}, reads)
        return Readout(states, places)

    def confirm(self) -> None:
        """Nothing is kept."""


def decoder_start(network: Network) -> list[int]:
    """The tokens with which an encoder-decoder begins every answer."""
    config = network.model.generation_config
    forced = getattr(config, "forced_bos_token_id", None)
    return [config.decoder_start_token_id, *([] if forced is None else [forced])]
