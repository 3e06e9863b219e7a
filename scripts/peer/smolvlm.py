"""SmolVLM in transformers and PEFT, set up as a careful user would: the peer that Fovea is measured against."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoProcessor, Idefics3ForConditionalGeneration, get_scheduler

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
IGNORED = -100

Row = dict[str, Any]


def read_rows(dataset: Path, split: str) -> list[Row]:
    return [row for file in sorted((dataset / split).glob("*.parquet")) for row in pq.read_table(file).to_pylist()]


def load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """Return the model and its processor, which shows each image as one tile."""
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
    processor.tokenizer.padding_side = "right"
    return Idefics3ForConditionalGeneration.from_pretrained(name, dtype=dtype), processor


def add_lora(model: Any, rank: int) -> Any:
    """Train LoRA on every decoder linear but the head, and the whole connector."""
    targets = r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, modules_to_save=["connector"])
    return get_peft_model(model, config)


def render(processor: Any, messages: list[Row]) -> str:
    """Return a conversation's text, ending at the last answer's end-of-turn token."""
    return str(processor.apply_chat_template(messages)).removesuffix("\n")


def ask(processor: Any, image: Any, question: str) -> Any:
    """Return the model's inputs for one question."""
    messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    return processor(text=text, images=[image], return_tensors="pt")


def label_answers(processor: Any, batch: Any) -> torch.Tensor:
    """Return labels for one-question conversations: everything after the question's turn and `Assistant:`."""
    tokenizer, ids = processor.tokenizer, batch["input_ids"]
    opening = len(tokenizer.encode("\nAssistant:", add_special_tokens=False))
    question_ends = (ids == tokenizer.eos_token_id).int().argmax(1, keepdim=True)
    supervised = (torch.arange(ids.shape[1]) > question_ends + opening) & batch["attention_mask"].bool()
    return ids.masked_fill(~supervised, IGNORED)


def supervised_states(model: Any, labels: torch.Tensor, **inputs: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the hidden states of the supervised positions, and their targets."""
    hidden = model.get_base_model().model(**inputs, use_cache=False).last_hidden_state
    supervised = labels[:, 1:] != IGNORED
    return hidden[:, :-1][supervised], labels[:, 1:][supervised]


def supervised_logits(model: Any, labels: torch.Tensor, **inputs: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Return logits and targets, with the head run on supervised positions only."""
    hidden, targets = supervised_states(model, labels, **inputs)
    return model.get_output_embeddings()(hidden).float(), targets


def weight_groups(model: Any, rate: float, projector_rate: float) -> list[Row]:
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    return [
        {"params": [weight for name, weight in trained.items() if "lora_" in name], "lr": rate},
        {"params": [weight for name, weight in trained.items() if "lora_" not in name], "lr": projector_rate},
    ]


class Optimizer:
    """Fused AdamW with clipping at 1 and 3% warm-up."""

    def __init__(self, groups: list[Row], steps: int, decay: str = "cosine") -> None:
        self.weights = [weight for group in groups for weight in group["params"]]
        self.adamw = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        self.schedule = get_scheduler(decay, self.adamw, -(-steps * 3 // 100), steps)

    def step(self, loss: torch.Tensor) -> float:
        """Update the weights, and return the gradient's norm."""
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.adamw.step()
        self.schedule.step()
        self.adamw.zero_grad()
        return norm.item()
