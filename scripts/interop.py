"""Check that PEFT loads the adapters that Fovea trains, and transformers the models that it merges, with the same
output; that `datasets` opens its data; and that OpenAI's client can use its server.

    python -m scripts.interop                                        trains on the tiny checkpoints, and checks them
    python -m scripts.interop ADAPTER --image FILE.png --question TEXT     checks a SmolVLM adapter of your own

Use a PNG file, since Go and Pillow decode JPEG a little differently.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from scripts import interop_server
from scripts.fixtures import families, models
from scripts.peer import smolvlm

TOLERANCE = 1e-4
IMAGE, QUESTION = families.PARITY / "wide.png", models.ROWS[0][1][0]

# Gives a model's inputs, from a merged folder's own settings and what the merge printed.
Encoder = Callable[[Path, str], Any]


def fovea(*arguments: Any) -> str:
    return subprocess.run(["bin/fovea", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def load(folder: Path | str) -> Any:
    model, report = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    if any(report.values()):
        sys.exit(f"{folder}: {report}")
    return model


@torch.no_grad()
def gap(model: Any, inputs: Any, ours: dict[str, Any]) -> float:
    """Return the largest difference from Fovea in the log-probabilities of its answer."""
    output, worst = model(**inputs, use_cache=True), 0.0
    for token, logprob in zip(ours["token_ids"], ours["logprobs"], strict=True):
        worst = max(worst, abs(output.logits[0, -1].log_softmax(0)[token].item() - logprob))
        output = model(input_ids=torch.tensor([[token]]), cache=output.cache, use_cache=True)
    return worst


def check(adapter: Path, encode: Encoder, image: Path = IMAGE, question: str = QUESTION) -> None:
    """Compare the log-probabilities of an answer that Fovea samples, which reach beyond the likeliest tokens."""
    request = ("--image", image, "--question", question, "--temperature", 2, "--max-tokens", 32)
    ours = json.loads(fovea("infer", "--adapter", adapter, *request, "--dtype", "float32", "--json"))
    merged = {}
    for dtype in ("float32", "auto"):
        with tempfile.TemporaryDirectory() as out:
            printed = fovea(
                "model", "merge", "--adapter", adapter, "--out", out, "--dtype", dtype, "--without-resampler"
            )
            inputs = encode(Path(out), printed)
            if ours["prompt_token_ids"] != inputs["input_ids"][0].tolist():
                sys.exit(f"{adapter}: the prompts differ")
            merged[dtype] = gap(load(out), inputs, ours)

    base = json.loads((adapter / "fovea.json").read_text())["base"]["name"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(missing adapter keys|Unexpected keyword).*")
        model = PeftModel.from_pretrained(load(base), adapter)
    with_adapter = gap(model, inputs, ours)
    with model.disable_adapter():
        without = gap(model, inputs, ours)
    print(
        f"{adapter}: {len(ours['token_ids'])} log-probabilities within {with_adapter:.1e} in PEFT, "
        f"{merged['float32']:.1e} merged in float32, {merged['auto']:.1e} merged in the base's dtype, "
        f"and {without:.1e} with no adapter"
    )
    if max(with_adapter, merged["float32"]) > TOLERANCE or without < 100 * TOLERANCE:
        sys.exit(f"{adapter}: PEFT or the merged model does not give Fovea's output, or the adapter does nothing")


def train(run: Path, base: Path, *more: Any, role: str = "sft") -> Path:
    settings = ("--data", run.parent / "data", "--steps", 10, "--lr", 1e-2, "--projector-lr", 1e-2)
    fovea("train", role, "--model", base, "--out", run, *settings, *more)
    return run / "adapter"


def encoder(family: families.Family, image: Any = IMAGE.name) -> Encoder:
    def encode(merged: Path, _: str) -> Any:
        family.processor.image_processor = type(family.processor.image_processor).from_pretrained(merged)
        return family.encode(image, [QUESTION])

    return encode


def check_tiny_models(work: Path) -> None:
    data = work / "data"
    fovea(
        "dataset",
        "import",
        "--source",
        f"llava={families.PARITY}/chat.jsonl",
        "--images",
        families.PARITY,
        "--out",
        data,
    )
    rows = datasets.load_dataset(str(data), split="train", cache_dir=str(work / "cache"))
    if len(rows) != len(models.ROWS) or rows[0]["images"][0].size != models.IMAGE_SIZES[IMAGE.name]:
        sys.exit("datasets does not read the rows as they were written")
    print(f"datasets opens {len(rows)} rows")
    for family in (kind() for kind in families.FAMILIES):
        base, encode = families.MODELS / family.name, encoder(family)
        check(train(work / family.name, base), encode)
        for first in ("per-layer", "anchored"):
            start = families.PARITY / family.name / first
            check(train(work / f"{family.name}-{first}", base, "--init-adapter", start), encode)


def check_one_tile(work: Path) -> None:
    stretched = Image.open(IMAGE).resize((48, 48), Image.Resampling.BICUBIC)  # as the merge says to
    for family, image in (
        (families.SmolVLM(), IMAGE.name),
        (families.InternVL(), IMAGE.name),
        (families.Qwen(), stretched),
    ):
        adapter = train(work / f"{family.name}-one-tile", families.MODELS / family.name, "--split-images=false")
        check(adapter, encoder(family, image))


def check_tied_head(work: Path) -> None:
    """Go on from PEFT's LoRA on the tied head of a LLaVA whose processor crops, as the published one does."""
    family, base = families.LLaVA(), work / "tied"
    shutil.copytree(families.MODELS / family.name, base, ignore=shutil.ignore_patterns("model*"))
    family.model.config.tie_word_embeddings = family.model.config.text_config.tie_word_embeddings = True
    models.randomize(family.model)
    family.model.tie_weights(recompute_mapping=True)
    family.model.save_pretrained(base)
    family.processor.image_processor.do_pad = False
    family.processor.image_processor.save_pretrained(base)
    config = LoraConfig(target_modules=["lm_head", "up_proj"], init_lora_weights=False)
    get_peft_model(load(base), config).save_pretrained(work / "head")
    check(train(work / "tied-run", base, "--init-adapter", work / "head"), encoder(family))


def check_assembled_models(work: Path) -> None:
    """Align each kind of assembled model, and prompt it as the merge says to."""

    def encode(merged: Path, printed: str) -> Any:
        text = json.loads(printed.splitlines()[-2]).replace("QUESTION", QUESTION)
        processor = AutoProcessor.from_pretrained(merged)
        return processor(text=text, images=[Image.open(IMAGE)], add_special_tokens=False, return_tensors="pt")

    for tower in ("clip", "siglip", "dinov2"):
        base, parts = work / tower, Path("testdata/fast/parts")
        fovea("model", "assemble", "--vision", parts / tower, "--text", parts / "llama", "--out", base)
        check(train(work / f"{tower}-run", base, role="align"), encode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("adapter", type=Path, nargs="?")
    parser.add_argument("--image", type=Path)
    parser.add_argument("--question")
    options = parser.parse_args()
    if not options.adapter:
        with tempfile.TemporaryDirectory() as work:
            for each in check_tiny_models, check_one_tile, check_tied_head, check_assembled_models:
                each(Path(work))
        interop_server.main()
        return

    def encode(merged: Path, _: str) -> Any:
        return smolvlm.ask(AutoProcessor.from_pretrained(merged), Image.open(options.image), options.question)

    check(options.adapter, encode, options.image, options.question)


if __name__ == "__main__":
    main()
