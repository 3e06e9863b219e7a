"""Write annotations of COCO's size, and their images."""

import argparse
import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

IMAGES, INSTANCES = 118_000, 860_000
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="times COCO's images and instances")
    parser.add_argument("--photos", type=Path, help="a folder of real JPEGs to make the images from")
    options = parser.parse_args()
    images, instances = round(IMAGES * options.scale), round(INSTANCES * options.scale)
    write_images(options.out / "images", images, options.photos)
    write_annotations(options.out / "instances.json", images, instances)


if __name__ == "__main__":
    main()
