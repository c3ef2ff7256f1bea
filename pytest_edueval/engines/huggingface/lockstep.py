"""Generating from copies of a prefix's cache, with no padding, which a recurrent state would keep.

All rows of a batch are always at the same position. The batch reads up to the end of its shortest
prompt in one pass. From there it takes a token at a time: a row's next prompt token while it has
one, and then the token that it chose.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence

import torch

from pytest_edueval.engines.huggingface.copied import Prefix, PrefixStates, continue_cache
from pytest_edueval.engines.huggingface.decoding import Stream, advance
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.padding import by_length


class LockstepGenerator:
    """Generates for streams that all start with `prefix`, a batch at a time.

    The runner makes one for each prefix, and calls `order` once, and then `costs` and `run` for
    each batch.
    """

    def __init__(
        self, network: Network, states: PrefixStates, prefix: Prefix, stop: threading.Event
    ) -> None:
        self._network = network
        self._states = states
        self._prefix = prefix
        self._stop = stop

    def beats_padding(self, streams: Sequence[Stream]) -> bool:
        """Whether sharing the prefix saves more than the steps through longer prompts cost."""
        spread = max(map(len, streams)) - min(map(len, streams))
        return len(self._prefix.tokens) * (len(streams) - 1) > spread * self._network.pass_cost

    def order(self, streams: Sequence[Stream]) -> list[Stream]:
        """The streams in the order in which to run them."""
        return by_length(streams, len, self._network.device)

    def costs(self, streams: Iterable[Stream]) -> Iterator[int]:
        """The tokens in a batch of the first stream, the first two, and so on."""
        width = previous = 0
        for count, stream in enumerate(streams, 1):
            # Stepping through a longer gap would take more passes than a batch of its own.
            if count > 1 and abs(len(stream) - previous) > stream.job.limit:
                return
            width, previous = max(width, len(stream) + stream.job.limit), len(stream)
            yield count * width

    def run(self, streams: Sequence[Stream]) -> None:
        """Advance the streams until all are done."""
        network, active = self._network, list(streams)
        cache = self._states.copies(self._prefix, len(active))
        start, end = len(self._prefix.tokens), min(map(len, active))
        while active and not self._stop.is_set():
            ready = [row for row, stream in enumerate(active) if len(stream) == end]
            last = torch.tensor([(row + 1) * (end - start) - 1 for row in ready], dtype=torch.long)
            pieces = [stream.tokens[start:end] for stream in active]
            states, cache = continue_cache(network, cache, start, pieces, last)
            if ready:
                advance([active[row] for row in ready], network.head.logits(states))
            going = [row for row, stream in enumerate(active) if not stream.done]
            if 0 < len(going) < len(active):
                cache.reorder_cache(torch.tensor(going, device=network.device))
            active = [active[row] for row in going]
            start, end = end, end + 1
