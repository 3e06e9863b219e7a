"""Timed inference in transformers. A lone adapter is merged into the base, which is PEFT's fastest way."""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

import torch
from peft import PeftModel
from PIL import Image

from scripts.peer.cofft import Options, Reasoner
from scripts.peer.cofft_model import Chat, Context, View
from scripts.peer.families import Prompter, load
from scripts.peer.inputs import Exchange, Row
from scripts.peer.training import load_batches

SHORT_ANSWER = "Answer the question using a single word or phrase."


class Clock:
    """A streamer that notes when the prompt and each token arrive."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


class Answerer:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.prompter = options, Prompter(options.model)
        self.model, self.tokenizer = (
            load(options.model, options.dtype, options.device),
            self.prompter.processor.tokenizer,
        )
        if options.adapter:
            self.model = PeftModel.from_pretrained(self.model, options.adapter).merge_and_unload()
        self.chat = Chat(self.model, self.prompter.processor, self.prompter.prompt, self.tokenizer.eos_token_id)

    @torch.inference_mode()
    def answer(self, batch: Any, clock: Clock | None = None) -> list[Row]:
        """Answer greedily, and return what Fovea's --json would."""
        settings = {"max_new_tokens": self.options.max_tokens, "pad_token_id": self.tokenizer.pad_token_id}
        output = self.model.generate(**batch.to(self.options.device), **settings, do_sample=False, streamer=clock)
        stops, results = torch.tensor(self.model.generation_config.eos_token_id).view(-1).tolist(), []
        for prompt, mask, tokens in zip(batch["input_ids"], batch["attention_mask"], output.tolist(), strict=True):
            tokens = tokens[len(prompt) :]
            tokens = tokens[: next((i + 1 for i, token in enumerate(tokens) if token in stops), None)]
            ids = {"prompt_token_ids": prompt[mask.bool()].tolist(), "token_ids": tokens}
            results.append({"answer": self.chat.decode(tokens).strip(), **ids})
        return results


def generate(options: argparse.Namespace) -> Row:
    """Answer some questions as one batch. Then score the tokens that Fovea gave to the first."""
    answerer, clock = Answerer(options), Clock()
    rows = [Exchange(options.images / r["image"], r["question"]) for r in json.loads(options.questions.read_text())]
    started = time.perf_counter()
    results = answerer.answer(answerer.prompter.ask(rows), clock)
    timings = {"seconds": time.perf_counter() - started, "decode_seconds": clock.times[-1] - clock.times[1]}
    if options.replay:
        with torch.inference_mode():
            scored = View(answerer.chat, Context(answerer.chat, answerer.prompter.ask(rows[:1]).to(options.device)))
            scored.catch_up(json.loads(options.replay.read_text()))
        results[0]["logprobs"] = scored.chain_logprobs
    return timings | {"results": results}


def evaluate(options: argparse.Namespace) -> Row:
    """Answer POPE's questions in batches that workers prepare ahead."""
    answerer, questions = Answerer(options), json.loads(options.questions.read_text())
    rows = [Exchange(options.images / row["image"], f"{row['text']}\n{SHORT_ANSWER}") for row in questions]
    started = time.perf_counter()
    results = [each for batch in load_batches(options, rows, answerer.prompter.ask) for each in answerer.answer(batch)]
    return {"seconds": time.perf_counter() - started, "results": results}


def time_fast(options: argparse.Namespace, answer: Callable[[Any, Image.Image], str]) -> Row:
    from scripts.peer import fast  # which needs pycocotools

    pipeline = fast.Pipeline(options.model, options.adapter, getattr(torch, options.dtype))
    image = Image.open(options.image).convert("RGB")
    with torch.inference_mode():
        started = time.perf_counter()
        answer(pipeline, image)
    return {"seconds": time.perf_counter() - started, "replies": pipeline.replies, "views": len(pipeline.seen)}


def system_1(options: argparse.Namespace) -> Row:
    return time_fast(options, lambda pipeline, image: pipeline.answer([image], options.question))


def system_2(options: argparse.Namespace) -> Row:
    return time_fast(options, lambda pipeline, image: pipeline.system_two(image, options.question))


def cofft(options: argparse.Namespace) -> Row:
    """Run CoFFT on given candidates, so that both sides decode the same tokens."""
    chat = Answerer(options).chat
    replay, image = json.loads(options.replay.read_text()), Image.open(options.image).convert("RGB")
    with torch.inference_mode():
        started = time.perf_counter()
        reasoner = Reasoner(chat, image, options.question, Options.from_json(replay["options"]))
        steps = reasoner.run(replay["steps"])
    return {"seconds": time.perf_counter() - started, "steps": steps, "views": len(reasoner.scene.views)}
