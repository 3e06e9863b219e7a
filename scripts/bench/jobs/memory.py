"""Fovea's memory alone: within a budget, over a long run, and as CoFFT's image grows."""

import json
import os
import shutil
import sys
from pathlib import Path

from PIL import Image

from scripts.bench.harness import FOVEA, read_metrics
from scripts.bench.jobs import Bench, Findings
from scripts.bench.jobs.train import measure
from scripts.bench.report import Note
from scripts.bench.samples import QUESTIONS

# A child's peak memory starts at its parent's, so a small one needs a small parent. This one prints it in KiB.
OWN_PEAK = (
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)",
)


def train(bench: Bench) -> tuple[str | int | Path, ...]:
    options = bench.options
    given = ("--model", bench.model().folder, "--data", bench.samples.switch_set(options.steps[1] * options.batch_size))
    return (FOVEA, "train", "switch", *given, *bench.precision, "--rank", options.rank, "--lr", options.lr)


def budgets(bench: Bench, _: int) -> Findings:
    """Train for a few steps within each budget, and set the planned peak beside the measured one."""
    for gb in bench.options.budgets:
        out = bench.emptied("run")
        done = bench.run(
            *train(bench), "--batch-size", bench.options.batch_size, "--memory-gb", gb, "--steps", 3, "--out", out
        )
        steps, planned = read_metrics(out), json.loads((out / "plan.json").read_text())["peak_gb"]
        peak, rate = steps[-1]["memory_gb"], measure(bench, done, steps, steps[-1]["samples"]).figure("samples/s")
        text = (
            f"Within {gb:g} GB: {planned:.1f} GB planned, {peak:.1f} measured by Fovea and {done.peak_gb:.1f} "
            f"for the whole process, at {rate:.2f} samples/s."
        )
        figures = {"planned_gb": planned, "peak_gb": peak, "process_gb": done.peak_gb, "rate": rate}
        yield Note(text, peak <= gb, {"job": f"Within {gb:g} GB", **figures})


def long_run(bench: Bench, turn: int) -> Findings:
    """Note the most resident memory seen in each hundred of 500 shuffled steps. One round is enough."""
    if turn:
        return
    out, most = bench.emptied("run"), [0.0] * 5

    def watch(pid: int) -> None:
        if (out / "metrics.jsonl").exists():
            hundred = min((out / "metrics.jsonl").read_text().count("\n") // 100, 4)
            resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            most[hundred] = max(most[hundred], resident / 1e9)

    bench.run(*train(bench), "--steps", 501, "--batch-size", 2, "--save-every", 0, "--out", out, watch=watch)
    yield Note("Resident memory in each hundred of 500 steps: " + ", ".join(f"{gb:.2f}" for gb in most) + " GB.")


def cofft_peak(bench: Bench, _: int) -> Findings:
    """Note CoFFT's peak memory on a tiny Qwen2.5-VL, which takes an image of any size and weighs nothing."""
    model, image, peaks = shutil.copytree("testdata/models/qwen", bench.emptied("qwen")), bench.work / "large.png", []
    config = json.loads((model / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 1 << 16
    (model / "config.json").write_text(json.dumps(config))
    (model / "preprocessor_config.json").write_text(json.dumps({"patch_size": 4, "max_pixels": 1 << 24}))
    request = ("--image", image, "--question", QUESTIONS[0], "--max-steps", 2, "--step-tokens", 8, "--device", "cpu")
    for cells in (32, 64, 96, 128):
        Image.open(bench.samples.copy(0)).resize((8 * cells, 8 * cells)).save(image)
        done = bench.run(*OWN_PEAK, FOVEA, "infer", "--model", model, "--method", "cofft", *request)
        peaks.append(f"{int(done.output.split()[-1]) * 1024 / 1e6:.0f} MB for {cells**2:,}")
    yield Note(f"CoFFT's peak memory: {', '.join(peaks)} image tokens.")
