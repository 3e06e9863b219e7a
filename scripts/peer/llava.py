"""LLaVA-1.5 in transformers, with the same functions as smolvlm.py."""

from typing import Any

import torch
from transformers import AutoProcessor, LlavaForConditionalGeneration

from scripts.fixtures.families import VICUNA_SYSTEM
from scripts.peer import training

DECODER, PROJECTOR = "language_model", "multi_modal_projector"
OPENING = "ASSISTANT:"


def load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    processor = AutoProcessor.from_pretrained(name)
    processor.tokenizer.padding_side = "right"
    return LlavaForConditionalGeneration.from_pretrained(name, dtype=dtype), processor


def prompt(_: Any, question: str) -> str:
    return f"{VICUNA_SYSTEM} USER: <image>\n{question} {OPENING}"


def conversation(processor: Any, question: str, answer: str) -> str:
    return f"{prompt(processor, question)} {answer}</s>"


def label_answers(processor: Any, batch: Any) -> torch.Tensor:
    """Return labels for one-question conversations: everything after `ASSISTANT:`."""
    opening = torch.tensor(processor.tokenizer.encode(OPENING, add_special_tokens=False))
    found = (batch["input_ids"].unfold(1, len(opening), 1) == opening).all(2)
    return training.label_from(batch, found.int().argmax(1) + len(opening))
