"""Timed training in ms-swift's trainer, which keeps the logits of target tokens only.

Its own templates spell other prompts than Fovea's, and that of Idefics3 has another model's image token built in.
So it gets a template that gives the same tokens as the other trainers'.
"""

import argparse
from typing import Any

from swift import SftArguments
from swift.model import get_model_info_meta
from swift.template import Template, TemplateMeta
from swift.trainers import Seq2SeqTrainer, Seq2SeqTrainingArguments

from scripts.peer.inputs import Exchange, Row
from scripts.peer.lesson import Lesson

MODEL_TYPES = {
    "idefics3": "idefics3",
    "llava": "llava1_5_hf",
    "llava_next": "llava1_6_mistral_hf",
    "qwen2_5_vl": "qwen2_5_vl",
    "internvl": "internvl",
}


def train(options: argparse.Namespace) -> Row:
    lesson = Lesson(options)
    model, processor = lesson.model, lesson.prompter.processor
    model_type = MODEL_TYPES[model.config.model_type]
    try:
        SftArguments(
            model=options.model, model_type=model_type, dataset=[str(options.data)], packing=True, attn_impl="sdpa"
        )
        raise RuntimeError("ms-swift now packs without flash attention, and should be timed that way")
    except ValueError as refusal:
        notes = [f"ms-swift refuses to pack: `{refusal}`"]

    class SameTokens(Template):
        def data_collator(self, batch: list[Exchange], **_: Any) -> Row:
            return lesson.prompter.teach(batch)

    info, meta = get_model_info_meta(options.model, model_type=model_type, torch_dtype=model.dtype)
    for holder in (model.get_base_model(), processor):
        holder.model_info, holder.model_meta = info, meta
    template = SameTokens(processor, TemplateMeta("same_tokens", prefix=[], prompt=["{{QUERY}}"], chat_sep=[]))
    template.set_mode("train")
    settings = Seq2SeqTrainingArguments(
        **lesson.trainer_settings(), train_dataloader_shuffle=False, use_logits_to_keep=True, check_model=False
    )
    optimizers = (lesson.optimizer.adamw, lesson.optimizer.schedule)
    return lesson.run(Seq2SeqTrainer(model, settings, template, lesson.rows, optimizers=optimizers)) | {"notes": notes}
