"""Loading from a folder: adapters, remote code, what is refused, and the cache's key."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import peft
import pytest
import safetensors.torch
import torch
import transformers

from pytest_edueval import FatalEngineError, UsageError, hf
from pytest_edueval.core import background
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.engines.checkpoints import find_checkpoint
from pytest_edueval.engines.huggingface import devices, loading
from tests.engines.huggingface.remote_code.modeling_homemade import HomemadeConfig, HomemadeModel
from tests.engines.huggingface.test_architectures import assert_matches_textbook, path_of
from tests.support.llama_cpp import save_gguf
from tests.support.models import (
    byte_tokenizer,
    numbered_tokenizer,
    reference_logprob,
    save_checkpoint,
    tiny_config,
    tiny_model,
)

LORA = peft.LoraConfig(
    target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM"
)


@pytest.fixture
def folder(tmp_path):
    return save_checkpoint(tmp_path / "model", tokenizer=numbered_tokenizer())


def save_adapter(base, config=LORA, seed=1):
    """The tuned model, and the folder that holds its adapter."""
    model, adapter = tiny_model(), base.with_name(f"adapter-{seed}")
    model.name_or_path = str(base)
    torch.manual_seed(seed)
    tuned = peft.get_peft_model(model, copy.deepcopy(config)).eval()
    tuned.save_pretrained(adapter)
    return tuned, adapter


def rewrite_weights(path, change):
    weights = {key: each.clone() for key, each in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file(change(weights), path, {"format": "pt"})


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def score(engine):
    return engine.choose("t5 t6", [" t7"]).logprobs[0]


def textbook(model):
    return pytest.approx(reference_logprob(model, [5, 6], [7]), abs=1e-5)


def test_an_adapter_is_applied_as_a_setting_or_as_the_model(folder):
    tuned, adapter = save_adapter(folder)
    assert_matches_textbook(tuned, hf(folder, adapter=str(adapter)))
    assert score(hf(adapter)) == textbook(tuned)
    assert score(hf(folder)) != textbook(tuned)


def test_an_adapter_that_adds_tokens_to_the_prompt(folder):
    config = peft.PromptTuningConfig(num_virtual_tokens=3, task_type="CAUSAL_LM")
    tuned, adapter = save_adapter(folder, config)
    logits = tuned(input_ids=torch.tensor([[5, 6]])).logits[0, -1]
    engine = hf(folder, adapter=str(adapter))
    assert score(engine) == pytest.approx(logits.log_softmax(-1)[7].item(), abs=1e-5)
    assert engine.ask("t5 t6", max_tokens=2).text.split()[0] == f"t{logits.argmax()}"


@pytest.mark.filterwarnings("ignore:Found missing adapter keys")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda all_: {k.replace("layers", "blocks"): v for k, v in all_.items()},
            "no module matches",
        ),
        (lambda all_: {k: v for k, v in all_.items() if "v_proj" not in k}, "the adapter lacks"),
    ],
)
def test_adapter_weights_that_do_not_fit_stop_the_run(folder, change, message):
    _, adapter = save_adapter(folder)
    rewrite_weights(adapter / "adapter_model.safetensors", change)
    with pytest.raises(FatalEngineError, match=message):
        score(hf(folder, adapter=str(adapter)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda all_: {k: v for k, v in all_.items() if "lm_head" not in k},
            "lacks weights lm_head",
        ),
        (lambda all_: {f"wrapper.{k}": v for k, v in all_.items()}, "unused weights wrapper"),
        (
            lambda all_: all_ | {"lm_head.weight": torch.zeros(5, 32)},
            "lm_head.weight.*another shape",
        ),
    ],
)
def test_weights_that_would_be_left_random_stop_the_run(folder, change, message):
    rewrite_weights(folder / "model.safetensors", change)
    with pytest.raises(FatalEngineError, match=message):
        score(hf(folder))


def test_a_checkpoint_with_more_layers_than_its_config_stops_the_run(folder):
    edit_json(folder / "config.json", num_hidden_layers=1)
    with pytest.raises(FatalEngineError, match=r"no place for .*layers\.1"):
        score(hf(folder))


def test_a_half_written_checkpoint_stops_the_run(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(FatalEngineError, match="cannot load hf:"):
        background.wait_for(hf(folder).start())


def test_a_checkpoint_without_a_tokenizer_names_the_remedy(folder, tmp_path):
    tiny_model().save_pretrained(tmp_path / "bare")
    with pytest.raises(UsageError, match="tokenizer=NAME_OR_DIR"):
        hf(tmp_path / "bare").check()
    assert score(hf(tmp_path / "bare", folder)) == textbook(tiny_model())


@pytest.mark.parametrize(
    ("auto_class", "window"),
    [("AutoModel", "seq_length"), ("AutoModelForCausalLM", "model_max_length")],
    ids=["like ChatGLM", "like Baichuan"],
)
def test_remote_code_runs_only_on_request_and_on_the_plain_path(
    tmp_path, monkeypatch, auto_class, window
):
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    monkeypatch.syspath_prepend(tmp_path / "code")
    torch.manual_seed(0)
    model = HomemadeModel(HomemadeConfig(**{window: 80}))
    folder = save_checkpoint(tmp_path / auto_class, model, numbered_tokenizer())
    shutil.copy(Path(__file__).parent / "remote_code/modeling_homemade.py", folder)
    classes = {"AutoConfig": "HomemadeConfig", auto_class: "HomemadeModel"}
    edit_json(
        folder / "config.json", auto_map={k: f"modeling_homemade.{v}" for k, v in classes.items()}
    )

    with pytest.raises(FatalEngineError, match="trust_remote_code=true"):
        score(hf(folder))
    assert not list(tmp_path.glob("code/**/modeling_homemade.py"))
    engine = hf(folder, trust_remote_code=True)
    assert_matches_textbook(model, engine)
    assert engine.ask("t5 " * 78).capped_at == 2


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("./modle", {}, "Did you mean .*model"),
        (".", {}, r"has no config\.json\. Did you mean .*model"),
        ("model/config.json", {}, "Name the folder"),
        ("model", {"adapter": "model"}, r"has no adapter_config\.json"),
        ("model", {"revision": "main"}, "is a folder, so it has no revision"),
        ("model", {"dtype": "bf16"}, "Did you mean 'bfloat16'"),
        ("model", {"batchsize": 2}, "Did you mean 'batch_size'"),
        ("model", {"batch_size": 0}, "batch_size cannot be 0"),
        ("model", {"device": "cpu", "device_map": "auto"}, "not both"),
    ],
)
def test_a_mistyped_model_or_setting_is_a_usage_error(folder, monkeypatch, name, settings, message):
    monkeypatch.chdir(folder.parent)
    with pytest.raises(UsageError, match=message):
        hf(name, **settings).check()


def test_a_mistyped_hub_name_is_matched_with_the_downloaded_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (tmp_path / "models--team--tutor-7b/snapshots/abc/config.json").mkdir(parents=True)
    with pytest.raises(UsageError, match="Did you mean 'team/tutor-7b'"):
        hf("team/tuter-7b").check()


@pytest.mark.parametrize("kind", ["mistral3", "qwen3_vl"])
def test_a_model_for_images_and_text_is_run_on_text(tmp_path, kind):
    vision = {"hidden_size": 16, "intermediate_size": 16}
    if kind == "mistral3":
        text = tiny_config("mistral")
        vision |= {"model_type": "pixtral", "num_hidden_layers": 1, "num_attention_heads": 2}
    else:
        rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
        text = tiny_config("qwen3_vl_text", rope_parameters=rope)
        vision |= {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
        vision |= {"deepstack_visual_indexes": []}
    config = transformers.AutoConfig.for_model(
        kind, text_config=text.to_dict(), vision_config=vision, tie_word_embeddings=False
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    engine = hf(save_checkpoint(tmp_path, model, numbered_tokenizer()))
    assert_matches_textbook(model, engine)
    assert path_of(engine) != "plain"


class TestGguf:
    def test_it_answers_as_its_checkpoint_whatever_lies_beside_it(self, tiny_checkpoint, folder):
        original, engine = hf(tiny_checkpoint), hf(save_gguf(tiny_checkpoint, folder / "tiny.gguf"))
        expected = original.choose("Pick one:", [" A", " B"]).logprobs
        assert engine.choose("Pick one:", [" A", " B"]).logprobs == pytest.approx(expected, 1e-4)
        assert engine.vocabulary() == original.vocabulary() != hf(folder).vocabulary()
        assert engine.fingerprint() != original.fingerprint()

    @pytest.mark.parametrize(
        ("written", "content", "named", "message"),
        [
            ("q4.gguf", b"<html>", "q4.gguf", "not a GGUF file"),
            ("q4.gguf", b"GGUF", "q5.gguf", r"Did you mean .*q4\.gguf"),
            ("q4.gguf", b"GGUF", "", r"Did you mean .*q4\.gguf"),
            ("q4-00001-of-00002.gguf", b"GGUF", "q4-00001-of-00002.gguf", "llama-gguf-split"),
        ],
    )
    def test_a_wrong_file_is_a_usage_error(self, tmp_path, written, content, named, message):
        (tmp_path / written).write_bytes(content)
        with pytest.raises(UsageError, match=message):
            hf(tmp_path / named).check()


class TestFingerprint:
    def test_it_is_that_of_version_0_1_unless_a_fix_changed_the_models_answers(self, folder):
        def in_0_1():
            files = find_checkpoint(str(folder), folder).fingerprint()
            libraries = [transformers.__version__]
            return fingerprint("hf", 1, libraries, files, "float32", None, None, None, None, False)

        assert hf(folder, device="cpu").fingerprint() == in_0_1()
        edit_json(folder / "config.json", model_type="minimax")
        assert hf(folder, device="cpu").fingerprint() != in_0_1()

    def test_it_is_of_contents_and_not_of_paths_or_speed_settings(self, folder, tmp_path):
        moved = shutil.copytree(folder, tmp_path / "elsewhere")
        (moved / "optimizer.pt").write_text("state")
        same = hf(moved, batch_size=3, dtype="float32", share_prefixes=False)
        assert same.fingerprint() == hf(folder, device="cpu").fingerprint()

    def test_all_that_can_change_an_answer_changes_it(self, folder, tmp_path):
        byte_tokenizer().save_pretrained(tmp_path / "words")
        variants = [
            {},
            {"adapter": str(save_adapter(folder)[1])},
            {"adapter": str(save_adapter(folder, seed=2)[1])},
            {"tokenizer": str(tmp_path / "words")},
            {"chat_template": "yi"},
            {"chat_template_args": {"enable_thinking": False}},
            {"dtype": "float16"},
            {"attn_implementation": "eager"},
            {"context_length": 64},
            {"add_bos_token": True},
            {"trust_remote_code": True},
        ]
        prints = [hf(folder, **settings).fingerprint() for settings in variants]
        tiny_model(seed=1).save_pretrained(folder)
        assert len({*prints, hf(folder).fingerprint()}) == len(variants) + 1

    def test_auto_means_the_checkpoints_dtype_on_a_gpu_and_float32_on_a_cpu(
        self, folder, monkeypatch
    ):
        edit_json(folder / "config.json", dtype="bfloat16")
        monkeypatch.setattr(devices, "_has_accelerator", lambda: True)
        assert hf(folder).public_settings() == {"dtype": "bfloat16"}
        assert hf(folder).fingerprint() == hf(folder, dtype="bfloat16").fingerprint()
        assert hf(folder, device="cpu").public_settings()["dtype"] == "float32"
        monkeypatch.setattr(loading, "_device", lambda _: "cpu")
        with pytest.raises(FatalEngineError, match=r"cannot use this machine's GPU.*device=cpu"):
            score(hf(folder))

    def test_it_needs_neither_torch_nor_transformers(self, folder):
        code = f"""if True:
            import sys
            from pytest_edueval import hf
            from pytest_edueval.core import background
            engine = hf({str(save_adapter(folder)[1])!r}, chat_template="qwen")
            engine.share(2, 2)
            engine.check(), engine.fingerprint(), engine.public_settings(), engine.uses_gpus
            background.wait_for(engine.close())
            print(sorted({{"torch", "transformers", "peft"}} & set(sys.modules)))
        """
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"

    def test_weights_written_after_it_was_taken_are_refused(self, folder):
        engine = hf(folder)
        engine.fingerprint()
        tiny_model(seed=1).save_pretrained(folder)
        with pytest.raises(FatalEngineError, match="changed after the run began"):
            score(engine)

    def test_weights_written_during_a_run_count_from_the_next_run(self, folder, tmp_path):
        engine = hf(folder, device="cpu")
        before = engine.fingerprint(), score(engine)
        tiny_model(seed=1).save_pretrained(tmp_path / "newer")
        shutil.copyfile(tmp_path / "newer/model.safetensors", folder / "model.safetensors")
        assert (engine.fingerprint(), score(engine)) == before
        background.wait_for(engine.close())
        engine.check()
        assert engine.fingerprint() != before[0]
        assert score(engine) == textbook(tiny_model(seed=1))


class TestDevices:
    @pytest.mark.parametrize(
        ("settings", "uses_gpus"),
        [
            ({}, True),
            ({"device": "cuda:1"}, True),
            ({"device_map": {"model": 0, "lm_head": "cpu"}}, True),
            ({"device": "cpu"}, False),
            ({"device": "mps"}, False),
            ({"device_map": {"": "cpu"}}, False),
        ],
    )
    def test_uses_gpus(self, settings, uses_gpus):
        assert hf("any", **settings).uses_gpus is uses_gpus

    @pytest.mark.parametrize(
        ("gpus", "settings", "device_map"),
        [(2, {}, "auto"), (1, {}, None), (2, {"device": "cpu"}, None)],
    )
    def test_a_worker_with_several_gpus_spreads_the_model(
        self, folder, monkeypatch, gpus, settings, device_map
    ):
        maps, load = [], loading.load_model

        def spy(checkpoint, settings, workers):
            maps.append(settings.device_map)
            return load(checkpoint, settings, workers)

        monkeypatch.setattr(loading, "load_model", spy)
        engine = hf(folder, **settings)
        engine.share(1, gpus)
        assert score(engine) == textbook(tiny_model())
        assert maps == [device_map]

    def test_workers_on_a_cpu_split_its_threads(self, folder, monkeypatch):
        counts = []
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr(loading, "_ALL_THREADS", 16)
        monkeypatch.setattr(torch, "set_num_threads", counts.append)
        engine = hf(folder, device="cpu")
        engine.share(3, 0)
        background.wait_for(engine.start())
        assert counts == [5]

    @pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine without CUDA")
    def test_a_missing_device_stops_the_run(self, folder):
        with pytest.raises(FatalEngineError, match="sees no such device"):
            score(hf(folder, device="cuda"))
