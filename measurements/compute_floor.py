"""The least time a run could take: its weights' matrix products, at this machine's best rate.

Attention, start-up, and the time that generation waits for memory all come on top.
"""

import time
from itertools import pairwise

import torch
import transformers

from pytest_edueval.engines.huggingface.products import fast_products
from pytest_edueval.engines.tokens import common_length


def describe_floor(lines: list[dict], model: str, dtype: str, device: str) -> str:
    """`lines` are those of a saved run's items.jsonl."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    prompts = sorted(_encode(tokenizer, line["prompt"]) for line in lines)
    total = sum(map(len, prompts))
    distinct = total - sum(common_length(*pair) for pair in pairwise(prompts))
    # Options are scored from one set of logits, and a reply needs one for each of its tokens.
    reads = sum(line.get("output_tokens", 1) for line in lines)
    fed_back = reads - len(lines)

    config = transformers.AutoConfig.from_pretrained(model)
    with torch.device("meta"):
        network = transformers.AutoModelForCausalLM.from_config(config)
    head = network.get_output_embeddings().weight
    tables = {id(m.weight) for m in network.modules() if isinstance(m, torch.nn.Embedding)}
    body = sum(w.numel() for w in network.parameters() if id(w) not in {*tables, id(head)})
    flops = 2 * (body * (distinct + fed_back) + head.numel() * reads)
    # A CPU may be faster in float32 than in the dtype that was asked for.
    rate = max(_matrix_rate(config.hidden_size, each, device) for each in {dtype, "float32"})
    return (
        f"floor: {flops / rate:.1f} s, for {distinct:,} distinct prompt tokens of {total:,} and "
        f"{fed_back:,} generated ones, at {rate / 1e9:,.0f} GFLOP/s"
    )


def _encode(tokenizer, prompt: str | list[dict]) -> list[int]:
    if isinstance(prompt, str):
        return tokenizer.encode(prompt)
    text = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False)
    return tokenizer.encode(text, add_special_tokens=False)


def _matrix_rate(width: int, dtype: str, device: str) -> float:
    like = {"dtype": getattr(torch, dtype), "device": device}
    inputs, weight = torch.randn(1024, width, **like), torch.randn(3 * width, width, **like)
    best, until = float("inf"), time.perf_counter() + 1
    with fast_products(weight):
        while (start := time.perf_counter()) < until:
            torch.nn.functional.linear(inputs, weight, None)[0, 0].item()  # waits for a GPU
            best = min(best, time.perf_counter() - start)
    return 2 * len(inputs) * weight.numel() / best
