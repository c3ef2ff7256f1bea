"""`edueval drift` on twins of a real model, against sums over the whole vocabulary.

The twins are llama.cpp's 8-, 5- and 4-bit copies, a bfloat16 copy, a copy without its middle layer,
and one with a tenth of the RoPE theta. Each is gated at `text.kl <= 0.01` on the default text.
llama.cpp's own KL is then taken for the 4-bit copy. Its programs must be on the PATH.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import torch
from commands import measure
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from pytest_edueval.benchmarks import text
from pytest_edueval.results.loading import SavedRun, load_run

EDUEVAL = Path(sys.executable).with_name("edueval")
GATE = "text.kl <= 0.01"


def load(name: str | Path, dtype: torch.dtype = torch.float32, **more) -> torch.nn.Module:
    return AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **more).eval()


def twins(name: str, gguf: Path, work: Path) -> Iterator[tuple[str, torch.nn.Module]]:
    for kind in ("q8_0", "q5_0", "q4_0"):
        measure(["llama-quantize", gguf, f"{kind}.gguf", kind], work)
        twin = load(name)
        twin.load_state_dict(load(work, gguf_file=f"{kind}.gguf").state_dict())
        yield kind, twin
    yield "bfloat16", load(name, torch.bfloat16)
    twin = load(name)
    del twin.model.layers[len(twin.model.layers) // 2]
    twin.config.num_hidden_layers -= 1
    yield "dropped-layer", twin
    config = AutoConfig.from_pretrained(name)
    config.rope_parameters["rope_theta"] /= 10
    yield "tenth-of-theta", load(name, config=config)


@torch.no_grad()
def logprobs_of(model: torch.nn.Module, ids: list[int]) -> torch.Tensor:
    return model(torch.tensor([ids[:-1]]), use_cache=False).logits[0].float().log_softmax(-1)


def directly(twin: torch.nn.Module, documents: list[list[int]], base: list) -> tuple[float, float]:
    """KL and perplexity."""
    kl = logprob = 0.0
    for ids, p in zip(documents, base, strict=True):
        q = logprobs_of(twin, ids)
        kl += float((p.exp() * (p - q)).sum(1).double().sum())
        logprob += float(q[range(len(q)), ids[1:]].double().sum())
    tokens = sum(map(len, base))
    return kl / tokens, math.exp(-logprob / tokens)


def newest_run(work: Path) -> SavedRun:
    return load_run(max(work.glob(".edueval/runs/*"), key=lambda path: path.stat().st_mtime))


def compare_twins(options: argparse.Namespace, passages: list[str], work: Path) -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(options.model), load(options.model)
    encoded = (tokenizer.encode(passage, add_special_tokens=False) for passage in passages)
    documents = [[tokenizer.bos_token_id, *ids] for ids in encoded]
    base = [logprobs_of(model, ids) for ids in documents]
    (work / "text.jsonl").write_text("\n".join(json.dumps({"text": each}) for each in passages))
    print("twin            verdict  KL        direct    off    perplexity  direct")
    for label, twin in twins(options.model, options.gguf, work):
        twin.save_pretrained(work / label)
        tokenizer.save_pretrained(work / label)
        dtype = str(twin.dtype).removeprefix("torch.")
        command = [EDUEVAL, "drift", options.model, label, "--text=text.jsonl", "--cache=cache"]
        command += ["--base-arg=dtype=float32", f"--candidate-arg=dtype={dtype}", f"--gate={GATE}"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if options.verbose or done.returncode > 1:
            print(done.stdout + done.stderr)
        run = newest_run(work)
        kl, perplexity = (run.scores["text"][name].value for name in ("kl", "perplexity"))
        true_kl, true_perplexity = directly(twin, documents, base)
        print(
            f"{label:15} {run.results['gates'][0]['verdict']}   {kl:<9.4g} {true_kl:<9.4g} "
            f"{kl / true_kl - 1:<+6.1%} {perplexity:<11.5f} {true_perplexity:.5f}",
            flush=True,
        )
    baseline = Path(run.results["baseline"]["path"])
    measure([EDUEVAL, "export", baseline, "--format=baseline", "--out=baseline.json"], work)
    tokens = sum(map(len, base))
    for file in (baseline / "items.jsonl", work / "baseline.json"):
        print(
            f"{file.name}: {file.stat().st_size / tokens:.0f} bytes for each of {tokens:,} tokens"
        )


def beside_llama_cpp(options: argparse.Namespace, passages: list[str], work: Path) -> None:
    """Both cut one text into windows of 512 tokens. llama.cpp scores each one's second half."""
    (work / "text.txt").write_text("\n\n".join(passages))
    theirs = ["llama-perplexity", "--file", "text.txt", "--kl-divergence-base", "logits"]
    first = measure([*theirs, "--model", options.gguf], work)
    second = measure([*theirs, "--model", "q4_0.gguf", "--kl-divergence"], work)
    [kl] = re.findall(r"Mean\s+KLD:\s*(.*)", (work / "command.log").read_text())
    size = (work / "logits").stat().st_size / 1e6
    seconds = f"base {first.seconds:.0f} s, q4_0 {second.seconds:.0f} s"
    print(f"llama.cpp: KL {kl}; {seconds}; {size:.0f} MB of logits")
    ours = [EDUEVAL, "drift", options.model, "q4_0.gguf", "--text=text.txt", "--window=512"]
    cost = measure([*ours, "--model-arg=dtype=float32", "--no-cache"], work)
    run = newest_run(work)
    [token_kl] = (line["details"]["token_kl"] for line in run.lines.values())
    late = fmean(kl for position, kl in enumerate(token_kl) if position % 512 >= 256)
    print(
        f"edueval: KL {fmean(token_kl):.4f}, {late:.4f} in second halves; both {cost.seconds:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with hub/, in place of the Hub")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--gguf", type=Path, required=True, help="the same model as a 16-bit GGUF")
    parser.add_argument("--documents", type=int, default=32, help="take only so many")
    parser.add_argument("--only", choices=("twins", "llama.cpp"))
    parser.add_argument("--verbose", action="store_true", help="show what each command prints")
    options = parser.parse_args()
    options.gguf = options.gguf.resolve()
    passages = [item.question for item in text().load("text", options.data)][: options.documents]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if options.only != "llama.cpp":
            compare_twins(options, passages, work)
        if options.only != "twins":
            measure(["llama-quantize", options.gguf, "q4_0.gguf", "q4_0"], work)
            beside_llama_cpp(options, passages, work)


if __name__ == "__main__":
    main()
