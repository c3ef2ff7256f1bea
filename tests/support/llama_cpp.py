"""A Llama checkpoint in llama.cpp's format, and llama.cpp's server for it."""

import json

from tests.support.servers import real_server


def save_gguf(checkpoint, path):
    """A Llama with a byte-level tokenizer, in float32."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((checkpoint / "config.json").read_text())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    size = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    _add_tokenizer(writer, json.loads((checkpoint / "tokenizer.json").read_text()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        weight = tensor.float().numpy()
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


def llama_server(model, *options, threads=1):
    """Serves a GGUF file within a `with` block, which gets the base URL. The log lies beside it."""
    command = ["llama-server", "--model", model, "--offline", "--threads", threads, *options]
    return real_server(command, model.with_suffix(".log"))


def _add_tokenizer(writer, tokenizer):
    from gguf import TokenType

    words, added = tokenizer["model"], tokenizer["added_tokens"]
    ids = words["vocab"] | {each["content"]: each["id"] for each in added}
    types = [TokenType.NORMAL] * len(ids)
    for each in added:
        types[each["id"]] = TokenType.CONTROL if each["special"] else TokenType.USER_DEFINED
    # SmolLM's tokenizer splits off each digit first.
    splits_digits = tokenizer["pre_tokenizer"]["type"] == "Sequence"
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm" if splits_digits else "gpt-2")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(types)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in words["merges"]])
    writer.add_add_bos_token(False)
