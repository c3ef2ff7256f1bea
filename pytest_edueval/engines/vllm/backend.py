"""A started vLLM. Its scheduler admits each request as it comes, so the batch stays full."""

import math
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import fields
from itertools import count
from typing import Any

from vllm import AsyncEngineArgs, SamplingParams
from vllm.inputs import tokens_input
from vllm.lora.request import LoRARequest
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.async_llm import AsyncLLM

from pytest_edueval.core.errors import EngineError, FatalEngineError, explain, unknown
from pytest_edueval.engines.checkpoints import Checkpoint
from pytest_edueval.engines.tokens import Codec, Generation, Ids, Span, load_tokenizer
from pytest_edueval.engines.vllm.adapters import local_folder
from pytest_edueval.engines.vllm.runner import Logprobs
from pytest_edueval.engines.vllm.scoring import Scorer
from pytest_edueval.engines.vllm.settings import VllmSettings

_MOST_TOKEN_IDS = 128
_PROBE = "The sum of 2 and 3 is"


class VllmBackend:
    """The `Backend` that is vLLM. A `Launch` makes it on a thread, verifies it and shuts it down.

    `count_tokens` is told how many tokens each request computed.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: VllmSettings,
        template: str | None,
        arguments: Mapping[str, Any],
        count_tokens: Callable[[int], None],
    ) -> None:
        valid = {field.name for field in fields(AsyncEngineArgs)}
        if strange := sorted(set(arguments) - valid):
            raise unknown("vllm setting", strange[0], valid | set(settings.settings()))
        # Not vLLM's own tokenizer, which is not always the one that `hf` would use.
        trusted = settings.trust_remote_code
        self._tokenizer = load_tokenizer(checkpoint.tokenizer, trust_remote_code=trusted)
        adapter = checkpoint.adapter
        self._lora = LoRARequest("adapter", 1, local_folder(adapter)) if adapter else None
        self._llm: Any = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
        self._numbers = count()
        self._count_tokens = count_tokens
        self._cache = self._llm.vllm_config.cache_config
        config = self._llm.model_config
        self.window: int = config.max_model_len
        self.most_listed: int = config.max_logprobs
        self.dtype = str(config.dtype).removeprefix("torch.")
        self.codec = Codec(
            self._tokenizer,
            window=self.window,
            template=template,
            template_args=settings.chat_template_args,
            add_bos_token=settings.add_bos_token,
            generation_config=config.try_get_generation_config(),
        )
        self.scorer = Scorer(self)
        # vLLM adds those of the tokenizer and of generation_config.json.
        ends = getattr(config.hf_text_config, "eos_token_id", None)
        self._ends = frozenset([ends] if isinstance(ends, int) else ends or ())

    async def verify(self) -> None:
        """Refuse weights that give no numbers, and an adapter that changes nothing."""
        probe = self._tokenizer(_PROBE)["input_ids"][: min(8, self.window - 1)]
        tokens = sorted(set(probe))
        tuned = await self._logprobs(probe, tokens, self._lora)
        if any(map(math.isnan, tuned.values())):
            raise FatalEngineError("its logits are not numbers: weights are damaged, or overflow.")
        if self._lora and tuned == await self._logprobs(probe, tokens, None):
            raise FatalEngineError(
                "the model gives the same log-probabilities with and without the adapter. "
                "Either it is untrained, or vLLM found no module for its weights."
            )

    def shares(self, context: Ids) -> bool:
        return bool(self._cache.enable_prefix_caching and len(context) >= self._cache.block_size)

    async def next_logprobs(self, prompt: Ids, tokens: Sequence[int]) -> Logprobs:
        found: Logprobs = {}
        for at in range(0, len(tokens), _MOST_TOKEN_IDS):
            found |= await self._logprobs(prompt, tokens[at : at + _MOST_TOKEN_IDS], self._lora)
        return found

    async def span_logprobs(self, span: Span, listed: int = 1) -> list[Logprobs]:
        # The cache may hold some of the scored tokens too. Then all is computed again without it.
        for cached in (True, False) if self.shares(span.context) else (False,):
            result = await self._generate_one(
                span.context + span.scored,
                self._lora,
                prompt_logprobs=listed,
                flat_logprobs=True,
                skip_reading_prefix_cache=not cached,
            )
            rows = _scored_rows(result, span)
            if rows is not None:
                return rows
        raise EngineError("vLLM did not return the log-probability of every token of a text.")

    async def stream(self, job: Generation) -> AsyncGenerator[tuple[Ids, bool], None]:
        sampling = job.sampling
        parameters = SamplingParams(
            max_tokens=job.limit,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            top_k=sampling.top_k or 0,
            min_p=sampling.min_p or 0.0,
            repetition_penalty=sampling.repetition_penalty,
            seed=sampling.seed,
            stop_token_ids=sorted(self._ends | job.ends),
            detokenize=False,
            output_kind=RequestOutputKind.DELTA if sampling.stop else RequestOutputKind.FINAL_ONLY,
        )
        async with aclosing(self._run(job.prompt, parameters, self._lora)) as results:
            async for result in results:
                [output] = result.outputs
                yield list(output.token_ids), output.finish_reason == "stop"

    def shut_down(self) -> None:
        """Ask vLLM to end its processes."""
        # Let go of it now: its finalizer fails if it is left until the interpreter exits.
        llm, self._llm = self._llm, None
        llm.shutdown()

    async def _logprobs(self, prompt: Ids, tokens: Sequence[int], lora: Any) -> Logprobs:
        result = await self._generate_one(prompt, lora, logprob_token_ids=list(tokens))
        [output] = result.outputs
        return {token: output.logprobs[0][token].logprob for token in (*tokens, *output.token_ids)}

    async def _generate_one(self, prompt: Ids, lora: Any, **options: Any) -> Any:
        parameters = SamplingParams(
            max_tokens=1,
            temperature=0,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            **options,
        )
        [result] = [each async for each in self._run(prompt, parameters, lora)]
        return result

    async def _run(self, prompt: Ids, parameters: Any, lora: Any) -> AsyncGenerator[Any, None]:
        request = tokens_input(prompt), parameters, str(next(self._numbers))
        is_first = True
        try:
            async with aclosing(self._llm.generate(*request, lora_request=lora)) as results:
                async for result in results:
                    [output] = result.outputs
                    if output.finish_reason not in (None, "stop", "length"):
                        raise RuntimeError(f"it ended the request with {output.finish_reason!r}")
                    read = len(prompt) - 1 - result.num_cached_tokens if is_first else 0
                    self._count_tokens(read + len(output.token_ids))
                    is_first = False
                    yield result
        except Exception as error:  # its exception types differ from version to version
            if self._llm is None or self._llm.errored:
                raise FatalEngineError("vLLM has stopped. Its log tells why.") from None
            raise EngineError(f"vLLM failed: {explain(error.__cause__ or error)}") from None


def _scored_rows(result: Any, span: Span) -> list[Logprobs] | None:
    """The last rows of a result's `prompt_logprobs`, or None if vLLM did not compute them all.

    For cached tokens, one of vLLM's model runners gives no rows, and the other gives junk.
    """
    rows, wanted = result.prompt_logprobs, len(span.scored)
    if result.num_cached_tokens >= len(span.context) or len(rows) <= wanted:
        return None
    last = [rows[at] for at in range(len(rows) - wanted, len(rows))]
    if not all(token in row for token, row in zip(span.scored, last, strict=True)):
        return None
    return [{token: each.logprob for token, each in row.items()} for row in last]
