"""Time Fovea beside transformers + PEFT, and print a Markdown table.

Both sides run in turn, each in a new process, on the same model, rows, order, first weights, precision and threads.
Their losses or tokens are compared in the same run. Times leave out start-up and include data loading.
The seg and FAST jobs need a SmolVLM and the CPU.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from huggingface_hub import snapshot_download
from PIL import Image

from scripts.peer.inputs import SMOLVLM, Exchange, Row, read_exchanges, read_rows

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
TIMED_JOBS = ("one-question", "switch-set", "seg", "decode", "eval", "system-1", "system-2", "cofft")
JOBS = (*TIMED_JOBS, "memory", "cofft-memory")
POPE_OBJECTS = ("a tree", "a car", "a person", "a house", "a dining table", "an umbrella", "a traffic light")
HEADER = "| Job | Fovea | Peer | Ratio (range) | TFLOP/s | Peak GB | Whole command, s | Check |\n" + "|---" * 8 + "|"
# Fovea's defaults, where the peer's differ.
COFFT_OPTIONS = {
    "instruction": "Reason step by step, with one short step on each line. "
    'Then write "Answer:" and the answer on a line, and then REASONING_COMPLETE.',
    "description": "Describe the image in detail.",
    "normalization": "sum",
}
COFFT_QUESTIONS = ("What is to the left of the tree?", "How many objects are there, and where?", QUESTION)


@dataclass
class Measurement:
    rate: float  # samples or tokens a second, or answers a minute
    results: list[Any]  # losses, token ids or replies
    peak_gb: float
    process_seconds: float
    tokens_per_second: float = 0  # that the decoder was trained on
    logprobs: list[float] = field(default_factory=list)  # of tokens that both sides scored


Pair = tuple[Measurement, Measurement]  # Fovea's and the peer's


@dataclass
class Check:
    text: str
    passed: bool = True


@dataclass
class Finished:
    output: str
    peak_gb: float
    seconds: float

    def measured(self, rate: float, results: list[Any], **more: Any) -> Measurement:
        return Measurement(rate, results, self.peak_gb, self.seconds, **more)


def gpu_gb() -> float:
    """Return the memory in use on all GPUs. libtorch keeps what it frees, so a late look sees a process's peak."""
    query = ("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
    return sum(int(word) for word in subprocess.check_output(query).split() if word.isdigit()) * 2**20 / 1e9


def read_metrics(run: Path) -> list[Row]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        work.mkdir(parents=True, exist_ok=True)
        self.model = options.model
        if not Path(self.model).is_dir():
            self.model = snapshot_download(self.model, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        self.common = ("--model", self.model, "--device", options.device, "--dtype", options.dtype)
        self.recipe = ("--batch-size", options.batch_size, "--lr", options.lr, "--projector-lr", 2e-5)
        self.start, self.switch_set, self.one_question = work / "start", work / "switch-set", work / "one-question"
        self.config = work / "config.yaml"
        self.config.write_text("shuffle: false\ndropout: 0\n")
        self.flops_per_token = 0  # in training, once the peer has counted them
        self.passed = True

    def run(self, *command: Any, watch: Callable[[int], None] | None = None) -> Finished:
        """Run a command, with Fovea's cache in the work folder, and call watch with its process id as it goes."""
        environment = os.environ | {"XDG_CACHE_HOME": str(self.work / "cache"), "TOKENIZERS_PARALLELISM": "false"}
        used = [gpu_gb()] if self.options.device == "cuda" else []
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
            started = time.perf_counter()
            process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=log, env=environment)
            while not (ended := os.wait4(process.pid, os.WNOHANG if watch or used else 0))[0]:
                if watch:
                    watch(process.pid)
                if used:
                    used.append(gpu_gb())
                time.sleep(0.25)
            seconds, process.returncode = time.perf_counter() - started, ended[1]
            output.seek(0)
            log.seek(0)
            if process.returncode:
                sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
            peak_gb = max(used) - used[0] if used else ended[2].ru_maxrss * 1024 / 1e9
            return Finished(output.read(), peak_gb, seconds)

    def prepare(self) -> None:
        """Make the rows and the first adapter, unless the work folder has them."""
        scenes = self.work / "scenes"
        self.image_folder = (self.options.images or scenes / "images").resolve()
        coco = self.options.coco or scenes / "instances.json"
        source = ("--source", f"coco={coco}", "--images", self.image_folder)
        self.source = (*source, "--encoder-size", 512, "--val-share", 0)
        if not self.one_question.exists():
            self.build_datasets(scenes)
        if not self.start.exists():
            self.run(*PEER, "start", *self.common, "--rank", self.options.rank, "--adapter", self.start)
        self.images = list(dict.fromkeys(row.image for row in self.exchanges(self.work / "wide")))
        self.image = self.images[0]

    def build_datasets(self, scenes: Path) -> None:
        """Build a switch set, and a set of one question about each of some images. The peer gets them as JSON."""
        questions, switch_rows = (steps * self.options.batch_size for steps in self.options.steps)
        if not self.options.coco:
            self.run(FOVEA, "dataset", "scenes", "--out", scenes, "--count", 5 * questions // 2, "--seed", 1)
        build = (FOVEA, "dataset", "build", "switch", *self.source, "--evidence-share", 0, "--indirect-share", 0)
        for data, rows in ((self.switch_set, switch_rows), (self.work / "wide", 10 * questions)):
            self.run(*build, "--rows", rows, "--out", data)
            self.run(FOVEA, "dataset", "export", data, "--out", data.with_suffix(".json"))

        by_image = {record["image"]: record for record in json.loads((self.work / "wide.json").read_text())}
        chat = self.one_question.with_suffix(".json")
        chat.write_text(json.dumps(list(by_image.values())[:questions]))
        source = ("--source", f"llava={chat}", "--images", self.image_folder)
        self.run(FOVEA, "dataset", "import", *source, "--out", self.one_question)

    def exchanges(self, data: Path) -> list[Exchange]:
        return read_exchanges(data, self.image_folder)

    def trained(self, done: Finished, steps: list[Row]) -> Measurement:
        """Measure a run. A GPU loads its kernels during the first step, so there that step is not timed."""
        timed, untimed = (steps, 0) if self.options.device == "cpu" else (steps[1:], steps[0]["samples"])
        seconds, tokens = (sum(step[key] for step in timed) for key in ("seconds", "tokens"))
        losses = [step["loss"] for step in steps]
        return done.measured((steps[-1]["samples"] - untimed) / seconds, losses, tokens_per_second=tokens / seconds)

    def fovea_train(self, data: Path, role: str, start: Path, recipe: Sequence[Any], *, cold: bool) -> Measurement:
        out = self.work / "run"
        for folder in (out, self.work / "cache") if cold else (out,):
            shutil.rmtree(folder, ignore_errors=True)
        settings = ("--config", self.config, "--init-adapter", start, "--data", data, "--out", out)
        return self.trained(self.run(FOVEA, "train", role, *self.common, *recipe, *settings), read_metrics(out))

    def peer_train(self, data: Path, job: str, start: Path, recipe: Sequence[Any]) -> Measurement:
        settings = ("--adapter", start, "--data", data, "--images", self.image_folder)
        loading = ("--workers", self.options.peer_workers, "--micro-batch-size", self.options.peer_micro_batch)
        done = self.run(*PEER, job, *self.common, *recipe, *settings, *loading)
        result = json.loads(done.output)
        self.flops_per_token = result.get("flops_per_token", 0)
        return self.trained(done, result["steps"])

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

    def answer(self, system: int, turn: int) -> Pair:
        """Time FAST on a question of the switch set: an easy one for System 1, and one about a tiny object for 2."""
        kind = "positive" if system == 1 else "tiny"
        rows = [row for row in read_rows(self.work / "wide", "train") if row["kind"] == kind]
        row = rows[turn * 7 % len(rows)]
        asked = ("--image", row["images"][0]["path"], "--question", row["messages"][0]["content"][1]["text"])
        request = (*self.common, "--adapter", self.options.adapters, *asked)
        ours = self.run(FOVEA, "infer", *request, "--method", "fast", "--system", system, "--json")
        peer = self.run(*PEER, f"system_{system}", *request)
        a, b = json.loads(ours.output), json.loads(peer.output)
        return (
            ours.measured(60 / a["seconds"], [step["reply"] for step in a["trace"]]),
            peer.measured(60 / b["seconds"], b["replies"]),
        )

    def decode(self) -> Pair:
        request = ("--adapter", self.start, "--image", self.image, "--question", QUESTION, "--max-tokens", 128)
        ours, replay = (
            self.run(FOVEA, "infer", *self.common, *request, "--one-tile", "--json"),
            self.work / "replay.json",
        )
        replay.write_text(ours.output)
        peer = self.run(*PEER, "decode", *self.common, *request, "--replay", replay)
        a, b = json.loads(ours.output), json.loads(peer.output)
        ours_rate = (len(a["token_ids"]) - 1) / a["timings"]["decode_seconds"]
        return (
            ours.measured(ours_rate, a["token_ids"], logprobs=a["logprobs"]),
            peer.measured((len(b["tokens"]) - 1) / b["seconds"], b["tokens"], logprobs=b["logprobs"]),
        )

    def evaluate(self, turn: int) -> Pair:
        """Time questions in the shape of one of POPE's files: yes or no, and six about each image."""
        out, questions, count = self.work / "answers", self.work / "pope.json", self.options.eval_images
        rows = [
            {"question_id": 6 * i + k, "text": f"Is there {name} in the image?", "label": "no"}
            | {"image": os.path.relpath(self.images[(turn * count + i) % len(self.images)], self.image_folder)}
            for i in range(count)
            for k, name in enumerate(random.Random(i).sample(POPE_OBJECTS, 6))
        ]
        questions.write_text(json.dumps(rows))
        shutil.rmtree(out, ignore_errors=True)
        request = (*self.common, "--adapter", self.start, "--images", self.image_folder, "--max-tokens", 8)
        ours = self.run(FOVEA, "eval", "run", "pope", *request, "--references", questions, "--one-tile", "--out", out)
        loading = ("--workers", self.options.peer_workers, "--batch-size", self.options.peer_eval_batch)
        peer = self.run(*PEER, "evaluate", *request, "--data", questions, *loading)
        # The record is written once the model is loaded, and each answer as it comes.
        seconds = (out / "predictions.jsonl").stat().st_mtime - (out / "run.json").stat().st_mtime
        a = sorted(map(json.loads, (out / "predictions.jsonl").read_text().splitlines()), key=lambda p: int(p["id"]))
        b = json.loads(peer.output)
        return (
            ours.measured(60 * len(rows) / seconds, [prediction["answer"] for prediction in a]),
            peer.measured(60 * len(rows) / b["seconds"], b["answers"]),
        )

    def cofft(self, turn: int) -> Pair:
        """Time CoFFT. The peer decodes the same candidates, and makes no last call for the answer."""
        image, question = self.images[turn % len(self.images)], COFFT_QUESTIONS[turn % len(COFFT_QUESTIONS)]
        request = (*self.common, "--image", image, "--question", question)
        steps, step_tokens, answer_tokens = self.options.cofft_limits
        limits = ("--max-steps", steps, "--step-tokens", step_tokens, "--max-tokens", answer_tokens)
        ours = self.run(FOVEA, "infer", *request, *limits, "--method", "cofft", "--one-tile", "--json")
        a, replay = json.loads(ours.output), self.work / "replay.json"
        depth = json.loads(self.run(FOVEA, "model", "inspect", self.model, "--json").output)["layers"]
        options = COFFT_OPTIONS | {"layers": list(range(depth // 4, depth - depth // 4)), "step_tokens": step_tokens}
        replay.write_text(json.dumps({"options": options, "steps": a["steps"]}))
        peer = self.run(*PEER, "cofft", *request, "--replay", replay)
        ours_measured, peer_measured = (
            done.measured(
                60 / result["seconds"],
                [(step["chosen"], step["focus"]) for step in result["steps"]],
                logprobs=[candidate["e_prob"] for candidate in result["steps"][0]["candidates"]],
            )
            for done, result in ((ours, a), (peer, json.loads(peer.output)))
        )
        return ours_measured, peer_measured

    def budget(self, gb: float) -> None:
        """Train for a few steps within a memory budget, and set the planned peak beside the measured one."""
        out, config = self.work / "run", self.work / "budget.yaml"
        shutil.rmtree(out, ignore_errors=True)
        config.write_text(f"memory_gb: {gb:g}\n")
        settings = ("--config", config, "--rank", self.options.rank, "--steps", 3, "--data", self.switch_set)
        done = self.run(FOVEA, "train", "switch", *self.common, *self.recipe, *settings, "--out", out)
        steps, planned = read_metrics(out), json.loads((out / "plan.json").read_text())["peak_gb"]
        peak, rate = steps[-1]["memory_gb"], self.trained(done, steps).rate
        line = (
            f"Within {gb:g} GB: {planned:.1f} GB planned, {peak:.1f} measured by Fovea and {done.peak_gb:.1f} "
            f"for the whole process, at {rate:.2f} samples/s."
        )
        figures = {"planned_gb": planned, "peak_gb": peak, "process_gb": done.peak_gb, "rate": rate}
        self.record({"job": f"Within {gb:g} GB", **figures, "passed": peak <= gb}, "\n" + line)

    def record(self, figures: Row, line: str) -> None:
        self.passed &= figures["passed"]
        print(line, flush=True)
        if self.options.results:
            with self.options.results.open("a") as results:
                print(json.dumps(figures | {"line": line}), file=results)

    def report(self, job: str, rounds: list[Pair], compare: Callable[[Measurement, Measurement], Check]) -> None:
        rate, peak_gb, seconds, tokens = (
            [median(getattr(pair[side], name) for pair in rounds) for side in (0, 1)]
            for name in ("rate", "peak_gb", "process_seconds", "tokens_per_second")
        )
        ratios, checks = [ours.rate / peer.rate for ours, peer in rounds], [compare(*pair) for pair in rounds]
        tflops = [each * self.flops_per_token / 1e12 for each in tokens]
        cells = [
            job,
            "{:.2f} | {:.2f}".format(*rate),
            f"**{median(ratios):.2f}x** ({min(ratios):.2f} to {max(ratios):.2f})",
            "{:.3g} / {:.3g}".format(*tflops) if all(tflops) else "",
            "{:.1f} / {:.1f}".format(*peak_gb),
            "{:.0f} / {:.0f}".format(*seconds),
            "; ".join(sorted({check.text if check.passed else f"FAILED: {check.text}" for check in checks})),
        ]
        sides = {
            name: {"rate": rate[i], "tflops": tflops[i] or None, "peak_gb": peak_gb[i], "results": rounds[0][i].results}
            for i, name in enumerate(("fovea", "peer"))
        }
        figures = {"job": job, "ratio": median(ratios), **sides, "passed": all(check.passed for check in checks)}
        self.record(figures, "| " + " | ".join(cells) + " |")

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
        self.run(FOVEA, "train", "switch", *self.common, *settings, watch=watch)
        return "Resident memory in each hundred of 500 steps: " + ", ".join(f"{gb:.2f}" for gb in most) + " GB."


def compare_losses(ours: Measurement, peer: Measurement) -> Check:
    gap = max(abs(a - b) / b for a, b in zip(ours.results, peer.results, strict=True))
    return Check(f"losses within {gap:.0e}", gap <= 0.05)  # bfloat16 and two JPEG decoders leave more than rounding


def compare_logprobs(ours: Measurement, peer: Measurement, choices: str) -> Check:
    """Rounding can tip a choice, and all later ones then differ. So it is the scores of the same tokens that count."""
    gap = fmean(abs(a - b) for a, b in zip(ours.logprobs, peer.logprobs, strict=True))
    return Check(f"{choices}, log-probabilities {gap:.0e} apart", gap <= 0.3)


def compare_tokens(ours: Measurement, peer: Measurement) -> Check:
    pairs = enumerate(zip(ours.results, peer.results, strict=False))
    same = next((i for i, (a, b) in pairs if a != b), min(len(ours.results), len(peer.results)))
    return compare_logprobs(ours, peer, f"first {same} of {len(peer.results)} tokens equal")


def compare_replies(ours: Measurement, peer: Measurement, what: str = "replies") -> Check:
    same = sum(a == b for a, b in zip(ours.results, peer.results, strict=False))
    return Check(f"{same} of {max(len(ours.results), len(peer.results))} {what} equal")


def compare_steps(ours: Measurement, peer: Measurement) -> Check:
    return compare_logprobs(ours, peer, compare_replies(ours, peer, "choices and crops").text)


def measure(bench: Bench, jobs: list[str], rounds: range) -> None:
    print(HEADER, flush=True)
    report = bench.report
    ours = partial(bench.fovea_train, role="switch", start=bench.start, recipe=bench.recipe)
    peer = partial(bench.peer_train, job="train", start=bench.start, recipe=bench.recipe)
    if "one-question" in jobs:
        data = bench.one_question
        pairs = [(ours(data, cold=True), peer(data)) for _ in rounds]
        report("One question an image, cold cache (samples/s)", pairs, compare_losses)
    if "switch-set" in jobs:
        data = bench.switch_set
        rows = bench.exchanges(data)
        name = f"Switch set, {len(rows) / len({row.image for row in rows}):.1f} rows an image"
        pairs, warm_pairs = [], []
        for _ in rounds:
            pairs.append((ours(data, cold=True), peer(data)))
            if (bench.work / "cache/fovea/features").exists():  # a large decoder's tower is not worth caching
                warm_pairs.append((ours(data, cold=False), pairs[-1][1]))
        report(f"{name}, cold cache (samples/s)", pairs, compare_losses)
        if warm_pairs:
            report(f"{name}, warm cache (samples/s)", warm_pairs, compare_losses)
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
    if "eval" in jobs:
        pairs = [bench.evaluate(turn) for turn in rounds]
        report("Evaluation, 6 questions an image (answers/min)", pairs, compare_replies)
    if "cofft" in jobs:
        pairs = [bench.cofft(turn) for turn in rounds]
        report("CoFFT (answers/min)", pairs, compare_steps)
    if "cofft-memory" in jobs:
        print("\n" + bench.cofft_memory())
    if "memory" in jobs:
        print("\n" + bench.memory())
    for gb in bench.options.budgets:
        bench.budget(gb)


def main() -> None:
    has_bfloat16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=JOBS, help="what to measure")
    parser.add_argument("--model", default=SMOLVLM, help="a SmolVLM or a LLaVA-1.5, by name or folder")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="for both sides")
    parser.add_argument("--sam", default="facebook/sam-vit-base", help="for the seg job")
    parser.add_argument("--adapters", type=Path, default="out/demo/adapters", help="FAST's, trained on the model")
    parser.add_argument("--coco", type=Path, help="a COCO instances file to use instead of drawn scenes")
    parser.add_argument("--images", type=Path, help="its images")
    parser.add_argument("--dtype", default="bfloat16" if has_bfloat16 else "float32", help="for both sides")
    parser.add_argument("--rank", type=int, default=16, help="LoRA's rank")
    parser.add_argument("--batch-size", type=int, default=8, help="samples in a step")
    parser.add_argument("--lr", type=float, default=4e-4, help="LoRA's learning rate")
    parser.add_argument(
        "--steps", type=int, nargs=2, default=(2, 5), help="on one question an image, and on the switch set"
    )
    parser.add_argument(
        "--cofft-limits", type=int, nargs=3, default=(10, 64, 256), help="steps, and tokens in a step and an answer"
    )
    parser.add_argument("--eval-images", type=int, default=6, help="images in a round of the eval job")
    parser.add_argument("--peer-eval-batch", type=int, default=12, help="questions that the peer answers together")
    parser.add_argument("--budgets", type=float, nargs="*", default=(), help="values of memory_gb to train within")
    parser.add_argument("--peer-micro-batch", type=int, default=8, help="samples in one of the peer's passes")
    parser.add_argument("--peer-workers", type=int, default=1, help="the peer's data loading processes")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side")
    parser.add_argument("--work", type=Path, help="a folder that keeps the rows and the first adapter between calls")
    parser.add_argument("--results", type=Path, help="a JSON Lines file to add the figures to")
    options = parser.parse_args()
    if bool(options.coco) != bool(options.images):
        parser.error("--coco and --images go together")
    if {"system-1", "system-2"} & set(options.jobs) and not options.adapters.is_dir():
        parser.error(f"FAST is timed on trained adapters, and {options.adapters} has none: run make demo first")

    cpus = len(os.sched_getaffinity(0))
    print(f"{options.model}, {options.device}, {options.dtype}, rank {options.rank}, {cpus} CPUs\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="fovea-bench-") as temporary:
        bench = Bench(options, options.work or Path(temporary))
        bench.prepare()
        measure(bench, options.jobs, range(options.rounds))
    if not bench.passed:
        sys.exit("a check failed")


if __name__ == "__main__":
    main()
