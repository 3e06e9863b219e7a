"""The peer's side of scripts/bench.py. Each job prints one JSON object."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file

from scripts.peer import fast, seg, smolvlm
from scripts.peer.cofft import Options, Reasoner
from scripts.peer.cofft_model import Chat
from scripts.peer.smolvlm import Row


def start(options: argparse.Namespace) -> dict[str, Any]:
    """Write the untrained adapter that both sides start from."""
    torch.manual_seed(0)
    model, _ = smolvlm.load(options.model, torch.float32)
    smolvlm.add_lora(model, options.rank).save_pretrained(options.adapter)
    return {}


def load_to_train(options: argparse.Namespace) -> tuple[Any, Any]:
    base, processor = smolvlm.load(options.model, getattr(torch, options.dtype))
    model = PeftModel.from_pretrained(base, options.adapter, is_trainable=True).train()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return model, processor


def load_batches(options: argparse.Namespace, collate: Callable[[list[Row]], Any]) -> Any:
    rows: Any = smolvlm.read_rows(options.data, "train")
    return torch.utils.data.DataLoader(rows, options.batch_size, collate_fn=collate, num_workers=options.workers)


def time_epoch(options: argparse.Namespace, batches: Any, loss_of: Any, optimizer: smolvlm.Optimizer) -> Row:
    losses, started = [], time.perf_counter()
    for batch in batches:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.dtype == "bfloat16"):
            loss = loss_of(batch)
        optimizer.step(loss)
        losses.append(loss.item())
    return {"seconds": time.perf_counter() - started, "losses": losses}


def train(options: argparse.Namespace) -> dict[str, Any]:
    """Train on a dataset's rows in their order, with a worker that prepares batches ahead."""
    model, processor = load_to_train(options)

    def collate(rows: list[Row]) -> dict[str, torch.Tensor]:
        images = [[Image.open(row["images"][0]["path"])] for row in rows]
        texts = [smolvlm.render(processor, row["messages"]) for row in rows]
        batch = processor(text=texts, images=images, padding=True, return_tensors="pt")
        return {**batch, "labels": smolvlm.label_answers(processor, batch)}

    def loss_of(batch: Row) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(*smolvlm.supervised_logits(model, **batch))

    batches, groups = load_batches(options, collate), smolvlm.weight_groups(model, options.lr, options.projector_lr)
    return time_epoch(options, batches, loss_of, smolvlm.Optimizer(groups, len(batches)))


def train_seg(options: argparse.Namespace) -> Row:
    """Train a seg adapter. As in LISA, both encoders run on every row, so each epoch costs the same."""
    trainer = seg.Trainer(*load_to_train(options), options.sam)
    trainer.head.read(load_file(options.adapter / "fovea.safetensors"))
    batches = load_batches(options, trainer.collate)
    return time_epoch(options, batches, trainer.loss, trainer.optimizer(len(batches), options.lr))


class Clock:
    """A streamer that notes when the prompt and each token arrive."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def decode(options: argparse.Namespace) -> dict[str, Any]:
    """Answer greedily, with the adapter merged into the base, which is PEFT's fastest way."""
    base, processor = smolvlm.load(options.model, getattr(torch, options.dtype))
    model = PeftModel.from_pretrained(base, options.adapter).merge_and_unload()
    inputs = smolvlm.ask(processor, Image.open(options.image), options.question)
    clock = Clock()
    with torch.inference_mode():
        output = model.generate(**inputs, max_new_tokens=options.max_tokens, do_sample=False, streamer=clock)
    return {"seconds": clock.times[-1] - clock.times[1], "tokens": output[0, inputs["input_ids"].shape[1] :].tolist()}


def time_answer(options: argparse.Namespace, answer: Callable[[fast.Pipeline, Image.Image], str]) -> Row:
    pipeline = fast.Pipeline(options.model, options.adapter, getattr(torch, options.dtype))
    image = Image.open(options.image).convert("RGB")
    with torch.inference_mode():
        started = time.perf_counter()
        answer(pipeline, image)
    return {"seconds": time.perf_counter() - started, "replies": pipeline.replies}


def system_1(options: argparse.Namespace) -> Row:
    return time_answer(options, lambda pipeline, image: pipeline.answer([image], options.question))


def system_2(options: argparse.Namespace) -> Row:
    return time_answer(options, lambda pipeline, image: pipeline.system_two(image, options.question))


def cofft(options: argparse.Namespace) -> Row:
    """Run CoFFT on given candidates, so that both sides decode the same tokens."""
    model, processor = smolvlm.load(options.model, getattr(torch, options.dtype))
    replay, image = json.loads(options.replay.read_text()), Image.open(options.image).convert("RGB")

    def render(text: str) -> str:
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
        return str(processor.apply_chat_template(messages, add_generation_prompt=True))

    chat = Chat(model, processor, render, processor.tokenizer.eos_token_id)
    with torch.inference_mode():
        started = time.perf_counter()
        reasoner = Reasoner(chat, image, options.question, Options.from_json(replay["options"]))
        steps = reasoner.run(replay["steps"])
    return {"seconds": time.perf_counter() - started, "steps": steps}


def main() -> None:
    jobs = {job.__name__: job for job in (start, train, train_seg, decode, system_1, system_2, cofft)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    for name in ("--model", "--dtype", "--question", "--sam"):
        parser.add_argument(name)
    for name in ("--adapter", "--data", "--image", "--replay"):
        parser.add_argument(name, type=Path)
    for name in ("--rank", "--batch-size", "--max-tokens", "--workers"):
        parser.add_argument(name, type=int)
    for name in ("--lr", "--projector-lr"):
        parser.add_argument(name, type=float)
    options = parser.parse_args()
    print(json.dumps(jobs[options.job](options)))


if __name__ == "__main__":
    main()
