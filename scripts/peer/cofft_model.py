"""What CoFFT needs of a transformers model: cached prompts, the image's cells, and attention to them."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor

TOKEN_INPUTS = ("input_ids", "attention_mask", "mm_token_type_ids")


@dataclass
class Chat:
    model: Any
    processor: Any
    render: Callable[[str], str]  # one user turn of the image and a text, then the generation prompt
    end_token: int

    def decode(self, tokens: list[int]) -> str:
        return str(self.processor.tokenizer.decode(tokens, skip_special_tokens=True))

    def inputs(self, prompt: str, image: Image.Image) -> Any:
        return self.processor(text=prompt, images=[image], return_tensors="pt").to(self.model.device)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(hidden).float()


@dataclass
class Grid:
    """The image's cells, row by row. Edges are shares of the real image, and may lie outside it."""

    token_indices: Tensor
    row_edges: Tensor
    column_edges: Tensor


def even_edges(cells: int) -> Tensor:
    return torch.linspace(0, 1, cells + 1, dtype=torch.float64)


def unpadded(cells: int, length: int, square: int) -> tuple[slice, Tensor]:
    """Return the cells along one side of a padded square whose centres lie in the image, and their edges."""
    edges = (even_edges(cells) * square - (square - length) // 2) / length
    inside = [i for i in range(cells) if 0 <= edges[i] + edges[i + 1] <= 2]
    return slice(inside[0], inside[-1] + 1), edges[inside[0] : inside[-1] + 2]


def find_grid(config: Any, inputs: Any, image: Image.Image) -> Grid:
    indices = (inputs["input_ids"][0] == config.image_token_id).nonzero()[:, 0]
    vision = config.vision_config
    match config.model_type:
        case "llava":
            side = math.isqrt(len(indices))
            kept_rows, row_edges = unpadded(side, image.height, max(image.size))
            kept_columns, column_edges = unpadded(side, image.width, max(image.size))
            return Grid(indices.view(side, side)[kept_rows, kept_columns].flatten(), row_edges, column_edges)
        case "llava_next":
            rows = columns = vision.image_size // vision.patch_size
            indices = indices[: rows * columns]
        case "idefics3" | "internvl":
            tiles = inputs["pixel_values"].shape[-4]
            rows = columns = math.isqrt(len(indices) // tiles)
            indices = indices[-rows * columns :]
        case "qwen2_5_vl":
            rows, columns = (inputs["image_grid_thw"][0, 1:] // vision.spatial_merge_size).tolist()
        case other:
            raise ValueError(f"no grid is known for {other} models")
    return Grid(indices, even_edges(rows), even_edges(columns))


class Context:
    """A KV cache that starts with the first `length` tokens of a prompt, its image among them."""

    def __init__(self, chat: Chat, inputs: Any, length: int | None = None) -> None:
        head = {name: value[:, :length] if name in TOKEN_INPUTS else value for name, value in inputs.items()}
        output = chat.model.model(**head, use_cache=True)
        self.decoder, self.cache = chat.model.get_decoder(), output.past_key_values
        self.last_hidden = output.last_hidden_state[:, -1]
        # Under M-RoPE an image takes fewer positions than tokens.
        deltas = getattr(chat.model.model, "rope_deltas", None)
        self.position_offset = 0 if deltas is None else int(deltas)

    def fork(self, rows: int = 1) -> "Context":
        forked = copy.copy(self)
        forked.cache = copy.deepcopy(self.cache)
        forked.cache.batch_repeat_interleave(rows)
        forked.last_hidden = self.last_hidden.expand(rows, -1)
        return forked

    def feed(self, tokens: list[list[int]], **options: Any) -> Any:
        ids = torch.tensor(tokens, device=self.last_hidden.device)
        start = self.cache.get_seq_length() + self.position_offset
        positions = torch.arange(start, start + ids.shape[1], device=ids.device)[None]
        # transformers has renamed past_key_values to cache, which a GPU host's older one would silently ignore.
        options |= {"past_key_values": self.cache, "use_cache": True}
        output = self.decoder(input_ids=ids, position_ids=positions, **options)
        self.last_hidden = output.last_hidden_state[:, -1]
        return output

    def attend(self, tokens: list[list[int]], layers: Sequence[int], grid: Grid) -> Tensor:
        """Feed tokens, and return their attention as [batch, token, cell], averaged over heads and layers."""
        self.decoder.set_attn_implementation("eager")
        attentions = self.feed(tokens, output_attentions=True).attentions
        self.decoder.set_attn_implementation("sdpa")
        by_layer = torch.stack([attentions[layer][..., grid.token_indices] for layer in layers])
        return by_layer.double().mean((0, 2)).cpu()


class View:
    """The prompt under one view of the image, and as much of the chain as was last needed there."""

    def __init__(self, chat: Chat, context: Context) -> None:
        self.chat, self.context = chat, context
        self.chain_logprobs: list[float] = []

    def catch_up(self, chain: list[int]) -> None:
        if unseen := chain[len(self.chain_logprobs) :]:
            before = self.context.last_hidden
            hidden = torch.cat([before, self.context.feed([unseen]).last_hidden_state[0, :-1]])
            self.chain_logprobs += self.chat.logits(hidden).log_softmax(-1)[range(len(unseen)), unseen].tolist()


def common_prefix(first: list[int], second: list[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def text_rows(with_text: list[int], without: list[int]) -> range:
    start = common_prefix(with_text, without)
    return range(start, len(with_text) - common_prefix(with_text[start:][::-1], without[start:][::-1]))


class Scene:
    """One image and prompt: the views made so far, and the raw maps of the question and the description."""

    def __init__(
        self, chat: Chat, image: Image.Image, prompt: str, question: str, description: str, layers: Sequence[int]
    ) -> None:
        self.chat, self.image, self.prompt, self.layers = chat, image, prompt, layers
        inputs = chat.inputs(prompt, image)
        self.grid = find_grid(chat.model.config, inputs, image)

        # These keep the image as one placeholder, so it is processed once. Rows after it shift by a constant.
        texts = [prompt, *map(chat.render, (question, description, ""))]
        full, asked, described, empty = chat.processor.tokenizer(texts)["input_ids"]
        question_rows, description_rows = text_rows(asked, empty), text_rows(described, empty)
        shared = min(question_rows.start, description_rows.start)
        ids = inputs["input_ids"][0].tolist()
        shift = len(ids) - len(full)
        if ids[shared + shift :] != full[shared:]:
            raise ValueError("the text after the image is tokenized differently once the image is expanded")

        def read(context: Context, tokens: list[int], rows: range) -> Tensor:
            attention = context.attend([tokens[shared:]], layers, self.grid)
            return attention[0, rows.start - shared : rows.stop - shared].mean(0)

        context = Context(chat, inputs, shared + shift)
        self.description_map = read(context.fork(), described[: description_rows.stop], description_rows)
        self.question_map = read(context, full, question_rows)
        self.whole = (0, 0, image.width, image.height)
        self.views = {self.whole: View(chat, context)}

    def view(self, box: tuple[int, int, int, int], chain: list[int]) -> View:
        """Return the view of a box of pixels, with the whole chain in its cache."""
        if box not in self.views:
            crop = self.image.crop(box).resize(self.image.size, Image.Resampling.BICUBIC)
            self.views[box] = View(self.chat, Context(self.chat, self.chat.inputs(self.prompt, crop)))
        self.views[box].catch_up(chain)
        return self.views[box]

    def attention(self, chain: list[int], samples: list[list[int]]) -> list[Tensor]:
        """Return each sample's attention to the original image as [token, cell]."""
        longest = max(map(len, samples))
        padded = [tokens + [0] * (longest - len(tokens)) for tokens in samples]  # causality hides the padding
        rows = self.view(self.whole, chain).context.fork(len(samples)).attend(padded, self.layers, self.grid)
        return [row[: len(tokens)] for row, tokens in zip(rows, samples, strict=True)]
