"""Every family in transformers, with Fovea's prompts. SmolVLM sees one tile, and the others see images in detail."""

from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from PIL import Image

from scripts.fixtures.families import VICUNA_SYSTEM, chat_ml, without_video
from scripts.peer.inputs import IGNORED, Exchange, Row


@dataclass
class Family:
    processor: str  # the name of its class
    template: str  # of a question about an image, up to the answer
    reply: str = " {}</s>"
    decoder: str = "language_model"
    projector: str = "multi_modal_projector"
    settings: Row = field(default_factory=dict)  # of the processor


CLIP = {"patch_size": 14, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
QWEN_SYSTEM = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
FAMILIES = {
    "idefics3": Family(
        "Idefics3Processor",
        "<|im_start|>User:<image>{}<end_of_utterance>\nAssistant:",
        " {}<end_of_utterance>",
        decoder="text_model",
        projector="connector",
        settings={"do_image_splitting": False},
    ),
    "llava": Family("LlavaProcessor", VICUNA_SYSTEM + " USER: <image>\n{} ASSISTANT:", settings=CLIP),
    "llava_next": Family("LlavaNextProcessor", "[INST] <image>\n{} [/INST]", settings=CLIP),
    "qwen2_5_vl": Family(
        "Qwen2_5_VLProcessor",
        QWEN_SYSTEM + chat_ml(["<|vision_start|><|image_pad|><|vision_end|>{}"]),
        "{}<|im_end|>",
        projector="visual.merger",
    ),
    "internvl": Family("InternVLProcessor", chat_ml(["<IMG_CONTEXT>\n{}"]), "{}<|im_end|>"),
}


class Prompter:
    """Turns questions and answers into a model's inputs."""

    def __init__(self, model: str) -> None:
        self.family = FAMILIES[transformers.AutoConfig.from_pretrained(model).model_type]
        kind = getattr(transformers, self.family.processor)
        if "video_processor" in kind.get_attributes():
            images = transformers.AutoImageProcessor.from_pretrained(model)
            tokenizer = transformers.AutoTokenizer.from_pretrained(model)
            self.processor = without_video(kind, image_processor=images, tokenizer=tokenizer)
        else:
            self.processor = kind.from_pretrained(model, **self.family.settings)

    def prompt(self, question: str) -> str:
        return self.family.template.format(question)

    def encode(self, texts: list[str], rows: list[Exchange], padding_side: str) -> Any:
        images = [[Image.open(row.image)] for row in rows]
        return self.processor(text=texts, images=images, padding=True, padding_side=padding_side, return_tensors="pt")

    def ask(self, rows: list[Exchange]) -> Any:
        return self.encode([self.prompt(row.question) for row in rows], rows, "left")

    def conversation(self, row: Exchange) -> str:
        return self.prompt(row.question) + self.family.reply.format(row.answer)

    def count_targets(self, row: Exchange) -> int:
        asked, answered = self.processor.tokenizer([self.prompt(row.question), self.conversation(row)])["input_ids"]
        return len(answered) - len(asked)

    def teach(self, rows: list[Exchange]) -> Row:
        """Return a batch whose labels are the answers' tokens."""
        batch = self.encode([self.conversation(row) for row in rows], rows, "right")
        targets = torch.tensor([self.count_targets(row) for row in rows])
        return {**batch, "labels": label_from(batch, batch["attention_mask"].sum(1) - targets)}


def label_from(batch: Any, starts: torch.Tensor) -> torch.Tensor:
    """Return labels that supervise each row from its start to its padding."""
    ids = batch["input_ids"]
    supervised = (torch.arange(ids.shape[1]) >= starts[:, None]) & batch["attention_mask"].bool()
    return ids.masked_fill(~supervised, IGNORED)


def load(model: str, dtype: str, device: str) -> Any:
    return transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=getattr(torch, dtype)).to(device)
