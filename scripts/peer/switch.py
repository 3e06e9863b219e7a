"""Train a switch adapter with transformers and PEFT, and print its precision and recall.

    python -m scripts.peer.switch --train DATASET --val DATASET --features DIR [--blind]

Rows are shuffled one by one and never share a prefix. With --blind the model sees only the question, which is the
control. The frozen tower runs once an image, and its output is kept in --features.
"""

import argparse
import hashlib
import json
import random
import sys
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from scripts.peer import smolvlm, training
from scripts.peer.inputs import IGNORED, SMOLVLM, Row, read_rows


class Switch:
    def __init__(self, options: argparse.Namespace) -> None:
        model, self.processor = smolvlm.load(options.model, torch.float32)
        self.body = model.model
        self.model = training.add_lora(model, options.rank)
        self.folder: Path = options.features
        self.blind: bool = options.blind
        expanded = self.processor(text="<image>", images=[Image.new("RGB", (64, 64))])["input_ids"][0]
        self.image_text: str = self.processor.tokenizer.decode(expanded)

    def features(self, path: str) -> torch.Tensor:
        kept = self.folder / hashlib.sha256(Path(path).read_bytes()).hexdigest()
        if not kept.exists():
            pixels = self.processor.image_processor([Image.open(path).convert("RGB")], return_tensors="pt")
            with torch.no_grad():
                torch.save(self.body.vision_model(pixels["pixel_values"][0]).last_hidden_state, kept)
        return torch.load(kept)

    def logits(self, rows: tuple[Row, ...]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the supervised logits, their targets, and the index among them of each row's first."""
        image_text = " " if self.blind else self.image_text
        texts = [smolvlm.render(self.processor, row["messages"]).replace("<image>", image_text) for row in rows]
        batch = self.processor.tokenizer(texts, padding=True, return_tensors="pt")
        embeds = self.body.get_input_embeddings()(batch["input_ids"])
        if not self.blind:
            seen = self.body.connector(torch.cat([self.features(row["images"][0]["path"]) for row in rows]))
            embeds = embeds.masked_scatter((batch["input_ids"] == self.body.image_token_id)[..., None], seen)
        labels = smolvlm.label_answers(self.processor, batch)
        counts = (labels != IGNORED).sum(1)
        inputs: dict[str, Any] = {"inputs_embeds": embeds, "attention_mask": batch["attention_mask"]}
        return *training.supervised_logits(self.model, labels, **inputs), counts.cumsum(0) - counts

    def train(self, rows: list[Row], options: argparse.Namespace) -> None:
        shuffled = [row for _ in range(options.epochs) for row in random.sample(rows, len(rows))]
        batches = list(batched(shuffled, options.batch_size, strict=False))
        optimizer = training.Optimizer(
            training.weight_groups(self.model, options.lr, options.projector_lr), len(batches)
        )
        self.model.train()
        for step, batch in enumerate(batches, 1):
            logits, targets, _ = self.logits(batch)
            loss = torch.nn.functional.cross_entropy(logits, targets)
            optimizer.step(loss)
            print(f"step {step}/{len(batches)} loss {loss.item():.4f}", file=sys.stderr)

    @torch.no_grad()
    def validate(self, rows: list[Row]) -> dict[str, float]:
        """Score refusals: a row counts as refused when the reply's first greedy token opens the refusal."""
        self.model.eval()
        opening = self.processor.tokenizer.encode(" Sorry")[0]
        refused: list[bool] = []
        loss, tokens = 0.0, 0
        for batch in batched(rows, 8, strict=False):
            logits, targets, firsts = self.logits(batch)
            refused += (logits[firsts].argmax(1) == opening).tolist()
            loss += torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()
            tokens += len(targets)
        wanted = [row["kind"] != "positive" for row in rows]
        hits = sum(a and b for a, b in zip(refused, wanted, strict=True))
        return {
            "loss": loss / tokens,
            "precision": hits / max(sum(refused), 1),
            "recall": hits / sum(wanted),
            "f1": 2 * hits / (sum(refused) + sum(wanted)),
            "accuracy": sum(a == b for a, b in zip(refused, wanted, strict=True)) / len(rows),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMOLVLM)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--val", type=Path, required=True)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--blind", action="store_true")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--lr", type=float, default=4e-4)
    parser.add_argument("--projector-lr", type=float, default=2e-5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    random.seed(options.seed)
    torch.manual_seed(options.seed)
    options.features.mkdir(parents=True, exist_ok=True)
    switch = Switch(options)
    switch.train(read_rows(options.train, "train"), options)
    print(json.dumps(switch.validate(read_rows(options.val, "val"))))


if __name__ == "__main__":
    main()
