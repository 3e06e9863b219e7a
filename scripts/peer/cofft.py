"""CoFFT's Algorithms 1 and 2 on transformers, written from the paper and not from Fovea's version."""

import math
import re
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from scripts.peer.cofft_model import Chat, Grid, Scene, View

Row = dict[str, Any]

TEMPERATURES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
TIE = 1e-9
STEP_NUMBER = re.compile(r"^(step\s*\d+\s*:|\d+\.\s)\s*")
# In tenths of the image, in the order that settles ties.
WINDOWS = [(x, y, x + side, y + side) for side in range(9, 3, -1) for y in range(11 - side) for x in range(11 - side)]


@dataclass
class Options:
    instruction: str
    step_tokens: int
    samples: int = 4
    foresight: int = 5
    max_steps: int = 10
    lambda_: float = 0.3
    alpha: float = 0.3
    crop: bool = True
    layers: list[int] | None = None  # the last four if there are none
    normalization: str = "softmax"
    epsilon: float = 1e-10
    opening: str = ""
    description: str = "Describe the image in detail"
    marker: str = "REASONING_COMPLETE"

    @classmethod
    def from_json(cls, values: Row) -> "Options":
        return cls(**{"lambda_" if name == "lambda" else name: value for name, value in values.items()})


@dataclass
class Sample:
    temperature: float
    given: list[int] | None = None  # tokens to replay
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    step_ends: list[int] = field(default_factory=list)

    def progress(self, chain_logprobs: list[float]) -> float:
        """Return E_prob."""
        before = fmean(chain_logprobs) if chain_logprobs else 0.0
        return fmean(fmean(chain_logprobs + self.logprobs[:end]) - before for end in self.step_ends)


def cosine(a: Tensor, b: Tensor) -> float:
    norms = float(a.norm() * b.norm())
    return float(a @ b) / norms if norms else 0.0


def top_overlap(a: Tensor, b: Tensor) -> float:
    """Return the IoU of two maps' top 30% of cells."""
    count = math.ceil(3 * len(a) / 10)
    first, second = (set(cells.argsort(descending=True, stable=True)[:count].tolist()) for cells in (a, b))
    return len(first & second) / len(first | second)


def cell_weights(grid: Grid, windows: list[tuple[int, int, int, int]]) -> Tensor:
    """Return, as [window, cell], the covered area of each cell, scaled to sum to 1 in each window."""
    x0, y0, x1, y1 = torch.tensor(windows, dtype=torch.float64).T[..., None] / 10
    heights, widths = grid.row_edges.clamp(y0, y1).diff(), grid.column_edges.clamp(x0, x1).diff()
    areas = (heights[:, :, None] * widths[:, None, :]).flatten(1)
    return areas / areas.sum(1, keepdim=True).clamp(min=torch.finfo(torch.float64).tiny)


def exceeds(a: float, b: float) -> bool:
    return a > b and not math.isclose(a, b, rel_tol=TIE)


def step_key(text: str) -> str:
    return STEP_NUMBER.sub("", text.strip().lower())


class Reasoner:
    """One question's run. Use it under torch.inference_mode."""

    def __init__(self, chat: Chat, image: Image.Image, question: str, options: Options, seed: int = 0) -> None:
        self.chat, self.options = chat, options
        self.generator = torch.Generator(chat.model.device).manual_seed(seed)
        self.temperature_weights = torch.ones(len(TEMPERATURES), device=chat.model.device)
        self.chain: list[int] = []

        layers = options.layers or range(chat.model.config.get_text_config().num_hidden_layers)[-4:]
        prompt = chat.render(f"{question}\n{options.instruction}")
        if options.opening:  # an answer starts with a space, unless on a new line
            prompt += options.opening if prompt.endswith("\n") else f" {options.opening}"
        self.scene = Scene(chat, image, prompt, question, options.description, layers)
        self.window_weights = cell_weights(self.scene.grid, WINDOWS)
        self.image_weights = cell_weights(self.scene.grid, [(0, 0, 10, 10)])[0]

    def ratio(self, raw: Tensor) -> Tensor:
        description = self.scene.description_map
        return raw / raw.sum() / (description / description.sum() + self.options.epsilon)

    def relative(self, raw: Tensor) -> Tensor:
        """Algorithm 2."""
        ratio = self.ratio(raw)
        return {"softmax": ratio.softmax(0), "sum": ratio / ratio.sum()}[self.options.normalization]

    def relevance(self, raw: Tensor) -> float:
        """Return E_att."""
        question = self.scene.question_map
        overlap = top_overlap(self.ratio(question), self.ratio(raw))
        return 0.5 * cosine(self.relative(question), self.relative(raw)) + 0.5 * overlap

    def draw_temperature(self) -> float:
        """Section B.2."""
        index = int(torch.multinomial(self.temperature_weights, 1, generator=self.generator))
        self.temperature_weights[index] /= 2
        if (self.temperature_weights < 1).all():
            self.temperature_weights.fill_(1)
        return TEMPERATURES[index]

    def has_marker(self, tokens: list[int]) -> bool:
        return bool(self.options.marker) and self.options.marker in self.chat.decode(tokens)

    def close_step(self, sample: Sample) -> bool:
        """Note whether the sample's newest token ends a step, and return whether it ends the sample."""
        step = sample.tokens[sample.step_ends[-1] if sample.step_ends else 0 :]
        ends_turn = step[-1] == self.chat.end_token
        ends_line = "\n" in self.chat.decode(step[-1:]) and self.chat.decode(step).strip()
        if not (ends_turn or ends_line or len(step) == self.options.step_tokens):
            return False
        sample.step_ends.append(len(sample.tokens))
        is_full = len(sample.step_ends) == self.options.foresight
        return ends_turn or is_full or self.has_marker(self.chain + sample.tokens)

    def generate(self, view: View, samples: list[Sample]) -> None:
        """Decode the samples as one batch, which each leaves when it ends."""
        context, live = view.context.fork(len(samples)), samples
        while True:
            logits = self.chat.logits(context.last_hidden)
            temperatures = logits.new_tensor([[sample.temperature] for sample in live])
            drawn = torch.multinomial((logits / temperatures).softmax(-1), 1, generator=self.generator)
            logprobs, going = logits.log_softmax(-1), []
            for row, sample in enumerate(live):
                token = int(drawn[row]) if sample.given is None else sample.given[len(sample.tokens)]
                sample.tokens.append(token)
                sample.logprobs.append(float(logprobs[row, token]))
                ended = self.close_step(sample)
                if sample.given is not None and ended != (sample.tokens == sample.given):
                    raise ValueError(f"the replayed sample {sample.given} does not end where the rules end it")
                if not ended:
                    going.append(row)
            if not going:
                return
            if len(going) < len(live):
                context.cache.batch_select_indices(torch.tensor(going, device=logits.device))
                live = [live[row] for row in going]
            context.feed([sample.tokens[-1:] for sample in live])

    def adjust_focus(self, chain_map: Tensor, sample_map: Tensor) -> tuple[Row, tuple[int, int, int, int]]:
        """Return the gate's numbers, and the box of pixels to look at next."""
        question, chain, future = map(self.relative, (self.scene.question_map, chain_map, sample_map))
        unexplored = (question - self.options.alpha * chain).clamp(min=0)
        scores = 0.5 * unexplored + 0.5 * future
        mean = float(self.image_weights @ scores)
        margin = math.sqrt(self.image_weights @ (scores - mean) ** 2) * (1 - cosine(unexplored, future))
        means = (self.window_weights @ scores).tolist()
        highest = max(means)
        best = next(i for i, value in enumerate(means) if not exceeds(highest, value))
        gate = {"best": means[best], "mean": mean, "margin": margin}
        if not exceeds(means[best], mean + margin):
            return gate, self.scene.whole
        sides = self.scene.image.size * 2
        x0, y0, x1, y1 = ((tenths * side + 5) // 10 for tenths, side in zip(WINDOWS[best], sides, strict=True))
        return gate, (x0, y0, x1, y1)

    def run(self, replay: list[Row] | None = None) -> list[Row]:
        """Algorithm 1. A replay gives each step's candidates, and its length is also a step limit."""
        options, scene = self.options, self.scene
        limit = options.max_steps if replay is None else min(options.max_steps, len(replay))
        focus, step_keys = scene.whole, set[str]()
        chain_attention: list[Tensor] = []
        records: list[Row] = []
        for number in range(limit):
            if replay is None:
                samples = [Sample(self.draw_temperature()) for _ in range(options.samples)]
            else:
                samples = [Sample(given["temperature"], given["token_ids"]) for given in replay[number]["candidates"]]
            view = scene.view(focus, self.chain)
            self.generate(view, samples)

            attention = scene.attention(self.chain, [sample.tokens for sample in samples])
            candidates: list[Row] = [
                {
                    "token_ids": sample.tokens,
                    "temperature": sample.temperature,
                    "e_att": self.relevance(rows.mean(0)),
                    "e_prob": sample.progress(view.chain_logprobs),
                    "attention": rows.mean(0).tolist(),
                }
                for sample, rows in zip(samples, attention, strict=True)
            ]
            scores = torch.tensor([[each["e_att"], each["e_prob"]] for each in candidates], dtype=torch.float64)
            e_att, e_prob = scores.softmax(0).T
            chosen = int((options.lambda_ * e_att + (1 - options.lambda_) * e_prob).argmax())

            step = samples[chosen].tokens[: samples[chosen].step_ends[0]]
            ends_turn = step[-1] == self.chat.end_token
            step = step[:-1] if ends_turn else step
            key = step_key(self.chat.decode(step))
            repeats = key in step_keys and any(map(str.isalnum, key))
            if not repeats:
                step_keys.add(key)
                self.chain += step
                # Attention is causal, so the step's rows are the same in the chain as in the sample.
                chain_attention.append(attention[chosen][: len(step)])

            is_last = ends_turn or repeats or number + 1 == limit or self.has_marker(self.chain)
            gate, focus = None, scene.whole
            if options.crop and not is_last:
                gate, focus = self.adjust_focus(torch.cat(chain_attention).mean(0), attention[chosen].mean(0))
            records.append({"candidates": candidates, "chosen": chosen, "gate": gate, "focus": list(focus)})
            if is_last:
                break
        return records
