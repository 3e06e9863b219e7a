"""What every timed trainer is given: the same model, first weights, rows, tokens and optimizer."""

import argparse
import math
import time
from typing import Any

import torch
from peft import PeftModel
from peft.tuners.lora import LoraLayer
from transformers import TrainerCallback

from scripts.peer import training
from scripts.peer.families import Prompter, load
from scripts.peer.inputs import Row, read_exchanges


def start(options: argparse.Namespace) -> Row:
    """Write the untrained adapter that all sides start from."""
    torch.manual_seed(0)
    training.add_lora(load(options.model, "float32", "cpu"), options.rank).save_pretrained(options.out)
    return {}


class Learner(TrainerCallback):
    """A model with its adapter, and a record of each step, like a line of Fovea's metrics.jsonl."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.prompter = options, Prompter(options.model)
        base = load(options.model, options.dtype, options.device)
        self.model: Any = PeftModel.from_pretrained(base, options.adapter, is_trainable=True).train()
        for weight in self.model.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()
        for layer in self.model.modules():
            if isinstance(layer, LoraLayer):
                layer.cast_input_dtype_enabled = (
                    False  # or each input goes to float32, and under autocast straight back
                )
        self.steps: list[Row] = []
        self.inputs: list[torch.Tensor] = []
        base.get_input_embeddings().register_forward_pre_hook(lambda _, given: self.inputs.append(given[0]))

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()

    def on_log(self, *_: Any, logs: Row, **__: Any) -> None:
        if "loss" in logs:
            ended = time.perf_counter()
            self.steps.append({"loss": float(logs["loss"]), "seconds": ended - self.started})
            self.started = ended

    def result(self) -> Row:
        ids = torch.cat([each.flatten() for each in self.inputs])
        return {
            "steps": self.steps,
            "tokens": int((ids != self.prompter.processor.tokenizer.pad_token_id).sum()),
            "image_tokens": int((ids == self.model.config.image_token_id).sum()),
        }


class Lesson(Learner):
    """An epoch on conversations in LLaVA's JSON."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.rows = read_exchanges(options.data, options.images)
        groups = training.weight_groups(self.model, options.lr, options.projector_lr)
        self.optimizer = training.Optimizer(groups, math.ceil(len(self.rows) / options.batch_size), warmup_percent=0)

    def trainer_settings(self) -> Row:
        """Return the fastest arguments of a trainer that builds on transformers'."""
        options = self.options
        return {
            "output_dir": str(options.out),
            "num_train_epochs": 1,
            "per_device_train_batch_size": options.micro_batch_size,
            "gradient_accumulation_steps": options.batch_size // options.micro_batch_size,
            "gradient_checkpointing": False,
            "bf16": options.dtype == "bfloat16",
            "use_cpu": options.device == "cpu",
            "dataloader_num_workers": options.workers,
            "dataloader_pin_memory": options.device != "cpu",
            "remove_unused_columns": False,
            "logging_steps": 1,
            "save_strategy": "no",
            "report_to": [],
        }

    def run(self, trainer: Any) -> Row:
        trainer.add_callback(self)
        trainer.train()
        return self.result()

    def result(self) -> Row:
        return super().result() | {"targets": sum(map(self.prompter.count_targets, self.rows))}
