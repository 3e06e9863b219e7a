"""A seg adapter with SAM, beside the same loop in PyTorch. It needs a SmolVLM and the CPU."""

import json
import math
from pathlib import Path

from scripts.bench.harness import FOVEA, kept
from scripts.bench.jobs import Bench, Findings
from scripts.bench.jobs.train import least_work, tolerance, train_fovea, train_peer
from scripts.bench.models import Work, download, read_matrices
from scripts.bench.report import Comparison
from scripts.peer.inputs import read_rows

ROWS, BATCH_SIZE = 6, 2
SAM_PATCHES = 64 * 64


def seg(bench: Bench, _: int) -> Findings:
    """Time the first epoch and the second, which has a warm cache, beside one of the peer's."""
    model, sam, data = bench.model(), download(bench.options.sam), bench.samples.build("seg", ROWS)
    given = ("--model", model.folder, "--sam", sam, "--data", data)
    unmoved = (FOVEA, "train", "seg", *given, "--rank", model.rank, "--steps", 1, "--batch-size", 1, "--lr", 1e-12)
    start = (
        kept(
            bench.work / f"adapters/{model.folder.name}-rank-{model.rank}-seg-{sam.name}",
            lambda out: bench.run(*unmoved, "--out", out),
        )
        / "adapter"
    )

    recipe, rows = (*given, "--batch-size", BATCH_SIZE, "--lr", 4e-4), read_rows(data, "train")
    first, second = (
        train_fovea(bench, "seg", *recipe, "--init-adapter", start, cold=cold, warmup=0.03) for cold in (True, False)
    )
    peer = train_peer(bench, "with_peft.train_seg", len(rows), *recipe, "--adapter", start)

    views = len({json.dumps((row["images"][0]["path"], row["messages"][0]["content"][0])) for row in rows})
    sam_weights = sum(math.prod(shape) for name, (shape, _) in read_matrices(sam).items() if "vision_encoder" in name)
    allowed = tolerance(model, Path(rows[0]["images"][0]["path"]))
    for epoch, ours, encoded, targets in (("first", first, views, None), ("second", second, 0, (4, 3))):
        floor = least_work(model, ours, peer, encoded / len(rows)) + Work(encoded * SAM_PATCHES * 2 * sam_weights)
        sides = ("PyTorch", ours.measured, peer.measured, ours.check(peer, allowed))
        yield Comparison(f"Seg adapter with SAM, {epoch} epoch", "samples/s", *sides, floor, targets)
