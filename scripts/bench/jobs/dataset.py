"""A switch build beside pycocotools + pyarrow, on generated annotations of COCO's size."""

import sys
from typing import Any

from scripts.bench.checks import Check
from scripts.bench.harness import FOVEA, kept, read_into_page_cache
from scripts.bench.jobs import Bench, Findings
from scripts.bench.report import Comparison, Measurement

ROWS = 100_000


def build(bench: Bench, *command: Any) -> Measurement:
    import pyarrow.parquet as pq  # which a GPU host may lack

    out = bench.emptied("built")
    bench.emptied(bench.cache.name)
    done = bench.run(*command)
    return Measurement(done, done.seconds, sum(pq.read_metadata(path).num_rows for path in out.glob("*/*.parquet")))


def dataset(bench: Bench, _: int, plain: bool = False) -> Findings:
    """The plain peer decodes each image in one process. The other checks them on all cores, at 1/8 size."""
    scale, photos = bench.options.dataset_scale, bench.options.dataset_photos
    write = (
        sys.executable,
        "-m",
        "scripts.bench.annotations",
        "--scale",
        scale,
        *(("--photos", photos) if photos else ()),
    )
    folder = kept(bench.work / f"annotations-{scale:g}{'-photos' * bool(photos)}", lambda out: bench.run(*write, out))
    annotations, images, out, rows = (
        folder / "instances.json",
        folder / "images",
        bench.work / "built",
        round(ROWS * scale),
    )
    read_into_page_cache((annotations, *images.iterdir()))

    source = ("--source", f"coco={annotations}", "--images", images)
    ours = build(bench, FOVEA, "dataset", "build", "switch", *source, "--rows", rows, "--out", out)
    peer = build(
        bench,
        sys.executable,
        "-m",
        "scripts.peer.dataset",
        annotations,
        images,
        out,
        "--rows",
        rows,
        *("--plain",) * plain,
    )
    check = Check(f"{ours.count:,} and {peer.count:,} rows", all(abs(side.count - rows) <= 10 for side in (ours, peer)))
    job, name = (
        f"{rows:,} switch rows from {annotations.stat().st_size / 1e6:.0f} MB of annotations",
        "pycocotools + pyarrow",
    )
    yield Comparison(job, "s", name + ", plain" * plain, ours, peer, check, targets=(5, 5))
