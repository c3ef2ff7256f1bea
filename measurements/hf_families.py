"""Five-shot MMLU on a small random model of each recent family, here and in lm-eval.

Both score with one loaded model in one process, so start-up, which would take longer than the work,
is left out. The tokenizer is trained on the prompts and has 4,096 tokens: with a real vocabulary,
the output layer of so small a model would be most of lm-eval's work, and flatter the ratio.
"""

import argparse
import logging
import re
import sys
import time
from pathlib import Path

import transformers
from commands import ROOT
from hf_profile import timed
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from tabulate import tabulate

from pytest_edueval import Model, hf
from pytest_edueval.benchmarks import mmlu

sys.path.insert(0, str(ROOT))
from tests.support.models import started, tiny_model, watch

_SIZE = {"hidden_size": 256, "intermediate_size": 768, "initializer_range": 0.02}
_HEADS = {"head_dim": 64}
_SLIDING = _HEADS | {"sliding_window": 128, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"moe_intermediate_size": 256}
_DELTA = {"linear_key_head_dim": 64, "linear_value_head_dim": 64}
_MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 64, "mamba_d_state": 16, "mamba_chunk_size": 64}
FAMILIES = {
    "gemma3_text": _SLIDING,
    "gemma4_text": _SLIDING | {"global_head_dim": 64, "vocab_size_per_layer_input": 4096},
    "gpt_oss": _SLIDING | {"intermediate_size": 384},
    "ministral3": _HEADS,
    "deepseek_v3": _EXPERTS | {"kv_lora_rank": 64, "q_lora_rank": 64, "v_head_dim": 64},
    "llama4_text": _HEADS | {"intermediate_size_mlp": 768, "attention_chunk_size": 512},
    "qwen3_5_text": _HEADS | _DELTA,
    "granitemoehybrid": _MAMBA | {"intermediate_size": 256, "shared_intermediate_size": 256},
    "lfm2": {},
}
COLUMNS = ["family", "path", "tokens", "times fewer", "s", "lm-eval's s", "times as fast", "gap"]


def ask(engine, items) -> tuple[float, list]:
    """The seconds that the items take, and each one's turn."""
    benchmark, models = mmlu(), [Model(engine) for _ in items]
    seconds, _ = timed([benchmark.solve(*pair) for pair in zip(items, models, strict=True)])
    return seconds, [model.turns[-1] for model in models]


def ask_peer(model, tokenizer, turns, batch_size: int) -> tuple[float, list[float]]:
    pairs = [(turn.prompt, option) for turn in turns for option in turn.options]
    requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
    peer = HFLM(model, tokenizer=tokenizer, batch_size=batch_size)
    start = time.perf_counter()
    scores = peer.loglikelihood(requests, disable_tqdm=True)
    return time.perf_counter() - start, [logprob for logprob, _ in scores]


def compare(kind: str, tokenizer, items, batch_sizes: list[int]) -> list:
    """A row of the table."""
    model = tiny_model(kind, vocab_size=len(tokenizer), **_SIZE | FAMILIES[kind])
    engine = started(hf(model, tokenizer))
    [path] = re.findall(r"took the (\w+) path", " ".join(engine.run_notes()))
    shapes = watch(model)
    seconds, turns = ask(engine, items)
    tokens = sum(rows * width for rows, width in shapes)
    whole = sum(turn.result.prompt_tokens for turn in turns)
    peer_seconds, theirs = min(ask_peer(model, tokenizer, turns, size) for size in batch_sizes)
    ours = [logprob for turn in turns for logprob in turn.result.logprobs]
    gap = max(abs(mine - other) for mine, other in zip(ours, theirs, strict=True))
    times = [seconds, peer_seconds, peer_seconds / seconds]
    return [kind, path, f"{tokens:,}", whole / tokens, *times, f"{gap:.0e}"]


def small_tokenizer(name: str, items):
    examples = [str(example) for example in items[0].meta["examples"]]
    texts = [" ".join([item.question, *item.options, "A B C D"]) for item in items]
    full = transformers.AutoTokenizer.from_pretrained(name)
    return full.train_new_from_iterator(examples + texts, 4096, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="as --edueval-data")
    add("--subject", default="astronomy")
    add("--items", type=int, help="the first so many; default: all")
    add("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    add("--peer-batch-sizes", nargs="+", type=int, default=[1, 8], help="the best one counts")
    add(
        "--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="to train a new one like"
    )
    args = parser.parse_args()
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    items = list(mmlu().load(args.subject, args.data))
    tokenizer = small_tokenizer(args.tokenizer, items)
    rows = [
        compare(kind, tokenizer, items[: args.items], args.peer_batch_sizes)
        for kind in args.families
    ]
    print(tabulate(rows, COLUMNS, tablefmt="github", floatfmt=".1f", disable_numparse=[2, 7]))


if __name__ == "__main__":
    main()
