"""Timed training in transformers + PEFT, with a loop of its own and logits on target tokens only."""

import argparse
from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file

from scripts.peer import training
from scripts.peer.inputs import IGNORED, Exchange, Row, read_rows
from scripts.peer.lesson import Learner, Lesson


def run_epoch(learner: Learner, batches: Any, loss_of: Callable[[Row], Any], optimizer: training.Optimizer) -> Row:
    """Train on batches that are each a list of micro-batches."""
    learner.on_train_begin()
    for batch in batches:
        losses = []
        for part in batch:
            with torch.autocast(learner.options.device, torch.bfloat16, enabled=learner.options.dtype == "bfloat16"):
                loss = loss_of(part)
            loss.backward()
            losses.append(loss.detach())
        optimizer.update()
        learner.on_log(logs={"loss": torch.stack(losses).sum().item()})
    return learner.result()


def train(options: argparse.Namespace) -> Row:
    lesson, size = Lesson(options), options.micro_batch_size

    def collate(rows: list[Exchange]) -> list[Row]:
        parts = [lesson.prompter.teach(rows[i : i + size]) for i in range(0, len(rows), size)]
        for part in parts:
            del part["attention_mask"]  # causality already hides padding on the right, and has faster kernels
        targets = sum(int((part["labels"] != IGNORED).sum()) for part in parts)
        return [{"inputs": part, "targets": targets} for part in parts]

    def loss_of(part: Row) -> torch.Tensor:
        inputs = {name: value.to(options.device, non_blocking=True) for name, value in part["inputs"].items()}
        logits, targets = training.supervised_logits(lesson.model, **inputs)
        return torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / part["targets"]

    return run_epoch(lesson, training.load_batches(options, lesson.rows, collate), loss_of, lesson.optimizer)


def train_seg(options: argparse.Namespace) -> Row:
    """Train a seg adapter. As in LISA, both encoders run on every row, so each epoch costs the same."""
    from scripts.peer import seg  # which needs pycocotools

    learner = Learner(options)
    trainer = seg.Trainer(learner.model, learner.prompter.processor, options.sam)
    trainer.head.read(load_file(options.adapter / "fovea.safetensors"))
    batches = training.load_batches(options, read_rows(options.data, "train"), lambda rows: [trainer.collate(rows)])
    return run_epoch(learner, batches, trainer.loss, trainer.optimizer(len(batches), options.lr))
