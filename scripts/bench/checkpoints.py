"""Write a checkpoint with random bfloat16 weights, in the proportions of a family's 7B or 8B model.

Speed, memory and agreement with transformers need no trained weights. Shrinking divides the widths and the depths of
the tower and the decoder alike, and the vocabulary by as much as keeps the head's share. Image tokens, the width of a
head and the queries for each key stay as they are. The tokenizer is the tiny checkpoint's.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from scripts.fixtures.families import MODELS
from scripts.peer import training
from scripts.peer.inputs import Row


class Stack(NamedTuple):
    layers: int
    heads: int
    head_width: int
    mlp_width: int

    def sizes(self, shrink: int) -> Row:
        heads = max(1, round(self.heads / shrink))
        return {
            "num_hidden_layers": max(2, self.layers // shrink),
            "num_attention_heads": heads,
            "hidden_size": heads * self.head_width,
            "intermediate_size": self.mlp_width // shrink,
        }


class Shape(NamedTuple):
    tiny: str  # the checkpoint whose tokenizer and other settings it takes
    tower: Stack
    decoder: Stack
    key_heads: int
    vocabulary: int


VIT_LARGE = Stack(24, 16, 64, 4096)
SHAPES = {
    "llava": Shape("llava", VIT_LARGE, Stack(32, 32, 128, 11008), 32, 32064),
    "llava-next": Shape("llava-next-mistral", VIT_LARGE, Stack(32, 32, 128, 14336), 8, 32064),
    "qwen": Shape("qwen", Stack(32, 16, 80, 3420), Stack(28, 28, 128, 18944), 4, 152064),
    "internvl": Shape("internvl", VIT_LARGE, Stack(32, 32, 128, 14336), 8, 92553),
}
PATCH, CLIP_SIDE, INTERNVL_SIDE = 14, 336, 448


def configure(family: str, shrink: int) -> tuple[Row, Row]:
    """Return the model's config and its image processor's."""
    shape = SHAPES[family]
    config, images = (
        json.loads((MODELS / shape.tiny / name).read_text()) for name in ("config.json", "preprocessor_config.json")
    )
    text, vision = config["text_config"], config["vision_config"]
    text |= shape.decoder.sizes(shrink) | {
        "num_key_value_heads": max(1, shape.key_heads // shrink),
        "vocab_size": max(text["vocab_size"], shape.vocabulary // shrink**2),
        "max_position_embeddings": 32768,
    }
    vision |= shape.tower.sizes(shrink) | {"patch_size": PATCH}
    if family == "qwen":
        del text["layer_types"]
        text["rope_parameters"] |= {"rope_theta": 1e6, "mrope_section": [16, 24, 24]}
        vision |= {"depth": vision.pop("num_hidden_layers"), "num_heads": vision.pop("num_attention_heads")}
        vision |= {"out_hidden_size": text["hidden_size"], "window_size": 8 * PATCH}
        vision["fullatt_block_indexes"] = list(range(7, vision["depth"], 8))
        images |= {"patch_size": PATCH, "size": {"shortest_edge": 56 * 56, "longest_edge": 3584 * 3584}}
        return config, images

    text["head_dim"] = shape.decoder.head_width
    if family == "internvl":
        vision["image_size"], config["image_seq_length"] = INTERNVL_SIDE, 256
        images |= {"size": {"height": INTERNVL_SIDE, "width": INTERNVL_SIDE}, "max_patches": 12}
        return config, images

    vision["image_size"] = CLIP_SIDE
    images |= {"size": {"shortest_edge": CLIP_SIDE}, "crop_size": {"height": CLIP_SIDE, "width": CLIP_SIDE}}
    if family == "llava-next":
        grids = [[rows * CLIP_SIDE, columns * CLIP_SIDE] for rows, columns in ((1, 2), (2, 1), (2, 2), (3, 1), (1, 3))]
        config["image_grid_pinpoints"] = images["image_grid_pinpoints"] = grids
    return config, images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=SHAPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--adapter", type=Path, help="a folder for an untrained adapter")
    parser.add_argument("--rank", type=int, default=16)
    options = parser.parse_args()

    torch.manual_seed(0)
    config, images = configure(options.family, options.shrink)
    with torch.device(options.device):
        model = AutoModelForImageTextToText.from_config(AutoConfig.for_model(**config), dtype=torch.bfloat16)
    model.save_pretrained(options.out, max_shard_size="5GB")
    tiny = MODELS / SHAPES[options.family].tiny
    for file in (*tiny.glob("tokenizer*"), tiny / "generation_config.json"):
        shutil.copy(file, options.out)
    (options.out / "preprocessor_config.json").write_text(json.dumps(images))
    if options.adapter:
        training.add_lora(model, options.rank).save_pretrained(options.adapter)


if __name__ == "__main__":
    main()
