"""The plain way to score, valid for any model: whole sequences, in batches of similar length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.logits import Row, precise_head, read_scores
from pytest_edueval.engines.huggingface.padding import by_length, pad


class PlainScorer:
    def __init__(self, model: Any, architecture: Architecture) -> None:
        self._model = model
        self._architecture = architecture

    def order(self, rows: Sequence[Row]) -> list[Row]:
        return by_length(rows, len, self._model.device)

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        shapes: set[tuple[int, int]] = set()
        for count, row in enumerate(rows, 1):
            shapes.add((len(row), row.reads))
            if len(shapes) > 1 and not self._architecture.pads_right:
                return
            yield count * max(shapes)[0]

    def run(self, rows: Sequence[Row]) -> list[dict[int, float]]:
        read = self._decoder_logits if self._architecture.seq2seq else self._causal_logits
        return read_scores(rows, torch.cat(read(rows)))

    def _causal_logits(self, rows: Sequence[Row]) -> list[torch.Tensor]:
        ids, mask = pad([row.tokens for row in rows], self._model.device)
        spans = [range(len(row) - row.reads, len(row)) for row in rows]
        inputs = {"input_ids": ids, "attention_mask": mask, "use_cache": False}
        if not self._architecture.keeps_logits:
            # Prompt tuning puts tokens of its own in front.
            logits = self._model(**inputs).logits[:, -ids.shape[1] :]
            return [logits[number, list(span)] for number, span in enumerate(spans)]
        kept = sorted({position for span in spans for position in span})
        with precise_head(self._model, rows):
            logits = self._model(**inputs, logits_to_keep=torch.tensor(kept)).logits
        return [logits[number, list(map(kept.index, span))] for number, span in enumerate(spans)]

    def _decoder_logits(self, rows: Sequence[Row]) -> list[torch.Tensor]:
        device, config = self._model.device, self._model.generation_config
        start = [config.decoder_start_token_id]
        if (forced := getattr(config, "forced_bos_token_id", None)) is not None:
            start.append(forced)
        ids, mask = pad([row.context for row in rows], device)
        answers, _ = pad([start + row.extra for row in rows], device)
        with precise_head(self._model, rows):
            logits = self._model(
                input_ids=ids, attention_mask=mask, decoder_input_ids=answers, use_cache=False
            ).logits[:, len(start) - 1 :]
        return [logits[number, : row.reads] for number, row in enumerate(rows)]
