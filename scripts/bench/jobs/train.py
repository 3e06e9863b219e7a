"""LoRA training, beside the fastest of transformers + PEFT, TRL and ms-swift."""

import json
import sys
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from scripts.bench.checks import Check, same_losses
from scripts.bench.harness import FOVEA, Finished, read_metrics
from scripts.bench.jobs import Bench, Findings
from scripts.bench.models import Model, Work
from scripts.bench.report import Comparison, Measurement, Note
from scripts.peer.inputs import Row, read_exchanges

TRAINERS = {"peft": "transformers + PEFT", "trl": "TRL", "swift": "ms-swift"}
ONE_QUESTION, SWITCH_SET, HALF = (2, 1.4), (5, 3), (2, 2)


class Trainer(NamedTuple):
    name: str
    micro_batch: int

    def __str__(self) -> str:
        return f"{TRAINERS[self.name]}, passes of {self.micro_batch}"


class Run(NamedTuple):
    measured: Measurement
    steps: list[Row]
    counts: Row  # that a peer gives

    def check(self, peer: "Run", tolerance: float) -> Check:
        return same_losses([step["loss"] for step in self.steps], [step["loss"] for step in peer.steps], tolerance)


def tolerance(model: Model, image: Path) -> float:
    """Return the gap allowed between losses. Two JPEG decoders widen it, though random weights hardly notice."""
    if model.harness.options.dtype != "float32":
        return 0.05
    return 1e-4 if image.suffix == ".png" else 1e-3 if model.is_random else 0.05


def measure(bench: Bench, done: Finished, steps: list[Row], rows: int) -> Measurement:
    """A GPU loads its kernels during the first step, so there that step is not timed."""
    timed = steps if bench.options.device == "cpu" else steps[1:]
    return Measurement(done, sum(step["seconds"] for step in timed), rows * len(timed) / len(steps))


def train_fovea(bench: Bench, role: str, *flags: Any, cold: bool, warmup: float = 0) -> Run:
    """Without a warm-up the first step already learns, so the second one's loss checks the update."""
    if cold:
        bench.emptied(bench.cache.name)
    config, out = bench.written("config.yaml", {"shuffle": False, "dropout": 0, "warmup": warmup}), bench.emptied("run")
    done = bench.run(FOVEA, "train", role, *bench.precision, *flags, "--config", config, "--out", out)
    steps = read_metrics(out)
    return Run(measure(bench, done, steps, steps[-1]["samples"]), steps, {})


def train_peer(bench: Bench, job: str, rows: int, *flags: Any) -> Run:
    python = bench.tools("swift") / "python" if "swift" in job else sys.executable
    done = bench.peer(
        job, *flags, "--workers", bench.options.peer_workers, "--out", bench.emptied("run"), python=python
    )
    result = done.json()
    return Run(measure(bench, done, result["steps"], rows), result["steps"], result)


def least_work(model: Model, ours: Run, peer: Run, encoded_share: float) -> Work:
    """Count the tokens that are left after sharing, and that share of the rows' images."""
    rows, counts = ours.steps[-1]["samples"], peer.counts
    decoder = model.train(sum(step["tokens"] for step in ours.steps), counts["tokens"] / rows, counts.get("targets", 0))
    return (decoder + model.encode(counts["image_tokens"] * encoded_share)) * (ours.measured.count / rows)


@dataclass
class Epoch:
    bench: Bench
    model: Model
    data: Path
    images: Path
    batch_size: int

    def __post_init__(self) -> None:
        self.rows, self.choice = read_exchanges(self.data, self.images), self.bench.work / "fastest-trainer.json"
        self.image_count = len({row.image for row in self.rows})
        rates = ("--lr", self.bench.options.lr, "--projector-lr", 2e-5)
        self.flags = ("--model", self.model.folder, "--data", self.data, "--batch-size", self.batch_size, *rates)

    def fovea(self, cold: bool = True) -> Run:
        flags = ("--init-adapter", self.model.start, f"--split-images={not self.model.one_tile}".lower())
        return train_fovea(self.bench, "sft", *self.flags, *flags, cold=cold)

    def peer(self, trainer: Trainer) -> Run:
        flags = ("--adapter", self.model.start, "--images", self.images, "--micro-batch-size", trainer.micro_batch)
        return train_peer(self.bench, f"with_{trainer.name}.train", len(self.rows), *self.flags, *flags)

    def fastest(self) -> Trainer:
        """Return the trainer that the flags ask for, or else the last contest's winner."""
        options = self.bench.options
        name, size = json.loads(self.choice.read_text()) if self.choice.exists() else ("peft", self.batch_size)
        return Trainer(options.trainer or name, min(options.peer_micro_batch or size, self.batch_size))

    def compare(self, job: str, ours: Run, trainer: Trainer, peer: Run, cold: bool = True) -> Comparison:
        floor = least_work(self.model, ours, peer, cold * self.image_count / len(self.rows))
        targets = ONE_QUESTION if self.image_count == len(self.rows) else SWITCH_SET
        sides = (
            str(trainer),
            ours.measured,
            peer.measured,
            ours.check(peer, tolerance(self.model, self.rows[0].image)),
        )
        return Comparison(f"Training {self.model}, {job}", "samples/s", *sides, floor, targets)

    def contest(self, ours: Run) -> Generator[Note, None, tuple[Trainer, Run]]:
        """Time each trainer, and keep the fastest for other jobs. Passes of one row, like packing, have no padding."""
        runs: dict[Trainer, Run] = {}

        def best() -> Trainer:
            return min(runs, key=lambda trainer: runs[trainer].measured.seconds)

        for name, size in (("peft", self.batch_size), ("peft", 1), ("trl", None), ("swift", None)):
            trainer = Trainer(name, size or best().micro_batch)
            run = runs[trainer] = self.peer(trainer)
            check, rate = self.compare("", ours, trainer, run).check, run.measured.figure("samples/s")
            figures = f"{rate:.3f} samples/s in {run.measured.process.peak_gb:.1f} GB, with {check.text}"
            yield Note(f"On one question an image, {trainer}: {figures}.", check.passed)
            yield from map(Note, run.counts.get("notes", ()))
        self.choice.write_text(json.dumps(best()))
        return best(), runs[best()]


def one_question(bench: Bench, turn: int) -> Findings:
    options, job = bench.options, "one question an image, cold cache"
    epoch = Epoch(
        bench, bench.model(), *bench.samples.one_question(options.steps[0] * options.batch_size), options.batch_size
    )
    ours, trainer = epoch.fovea(), epoch.fastest()
    if turn == 0 and not options.trainer:
        trainer, peer = yield from epoch.contest(ours)
    else:
        peer = epoch.peer(trainer)
    row = epoch.compare(job, ours, trainer, peer)
    yield row
    yield replace(row, job=f"Peak memory in training {epoch.model}", unit="GB", floor=None, targets=HALF)


def switch_set(bench: Bench, _: int, model: str = "", rank: int | None = None, steps: int = 0) -> Findings:
    """Time a cold cache and then a warm one, beside one run of the peer, which has none."""
    options = bench.options
    data = bench.samples.switch_set((steps or options.steps[1]) * options.batch_size)
    chosen = bench.model(model, rank)
    epoch = Epoch(bench, chosen, data, bench.samples.images, options.batch_size)
    job, trainer = f"switch set of {len(epoch.rows) / epoch.image_count:.1f} rows an image", epoch.fastest()
    ours, peer = epoch.fovea(), epoch.peer(trainer)
    yield epoch.compare(f"{job}, cold cache", ours, trainer, peer)
    if (bench.cache / "fovea/features").exists():  # a large decoder's tower is not worth caching
        yield epoch.compare(f"{job}, warm cache", epoch.fovea(cold=False), trainer, peer, cold=False)


def shape(
    bench: Bench, _: int, model: str, rank: int, batch_size: int, long: bool = False, large: bool = False
) -> Findings:
    """Time two steps on one question an image."""
    epoch = Epoch(bench, bench.model(model, rank), *bench.samples.one_question(2 * batch_size, long, large), batch_size)
    job, trainer = f"{'long' if long else 'short'} answers{', 12-megapixel images' * large}", epoch.fastest()
    yield epoch.compare(job, epoch.fovea(), trainer, epoch.peer(trainer))
