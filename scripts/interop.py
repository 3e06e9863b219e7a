"""Check that PEFT loads the adapters that Fovea trains and gives the same output, and that `datasets` opens its data.

    python -m scripts.interop                                        trains on both tiny checkpoints, and checks them
    python -m scripts.interop ADAPTER --image FILE.png --question TEXT     checks a SmolVLM adapter of your own

Use a PNG file, since Go and Pillow decode JPEG a little differently.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import datasets
import torch
from peft import PeftModel
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from scripts.fixtures import families, models
from scripts.peer import smolvlm

TOLERANCE = 1e-4


def fovea(*arguments: Any) -> str:
    return subprocess.run(["bin/fovea", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


@torch.no_grad()
def check(adapter: Path, image: Path, question: str, inputs: Any) -> None:
    """Compare the log-probabilities of an answer that Fovea samples, which reach beyond the likeliest tokens."""
    request = ("--image", image, "--question", question, "--temperature", 2, "--max-tokens", 32)
    ours = json.loads(fovea("infer", "--adapter", adapter, *request, "--dtype", "float32", "--json"))
    if ours["prompt_token_ids"] != inputs["input_ids"][0].tolist():
        sys.exit(f"{adapter}: the prompts differ")

    base = json.loads((adapter / "fovea.json").read_text())["base"]["name"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(missing adapter keys|Unexpected keyword).*")
        model = PeftModel.from_pretrained(
            AutoModelForImageTextToText.from_pretrained(base, dtype=torch.float32), adapter
        )

    def gap() -> float:
        output, worst = model(**inputs, use_cache=True), 0.0
        for token, logprob in zip(ours["token_ids"], ours["logprobs"], strict=True):
            worst = max(worst, abs(output.logits[0, -1].log_softmax(0)[token].item() - logprob))
            output = model(input_ids=torch.tensor([[token]]), cache=output.cache, use_cache=True)
        return worst

    with_adapter = gap()
    with model.disable_adapter():
        without = gap()
    print(
        f"{base}: {len(ours['token_ids'])} log-probabilities within {with_adapter:.1e} ({without:.1e} with no adapter)"
    )
    if with_adapter > TOLERANCE or without < 100 * TOLERANCE:
        sys.exit(f"{adapter}: PEFT does not give Fovea's output, or the adapter does nothing")


def check_tiny_models(work: Path) -> None:
    data, (image, turns) = work / "data", models.ROWS[0]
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
    if len(rows) != len(models.ROWS) or rows[0]["images"][0].size != models.IMAGE_SIZES[str(image)]:
        sys.exit("datasets does not read the rows as they were written")
    print(f"datasets opens {len(rows)} rows")
    for family in (kind() for kind in families.FAMILIES):
        run, settings = work / family.name, ("--steps", 10, "--lr", 1e-2, "--projector-lr", 1e-2)
        fovea("train", "sft", "--model", families.MODELS / family.name, "--data", data, "--out", run, *settings)
        check(run / "adapter", families.PARITY / str(image), turns[0], family.encode(image, turns[:1]))


def check_assembled_models(work: Path) -> None:
    """Align each kind of assembled model, and have transformers and PEFT load both it and the adapter."""
    image, question = families.PARITY / "wide.png", "What is this?"
    for tower in ("clip", "siglip", "dinov2"):
        base, run, parts = work / tower, work / f"{tower}-run", Path("testdata/fast/parts")
        fovea("model", "assemble", "--vision", parts / tower, "--text", parts / "llama", "--out", base)
        fovea("train", "align", "--model", base, "--data", work / "data", "--out", run, "--steps", 10, "--lr", 3e-2)
        text = f"<|im_start|>{families.VICUNA_SYSTEM} USER: <image>\n{question} ASSISTANT:"
        processor = AutoProcessor.from_pretrained(base)
        inputs = processor(text=text, images=[Image.open(image)], add_special_tokens=False, return_tensors="pt")
        check(run / "adapter", image, question, inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("adapter", type=Path, nargs="?")
    parser.add_argument("--image", type=Path)
    parser.add_argument("--question")
    options = parser.parse_args()
    if not options.adapter:
        with tempfile.TemporaryDirectory() as work:
            check_tiny_models(Path(work))
            check_assembled_models(Path(work))
        return
    manifest = json.loads((options.adapter / "fovea.json").read_text())
    _, processor = smolvlm.load(manifest["base"]["name"], torch.float32)
    processor.image_processor.do_image_splitting = manifest["split_images"]
    check(
        options.adapter,
        options.image,
        options.question,
        smolvlm.ask(processor, Image.open(options.image), options.question),
    )


if __name__ == "__main__":
    main()
