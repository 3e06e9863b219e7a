"""Compare the regions that relevance maps give with the true boxes of the objects that questions name.

    python -m scripts.relevance TRUTH LOCATED

TRUTH is `dataset build direct` on questions with boxes. LOCATED is `dataset build proposal --locator` on its export.
"""

import sys
from pathlib import Path
from statistics import mean, median

from PIL import Image

from scripts.peer.inputs import read_rows

Box = list[float]


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared(a: Box, b: Box) -> float:
    return area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])


def iou(a: Box, b: Box) -> float:
    return shared(a, b) / (area(a) + area(b) - shared(a, b))


def main() -> None:
    truth, located = (read_rows(Path(folder), "train") for folder in sys.argv[1:])
    scores: dict[str, list[tuple[float, bool]]] = {"Relevance": [], "Whole image": [], "Middle half": []}
    for row in truth:
        path, question = row["images"][0]["path"], row["messages"][0]["content"][1]["text"]
        boxes = [thing["box"] for thing in row["objects"] if thing["box"]]
        found = [r for r in located if r["images"][0]["path"] == path and question in r["messages"][0]["content"][1]["text"]]
        if not boxes or not found:
            continue
        width, height = Image.open(path).size
        guesses = (found[0]["objects"][0]["box"], [0, 0, width, height], [width / 4, height / 4, 0.75 * width, 0.75 * height])
        for name, guess in zip(scores, guesses, strict=True):
            inside = max(shared(guess, box) for box in boxes) > area(guess) / 2
            scores[name].append((max(iou(guess, box) for box in boxes), inside))
    for name, pairs in scores.items():
        overlaps = [overlap for overlap, _ in pairs]
        print(
            f"{name}: mean IoU {mean(overlaps):.3f}, median {median(overlaps):.3f}, "
            f"mostly on an object {mean(inside for _, inside in pairs):.0%}, of {len(pairs)}"
        )


if __name__ == "__main__":
    main()
