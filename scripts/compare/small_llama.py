"""Write a random Llama that is small enough to learn from nothing on two cores, with a tokenizer for some datasets.

python -m scripts.compare.small_llama OUT DATASET...
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH, MLP_WIDTH, LAYERS, HEADS = 128, 256, 4, 4
TEMPLATE = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions. USER: ASSISTANT:"
)


def train_tokenizer(datasets: list[Path]) -> Tokenizer:
    """Return a byte-level BPE in which the datasets' words are single tokens, and so is each digit."""
    texts = [TEMPLATE] * 5 + [
        " " + "".join(part["text"] or "" for part in message["content"])
        for dataset in datasets
        for row in pq.read_table(dataset / "train").to_pylist()
        for message in row["messages"]
    ]
    tokenizer = Tokenizer(models.BPE())
    steps = [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence(steps), decoders.ByteLevel()
    special, alphabet = ["<s>", "</s>", "<image>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=1000, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def draw_weights(vocabulary: int) -> dict[str, np.ndarray]:
    """Return weights with a head that is wide enough for confident answers, since LoRA leaves it frozen."""
    random, gain = np.random.default_rng(0), np.ones(WIDTH, "f")

    def linear(outputs: int, inputs: int) -> np.ndarray:
        return random.uniform(-1, 1, (outputs, inputs)).astype("f") / np.float32(inputs**0.5)

    weights = {
        "model.embed_tokens": random.normal(0, 1, (vocabulary, WIDTH)).astype("f"),
        "lm_head": random.normal(0, 0.12, (vocabulary, WIDTH)).astype("f"),
        "model.norm": gain,
    }
    for number in range(LAYERS):
        layer = {"input_layernorm": gain, "post_attention_layernorm": gain}
        layer |= {f"mlp.{name}_proj": linear(MLP_WIDTH, WIDTH) for name in ("gate", "up")}
        layer["mlp.down_proj"] = linear(WIDTH, MLP_WIDTH)
        layer |= {f"self_attn.{name}_proj": linear(WIDTH, WIDTH) for name in "qkvo"}
        weights |= {f"model.layers.{number}.{name}": weight for name, weight in layer.items()}
    return {f"{name}.weight": weight for name, weight in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("datasets", type=Path, nargs="+")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    tokenizer = train_tokenizer(options.datasets)
    tokenizer.save(str(options.out / "tokenizer.json"))
    config = {
        "model_type": "llama",
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": WIDTH,
        "intermediate_size": MLP_WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "max_position_embeddings": 4096,
    }
    (options.out / "config.json").write_text(json.dumps(config))
    (options.out / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
    save_file(draw_weights(tokenizer.get_vocab_size()), options.out / "model.safetensors")


if __name__ == "__main__":
    main()
