"""The tokens that the `hf` engine computes for an early verdict on five-shot MMLU.

The rounds are those of `early_stop_margins.py`, in orders that stop at the median number of items.
They are put to the engine as MMLU's real prompts. The count does not depend on the weights, so the
model is a tiny random one with SmolLM2's tokenizer.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

import numpy as np
import transformers
from early_stop_margins import Pair, by_margins, conditions

from pytest_edueval import Item
from pytest_edueval.benchmarks import mmlu
from pytest_edueval.core.model import Model
from pytest_edueval.engines import hf

ROWS = ("identical", "3B, 6-bit", "1.5B, 5-bit")
TRIALS = 101
"""Rounds grow by a quarter, so the median of these may be a round off that of more orders."""


def save_tiny_model(tokenizer_name: str, folder: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=8192,
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def median_orders(pair: Pair, count: int) -> list[list[np.ndarray]]:
    random = np.random.default_rng(0)
    orders = [by_margins(pair, random)[1] for _ in range(TRIALS)]
    rounds = np.median([len(order) for order in orders])
    return [order for order in orders if len(order) == rounds][:count]


async def computed(folder: str, items: list[Item], rounds: list[np.ndarray]) -> int:
    engine, benchmark = hf(folder), mmlu()
    engine.check()
    engine.expect_rounds()
    for places in rounds:
        solving = (benchmark.solve(items[place], Model(engine)) for place in sorted(places))
        await asyncio.gather(*solving)
    await engine.close()
    return engine.computed_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--orders", type=int, default=5)
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the folder that holds mmlu/ and quantised/ with --data")
    transformers.logging.disable_progress_bar()
    tasks = mmlu().declare_tasks(options.data)
    items = [item for task in tasks for item in mmlu().load(task.name, options.data)]
    pairs = dict(conditions(options.data))
    with tempfile.TemporaryDirectory() as folder:
        save_tiny_model(options.tokenizer, folder)
        for label in ROWS:
            orders = median_orders(pairs[label][0], options.orders)
            counts = sorted(asyncio.run(computed(folder, items, order)) for order in orders)
            print(
                f"{label}: {sum(map(len, orders[0])):,} items, a median of "
                f"{np.median(counts):,.0f} tokens ({counts[0]:,} to {counts[-1]:,})",
                flush=True,
            )


if __name__ == "__main__":
    main()
