"""A started vLLM. Its scheduler admits each request as it comes, so the batch stays full."""

import math
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import fields
from itertools import count
from typing import Any

from transformers import AutoTokenizer
from vllm import AsyncEngineArgs, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.async_llm import AsyncLLM

from pytest_edueval.core.errors import EngineError, FatalEngineError, explain, unknown
from pytest_edueval.engines.checkpoints import Checkpoint
from pytest_edueval.engines.tokens import Codec, Generation, Ids
from pytest_edueval.engines.vllm.adapters import local_folder
from pytest_edueval.engines.vllm.settings import VllmSettings

_MOST_TOKEN_IDS = 128
_PROBE = "The sum of 2 and 3 is"


class VllmBackend:
    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: VllmSettings,
        template: str | None,
        arguments: Mapping[str, Any],
    ) -> None:
        valid = {field.name for field in fields(AsyncEngineArgs)}
        if strange := sorted(set(arguments) - valid):
            raise unknown("vllm setting", strange[0], valid | set(settings.settings()))
        # Not vLLM's own tokenizer, which is not always the one that `hf` would use.
        self._tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.tokenizer.location,
            revision=checkpoint.tokenizer.commit,
            trust_remote_code=settings.trust_remote_code,
        )
        adapter = checkpoint.adapter
        self._lora = LoRARequest("adapter", 1, local_folder(adapter)) if adapter else None
        self._llm: Any = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
        self._numbers = count()
        config = self._llm.model_config
        self.window: int = config.max_model_len
        self.dtype = str(config.dtype).removeprefix("torch.")
        self.codec = Codec(
            self._tokenizer,
            window=self.window,
            template=template,
            template_args=settings.chat_template_args,
        )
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

    async def next_logprobs(self, prompt: Ids, tokens: Sequence[int]) -> dict[int, float]:
        found: dict[int, float] = {}
        for at in range(0, len(tokens), _MOST_TOKEN_IDS):
            found |= await self._logprobs(prompt, tokens[at : at + _MOST_TOKEN_IDS], self._lora)
        return found

    async def stream(self, job: Generation) -> AsyncGenerator[tuple[Ids, bool], None]:
        sampling = job.sampling
        parameters = SamplingParams(
            max_tokens=job.limit,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            repetition_penalty=sampling.repetition_penalty,
            seed=sampling.seed,
            stop_token_ids=sorted(self._ends | job.ends),
            detokenize=False,
            output_kind=RequestOutputKind.DELTA if sampling.stop else RequestOutputKind.FINAL_ONLY,
        )
        async with aclosing(self._run(job.prompt, parameters, self._lora)) as outputs:
            async for output in outputs:
                yield list(output.token_ids), output.finish_reason == "stop"

    def shut_down(self) -> None:
        # Let go of it now: its finalizer fails if it is left until the interpreter exits.
        llm, self._llm = self._llm, None
        llm.shutdown()

    async def _logprobs(self, prompt: Ids, tokens: Sequence[int], lora: Any) -> dict[int, float]:
        parameters = SamplingParams(
            max_tokens=1,
            temperature=0,
            logprob_token_ids=list(tokens),
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        [output] = [each async for each in self._run(prompt, parameters, lora)]
        return {token: output.logprobs[0][token].logprob for token in tokens}

    async def _run(self, prompt: Ids, parameters: Any, lora: Any) -> AsyncGenerator[Any, None]:
        request = {"prompt_token_ids": prompt}, parameters, str(next(self._numbers))
        try:
            async with aclosing(self._llm.generate(*request, lora_request=lora)) as results:
                async for result in results:
                    [output] = result.outputs
                    if output.finish_reason not in (None, "stop", "length"):
                        raise RuntimeError(f"it ended the request with {output.finish_reason!r}")
                    yield output
        except Exception as error:  # its exception types differ from version to version
            if self._llm is None or self._llm.errored:
                raise FatalEngineError("vLLM has stopped. Its log tells why.") from None
            raise EngineError(f"vLLM failed: {explain(error.__cause__ or error)}") from None
