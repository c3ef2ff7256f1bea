"""Where the `hf` engine spends its time on five-shot MMLU or on GSM, by torch's own profiler.

The items are asked directly, so start-up and pytest are left out. The shares are of the time in
kernels on a GPU, and of the time in torch's operators on a CPU.
"""

import argparse
import asyncio
import re
import time
from collections import Counter
from pathlib import Path

import torch
from lm_eval_tasks import read_lines
from torch.profiler import ProfilerActivity, profile

from pytest_edueval import Message, Model, hf
from pytest_edueval.benchmarks import mmlu
from pytest_edueval.core import background

_KINDS = {
    "attention": r"fmha|flash|attention|bmm|softmax",
    "the weights' products": r"gemm|nvjet|cutlass|linear|aten::(add)?mm",
    "copies": r"copy|Copy|index|gather|Memcpy|aten::cat",
}


def mmlu_work(engine, data: Path, subjects: list[str]):
    benchmark = mmlu()
    items = [item for subject in subjects for item in benchmark.load(subject, data)]
    return [benchmark.solve(item, Model(engine)) for item in items]


def gsm_chats(data: Path, count: int) -> list[list[Message]]:
    rows = read_lines(data / "zeroeval/gsm.jsonl")[:count]
    return [[Message("user", row["question"])] for row in rows]


def timed(coroutines) -> tuple[float, list]:
    """The seconds that it takes to await them all at once, and their results."""

    async def gather():
        return await asyncio.gather(*coroutines)

    start = time.perf_counter()
    results = background.wait_for(gather())
    return time.perf_counter() - start, results


def describe_profile(engine, work, on_gpu: bool) -> str:
    """`work` makes the coroutines. They run once for the time, and once under the profiler."""
    before = engine.computed_tokens
    seconds, _ = timed(work())
    tokens = engine.computed_tokens - before
    activity = ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU
    everywhere = torch.profiler._ExperimentalConfig(profile_all_threads=True)
    with profile(activities=[activity], experimental_config=everywhere) as trace:
        timed(work())
    spent = Counter()
    for event in trace.key_averages():
        spent[event.key] += event.self_device_time_total if on_gpu else event.self_cpu_time_total
    kinds = Counter()
    for name, microseconds in spent.items():
        kind = next((kind for kind, signs in _KINDS.items() if re.search(signs, name)), "the rest")
        kinds[kind] += microseconds
    total = spent.total()
    shares = ", ".join(f"{kind} {each / total:.0%}" for kind, each in kinds.most_common())
    lines = [f"{tokens:,} tokens in {seconds:.1f} s, {total / 1e6:.1f} s computing: {shares}"]
    lines += [f"  {each / total:4.0%} {name[:150]}" for name, each in spent.most_common(12)]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", choices=["mmlu", "gsm"])
    add("--data", type=Path, required=True, help="as --edueval-data")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--dtype", default="float32")
    add("--device", default="cpu")
    add("--subjects", nargs="+", default=["astronomy"], help="of MMLU")
    add("--items", type=int, default=64, help="of GSM")
    add("--max-tokens", type=int, default=256, help="of a GSM reply")
    args = parser.parse_args()
    engine = hf(args.model, dtype=args.dtype, device=args.device)
    engine.ask("Warming up", max_tokens=2)

    def work():
        if args.work == "mmlu":
            return mmlu_work(engine, args.data, args.subjects)
        chats = gsm_chats(args.data, args.items)
        return [Model(engine).generate(chat, max_tokens=args.max_tokens) for chat in chats]

    print(describe_profile(engine, work, on_gpu=args.device != "cpu"))


if __name__ == "__main__":
    main()
