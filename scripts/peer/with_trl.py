"""Timed training in TRL's SFTTrainer, whose fused head computes no whole logits."""

import argparse

from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from scripts.peer.inputs import Row
from scripts.peer.lesson import Lesson


def train(options: argparse.Namespace) -> Row:
    lesson = Lesson(options)
    rows = Dataset.from_list([{"index": i, "image": str(row.image)} for i, row in enumerate(lesson.rows)])

    def trainer(**packing: bool | int | None) -> SFTTrainer:
        return SFTTrainer(
            lesson.model,
            SFTConfig(**lesson.trainer_settings(), **packing, train_sampling_strategy="sequential"),
            data_collator=lambda batch: lesson.prompter.teach([lesson.rows[row["index"]] for row in batch]),
            train_dataset=rows,
            processing_class=lesson.prompter.processor,
            optimizers=(lesson.optimizer.adamw, lesson.optimizer.schedule),
        )

    try:
        chosen, notes = trainer(packing=True), []
    except ValueError as refusal:
        chosen, notes = trainer(max_length=None), [f"TRL refuses to pack: `{refusal}`"]
    return lesson.run(chosen) | {"notes": notes}
