"""Write a SmolVLM's decoder as llama.cpp reads it, in float16."""

import argparse
import json
from pathlib import Path

import gguf

from scripts.peer.families import load
from scripts.peer.inputs import Row


def write(options: argparse.Namespace) -> Row:
    model = load(options.model, "float32", "cpu")
    config, writer = model.config.text_config, gguf.GGUFWriter(options.out, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    tokenizer = json.loads(Path(options.model, "tokenizer.json").read_text())
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    pieces = {i: piece for piece, i in tokenizer["model"]["vocab"].items()} | added
    ids = range(config.vocab_size)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([pieces[i] for i in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if i in added else gguf.TokenType.NORMAL for i in ids])
    gguf.SpecialVocab(options.model, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    weights = model.get_decoder().state_dict(prefix="model.") | {"lm_head.weight": model.lm_head.weight.detach()}
    for name, weight in weights.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and transformers halves
            weight = weight.view(-1, 2, config.head_dim // 2, config.hidden_size).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, (".weight",)), (weight.half() if weight.dim() > 1 else weight).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return {}
