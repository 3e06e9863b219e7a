"""Build switch rows from COCO instances with pycocotools, Pillow and pyarrow.

    python -m scripts.peer.dataset INSTANCES IMAGES OUT --rows N

It does what `fovea dataset build switch` does, at its best settings: images are checked on all cores, by
libjpeg-turbo's 1/8-scale decoding. Its planning is simpler, since it draws twins at random and balances no topics.
"""

import argparse
import gc
import hashlib
import io
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from pycocotools.coco import COCO

Row = dict[str, Any]
ENCODER_SIZE, TINY, PLAIN_AREA, VAL_SHARE, ROWS_PER_IMAGE = 336, 20, 32 * 32, 0.05, 4
SHARES = {"positive": 0.35, "tiny": 0.12, "absent": 0.18, "indirect": 0.05, "evidence": 0.3}
REFUSAL = (
    "Sorry, I can not answer the question. Some visual information about the following objects is missing or unclear: "
)
QUESTIONS = ("Is there a {} in the image?", "How many {}s are there?", "On which side of the picture is the {}?")


@dataclass
class Photo:
    record: Row
    classes: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    plain: list[str] = field(default_factory=list)
    tiny: list[str] = field(default_factory=list)
    path: str = ""


def look(coco: COCO, record: Row) -> Photo:
    photo, scale = Photo(record), ENCODER_SIZE / max(record["width"], record["height"])
    for annotation in coco.imgToAnns[record["id"]]:
        photo.classes[coco.cats[annotation["category_id"]]["name"]].append(annotation)
    for name, instances in photo.classes.items():
        sizes = [(a["bbox"][2] * scale, a["bbox"][3] * scale) for a in instances]
        if all(max(size) < TINY for size in sizes):
            photo.tiny.append(name)
        elif any(min(w, h) >= TINY and w * h >= PLAIN_AREA for w, h in sizes):
            photo.plain.append(name)
    return photo


def check(path: str, *, draft: bool = True) -> tuple[tuple[int, int], bytes, bytes]:
    """Return an image's size, the hash of its bytes and its look."""
    data = Path(path).read_bytes()
    image = Image.open(io.BytesIO(data))
    size = image.size
    if draft:
        image.draft("L", (size[0] // 8, size[1] // 8))
    return size, hashlib.sha256(data).digest(), image.convert("L").resize((8, 8), Image.Resampling.BOX).tobytes()


def corners(annotation: Row) -> list[float]:
    x, y, width, height = annotation["bbox"]
    return [x, y, x + width, y + height]


def place(photo: Photo, name: str) -> tuple[str, str] | None:
    """Return the plain class nearest to a present one, and the direction from it."""
    x, y = photo.classes[name][0]["bbox"][:2]
    others = [(a["bbox"][0] - x, a["bbox"][1] - y, o) for o in photo.plain if o != name for a in photo.classes[o]]
    if not others:
        return None
    dx, dy, anchor = min(others, key=lambda other: other[0] ** 2 + other[1] ** 2)
    if abs(dx) > abs(dy):
        return anchor, "to the left of" if dx > 0 else "to the right of"
    return anchor, "above" if dy > 0 else "below"


class Builder:
    def __init__(self, coco: COCO, photos: list[Photo]) -> None:
        self.coco, self.random = coco, random.Random(0)
        self.names = [category["name"] for category in coco.cats.values()]
        self.habits = Counter((name, place(photo, name)) for photo in photos for name in photo.classes)

    def clue(self, photo: Photo, name: str) -> str:
        if name in photo.classes:
            found = place(photo, name)
        else:
            places = [(anchor, relation) for anchor in photo.plain for relation in ("above", "below")]
            found = max(places, key=lambda option: self.habits[name, option], default=None)
        return f"\nThe {name} is most likely to appear {found[1]} the {found[0]}." if found else ""

    def row(self, photo: Photo, kind: str) -> Row:
        if kind == "absent":
            name = self.random.choice([name for name in self.names if name not in photo.classes])
        else:
            name = self.random.choice(photo.tiny if kind == "tiny" or not photo.plain else photo.plain)
        instances = photo.classes.get(name, [])[:6]
        content: list[Row] = [{"type": "image"}]
        for annotation in instances if kind == "evidence" else []:
            rle = self.coco.annToRLE(annotation) if self.random.random() < 0.5 else None
            mask = rle and {"size": rle["size"], "counts": rle["counts"].decode()}
            box = corners(annotation)
            content += [
                {"type": "text", "text": f"{name} "},
                {"type": "image", "box": box, "object": True, "mask": mask},
                {"type": "text", "text": " at location [{:.3f}, {:.3f}, {:.3f}, {:.3f}]".format(*box), "box": box},
            ]
        content.append({"type": "text", "text": self.random.choice(QUESTIONS).format(name)})
        answered = kind in ("positive", "evidence")
        reply = f"There are {len(instances)} {name}s." if answered else f"{REFUSAL}{name}.{self.clue(photo, name)}"
        return {
            "images": [{"path": photo.path} for part in content if part["type"] == "image"],
            "messages": [
                {"role": "user", "content": content},
                {"role": "assistant", "content": [{"type": "text", "text": reply}]},
            ],
            "kind": kind,
            "objects": [{"name": name, "box": corners(a)} for a in instances] or [{"name": name}],
        }

    def rows(self, photos: list[Photo], count: int) -> list[Row]:
        suited = {"tiny": [p for p in photos if p.tiny], "positive": [p for p in photos if p.plain]}
        rows = []
        for kind, share in SHARES.items():
            choices = suited.get(kind, photos)
            rows += [self.row(choices[i % len(choices)], kind) for i in range(round(share * count))]
        rows.sort(key=lambda row: row["images"][0]["path"])
        return [{"id": str(number), **row} for number, row in enumerate(rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("instances", "images", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--plain", action="store_true", help="one process, and images decoded in full")
    options = parser.parse_args()
    gc.disable()  # which would spend seconds on the annotations' millions of objects

    with get_context("fork").Pool() as pool:
        coco = COCO(options.instances)
        photos = [look(coco, record) for record in coco.imgs.values()]
        builder, count = Builder(coco, photos), options.rows // ROWS_PER_IMAGE
        builder.random.shuffle(photos)
        chosen = [p for p in photos if p.tiny][: count // 2]
        chosen += [p for p in photos if p.plain and not p.tiny][: count - len(chosen)]
        for photo in chosen:
            photo.path = str(options.images / photo.record["file_name"])
        paths = [photo.path for photo in chosen]
        checked = [check(path, draft=False) for path in paths] if options.plain else pool.map(check, paths, 64)

    splits: dict[str, list[Photo]] = {"train": [], "val": []}
    split_of: dict[bytes, str] = {}
    for photo, (size, digest, likeness) in zip(chosen, checked, strict=True):
        if size != (photo.record["width"], photo.record["height"]):
            raise ValueError(f"{photo.path} is not of its annotated size")
        drawn = "val" if int.from_bytes(digest[:2]) < VAL_SHARE * 65536 else "train"
        splits[split_of.setdefault(likeness, drawn)].append(photo)
    for split, members in splits.items():
        (options.out / split).mkdir(parents=True)
        rows = builder.rows(members, round(options.rows * len(members) / len(chosen)))
        pq.write_table(pa.Table.from_pylist(rows), options.out / split / "part-00000.parquet")


if __name__ == "__main__":
    main()
