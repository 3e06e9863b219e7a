"""The peer's side of scripts/bench.py. Each job prints one JSON object."""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from peft import PeftModel
from peft.tuners.lora import LoraLayer
from PIL import Image
from safetensors.torch import load_file

from scripts.peer import llava, smolvlm, training
from scripts.peer.cofft import Options, Reasoner
from scripts.peer.cofft_model import Chat, Context, View
from scripts.peer.inputs import Exchange, Row, read_exchanges, read_rows

FAMILIES = {"idefics3": smolvlm, "llava": llava}
SHORT_ANSWER = "Answer the question using a single word or phrase."


def family_of(options: argparse.Namespace) -> ModuleType:
    return FAMILIES[json.loads(Path(options.model, "config.json").read_text())["model_type"]]


def load(options: argparse.Namespace) -> tuple[Any, Any]:
    model, processor = family_of(options).load(options.model, getattr(torch, options.dtype))
    return model.to(options.device), processor


def start(options: argparse.Namespace) -> Row:
    """Write the untrained adapter that both sides start from."""
    torch.manual_seed(0)
    family = family_of(options)
    model, _ = family.load(options.model, torch.float32)
    training.add_lora(model, family, options.rank).save_pretrained(options.adapter)
    return {}


def load_to_train(options: argparse.Namespace) -> tuple[Any, Any]:
    base, processor = load(options)
    model = PeftModel.from_pretrained(base, options.adapter, is_trainable=True).train()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    for layer in lora_layers(model):
        layer.cast_input_dtype_enabled = False  # or each input goes to float32, and under autocast straight back
    return model, processor


def lora_layers(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, LoraLayer)]


def flops_per_token(model: Any) -> int:
    """Count the decoder's linear layers: two products with each frozen weight, and three with each of LoRA's."""
    return sum((6 if w.requires_grad else 4) * w.numel() for layer in lora_layers(model) for w in layer.parameters())


def load_batches(options: argparse.Namespace, rows: Any, collate: Callable[[Any], list[Row]]) -> Any:
    """Return batches in the rows' order, which workers prepare ahead. Each is a list of micro-batches."""
    return torch.utils.data.DataLoader(
        rows, options.batch_size, collate_fn=collate, num_workers=options.workers, pin_memory=options.device != "cpu"
    )


def time_epoch(options: argparse.Namespace, batches: Any, loss_of: Any, optimizer: training.Optimizer) -> list[Row]:
    """Return a record of each step, like a line of Fovea's metrics.jsonl."""
    steps, started = list[Row](), time.perf_counter()
    for number, batch in enumerate(batches, 1):
        losses = []
        for part in batch:
            with torch.autocast(options.device, torch.bfloat16, enabled=options.dtype == "bfloat16"):
                loss = loss_of(part)
            loss.backward()
            losses.append(loss.detach())
        optimizer.update()
        step = {
            "loss": torch.stack(losses).sum().item(),
            "samples": min(number * options.batch_size, len(batches.dataset)),
            "tokens": sum(part.get("tokens", 0) for part in batch),
        }
        ended = time.perf_counter()
        steps.append(step | {"seconds": ended - started})
        started = ended
    return steps


def train(options: argparse.Namespace) -> Row:
    """Train on conversations in LLaVA's JSON."""
    family, (model, processor) = family_of(options), load_to_train(options)

    def encode(rows: list[Exchange]) -> Row:
        texts = [family.conversation(processor, row.question, row.answer) for row in rows]
        images = [[Image.open(row.image)] for row in rows]
        batch = processor(text=texts, images=images, padding=True, return_tensors="pt")
        inputs = {**batch, "labels": family.label_answers(processor, batch)}
        # Causal attention already hides padding on the right, and without a mask it has faster kernels.
        return {"tokens": int(inputs.pop("attention_mask").sum()), "inputs": inputs}

    def collate(rows: list[Exchange]) -> list[Row]:
        size = options.micro_batch_size
        parts = [encode(rows[i : i + size]) for i in range(0, len(rows), size)]
        targets = sum(int((part["inputs"]["labels"] != training.IGNORED).sum()) for part in parts)
        return [part | {"targets": targets} for part in parts]

    def loss_of(part: Row) -> torch.Tensor:
        inputs = {name: value.to(options.device, non_blocking=True) for name, value in part["inputs"].items()}
        logits, targets = training.supervised_logits(model, **inputs)
        return torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / part["targets"]

    batches = load_batches(options, read_exchanges(options.data, options.images), collate)
    optimizer = training.Optimizer(training.weight_groups(model, options.lr, options.projector_lr), len(batches))
    return {"steps": time_epoch(options, batches, loss_of, optimizer), "flops_per_token": flops_per_token(model)}


def train_seg(options: argparse.Namespace) -> Row:
    """Train a seg adapter. As in LISA, both encoders run on every row, so each epoch costs the same."""
    from scripts.peer import seg  # which needs pycocotools

    trainer = seg.Trainer(*load_to_train(options), options.sam)
    trainer.head.read(load_file(options.adapter / "fovea.safetensors"))
    batches = load_batches(options, read_rows(options.data, "train"), lambda rows: [trainer.collate(rows)])
    return {"steps": time_epoch(options, batches, trainer.loss, trainer.optimizer(len(batches), options.lr))}


class Clock:
    """A streamer that notes when the prompt and each token arrive."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def chat_with(options: argparse.Namespace, model: Any, processor: Any) -> Chat:
    return Chat(model, processor, partial(family_of(options).prompt, processor), processor.tokenizer.eos_token_id)


def decode(options: argparse.Namespace) -> Row:
    """Answer greedily, with the adapter merged into the base, which is PEFT's fastest way. Then score given tokens."""
    base, processor = load(options)
    chat = chat_with(options, PeftModel.from_pretrained(base, options.adapter).merge_and_unload(), processor)
    inputs, clock = chat.inputs(chat.render(options.question), Image.open(options.image)), Clock()
    with torch.inference_mode():
        output = chat.model.generate(**inputs, max_new_tokens=options.max_tokens, do_sample=False, streamer=clock)
        scored = View(chat, Context(chat, inputs))
        scored.catch_up(json.loads(options.replay.read_text())["token_ids"])
    tokens = output[0, inputs["input_ids"].shape[1] :].tolist()
    return {"seconds": clock.times[-1] - clock.times[1], "tokens": tokens, "logprobs": scored.chain_logprobs}


def evaluate(options: argparse.Namespace) -> Row:
    """Answer POPE's questions greedily, in batches that workers prepare ahead, with the adapter merged."""
    family, (base, processor) = family_of(options), load(options)
    model = PeftModel.from_pretrained(base, options.adapter).merge_and_unload()
    processor.tokenizer.padding_side = "left"

    def collate(rows: list[Row]) -> Any:
        texts = [family.prompt(processor, f"{row['text']}\n{SHORT_ANSWER}") for row in rows]
        images = [[Image.open(options.images / row["image"])] for row in rows]
        return processor(text=texts, images=images, padding=True, return_tensors="pt")

    answers, started = list[str](), time.perf_counter()
    for batch in load_batches(options, json.loads(options.data.read_text()), collate):
        with torch.inference_mode():
            output = model.generate(**batch.to(options.device), max_new_tokens=options.max_tokens, do_sample=False)
        answers += processor.batch_decode(output[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)
    return {"seconds": time.perf_counter() - started, "answers": [answer.strip() for answer in answers]}


def time_answer(options: argparse.Namespace, answer: Callable[[Any, Image.Image], str]) -> Row:
    from scripts.peer import fast  # which needs pycocotools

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
    chat = chat_with(options, *load(options))
    replay, image = json.loads(options.replay.read_text()), Image.open(options.image).convert("RGB")
    with torch.inference_mode():
        started = time.perf_counter()
        reasoner = Reasoner(chat, image, options.question, Options.from_json(replay["options"]))
        steps = reasoner.run(replay["steps"])
    return {"seconds": time.perf_counter() - started, "steps": steps}


def main() -> None:
    jobs = {job.__name__: job for job in (start, train, train_seg, decode, evaluate, system_1, system_2, cofft)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    for name in ("--model", "--device", "--dtype", "--question", "--sam"):
        parser.add_argument(name)
    for name in ("--adapter", "--data", "--image", "--images", "--replay"):
        parser.add_argument(name, type=Path)
    for name in ("--rank", "--batch-size", "--micro-batch-size", "--max-tokens", "--workers"):
        parser.add_argument(name, type=int)
    for name in ("--lr", "--projector-lr"):
        parser.add_argument(name, type=float)
    options = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)  # which builds a plan for each new sequence length
    print(json.dumps(jobs[options.job](options)))


if __name__ == "__main__":
    main()
