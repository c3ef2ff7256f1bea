"""vLLM itself against `hf`, in float32 on a tiny model. Each start of it takes up to a minute."""

import asyncio
import signal
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import psutil
import pytest

from pytest_edueval import FatalEngineError, Message, Model, PromptTooLong, hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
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

    @pytest.mark.parametrize("sampling", [{}, {"repetition_penalty": 1.5}])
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
        assert engine.choose("x" * 2047, [" A", " B"]).best is not None
        with pytest.raises(PromptTooLong):
            engine.choose("x" * 2048, [" A", " B"])

    def test_closing_ends_its_processes(self, engine):
        engine.ask("One", max_tokens=1)
        processes = engine_processes()
        background.wait_for(engine.close())
        assert processes
        assert have_ended(processes)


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
        background.wait_for(engine.close())
