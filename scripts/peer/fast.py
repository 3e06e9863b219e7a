"""FAST's inference in transformers and PEFT, on adapters that Fovea trained for SmolVLM without SAM's encoder.

It follows the path on which every reply is understood. Each view goes through the image encoder once.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from transformers import SamMaskDecoderConfig
from transformers.models.sam.modeling_sam import SamMaskDecoder

from scripts.peer import seg, smolvlm

Box = tuple[float, float, float, float]
OPENING = (
    "Sorry, I can not answer the question. Some visual information about the following objects is missing or unclear:"
)


def spell(box: Box, view: Box) -> str:
    x, y, width, height = view[0], view[1], view[2] - view[0], view[3] - view[1]
    shares = (box[0] - x) / width, (box[2] - x) / width, (box[1] - y) / height, (box[3] - y) / height
    return "[" + ", ".join(f"{share:.3f}" for share in shares) + "]"


def parse(reply: str, view: Box) -> list[Box]:
    x, y, width, height = view[0], view[1], view[2] - view[0], view[3] - view[1]
    lists = [[float(share) for share in text.split(",")] for text in re.findall(r"\[([\d., ]+)\]", reply)]
    return [(x + a * width, y + c * height, x + b * width, y + d * height) for a, b, c, d in lists]


def grow(box: Box, by: Box, share: float, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the whole pixels of a box whose sides have moved out by a share of another's size."""
    dx, dy = share * (by[2] - by[0]), share * (by[3] - by[1])
    x0, y0, x1, y1 = np.floor(np.clip(np.add(box, (-dx, -dy, dx, dy)), 0, size * 2) + 0.5).astype(int).tolist()
    return x0, y0, x1, y1


class Pipeline:
    def __init__(self, model: str, adapters: Path, dtype: torch.dtype) -> None:
        base, self.processor = smolvlm.load(model, dtype)
        self.model: Any = PeftModel.from_pretrained(base, adapters / "switch", "switch")
        for role in ("proposal", "seg"):
            self.model.load_adapter(adapters / role, role)
        self.parts = base.model
        self.processor.tokenizer.add_tokens(["[SEG]"])
        self.token = self.processor.tokenizer.convert_tokens_to_ids("[SEG]")

        weights = {
            name.removeprefix(seg.PREFIX): w for name, w in load_file(adapters / "seg/fovea.safetensors").items()
        }
        decoder = SamMaskDecoder(SamMaskDecoderConfig(attn_implementation="sdpa"))
        self.head = seg.MaskHead(base.config.text_config.hidden_size, decoder)
        self.frequencies = weights.pop("shared_image_embedding.positional_embedding")
        self.no_mask = weights.pop("prompt_encoder.no_mask_embed.weight").reshape(1, -1, 1, 1)
        self.head.neck = nn.Linear(base.config.vision_config.hidden_size, decoder.hidden_size, bias=False)
        self.head.neck_norm = nn.LayerNorm(decoder.hidden_size, 1e-6)
        self.head.read(weights)
        self.seen: dict[int, torch.Tensor] = {}
        self.replies: list[str] = []

    def inputs(self, role: str, views: list[Image.Image], text: str, opening: str = "") -> dict[str, Any]:
        self.model.set_adapter(role, inference_mode=True)
        prompt = f"<|im_start|>User:<image>{text}<end_of_utterance>\nAssistant:{opening}"
        batch = self.processor(text=prompt, images=views, return_tensors="pt")
        for view, pixels in zip(views, batch["pixel_values"][0], strict=True):
            if id(view) not in self.seen:
                self.seen[id(view)] = self.parts.vision_model(pixels[None].to(self.model.dtype)).last_hidden_state
        features = self.parts.connector(torch.cat([self.seen[id(view)] for view in views]))
        ids = batch["input_ids"]
        embeddings = self.model.get_input_embeddings()(ids)
        embeddings[ids == self.model.config.image_token_id] = features.flatten(0, 1)
        return {"inputs_embeds": embeddings, "attention_mask": batch["attention_mask"]}

    def say(self, role: str, views: list[Image.Image], text: str, opening: str = "", **settings: Any) -> str:
        tokens = self.model.generate(
            **self.inputs(role, views, text, opening), max_new_tokens=128, do_sample=False, **settings
        )
        self.replies.append((opening + self.processor.decode(tokens[0], skip_special_tokens=True)).strip())
        return self.replies[-1]

    def answer(self, views: list[Image.Image], text: str) -> str:
        refusal = self.processor.tokenizer.encode(" " + OPENING, add_special_tokens=False)[:1]
        return self.say("switch", views, text, begin_suppress_tokens=refusal)

    def outline(self, crop: Image.Image, text: str) -> np.ndarray:
        """Return a mask on the crop, with the reply up to [SEG] given in one pass."""
        hidden = self.parts.text_model(**self.inputs("seg", [crop], text, " It is ")).last_hidden_state[0, -1]
        self.replies.append("It is [SEG].")
        head: Any = self.head
        features = head.neck_norm(head.neck(self.seen[id(crop)].float()))
        side = round(features.shape[1] ** 0.5)
        centres = 2 * (torch.arange(side) + 0.5) / side - 1
        angles = 2 * torch.pi * torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1) @ self.frequencies
        positions = torch.cat([angles.sin(), angles.cos()], -1).permute(2, 0, 1)[None]
        logits = head.draw(hidden, features.mT.reshape(1, -1, side, side), positions, self.no_mask)
        return (seg.resize(seg.resize(logits, 512, 512), crop.height, crop.width)[0, 0] > 0).numpy()

    def system_two(self, image: Image.Image, question: str) -> str:
        names, *clues = self.say("switch", [image], question, " " + OPENING).removeprefix(OPENING).split("\n")
        whole: Box = (0, 0, image.width, image.height)
        views, findings, crops = [image], [], []
        purpose = f"To answer the question: {question}, "
        for name in names.strip(" .").split(", "):
            clue = next((clue for clue in clues if clue.startswith(f"The {name} ")), f"the {name}").rstrip(".")
            asked = f"{purpose}where is the region of interest in the image based on {clue}?"
            region = grow(parse(self.say("proposal", [image], asked), whole)[0], whole, 0, image.size)
            crops.append(image.crop(region))
            boxes = parse(self.say("proposal", crops[-1:], f"{purpose}where is each {name} based on {clue}?"), region)
            for box in boxes:
                drawn, near = np.zeros(image.size[::-1], bool), np.zeros(image.size[::-1], bool)
                asked = f"{purpose}segment the {name} at {spell(box, region)}."
                drawn[region[1] : region[3], region[0] : region[2]] = self.outline(crops[-1], asked)
                x0, y0, x1, y1 = grow(box, region, 0.2, image.size)
                near[y0:y1, x0:x1] = drawn[y0:y1, x0:x1]
                pixels = np.asarray(image)
                if tight := Image.fromarray(near).getbbox():
                    pixels = np.where(near[..., None], pixels, pixels // 3)
                found = tight or box
                views.append(Image.fromarray(pixels).crop(grow(found, found, 0.1, image.size)))
                findings.append(f"{name} <image> at location {spell(found, whole)}")
            if not boxes:
                findings.append(f"{name} is not there")
        return self.answer(views, f"Additional visual information to focus on: {'; '.join(findings)}.\n{question}")
