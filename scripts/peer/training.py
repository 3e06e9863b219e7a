"""LoRA training in PEFT, set up as a careful user would, for any family."""

import argparse
from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import get_scheduler

from scripts.peer.families import FAMILIES
from scripts.peer.inputs import IGNORED, Row


def add_lora(model: Any, rank: int) -> Any:
    """Train LoRA on every decoder linear but the head, and the whole projector."""
    family = FAMILIES[model.config.model_type]
    targets = rf".*{family.decoder}.*\.(q|k|v|o|gate|up|down)_proj"
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, modules_to_save=[family.projector])
    return get_peft_model(model, config)


def load_batches(options: argparse.Namespace, rows: Any, collate: Callable[[Any], Any]) -> Any:
    """Return batches in the rows' order, which workers prepare ahead."""
    return torch.utils.data.DataLoader(
        rows, options.batch_size, collate_fn=collate, num_workers=options.workers, pin_memory=options.device != "cpu"
    )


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
    """Fused AdamW with clipping at 1 and a warm-up."""

    def __init__(self, groups: list[Row], steps: int, decay: str = "cosine", warmup_percent: int = 3) -> None:
        self.weights = [weight for group in groups for weight in group["params"]]
        self.adamw = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        self.schedule = get_scheduler(decay, self.adamw, -(-steps * warmup_percent // 100), steps)

    def step(self, loss: torch.Tensor) -> float:
        loss.backward()
        return self.update()

    def update(self) -> float:
        """Update the weights, and return the gradient's norm."""
        norm = torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.adamw.step()
        self.schedule.step()
        self.adamw.zero_grad()
        return norm.item()
