"""SmolVLM in transformers: the usual model of the peer that Fovea is measured against."""

from typing import Any

import torch
from transformers import AutoProcessor, Idefics3ForConditionalGeneration

from scripts.peer.families import FAMILIES, label_from
from scripts.peer.inputs import Row


def load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """Return the model and its processor, which shows each image as one tile."""
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
    processor.tokenizer.padding_side = "right"
    return Idefics3ForConditionalGeneration.from_pretrained(name, dtype=dtype), processor


def render(processor: Any, messages: list[Row]) -> str:
    """Return a conversation's text, ending at the last answer's end-of-turn token."""
    return str(processor.apply_chat_template(messages)).removesuffix("\n")


def ask(processor: Any, image: Any, question: str) -> Any:
    """Return the model's inputs for one question."""
    return processor(text=FAMILIES["idefics3"].template.format(question), images=[image], return_tensors="pt")


def label_answers(processor: Any, batch: Any) -> torch.Tensor:
    """Return labels for one-question conversations: everything after the question's turn and `Assistant:`."""
    tokenizer, ids = processor.tokenizer, batch["input_ids"]
    opening = len(tokenizer.encode("\nAssistant:", add_special_tokens=False))
    question_ends = (ids == tokenizer.eos_token_id).int().argmax(1)
    return label_from(batch, question_ends + 1 + opening)
