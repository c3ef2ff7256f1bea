"""Our continuous batching beside transformers' own, which uses paged attention.

Both write greedy replies to the same GSM questions, with one loaded model in one process.
"""

import argparse
import time
from pathlib import Path

import torch
import transformers
from hf_profile import gsm_chats, timed

from pytest_edueval import Model, hf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="as --edueval-data")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--dtype", default="float32")
    add("--device", default="cpu")
    add("--items", type=int, default=32)
    add("--max-tokens", type=int, default=64)
    args = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        args.model, dtype=getattr(torch, args.dtype), device_map=args.device
    )
    chats = gsm_chats(args.data, args.items)

    engine = hf(model, tokenizer)
    engine.ask("Warming up", max_tokens=2)
    ours, replies = timed([Model(engine).generate(c, max_tokens=args.max_tokens) for c in chats])
    print(f"ours: {sum(r.output_tokens for r in replies):,} tokens in {ours:.1f} s", flush=True)
    torch.cuda.empty_cache()

    prompts = [
        tokenizer.apply_chat_template(
            [message.to_wire() for message in chat], add_generation_prompt=True, return_dict=False
        )
        for chat in chats
    ]
    greedy = transformers.GenerationConfig(
        max_new_tokens=args.max_tokens, do_sample=False, eos_token_id=tokenizer.eos_token_id
    )
    # Left to itself, it makes a CPU's cache as large as the free memory, and is far slower.
    sized = {"num_blocks": 2 * args.items, "max_batch_tokens": 512} if args.device == "cpu" else {}
    batching = transformers.ContinuousBatchingConfig(**sized)
    start = time.perf_counter()
    outputs = model.generate_batch(prompts, greedy, batching, progress_bar=False)
    theirs = time.perf_counter() - start
    tokens = sum(len(output.generated_tokens) for output in outputs.values())
    print(f"transformers {transformers.__version__}: {tokens:,} tokens in {theirs:.1f} s")
    print(f"ours is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
