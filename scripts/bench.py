"""Time Fovea beside transformers + PEFT on the CPU, and print a Markdown table.

Both sides run in turn, each in a new process, on the same model, rows, order, first weights, precision and threads.
Their losses or tokens are compared in the same run. Times leave out start-up and include data loading.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from huggingface_hub import snapshot_download
from PIL import Image

from scripts.peer import smolvlm

FOVEA = "bin/fovea"
PEER = (sys.executable, "-m", "scripts.peer.speed")
# A child's peak memory starts at its parent's, so a small one needs a small parent. This one prints it in KiB.
OWN_PEAK = (
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)",
)
QUESTION = "Describe the image in as much detail as you can."
JOBS = ("one-question", "switch-set", "seg", "decode", "system-1", "system-2", "cofft", "memory", "cofft-memory")
# Fovea's defaults, where the peer's differ.
COFFT_OPTIONS = {
    "instruction": "Reason step by step, with one short step on each line. "
    'Then write "Answer:" and the answer on a line, and then REASONING_COMPLETE.',
    "description": "Describe the image in detail.",
    "step_tokens": 64,
    "normalization": "sum",
}
COFFT_QUESTIONS = ("What is to the left of the tree?", "How many objects are there, and where?", QUESTION)


@dataclass
class Measurement:
    rate: float  # samples or tokens a second, or answers a minute
    results: list[Any]  # losses, token ids or replies
    peak_gb: float
    process_seconds: float


@dataclass
class Finished:
    output: str
    peak_gb: float
    seconds: float

    def measured(self, rate: float, results: list[Any]) -> Measurement:
        return Measurement(rate, results, self.peak_gb, self.seconds)


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.model = options.model
        if not Path(self.model).is_dir():
            self.model = snapshot_download(self.model, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        self.common = ("--model", self.model, "--dtype", options.dtype)
        self.recipe = ("--batch-size", options.batch_size, "--lr", 4e-4, "--projector-lr", 2e-5)
        self.start, self.switch_set, self.one_question = work / "start", work / "switch-set", work / "one-question"
        self.config = work / "config.yaml"
        self.config.write_text("shuffle: false\ndevice: cpu\ndropout: 0\n")

    def run(self, *command: Any, watch: Callable[[int], None] | None = None) -> Finished:
        """Run a command, with Fovea's cache in the work folder, and call watch with its process id as it goes."""
        environment = os.environ | {"XDG_CACHE_HOME": str(self.work / "cache"), "TOKENIZERS_PARALLELISM": "false"}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
            started = time.perf_counter()
            process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=log, env=environment)
            while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0] and watch:
                watch(process.pid)
                time.sleep(0.5)
            seconds, process.returncode = time.perf_counter() - started, ended[1]
            output.seek(0)
            log.seek(0)
            if process.returncode:
                sys.exit(f"{command} failed:\n{log.read()}")
            return Finished(output.read(), ended[2].ru_maxrss * 1024 / 1e9, seconds)

    def prepare(self) -> None:
        """Build a switch set, and a set of one question about each of some images."""
        coco, images = self.options.coco, self.options.images
        if not coco:
            self.run(FOVEA, "dataset", "scenes", "--out", self.work / "scenes", "--count", 40, "--seed", 1)
            coco, images = self.work / "scenes/instances.json", self.work / "scenes/images"
        self.source = ("--source", f"coco={coco}", "--images", images, "--encoder-size", 512, "--val-share", 0)
        build = (FOVEA, "dataset", "build", "switch", *self.source)
        settings = ("--evidence-share", 0, "--indirect-share", 0)
        self.run(*build, *settings, "--rows", 5 * self.options.batch_size, "--out", self.switch_set)
        self.run(*build, *settings, "--rows", 20 * self.options.batch_size, "--out", self.work / "wide")

        by_image = {row["images"][0]["path"]: row for row in smolvlm.read_rows(self.work / "wide", "train")}
        records = [
            {
                "image": str(Path(path).relative_to(images.resolve())),
                "conversations": [
                    {"from": "human", "value": "<image>\n" + row["messages"][0]["content"][1]["text"]},
                    {"from": "gpt", "value": row["messages"][1]["content"][0]["text"]},
                ],
            }
            for path, row in list(by_image.items())[: 2 * self.options.batch_size]
        ]
        chat = self.work / "chat.json"
        chat.write_text(json.dumps(records))
        self.run(
            FOVEA, "dataset", "import", "--source", f"llava={chat}", "--images", images, "--out", self.one_question
        )
        self.images, self.image = list(by_image), next(iter(by_image))
        self.run(*PEER, "start", *self.common, "--rank", self.options.rank, "--adapter", self.start)

    def fovea_train(self, data: Path, role: str, start: Path, recipe: Sequence[Any], *, cold: bool) -> Measurement:
        out = self.work / "run"
        for folder in (out, self.work / "cache") if cold else (out,):
            shutil.rmtree(folder, ignore_errors=True)
        settings = ("--config", self.config, "--init-adapter", start, "--data", data, "--out", out)
        done = self.run(FOVEA, "train", role, *self.common, *recipe, *settings)
        steps = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
        rate = steps[-1]["samples"] / sum(step["seconds"] for step in steps)
        return done.measured(rate, [step["loss"] for step in steps])

    def peer_train(self, data: Path, job: str, start: Path, recipe: Sequence[Any]) -> Measurement:
        settings = ("--adapter", start, "--data", data, "--workers", self.options.peer_workers)
        done = self.run(*PEER, job, *self.common, *recipe, *settings)
        result = json.loads(done.output)
        return done.measured(len(smolvlm.read_rows(data, "train")) / result["seconds"], result["losses"])

    def seg(self) -> tuple[Measurement, Measurement, Measurement]:
        """Time a seg adapter's first epoch and its second, which has a warm cache, and one of the peer's."""
        data, start = self.work / "seg-set", self.work / "seg-start"
        recipe = ("--batch-size", self.options.batch_size // 2, "--lr", 4e-4, "--sam", self.options.sam)
        if not start.exists():
            self.run(FOVEA, "dataset", "build", "seg", *self.source, "--rows", self.options.batch_size, "--out", data)
            unmoved = ("--rank", self.options.rank, "--steps", 1, "--batch-size", 1, "--lr", 1e-12)
            self.run(FOVEA, "train", "seg", *self.common, *recipe, *unmoved, "--data", data, "--out", start)
        first, second = (self.fovea_train(data, "seg", start / "adapter", recipe, cold=cold) for cold in (True, False))
        return first, second, self.peer_train(data, "train_seg", start / "adapter", recipe)

    def answer(self, system: int, turn: int) -> tuple[Measurement, Measurement]:
        """Time FAST on a question of the switch set: an easy one for System 1, and one about a tiny object for 2."""
        kind = "positive" if system == 1 else "tiny"
        rows = [row for row in smolvlm.read_rows(self.work / "wide", "train") if row["kind"] == kind]
        row = rows[turn * 7 % len(rows)]
        asked = ("--image", row["images"][0]["path"], "--question", row["messages"][0]["content"][1]["text"])
        request = (*self.common, "--adapter", self.options.adapters, *asked)
        ours = self.run(FOVEA, "infer", *request, "--method", "fast", "--system", system, "--device", "cpu", "--json")
        peer = self.run(*PEER, f"system_{system}", *request)
        a, b = json.loads(ours.output), json.loads(peer.output)
        return (
            ours.measured(60 / a["seconds"], [step["reply"] for step in a["trace"]]),
            peer.measured(60 / b["seconds"], b["replies"]),
        )

    def decode(self) -> tuple[Measurement, Measurement]:
        request = ("--adapter", self.start, "--image", self.image, "--question", QUESTION, "--max-tokens", 128)
        ours = self.run(FOVEA, "infer", *self.common, *request, "--device", "cpu", "--one-tile", "--json")
        peer = self.run(*PEER, "decode", *self.common, *request)
        a, b = json.loads(ours.output), json.loads(peer.output)
        return (
            ours.measured((len(a["token_ids"]) - 1) / a["timings"]["decode_seconds"], a["token_ids"]),
            peer.measured((len(b["tokens"]) - 1) / b["seconds"], b["tokens"]),
        )

    def cofft(self, turn: int) -> tuple[Measurement, Measurement]:
        """Time CoFFT with its defaults. The peer decodes the same candidates, and makes no last call for the answer."""
        image, question = self.images[turn % len(self.images)], COFFT_QUESTIONS[turn % len(COFFT_QUESTIONS)]
        request = (*self.common, "--image", image, "--question", question)
        ours = self.run(FOVEA, "infer", *request, "--method", "cofft", "--device", "cpu", "--one-tile", "--json")
        a, replay = json.loads(ours.output), self.work / "replay.json"
        depth = json.loads(self.run(FOVEA, "model", "inspect", self.model, "--json").output)["layers"]
        options = COFFT_OPTIONS | {"layers": list(range(depth // 4, depth - depth // 4))}
        replay.write_text(json.dumps({"options": options, "steps": a["steps"]}))
        peer = self.run(*PEER, "cofft", *request, "--replay", replay)
        ours_measured, peer_measured = (
            done.measured(60 / result["seconds"], [(step["chosen"], step["focus"]) for step in result["steps"]])
            for done, result in ((ours, a), (peer, json.loads(peer.output)))
        )
        return ours_measured, peer_measured

    def cofft_memory(self) -> str:
        """Describe CoFFT's peak memory on a tiny Qwen2.5-VL, which takes an image of any size and weighs nothing."""
        model, image, peaks = shutil.copytree("testdata/models/qwen", self.work / "qwen"), self.work / "large.png", []
        config = json.loads((model / "config.json").read_text())
        config["text_config"]["max_position_embeddings"] = 1 << 16
        (model / "config.json").write_text(json.dumps(config))
        (model / "preprocessor_config.json").write_text(json.dumps({"patch_size": 4, "max_pixels": 1 << 24}))
        for cells in (32, 64, 96, 128):
            Image.open(self.image).resize((8 * cells, 8 * cells)).save(image)
            request = (
                "--image",
                image,
                "--question",
                QUESTION,
                "--max-steps",
                2,
                "--step-tokens",
                8,
                "--device",
                "cpu",
            )
            done = self.run(*OWN_PEAK, FOVEA, "infer", "--model", model, "--method", "cofft", *request)
            peaks.append(f"{int(done.output.split()[-1]) * 1024 / 1e6:.0f} MB for {cells**2:,}")
        return f"CoFFT's peak memory: {', '.join(peaks)} image tokens."

    def memory(self) -> str:
        """Describe the most resident memory seen in each hundred of 500 shuffled steps."""
        out, most = self.work / "long-run", [0.0] * 5

        def watch(pid: int) -> None:
            if (out / "metrics.jsonl").exists():
                hundred = min((out / "metrics.jsonl").read_text().count("\n") // 100, 4)
                resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
                most[hundred] = max(most[hundred], resident / 1e9)

        settings = ("--steps", 501, "--batch-size", 2, "--save-every", 0, "--data", self.switch_set, "--out", out)
        self.run(FOVEA, "train", "switch", *self.common, "--device", "cpu", *settings, watch=watch)
        return "Resident memory in each hundred of 500 steps: " + ", ".join(f"{gb:.2f}" for gb in most) + " GB."


def compare_losses(ours: Measurement, peer: Measurement) -> str:
    gap = max(abs(a - b) / b for a, b in zip(ours.results, peer.results, strict=True))
    if gap > 0.05:  # bfloat16, and the two sides' JPEG decoders, leave more than rounding
        sys.exit(f"the losses differ: {ours.results} and {peer.results}")
    return f"losses within {gap:.0e}"


def compare_tokens(ours: Measurement, peer: Measurement) -> str:
    pairs = enumerate(zip(ours.results, peer.results, strict=False))
    same = next((i for i, (a, b) in pairs if a != b), min(len(ours.results), len(peer.results)))
    return f"first {same} of {len(peer.results)} tokens equal"


def compare_replies(ours: Measurement, peer: Measurement, what: str = "replies") -> str:
    same = sum(a == b for a, b in zip(ours.results, peer.results, strict=False))
    return f"{same} of {max(len(ours.results), len(peer.results))} {what} equal"


def report(
    job: str, rounds: list[tuple[Measurement, Measurement]], compare: Callable[[Measurement, Measurement], str]
) -> None:
    def medians(field: str) -> tuple[float, ...]:
        return tuple(median(getattr(pair[side], field) for pair in rounds) for side in (0, 1))

    ratios = [ours.rate / peer.rate for ours, peer in rounds]
    cells = [
        job,
        "{:.2f} | {:.2f}".format(*medians("rate")),
        f"**{median(ratios):.2f}x** ({min(ratios):.2f} to {max(ratios):.2f})",
        "{:.1f} / {:.1f}".format(*medians("peak_gb")),
        "{:.0f} / {:.0f}".format(*medians("process_seconds")),
        "; ".join(sorted({compare(*pair) for pair in rounds})),
    ]
    print("| " + " | ".join(cells) + " |", flush=True)


def measure(bench: Bench, jobs: list[str], rounds: range) -> None:
    print(
        "| Job | Fovea | Peer | Ratio (range) | Peak GB | Whole command, s | Check |\n" + "|---" * 7 + "|", flush=True
    )
    ours = partial(bench.fovea_train, role="switch", start=bench.start, recipe=bench.recipe)
    peer = partial(bench.peer_train, job="train", start=bench.start, recipe=bench.recipe)
    if "one-question" in jobs:
        data = bench.one_question
        pairs = [(ours(data, cold=True), peer(data)) for _ in rounds]
        report("One question an image, cold cache (samples/s)", pairs, compare_losses)
    if "switch-set" in jobs:
        data = bench.switch_set
        rows = smolvlm.read_rows(data, "train")
        name = f"Switch set, {len(rows) / len({row['images'][0]['path'] for row in rows}):.1f} rows an image"
        runs = [(ours(data, cold=True), ours(data, cold=False), peer(data)) for _ in rounds]
        report(f"{name}, cold cache (samples/s)", [(cold, peer) for cold, _, peer in runs], compare_losses)
        report(f"{name}, warm cache (samples/s)", [(warm, peer) for _, warm, peer in runs], compare_losses)
    if "seg" in jobs:
        runs = [bench.seg() for _ in rounds]
        report("Seg adapter with SAM, first epoch (samples/s)", [(a, peer) for a, _, peer in runs], compare_losses)
        report("Seg adapter with SAM, second epoch (samples/s)", [(b, peer) for _, b, peer in runs], compare_losses)
    for system in (1, 2):
        if f"system-{system}" in jobs:
            pairs = [bench.answer(system, turn) for turn in rounds]
            report(f"FAST, System {system} (answers/min)", pairs, compare_replies)
    if "decode" in jobs:
        report("Decoding with an adapter, batch 1 (tokens/s)", [bench.decode() for _ in rounds], compare_tokens)
    if "cofft" in jobs:
        pairs = [bench.cofft(turn) for turn in rounds]
        report("CoFFT (answers/min)", pairs, partial(compare_replies, what="choices and crops"))
    if "cofft-memory" in jobs:
        print("\n" + bench.cofft_memory())
    if "memory" in jobs:
        print("\n" + bench.memory())


def main() -> None:
    has_bfloat16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="what to measure")
    parser.add_argument("--model", default=smolvlm.MODEL, help="a SmolVLM, by name or folder")
    parser.add_argument("--sam", default="facebook/sam-vit-base", help="for the seg job")
    parser.add_argument("--adapters", type=Path, default="out/demo/adapters", help="FAST's, trained on the model")
    parser.add_argument("--coco", type=Path, help="a COCO instances file to use instead of drawn scenes")
    parser.add_argument("--images", type=Path, help="its images")
    parser.add_argument("--dtype", default="bfloat16" if has_bfloat16 else "float32", help="for both sides")
    parser.add_argument("--rank", type=int, default=16, help="LoRA's rank")
    parser.add_argument("--batch-size", type=int, default=8, help="samples in a step")
    parser.add_argument("--peer-workers", type=int, default=1, help="the peer's data loading processes")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side")
    options = parser.parse_args()
    if bool(options.coco) != bool(options.images):
        parser.error("--coco and --images go together")
    if {"system-1", "system-2"} & set(options.jobs) and not options.adapters.is_dir():
        parser.error(f"FAST is timed on trained adapters, and {options.adapters} has none: run make demo first")

    print(f"{options.model}, {options.dtype}, rank {options.rank}, {os.process_cpu_count()} CPUs\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="fovea-bench-") as work:
        bench = Bench(options, Path(work))
        bench.prepare()
        measure(bench, options.jobs, range(options.rounds))


if __name__ == "__main__":
    main()
