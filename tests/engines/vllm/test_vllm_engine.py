"""All that happens before vLLM starts, so none of it needs vLLM."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from pytest_edueval import UsageError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.specs import create_engine
from pytest_edueval.running.configuration import command_options
from pytest_edueval.running.models import Models
from tests.support.project import MMLU, ROOT, SAMPLE
from tests.support.servers import make_engine


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        (tmp_path / "model" / name).write_text("{}")
    (tmp_path / "model/model.safetensors").write_text("weights")
    return tmp_path / "model"


@pytest.fixture
def vllm(folder):
    return lambda **settings: make_engine(f"vllm:{folder}", **settings)


@pytest.fixture
def adapter(tmp_path):
    def save(**config):
        (tmp_path / "adapter_config.json").write_text(json.dumps({"r": 8, **config}))
        return str(tmp_path)

    return save


def test_its_own_settings_pass_through_with_their_types(folder):
    typed = {
        "gpu_memory_utilization": "0.8",
        "enforce_eager": "False",
        "quantization": "fp8",
        "hf_overrides": '{"a": 1}',
        "context_length": "4096",
    }
    settings = {key: Given(text, Path(), typed=True) for key, text in typed.items()}
    arguments = create_engine(Given(f"vllm:{folder}", Path()), settings).arguments()
    assert [arguments[key] for key in list(typed)[:3]] == [0.8, False, "fp8"]
    assert arguments["hf_overrides"] == {"a": 1, "head_dtype": "float32"}
    assert (arguments["model"], arguments["max_model_len"]) == (str(folder), 4096)


@pytest.mark.parametrize(
    "settings",
    [
        {"logprobs_mode": "raw_logits"},
        {"seed": 1},
        {"gpu_memory_utilization": "most"},
        {"context_length": 8, "max_model_len": 8},
    ],
)
def test_settings_that_would_mislead_are_refused(vllm, settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        vllm(**settings)


@pytest.mark.parametrize(
    ("settings", "gpus", "expected"),
    [
        ({}, 0, 1),
        ({}, 4, 4),
        ({"pipeline_parallel_size": 2}, 4, 2),
        ({"tensor_parallel_size": 2}, 0, 2),
    ],
)
def test_a_workers_gpus_decide_tensor_parallelism(vllm, settings, gpus, expected):
    engine = vllm(**settings)
    engine.share(2, gpus)
    assert engine.uses_gpus
    assert engine.arguments()["tensor_parallel_size"] == expected


def test_a_size_that_differs_from_a_workers_gpus_is_refused(vllm):
    with pytest.raises(UsageError, match="--edueval-gpus-per-worker=4"):
        vllm(tensor_parallel_size=4).share(2, 1)


def test_the_fingerprint_follows_the_weights_and_not_their_path(vllm, folder, tmp_path):
    before = vllm().fingerprint()
    assert make_engine(f"vllm:{shutil.copytree(folder, tmp_path / 'copy')}").fingerprint() == before
    (folder / "model.safetensors").write_text("other weights")
    assert vllm().fingerprint() != before


def test_the_fingerprint_covers_any_setting_not_known_to_be_harmless(vllm, adapter):
    harmless = {"gpu_memory_utilization": 0.5, "max_num_seqs": 8, "tensor_parallel_size": 2}
    assert vllm(**harmless).fingerprint() == vllm().fingerprint()
    variants = [{}, {"dtype": "float16"}, {"kv_cache_dtype": "fp8"}, {"adapter": adapter()}]
    assert len({vllm(**variant).fingerprint() for variant in variants}) == 4


@pytest.mark.parametrize(
    ("quantisation", "in_float32"),
    [
        (None, True),
        ({"quant_method": "gptq", "lm_head": False}, True),
        ({"quant_method": "gptq", "lm_head": True}, False),
        ({"quant_method": "compressed-tensors", "ignore": ["re:.*lm_head"]}, True),
        ({"quant_method": "compressed-tensors", "ignore": []}, False),
    ],
)
def test_logits_are_in_float32_unless_the_output_layer_is_quantised(
    vllm, folder, quantisation, in_float32
):
    (folder / "config.json").write_text(json.dumps({"quantization_config": quantisation}))
    assert ("hf_overrides" in vllm().arguments()) == in_float32
    rounded = vllm(hf_overrides={"head_dtype": "model"})
    assert rounded.arguments()["hf_overrides"] == {"head_dtype": "model"}


def test_only_models_whose_answers_changed_lose_the_cache_of_0_1(vllm, folder):
    def in_0_1(engine, dtype):
        weights, versions = engine._weights, engine._versions
        return fingerprint("vllm", 1, versions, weights, None, None, None, dtype, False, {})

    def keeps_cache(dtype):
        return vllm(dtype=dtype).fingerprint() == in_0_1(vllm(), dtype)

    assert (keeps_cache("float32"), keeps_cache("bfloat16")) == (True, False)
    (folder / "tokenizer.json").write_text('["[THINK]", "[/THINK]"]')
    assert not keeps_cache("float32")


@pytest.mark.parametrize(
    ("model", "judge", "refused"),
    [(None, 0.3, True), (0.6, None, True), (0.7, 0.3, True), (0.6, 0.3, False)],
)
def test_a_model_and_its_judge_must_fit_their_gpu(folder, monkeypatch, model, judge, refused):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    given = {"model": [f"vllm:{folder}"], "judge": [f"vllm:{folder}"]}
    for role, share in (("model", model), ("judge", judge)):
        given[f"{role}_args"] = [f"gpu_memory_utilization={share}"] if share else []
    models = Models(command_options(given, folder))
    if refused:
        with pytest.raises(UsageError, match=r"model-arg gpu_memory_.* --edueval-judge-arg gpu_"):
            _ = models.judge
    else:
        assert models.judge.arguments()["gpu_memory_utilization"] == 0.3


def test_tools_are_refused_before_loading_unless_the_tokenizer_parses_calls(vllm, folder):
    assert not vllm().supports("tools")
    parser = {"response_template": {"fields": {"tool_calls": {}}}}
    (folder / "tokenizer_config.json").write_text(json.dumps(parser))
    assert vllm().supports("tools")


def test_a_hub_token_is_used_and_not_saved(vllm):
    engine = vllm(hf_token="hf_0123456789")
    assert engine.arguments()["hf_token"] == "hf_0123456789"
    assert engine.public_settings() == {}


def test_room_is_made_for_an_adapters_highest_rank(vllm, adapter):
    arguments = vllm(adapter=adapter(rank_pattern={"q_proj": 48})).arguments()
    assert (arguments["enable_lora"], arguments["max_lora_rank"]) == (True, 64)


@pytest.mark.parametrize(
    "config",
    [{"peft_type": "IA3"}, {"use_dora": True}, {"modules_to_save": ["lm_head"]}, {"r": 600}],
)
def test_an_adapter_that_vllm_cannot_apply_is_refused(vllm, adapter, config):
    with pytest.raises(UsageError, match="use the hf engine"):
        vllm(adapter=adapter(**config)).arguments()


@pytest.mark.skipif(bool(find_spec("vllm")), reason="vLLM is installed")
def test_without_vllm_the_error_gives_the_install_command(project, folder):
    ran = project.run(MMLU, SAMPLE, f"--edueval-model=vllm:{folder}")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "pytest-edueval[vllm]" in ran.text


def test_describing_it_imports_nothing_heavy(folder):
    script = f"""
import sys
from tests.support.servers import make_engine
engine = make_engine({f"vllm:{folder}"!r})
engine.fingerprint(), engine.public_settings(), engine.arguments()
print(sorted({{"vllm", "torch", "transformers"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"
