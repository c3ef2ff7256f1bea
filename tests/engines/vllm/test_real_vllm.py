"""vLLM itself against `hf`, in float32 on a tiny model. Each start of it takes up to a minute."""

import asyncio
import json
import shutil
import signal
import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

from pytest_edueval import FatalEngineError, Message, Model, PromptTooLong, hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from pytest_edueval.core.distributions import TokenQuery, unpack
from pytest_edueval.engines.checkpoints import find_tokenizer
from pytest_edueval.engines.tokens import Codec, load_tokenizer
from tests.support.families import (
    ADDITION,
    ANSWER,
    FAMILIES,
    THOUGHT,
    adding_model,
    save_quiz_and_model,
)
from tests.support.models import save_checkpoint, tiny_model, together
from tests.support.project import MMLU, SAMPLE, wait_until
from tests.support.servers import make_engine, model_options, real_server

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="needs vLLM: run `make vllm-test`")

SETTINGS = {"dtype": "float32", "enforce_eager": True}
# Its attention kernels take no smaller heads.
SHAPE = {"hidden_size": 128, "head_dim": 32, "intermediate_size": 128, "initializer_range": 0.1}
OPTIONS = [" A", " B", " 7", " sunset", " sun", " 学生"]


def engine_processes(parent=None):
    family = (parent or psutil.Process()).children(recursive=True)
    return [process for process in family if process.name().startswith("VLLM::")]


def have_ended(processes):
    _, alive = psutil.wait_procs(processes, timeout=0)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@contextmanager
def started(folder, **settings):
    engine = make_engine(f"vllm:{folder}", **SETTINGS | settings)
    try:
        yield engine
    finally:
        background.wait_for(engine.close())


def save_adapter(folder, *, trained):
    import peft

    config = peft.LoraConfig(r=24, target_modules="all-linear", init_lora_weights=not trained)
    peft.get_peft_model(tiny_model(**SHAPE), config).save_pretrained(folder)
    path = folder / "adapter_config.json"
    path.write_text(path.read_text().replace('weights": false', 'weights": true'))
    return str(folder)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_checkpoint(tmp_path_factory.mktemp("vllm") / "tiny", tiny_model(**SHAPE))


@pytest.fixture(scope="module")
def reference(checkpoint):
    return hf(checkpoint, dtype="float32", device="cpu")


class TestVllm(EngineConformance):
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(checkpoint):
        with started(checkpoint) as engine:
            yield engine

    def test_options_of_any_length_and_rank_score_as_in_hf(self, engine, reference):
        calls = [("Pick one. " * n + "Answer:", OPTIONS[: 2 + n % 5]) for n in (0, 1, 3, 4, 39)]
        ours, theirs = (together(e, "score_options", calls) for e in (engine, reference))
        for mine, expected in zip(ours, theirs, strict=True):
            assert mine.logprobs == pytest.approx(expected.logprobs, abs=1e-3)
            assert mine.prompt_tokens == expected.prompt_tokens

    # The cache holds blocks of 128 tokens, which here end before, at and within a continuation.
    @pytest.mark.parametrize("length", [5, 250, 255, 256, 257, 400])
    def test_texts_score_as_in_hf_whatever_is_cached(self, engine, reference, length):
        context = (f"{length} is the length. " * 30)[: length - 1] + ":"
        calls = [
            (context, f" all start in the same way, {end}") for end in ("up", "down", "and on")
        ]
        theirs = together(reference, "score_text", calls)
        for _ in range(2):
            for mine, expected in zip(together(engine, "score_text", calls), theirs, strict=True):
                assert mine.logprob == pytest.approx(expected.logprob, abs=1e-3)
                assert replace(mine, logprob=expected.logprob) == expected

    def test_each_context_is_computed_once(self, engine):
        contexts = [f"Item {n:02}. " * 57 + "So" for n in range(40)]
        calls = [(context, f" {n} it goes on") for context in contexts for n in range(4)]
        before = engine.computed_tokens
        together(engine, "score_text", calls)
        assert engine.computed_tokens - before < 1.2 * sum(map(len, contexts))

    def test_a_rolling_text_and_its_distributions_are_those_of_hf(self, engine, reference):
        def read(engine, query):
            text = [("", "Several windows. " * 20)]
            return together(engine, "score_text", text, rolling=True, window=200, query=query)[0]

        exact = read(reference, TokenQuery())
        theirs = exact.distributions
        ours = read(engine, TokenQuery(ids=theirs.ids)).distributions
        assert read(engine, None).logprob == pytest.approx(exact.logprob, abs=1e-2)
        assert (ours.likeliest, ours.vocabulary) == (theirs.likeliest, engine.vocabulary())
        assert unpack(ours.tail_logmass) == pytest.approx(unpack(theirs.tail_logmass), abs=1e-3)
        assert np.nanmax(abs(unpack(ours.logprobs) - unpack(theirs.logprobs))) < 1e-3
        assert "lower bound" in engine.run_notes()[0]

    @pytest.mark.parametrize(
        "sampling",
        [
            {},
            {"repetition_penalty": 1.5},
            {"raw": True},
            {"temperature": 2, "top_k": 1},
            {"temperature": 2, "min_p": 0.9999},
        ],
    )
    def test_greedy_replies_are_those_of_hf(self, engine, reference, sampling):
        calls = [("One",), ("Two and two",), ([Message("user", "Hello")],)]
        ours, theirs = (
            together(e, "generate", calls, max_tokens=12, **sampling) for e in (engine, reference)
        )
        assert ours == theirs

    def test_a_stop_string_ends_a_reply_at_once(self, engine, reference):
        stop = next(c for c in reference.ask("One", max_tokens=30).text[3:] if c.isascii())
        reply = engine.ask("One", max_tokens=1000, stop=stop)
        assert reply == reference.ask("One", max_tokens=1000, stop=stop)
        assert not reply.cut_off

    def test_a_seed_decides_a_sample(self, engine):
        texts = [engine.ask("One", max_tokens=8, temperature=1, seed=s).text for s in (1, 2, 1)]
        assert texts[0] == texts[2] != texts[1]

    def test_later_turns_do_not_wait_for_a_long_reply(self, engine):
        async def race():
            long = asyncio.ensure_future(Model(engine).generate("One", max_tokens=1500))
            for _ in range(3):
                await Model(engine).generate("Two", max_tokens=1)
            still_running = not long.done()
            long.cancel()
            return still_running

        assert engine.ask("One", max_tokens=40).cut_off
        assert background.wait_for(race())

    def test_the_window_is_used_to_its_end(self, engine):
        assert background.wait_for(Model(engine).room("abc")) == 2045
        assert engine.ask("x" * 2046, max_tokens=9).capped_at == 2
        [cut] = together(engine, "score_text", [("x" * 3000, " and so on")], truncate=True)
        assert (cut.truncated, cut.prompt_tokens + cut.tokens) == (True, 2047)
        assert engine.choose("x" * 2047, [" A", " B"]).best is not None
        with pytest.raises(PromptTooLong):
            engine.choose("x" * 2048, [" A", " B"])

    def test_closing_ends_its_processes(self, engine):
        engine.ask("One", max_tokens=1)
        processes = engine_processes()
        background.wait_for(engine.close())
        assert processes
        assert have_ended(processes)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_that_weighs_a_and_answers_b_is_scored_b(project, name):
    family = FAMILIES[name]
    quiz, folder = save_quiz_and_model(project.path, family)
    settings = SETTINGS | {"chat_template_args": json.dumps(family.arguments)}
    [item] = project.run(quiz, *model_options(f"vllm:{folder}", **settings)).lines
    assert (item["reasoning"], item["output"], item["outcome"]) == (THOUGHT, ANSWER, "right")


def test_a_call_is_parsed_and_its_result_is_accepted(tmp_path):
    checks = EngineConformance()
    checks.tool_prompt = ADDITION
    for part in adding_model():
        part.save_pretrained(tmp_path)
    with started(tmp_path) as engine:
        checks.test_a_tool_is_called_and_its_result_is_accepted(engine)


def test_the_kl_of_a_text_is_a_lower_bound_that_passes_no_gate(project, checkpoint):
    other = save_checkpoint(project.path / "other", tiny_model(**SHAPE, rms_norm_eps=1e-3))
    text = ["--edueval-text", project.write("text.txt", "The tide comes in twice a day. " * 20)]
    base = project.run(*text, f"--edueval-model=hf:{checkpoint}")
    gated = [*text, f"--edueval-baseline={base.folder}", "--edueval-gate=text.kl <= 1"]
    exact = project.run(*gated, f"--edueval-model=hf:{other}")
    bound = project.run(*gated, *model_options(f"vllm:{other}", **SETTINGS))
    assert (exact.status, bound.status) == (0, 1), bound.text
    assert "lower bound, on which no gate passes" in bound.text
    [ours], [theirs] = ([line["scores"] for line in ran.lines] for ran in (bound, exact))
    assert 0 < ours["kl"] <= theirs["kl"]
    assert ours["top1_agreement"] == theirs["top1_agreement"] < 1
    assert ours["perplexity"] == pytest.approx(theirs["perplexity"], rel=1e-4)


def test_logits_are_not_rounded_to_16_bits(checkpoint):
    with started(checkpoint, dtype="bfloat16") as engine:
        first, *others = engine.choose("Answer:", [" A", " B", " C", " D"]).logprobs
    # Differences between rounded logits would be multiples of a power of two.
    steps = [(other - first) * 2**12 for other in others]
    assert max(abs(step - round(step)) for step in steps) > 0.05


def test_a_mistral_tokenizer_loads_beside_mistral_common(tmp_path):
    tekken = next((files("mistral_common") / "data").glob("tekken*.json"))
    shutil.copy(tekken, tmp_path / "tekken.json")
    (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
    (tmp_path / "tokenizer_config.json").write_text("{}")
    codec = Codec(load_tokenizer(find_tokenizer(str(tmp_path), tmp_path)), window=8)
    assert 0 < codec.room("Hello there") < 8


def test_an_adapter_is_applied_as_peft_applies_it(checkpoint, tmp_path):
    # The kernels for adapters take only half precision.
    settings = {"adapter": save_adapter(tmp_path, trained=True), "dtype": "bfloat16"}
    with started(checkpoint, **settings) as engine:
        ours = engine.choose("Answer:", OPTIONS[:2]).logprobs
    tuned, base = (
        hf(checkpoint, device="cpu", **each).choose("Answer:", OPTIONS[:2]).logprobs
        for each in ({"adapter": settings["adapter"]}, {})
    )
    assert ours == pytest.approx(tuned, abs=0.08)
    assert ours != pytest.approx(base, abs=0.2)


def test_an_adapter_without_effect_is_refused(checkpoint, tmp_path):
    adapter = save_adapter(tmp_path, trained=False)
    with started(checkpoint, adapter=adapter, dtype="bfloat16") as engine:
        with pytest.raises(FatalEngineError, match="with and without the adapter"):
            engine.ask("One")
        assert engine_processes()
    assert not engine_processes()


def test_a_misspelt_setting_is_refused_before_weights_load(checkpoint):
    with started(checkpoint, gpu_memory_utilisation=0.5) as engine:
        with pytest.raises(FatalEngineError, match="Did you mean 'gpu_memory_utilization'"):
            engine.ask("One")
        assert not engine_processes()


def assert_scores_as_hf(project, checkpoint, ran):
    assert ran.status == 0, ran.text
    expected = project.run(MMLU, SAMPLE, f"--edueval-model=hf:{checkpoint}")
    assert ran.outcomes == expected.outcomes
    for id_, line in expected.items.items():
        assert ran.items[id_]["logprobs"] == pytest.approx(line["logprobs"], abs=1e-3)


def test_two_workers_score_mmlu_as_hf_does(project, checkpoint):
    options = model_options(f"vllm:{checkpoint}", **SETTINGS)
    ran = project.run(MMLU, SAMPLE, *options, "-n2", process=True)
    assert_scores_as_hf(project, checkpoint, ran)


def test_tensor_parallelism_changes_no_score(project, checkpoint):
    options = model_options(f"vllm:{checkpoint}", **SETTINGS, tensor_parallel_size=2)
    ran = project.run(MMLU, SAMPLE, *options, process=True)
    assert_scores_as_hf(project, checkpoint, ran)


def test_a_killed_run_leaves_no_process(project, checkpoint):
    run, _ = project.start(MMLU, SAMPLE, *model_options(f"vllm:{checkpoint}", **SETTINGS))
    try:
        wait_until(lambda: engine_processes(psutil.Process(run.pid)), seconds=600)
        processes = engine_processes(psutil.Process(run.pid))
    finally:
        run.send_signal(signal.SIGKILL)
        run.wait()
    wait_until(lambda: have_ended(processes), seconds=10)


def test_the_openai_engine_scores_as_hf_through_vllm_serve(project, checkpoint, reference):
    # The server behind `vllm serve`. That command needs metadata which the CPU build lacks.
    serve = [sys.executable, "-m", "vllm.entrypoints.openai.api_server"]
    serve += [f"--model={checkpoint}", "--enforce-eager"]
    serve += ["--dtype=float32", "--served-model-name=tiny", "--api-key=EMPTY"]
    with real_server(serve, project.path / "server.log") as url:
        ran = project.run(MMLU, SAMPLE, *model_options("openai:tiny", base_url=url))
        assert_scores_as_hf(project, checkpoint, ran)

        engine, chat = make_engine("openai:tiny", base_url=url), [Message("user", "Hello")]
        expected = reference.choose("Answer:", OPTIONS).logprobs
        assert engine.choose("Answer:", OPTIONS).logprobs == pytest.approx(expected, abs=1e-3)
        ours, theirs = (e.ask(chat, max_tokens=6) for e in (engine, reference))
        assert (ours.prompt_tokens, ours.cut_off) == (theirs.prompt_tokens, theirs.cut_off)
        with pytest.raises(PromptTooLong):
            engine.ask("x" * 3000)
        with pytest.raises(FatalEngineError, match="no such model"):
            make_engine("openai:misspelt", base_url=url).ask(chat)

        pairs = [("The quick", " brown fox."), ("Answer: ", "学生"), ("One", " A")]
        windowed = make_engine(
            "openai:tiny", base_url=url, tokenizer=str(checkpoint), context_length=2048
        )
        document = [("", "Several windows. " * 20)]
        cases = [(engine, pairs, {}), (windowed, pairs, {})]
        cases.append((windowed, document, {"rolling": True, "window": 200}))
        for served, calls, how in cases:
            scores = (together(each, "score_text", calls, **how) for each in (served, reference))
            for mine, expected in zip(*scores, strict=True):
                assert mine.logprob == pytest.approx(expected.logprob, abs=1e-2)
                assert (mine.tokens, mine.is_greedy) == (expected.tokens, expected.is_greedy)
        background.wait_for(windowed.close())
        background.wait_for(engine.close())
