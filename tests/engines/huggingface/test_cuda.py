"""The engine on a real GPU, against the textbook computation on the CPU."""

import copy
import json
import random

import pytest
import torch

from pytest_edueval import EngineError, hf
from pytest_edueval.engines.huggingface.architecture import PACKABLE
from tests.engines.huggingface.test_architectures import COPYING
from tests.support.models import (
    numbered_text,
    numbered_tokenizer,
    reference_logprob,
    reference_reply,
    tiny_model,
    together,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

_DRAW = random.Random(0)
_STEM, *_RESTS = ([_DRAW.randrange(3, 263) for _ in range(n)] for n in (300, 170, 9, 260, 41))
PROMPTS = [_RESTS[0], *(_STEM + rest for rest in _RESTS)]


def scores_of(engine, prompts=PROMPTS):
    answers = together(engine, "score_options", [(numbered_text(p), [" t5 t6"]) for p in prompts])
    return [each if isinstance(each, Exception) else each.logprobs[0] for each in answers]


@pytest.mark.parametrize("kind", [*sorted(PACKABLE), *COPYING])
def test_both_paths_agree_with_the_cpu(kind):
    model = tiny_model(kind)
    scores = [reference_logprob(model, prompt, [5, 6]) for prompt in PROMPTS]
    replies = [numbered_text(reference_reply(model, prompt, 3)) for prompt in PROMPTS]
    for share_prefixes in (True, False):
        engine = hf(model.cuda(), numbered_tokenizer(), share_prefixes=share_prefixes)
        assert scores_of(engine) == pytest.approx(scores, abs=1e-3)
        found = together(engine, "generate", [(numbered_text(p),) for p in PROMPTS], max_tokens=3)
        assert [reply.text.strip() for reply in found] == replies


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_errs_no_more_than_on_the_plain_path(dtype):
    half = tiny_model(head_dim=64).to(dtype)
    exact = copy.deepcopy(half).float()
    expected = torch.tensor([reference_logprob(exact, prompt, [5, 6]) for prompt in PROMPTS])
    tuned, plain = (
        torch.tensor(scores_of(hf(half.cuda(), numbered_tokenizer(), share_prefixes=share)))
        for share in (True, False)
    )
    assert (tuned - expected).abs().max() < 3 * (plain - expected).abs().max() + 0.01


def test_sampling_repeats_with_its_seed():
    engine = hf(tiny_model().cuda(), numbered_tokenizer())
    settings = {"temperature": 0.8, "top_p": 0.9, "repetition_penalty": 1.2, "max_tokens": 8}
    first, again, other = (engine.ask("t5 t6", seed=seed, **settings) for seed in (1, 1, 2))
    assert first == again != other


def test_batches_shrink_when_memory_really_runs_out():
    model = tiny_model(hidden_size=256, intermediate_size=65536, num_hidden_layers=1).cuda()
    prompts = [[_DRAW.randrange(3, 263) for _ in range(n)] for n in [100] * 40 + [2000]]
    expected = scores_of(hf(model, numbered_tokenizer(), batch_size=1), prompts)
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 5e8) / total)
    try:
        *scores, too_long = scores_of(hf(model, numbered_tokenizer()), prompts)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert scores == pytest.approx(expected[:-1], rel=1e-3, abs=1e-3)
    assert isinstance(too_long, EngineError)
    assert "out of memory" in str(too_long)


_SPLIT = {"model.embed_tokens": 0, "model.layers.0": 0, "model.layers.1": "cpu"}
_SPLIT |= {"model.norm": 0, "model.rotary_emb": 0, "lm_head": "cpu"}


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--edueval-model-arg=device_map=auto"],
        [f"--edueval-model-arg=device_map={json.dumps(_SPLIT)}"],
        ["-n", "auto", "--edueval-gpus=all"],
    ],
    ids=["auto", "device_map", "offloaded", "workers"],
)
def test_a_run_gives_the_cpus_scores(project, tiny_checkpoint, options):
    def logprobs(out, *more):
        command = ["suites/test_mmlu.py", "--edueval-data=fixtures", "--edueval-no-cache"]
        command += [f"--edueval-model={tiny_checkpoint}", f"--edueval-out={out}", *more]
        assert project.pytester.runpytest(*command).ret == 0
        with (project.pytester.path / out / "items.jsonl").open() as file:
            lines = sorted(map(json.loads, file), key=lambda line: line["id"])
        return [value for line in lines for value in line["logprobs"]]

    expected = logprobs("cpu", "--edueval-model-arg=device=cpu")
    assert logprobs("gpu", *options) == pytest.approx(expected, abs=1e-3)
