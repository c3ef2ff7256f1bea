"""Servers that people really use, on loopback, with a tiny random model."""

import json
import shutil
import sys
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from pytest_edueval import FatalEngineError, Model, PromptTooLong, hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from tests.support.project import MMLU, SAMPLE
from tests.support.servers import model_options, real_server

CHAT = "--edueval-set=mmlu.protocol=chat", "--edueval-set=mmlu.max_tokens=3"
FEW = "--edueval-limit=4", "--edueval-set=mmlu.shots=1"


def save_gguf(checkpoint, path):
    """The tiny Llama in llama.cpp's format."""
    import gguf
    from safetensors.numpy import load_file

    config = json.loads((checkpoint / "config.json").read_text())
    words = json.loads((checkpoint / "tokenizer.json").read_text())["model"]
    layers, size = config["num_hidden_layers"], config["head_dim"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(layers)
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(words["vocab"], key=words["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in words["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weight in load_file(checkpoint / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:
            # It rotates neighbouring rows of a head, where transformers rotates its two halves.
            halves = weight.reshape(-1, 2, size // 2, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture(scope="module")
def llama_cpp(tiny_checkpoint, tmp_path_factory):
    if not (program := shutil.which("llama-server")) or not find_spec("gguf"):
        pytest.skip("needs llama.cpp's llama-server on the PATH, and gguf")
    folder = tmp_path_factory.mktemp("llama")
    command = [program, "--model", save_gguf(tiny_checkpoint, folder / "tiny.gguf"), "--offline"]
    command += ["--threads", 1, "--parallel", 1, "--ctx-size", 2048, "--chat-template", "chatml"]
    with real_server([*command, "--api-key", "EMPTY"], folder / "server.log") as url:
        yield url


def test_llama_cpp_scores_mmlu_as_hf_does(project, llama_cpp, tiny_checkpoint):
    # A random model writes bytes that are not UTF-8, for which llama.cpp answers 500.
    steered = {"logit_bias": {"a": 100}}
    served = model_options("openai:tiny", base_url=llama_cpp, top_logprobs=263, extra_body=steered)
    ran = project.run(MMLU, SAMPLE, *FEW, *served)
    assert ran.status == 0, ran.text
    expected = project.run(MMLU, SAMPLE, *FEW, f"--edueval-model=hf:{tiny_checkpoint}")
    assert ran.outcomes == expected.outcomes
    for id_, line in expected.items.items():
        assert ran.items[id_]["logprobs"] == pytest.approx(line["logprobs"], abs=0.02)
        assert ran.items[id_]["prompt_tokens"] == line["prompt_tokens"]


def test_llama_cpp_scores_even_when_its_likeliest_token_is_part_of_a_character(
    llama_cpp, connect, tiny_checkpoint
):
    served, local = connect(base_url=llama_cpp, top_logprobs=263), hf(tiny_checkpoint)
    assert served.ask("d x", max_tokens=1).text == "\ufffd"
    ours, theirs = (engine.choose("d x", [" A", " B"]).logprobs for engine in (served, local))
    assert ours == pytest.approx(theirs, abs=0.02)


def test_llama_cpp_refusals_are_understood(llama_cpp, connect, monkeypatch):
    with pytest.raises(PromptTooLong):
        connect(base_url=llama_cpp).ask("x" * 3000)
    with pytest.raises(FatalEngineError, match="does not echo"):
        background.wait_for(Model(connect(base_url=llama_cpp)).score_text("x", " y"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-this-one")
    with pytest.raises(FatalEngineError, match="Check the key in OPENAI_API_KEY"):
        connect(base_url=llama_cpp).ask("x")


class TestOpenAiOnLlamaCpp(EngineConformance):
    tolerance = 0.01

    @pytest.fixture
    def engine(self, llama_cpp, connect):
        letters = {"grammar": "root ::= [a-z]{20}"}
        engine = connect(base_url=llama_cpp, top_logprobs=263, extra_body=letters)
        # Only a request can show that a server does not echo.
        engine.supports = lambda capability: capability != "score_text"
        return engine


@pytest.mark.skipif(not find_spec("uvicorn"), reason="needs fastapi and uvicorn")
@pytest.mark.skipif(version("transformers").startswith("5.0."), reason="it cannot name a model")
def test_transformers_serve_chats_as_hf_does_and_cannot_score(project, tiny_checkpoint):
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", tiny_checkpoint]
    command += ["--device", "cpu", "--dtype", "float32"]
    with real_server(command, project.path / "server.log") as url:
        served = model_options(f"openai:{tiny_checkpoint}", base_url=url, concurrency=2)
        chatted = project.run(MMLU, SAMPLE, *FEW, *CHAT, *served)
        scored = project.run(MMLU, SAMPLE, *FEW, *served)
    assert chatted.status == 0, chatted.text
    expected = project.run(MMLU, SAMPLE, *FEW, *CHAT, f"--edueval-model=hf:{tiny_checkpoint}")
    for field in ("output", "outcome", "prompt_tokens", "output_tokens"):
        assert [line[field] for line in chatted.lines] == [line[field] for line in expected.lines]
    assert scored.status == 1
    assert "ignores the request for log-probabilities" in scored.text
