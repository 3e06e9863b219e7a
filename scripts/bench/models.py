"""The models that are timed, and the least work that any program must do to run them."""

import json
import math
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huggingface_hub import snapshot_download

from scripts.bench.harness import FOVEA, Harness, kept
from scripts.peer.inputs import SMOLVLM, Row

PUBLISHED = {"SmolVLM-256M": SMOLVLM, "SmolVLM-500M": "HuggingFaceTB/SmolVLM-500M-Instruct"}
RANDOM = {"LLaVA-1.5": "llava", "LLaVA-NeXT": "llava-next", "Qwen2.5-VL": "qwen", "InternVL2.5": "internvl"}
PROJECTOR = re.compile(r"connector|multi_modal_projector|merger")
TOWER = re.compile(r"vision_|visual")


@dataclass
class Work:
    """Arithmetic that the matrix rate bounds, and reading that the memory's bandwidth bounds."""

    flops: float = 0
    bytes: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(self.flops + other.flops, self.bytes + other.bytes)

    def __mul__(self, times: float) -> "Work":
        return Work(self.flops * times, self.bytes * times)


@cache
def download(name: str) -> Path:
    return Path(
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    )


def read_matrices(folder: Path) -> dict[str, tuple[list[int], str]]:
    """Return the shape and type of each weight that takes part in a product."""
    headers: Row = {}
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as file:
            headers |= json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return {
        name: (entry["shape"], entry["dtype"])
        for name, entry in headers.items()
        if len(entry.get("shape", ())) > 1 and not re.search(r"embed_tokens|pos(ition)?_embed|rel_pos", name)
    }


class Model:
    """A checkpoint, and a rank of LoRA on it. Rank 0 is no adapter."""

    def __init__(self, harness: Harness, name: str, rank: int = 0) -> None:
        self.harness, self.name, self.rank = harness, Path(name).name, rank
        self.is_random = name in RANDOM
        if self.is_random:
            shrink = harness.options.shrink
            write = (sys.executable, "-m", "scripts.bench.checkpoints", RANDOM[name], "--shrink", shrink)
            self.folder = kept(harness.work / f"models/{RANDOM[name]}-{shrink}", lambda out: harness.run(*write, out))
        else:
            self.folder = download(PUBLISHED.get(name, name))
        config = json.loads((self.folder / "config.json").read_text())
        self.family, self.text, self.vision = config["model_type"], config["text_config"], config["vision_config"]
        self.patches_per_token = {"idefics3": config.get("scale_factor", 2) ** 2, "qwen2_5_vl": 4, "internvl": 4}.get(
            self.family, 1
        )
        self.image_token = config.get("image_token_id") or config["image_token_index"]
        self.one_tile = self.family == "idefics3"  # as the peer's processor is set
        self.tiling = ("--one-tile",) * self.one_tile
        self.sizes = harness.run(FOVEA, "model", "inspect", self.folder, "--json").json()
        self.count_weights()

    def count_weights(self) -> None:
        matrices = read_matrices(self.folder)
        self.tower = self.projector = self.decoder = 0
        for name, (shape, _) in matrices.items():
            if PROJECTOR.search(name):
                self.projector += math.prod(shape)
            elif TOWER.search(name):
                self.tower += math.prod(shape)
            elif "lm_head" not in name:
                self.decoder += math.prod(shape)
        self.head = self.text["vocab_size"] * self.sizes["width"]
        self.lora = self.rank * self.sizes["lora_weights_per_rank"]
        self.value_bytes = 4 if self.harness.options.dtype == "float32" else 2
        stored_wide = any(dtype == "F32" for _, dtype in matrices.values())
        self.weight_bytes = self.value_bytes if stored_wide else 2  # Fovea never widens weights to decode

    def __str__(self) -> str:
        return f"{self.name}, rank {self.rank}" if self.rank else self.name

    @property
    def start(self) -> Path:
        """The untrained adapter that all sides use."""
        path = self.harness.work / f"adapters/{self.folder.name}-rank-{self.rank}"
        write = ("lesson.start", "--model", self.folder, "--rank", self.rank, "--out")
        return kept(path, lambda out: self.harness.peer(*write, out))

    @property
    def flags(self) -> tuple[str | Path, ...]:
        return ("--model", self.folder, *(("--adapter", self.start) if self.rank else ()))

    def encode(self, image_tokens: float) -> Work:
        """Count the tower, whose patches attend within a tile or one of Qwen2.5-VL's windows, and the projector."""
        layers = self.vision.get("depth") or self.vision.get("num_hidden_layers", 12)
        span = 64 if self.family == "qwen2_5_vl" else self.sizes["tokens_per_tile"] * self.patches_per_token
        run_share = (
            (layers - 1) / layers if self.family.startswith("llava") else 1
        )  # which reads the last layer but one
        per_patch = (2 * self.tower + 4 * span * self.vision["hidden_size"] * layers) * run_share
        return Work(image_tokens * (self.patches_per_token * per_patch + 2 * self.projector))

    def attend(self, length: float) -> float:
        """Count causal attention's two products, for the average token of a sequence."""
        return float(2 * length * self.sizes["width"] * self.sizes["layers"])

    def prefill(self, tokens: float, length: float) -> Work:
        return Work(tokens * (2 * (self.decoder + self.lora) + self.attend(length)))

    def train(self, tokens: float, length: float, targets: float) -> Work:
        """Count two products with each frozen weight, and three with each trained one and in attention."""
        return Work(tokens * (4 * self.decoder + 6 * self.lora + 3 * self.attend(length)) + targets * 4 * self.head)

    def step(self, cached_tokens: float, layer_bytes: int | None = None) -> Work:
        """Count what a step of decoding reads: the decoder, the head, the adapter and the cache."""
        weights = self.decoder * (layer_bytes or self.weight_bytes) + self.head * self.weight_bytes
        values = self.lora + cached_tokens * self.sizes["cache_values_per_token"]
        return Work(bytes=weights + values * self.value_bytes)

    def decode(self, results: list[Row], layer_bytes: int | None = None) -> Work:
        """Count the steps after the first token, for answers that are decoded together."""
        steps = max(len(result["token_ids"]) for result in results) - 1
        return self.step(sum(len(each["prompt_token_ids"]) + steps / 2 for each in results), layer_bytes) * steps

    def read(self, result: Row) -> Work:
        """Count an answer's image and prompt."""
        prompt = result["prompt_token_ids"]
        return self.encode(prompt.count(self.image_token)) + self.prefill(len(prompt), len(prompt))
