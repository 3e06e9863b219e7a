"""Write a LLaVA-1.5 with random weights in bfloat16, and an untrained adapter for it.

Speed, memory and agreement with transformers need no trained weights. The tokenizer is the tiny checkpoint's.
"""

import argparse
import json
import shutil
from pathlib import Path

import torch
from transformers import LlavaConfig, LlavaForConditionalGeneration

from scripts.peer import llava, training

TINY = Path("testdata/models/llava")
PATCH = 14
# The image's side, and then the width, MLP width, layers and heads of the tower and of the decoder.
SHAPES = {
    "7b": (336, (1024, 4096, 24, 16), (4096, 11008, 32, 32)),
    "small": (112, (64, 256, 3, 2), (128, 344, 4, 2)),
}
SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")


def configure(shape: str) -> LlavaConfig:
    side, tower, decoder = SHAPES[shape]
    vision = {"model_type": "clip_vision_model", "image_size": side, "patch_size": PATCH}
    text = {"model_type": "llama", "vocab_size": 32064, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5}
    return LlavaConfig(
        vision_config=vision | dict(zip(SIZES, tower, strict=True)),
        text_config=text | dict(zip(SIZES, decoder, strict=True)),
        image_token_index=json.loads((TINY / "config.json").read_text())["image_token_index"],
        image_seq_length=(side // PATCH) ** 2,
    )


def write_processor(folder: Path, side: int) -> None:
    for file in TINY.glob("tokenizer*"):
        shutil.copy(file, folder)
    images = json.loads((TINY / "preprocessor_config.json").read_text())
    images |= {"size": {"shortest_edge": side}, "crop_size": {"height": side, "width": side}}
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    tokens = {"patch_size": PATCH, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    (folder / "processor_config.json").write_text(json.dumps(tokens | {"processor_class": "LlavaProcessor"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("device")
    parser.add_argument("rank", type=int)
    parser.add_argument("model", type=Path)
    parser.add_argument("adapter", type=Path)
    options = parser.parse_args()

    torch.manual_seed(0)
    config = configure(options.shape)
    torch.set_default_dtype(torch.bfloat16)
    with torch.device(options.device):
        model = LlavaForConditionalGeneration(config)
    torch.set_default_dtype(torch.float32)
    model.save_pretrained(options.model, max_shard_size="5GB")
    write_processor(options.model, config.vision_config.image_size)
    training.add_lora(model, llava, options.rank).save_pretrained(options.adapter)


if __name__ == "__main__":
    main()
