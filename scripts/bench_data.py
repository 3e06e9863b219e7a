"""Time `fovea dataset build switch` beside a pycocotools + pyarrow script, on generated annotations of COCO's size.

Both sides run in turn, each in a new process with nothing cached but the files' pages.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

IMAGES, INSTANCES, ROWS = 118_000, 860_000, 100_000
COMMON = ("person", "car", "chair", "book", "bottle", "cup", "bowl", "boat", "bird", "bench", "dog", "cat", "clock")
CLASSES = (*COMMON, *(f"thing {i}" for i in range(80 - len(COMMON))))
WIDTH, HEIGHT = 640, 480
VERTICES = 29  # of a polygon, on average, which makes the file about as large as COCO's


def write_images(folder: Path, count: int, photos: Path | None) -> None:
    """Write distinct JPEGs: blurs of about 12 kB, or shifted copies of real photos."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    real = (
        [Image.open(path).convert("RGB").resize((WIDTH, HEIGHT)) for path in sorted(photos.glob("*.jpg"))]
        if photos
        else []
    )
    pool = []
    for i in range(min(count, 2000)):
        if real:
            image = Image.fromarray(np.roll(np.asarray(real[i % len(real)]), 128 * (i // len(real)), axis=1))
        else:
            image = Image.fromarray(random.integers(0, 256, (6, 8, 3), dtype=np.uint8)).resize((WIDTH, HEIGHT))
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=95 if real else 50)
        pool.append(encoded.getvalue())
    for i in range(count):
        path, data = folder / f"{i:012d}.jpg", pool[i % len(pool)]
        if i < IMAGES:  # a comment makes each file's bytes its own
            path.write_bytes(data[:2] + b"\xff\xfe\x00\x06" + i.to_bytes(4) + data[2:])
        else:
            path.hardlink_to(folder / f"{i % IMAGES:012d}.jpg")


def draw_shape(random: np.random.Generator) -> str:
    """Return the fields of an annotation that give its place."""
    size = np.minimum(np.exp(random.uniform(2, 5.7) + random.normal(0, 0.3, 2)), (WIDTH, HEIGHT))
    corner = random.random(2) * ((WIDTH, HEIGHT) - size)
    angles = np.sort(random.uniform(0, 2 * np.pi, random.integers(4, 2 * VERTICES - 3)))
    polygon = corner + size * (1 + np.stack([np.cos(angles), np.sin(angles)], 1)) / 2
    box = np.concatenate([corner, size]).round(2).tolist()
    fields = {"segmentation": [polygon.round(2).ravel().tolist()], "area": size.prod(), "iscrowd": 0, "bbox": box}
    return json.dumps(fields, separators=(",", ": "))[1:-1]


def write_annotations(path: Path, images: int, instances: int) -> None:
    random = np.random.default_rng(0)
    shapes = [draw_shape(random) for _ in range(min(instances, 50_000))]
    popularity = 1 / np.arange(1, len(CLASSES) + 1)
    themes = random.choice(len(CLASSES), (images, 4), p=popularity / popularity.sum()).tolist()
    records = [{"file_name": f"{i:012d}.jpg", "height": HEIGHT, "width": WIDTH, "id": i} for i in range(images)]
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(records)}, "annotations": [')
        for i, image in enumerate(random.integers(images, size=instances).tolist()):
            ids = f'"image_id": {image},"category_id": {themes[image][i % 4]},"id": {i}'
            file.write(f"{',' * (i > 0)}{{{shapes[i % len(shapes)]},{ids}}}")
        file.write(f'], "categories": {json.dumps([{"id": i, "name": name} for i, name in enumerate(CLASSES)])}}}')


def measure(command: list[Any], out: Path, rows: int) -> tuple[float, float]:
    """Return a build's seconds and peak gigabytes, having checked its number of rows."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    written = sum(pq.read_metadata(path).num_rows for path in out.glob("*/*.parquet"))
    if process.returncode or abs(written - rows) > 10:
        sys.exit(f"{command} wrote {written} rows, and ended with status {process.returncode}")
    return seconds, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="times COCO's images and instances, and 100,000 rows")
    parser.add_argument("--photos", type=Path, help="a folder of real JPEGs to make the images from")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the input for later runs")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    options = parser.parse_args()
    images, instances, rows = (round(count * options.scale) for count in (IMAGES, INSTANCES, ROWS))

    with tempfile.TemporaryDirectory(prefix="fovea-bench-") as work:
        folder, out = options.keep or Path(work), Path(work) / "out"
        annotations = folder / "instances.json"
        if not annotations.exists():
            write_images(folder / "images", images, options.photos)
            write_annotations(annotations, images, instances)
        ours = [
            "bin/fovea",
            "dataset",
            "build",
            "switch",
            "--source",
            f"coco={annotations}",
            "--images",
            folder / "images",
        ]
        commands = {"Fovea": [*ours, "--out", out]}
        if not options.alone:
            commands["Peer"] = [sys.executable, "-m", "scripts.peer.dataset", annotations, folder / "images", out]
            commands["Plain peer"] = [*commands["Peer"], "--plain"]
        rounds = [[measure([*c, "--rows", rows], out, rows) for c in commands.values()] for _ in range(options.rounds)]
        print(f"{rows:,} rows from {images:,} images and {annotations.stat().st_size / 1e6:.0f} MB of annotations")
    for side, name in enumerate(commands):
        ratios = [r[side][0] / r[0][0] for r in rounds]
        ratio = f", {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})" if side else ""
        print(f"{name}: {median(r[side][0] for r in rounds):.1f} s, {max(r[side][1] for r in rounds):.2f} GB{ratio}")


if __name__ == "__main__":
    main()
