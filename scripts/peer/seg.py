"""LISA's seg adapter on SmolVLM, in transformers and PEFT: the reference for Fovea's, and its peer in speed."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torch import nn
from torch.nn import functional
from transformers import SamImageProcessorPil, SamModel

from scripts.peer import smolvlm, training
from scripts.peer.inputs import Row

PREFIX = "fovea.seg."


class MaskHead(nn.Module):
    """The token [SEG], the layers from its hidden state to SAM's prompt, and a mask decoder, under Fovea's names."""

    def __init__(self, width: int, decoder: Any) -> None:
        super().__init__()
        self.token = nn.ParameterDict({name: nn.Parameter(torch.randn(1, width) / 8) for name in ("embedding", "head")})
        self.prompt = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, decoder.hidden_size))
        self.mask_decoder = decoder

    def read(self, weights: dict[str, torch.Tensor]) -> None:
        """Take Fovea's tensors, which leave out the layers that a single mask does not need."""
        outcome = self.load_state_dict({name.removeprefix(PREFIX): value for name, value in weights.items()}, False)
        assert not outcome.unexpected_keys, outcome.unexpected_keys

    def embed_token(self, table: nn.Module, token: int) -> Any:
        """Make an embedding table give the token's row, and return the hooks that do so."""
        found: list[torch.Tensor] = []

        def hide(_: nn.Module, inputs: Any) -> torch.Tensor:
            found.append(inputs[0] == token)
            return inputs[0].masked_fill(found[-1], 0)

        def show(_: nn.Module, __: Any, rows: torch.Tensor) -> torch.Tensor:
            return torch.where(found.pop()[..., None], self.token["embedding"].to(rows.dtype), rows)

        return table.register_forward_pre_hook(hide), table.register_forward_hook(show)

    def with_token(self, logits: torch.Tensor, hidden: torch.Tensor, token: int) -> torch.Tensor:
        added = hidden @ self.token["head"].to(hidden.dtype).T
        return torch.cat([logits[..., :token], added, logits[..., token + 1 :]], -1)

    def draw(
        self, hidden: torch.Tensor, features: torch.Tensor, positions: torch.Tensor, dense: torch.Tensor
    ) -> torch.Tensor:
        """Return the decoder's logits, [1, 1, height, width]."""
        sparse = self.prompt(hidden.float()).reshape(1, 1, 1, -1)
        return self.mask_decoder(features.float(), positions, sparse, dense, multimask_output=False)[0][:, 0]


def resize(logits: torch.Tensor, height: int, width: int) -> torch.Tensor:
    return functional.interpolate(logits, (height, width), mode="bilinear", align_corners=False)


def mask_loss(logits: torch.Tensor, target: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """Return 2 BCE + 0.5 Dice over the counted pixels, with LISA's scale and epsilon."""
    logits, target = logits[counted], target[counted]
    drawn = logits.sigmoid() / 1000
    dice = 1 - (2 * (drawn * target).sum() + 1e-6) / (drawn.sum() + (target / 1000).sum() + 1e-6)
    return 2 * functional.binary_cross_entropy_with_logits(logits, target) + 0.5 * dice


class Trainer:
    """The loss of a batch of seg rows, each of which has at most one mask."""

    def __init__(self, model: Any, processor: Any, sam: str) -> None:
        self.model, self.processor = model, processor
        self.sam: Any = SamModel.from_pretrained(sam).requires_grad_(False)
        self.sam.vision_encoder.to(model.dtype)
        self.sam_pixels = SamImageProcessorPil.from_pretrained(sam)
        self.head = MaskHead(model.config.text_config.hidden_size, self.sam.mask_decoder.requires_grad_(True))
        processor.tokenizer.add_tokens(["[SEG]"])
        self.token = processor.tokenizer.convert_tokens_to_ids("[SEG]")
        self.head.embed_token(model.get_input_embeddings(), self.token)

    def collate(self, rows: list[Row]) -> Row:
        views, masks = [], []
        for row in rows:
            image = Image.open(row["images"][0]["path"]).convert("RGB")
            x0, y0, x1, y1 = (round(side) for side in row["messages"][0]["content"][0]["box"] or (0, 0, *image.size))
            views.append(image.crop((x0, y0, x1, y1)))
            if (target := row["objects"][0])["mask"]:
                inside = coco_mask.decode(target["mask"])
                ignored = coco_mask.decode(target["ignore"]) if target["ignore"] else np.zeros_like(inside)
                pixels = torch.from_numpy(np.stack([inside, ignored])[:, y0:y1, x0:x1])
                masks.append((self.sam_pixels(views[-1], return_tensors="pt"), pixels[0].float(), pixels[1] == 0))
        texts = [smolvlm.render(self.processor, row["messages"]) for row in rows]
        batch = self.processor(text=texts, images=[[view] for view in views], padding=True, return_tensors="pt")
        return {"inputs": dict(batch), "labels": smolvlm.label_answers(self.processor, batch), "masks": masks}

    def loss(self, batch: Row) -> torch.Tensor:
        hidden, targets = training.supervised_states(self.model, batch["labels"], **batch["inputs"])
        logits = self.head.with_token(self.model.get_output_embeddings()(hidden), hidden, self.token)
        loss = functional.cross_entropy(logits.float(), targets)
        positions, dense = self.sam.get_image_wide_positional_embeddings(), self.sam.get_prompt_embeddings()[1]
        for state, (seen, target, counted) in zip(hidden[targets == self.token], batch["masks"], strict=True):
            features = self.sam.get_image_embeddings(seen["pixel_values"].to(self.model.dtype))
            square = resize(self.head.draw(state, features, positions, dense), *seen["pixel_values"].shape[2:])
            height, width = seen["reshaped_input_sizes"][0]
            drawn = resize(square[..., :height, :width], *target.shape)[0, 0]
            loss = loss + mask_loss(drawn, target, counted) / len(batch["masks"])
        return loss

    def optimizer(self, steps: int, rate: float) -> training.Optimizer:
        weights = [weight for weight in [*self.model.parameters(), *self.head.parameters()] if weight.requires_grad]
        return training.Optimizer([{"params": weights, "lr": rate, "betas": (0.9, 0.95)}], steps, "linear")
