"""The images, questions and rows that are timed: drawn scenes, or the photos of a COCO file."""

import copy
import json
import random
from functools import cached_property
from pathlib import Path

from PIL import Image, ImageChops

from scripts.bench.harness import FOVEA, Harness, kept
from scripts.peer.inputs import Exchange, Row

SEED = 5
CAMERA = (4000, 3000)
QUESTIONS = (
    "Describe the image in as much detail as you can.",
    "Write a long story about what happens in this picture.",
    "List everything that you see, and describe each thing in detail.",
    "Explain at length how someone could paint this picture.",
)
THINGS, COLORS = ("cat", "dog", "car", "bird", "ball", "cup", "person", "sign"), ("red", "green", "blue", "white")


def long_answer(seed: int) -> str:
    """Return about 300 tokens, in words that even the tiny tokenizers know."""
    choose = random.Random(seed).choice
    sentences = ("The {1} is {0}.", "There is a {0} {1} on the left.", "The {0} {1} in the image is small.")
    return " ".join(choose(sentences).format(choose(COLORS), choose(THINGS)) for _ in range(choose(range(28, 48))))


def write_photo(image: Path, out: Path) -> None:
    """Write a 12-megapixel JPEG, with enough grain to be about as large as a camera's."""
    large = Image.open(image).convert("RGB").resize(CAMERA, Image.Resampling.BICUBIC)
    grain = Image.frombytes("L", CAMERA, random.Random(SEED).randbytes(CAMERA[0] * CAMERA[1])).point(lambda v: v // 24)
    ImageChops.subtract(large, grain.convert("RGB")).save(out, "JPEG", quality=92)


class Samples:
    def __init__(self, harness: Harness, coco: Path | None = None, images: Path | None = None) -> None:
        self.harness, self.coco, options = harness, coco, harness.options
        self.count = max(48, options.steps[0] * options.batch_size)  # of images, at least
        self.folder = harness.work / f"{coco.stem if coco else 'scenes'}-{self.count}"
        self.images = (images or self.folder / "scenes/images").resolve()

    @cached_property
    def source(self) -> tuple[str | int | Path, ...]:
        draw = (FOVEA, "dataset", "scenes", "--count", 5 * self.count // 2, "--seed", SEED, "--out")
        coco = self.coco or kept(self.folder / "scenes", lambda out: self.harness.run(*draw, out)) / "instances.json"
        return (
            "--source",
            f"coco={coco}",
            "--images",
            self.images,
            "--encoder-size",
            512,
            "--val-share",
            0,
            "--seed",
            SEED,
        )

    def build(self, role: str, rows: int, *flags: str | int) -> Path:
        command = (FOVEA, "dataset", "build", role, *self.source, "--rows", rows, *flags, "--out")
        return kept(self.folder / f"{role}-{rows}", lambda out: self.harness.run(*command, out))

    def switch_set(self, rows: int) -> Path:
        """Return a dataset, which has a copy in LLaVA's JSON beside it for the peers."""
        data = self.build("switch", rows, "--evidence-share", 0, "--indirect-share", 0)
        kept(data.with_suffix(".json"), lambda out: self.harness.run(FOVEA, "dataset", "export", data, "--out", out))
        return data

    @cached_property
    def wide_set(self) -> Path:
        return self.switch_set(10 * self.count)

    @cached_property
    def records(self) -> list[Row]:
        """One conversation about each image."""
        return list(
            {each["image"]: each for each in json.loads(self.wide_set.with_suffix(".json").read_text())}.values()
        )

    def record(self, number: int) -> Row:
        return self.records[number % len(self.records)]

    def copy(self, number: int, large: bool = False) -> Path:
        """Return an image as a camera's JPEG, or as a PNG, from which all sides get the same pixels."""
        image = self.images / self.record(number)["image"]
        if large:
            return kept(self.folder / f"large/{image.stem}.jpg", lambda out: write_photo(image, out))
        return kept(self.folder / f"small/{image.stem}.png", lambda out: Image.open(image).convert("RGB").save(out))

    def one_question(self, rows: int, long: bool = False, large: bool = False) -> tuple[Path, Path]:
        """Return a dataset with one question about each image, and the folder of its images."""
        data = self.folder / f"one-question-{rows}{'-long' * long}{'-large' * large}"
        images = self.folder / "large" if large else self.images

        def write(out: Path) -> None:
            records = copy.deepcopy([self.record(i) for i in range(rows)])
            for i, record in enumerate(records):
                if large:
                    record["image"] = self.copy(i, large).name
                if long:
                    question, answer = record["conversations"]
                    question["value"], answer["value"] = f"<image>\n{QUESTIONS[0]}", long_answer(i)
            chat = data.with_suffix(".json")
            chat.write_text(json.dumps(records))
            self.harness.run(FOVEA, "dataset", "import", "--source", f"llava={chat}", "--images", images, "--out", out)

        return kept(data, write), images

    def questions(self, count: int, turn: int) -> list[Exchange]:
        """Return requests for long answers, each about an image of its own."""
        return [Exchange(self.copy(turn * count + i), QUESTIONS[i]) for i in range(count)]

    def flags(self, asked: list[Exchange]) -> tuple[str | Path, ...]:
        """Write questions to a file, and return the flags that name it on either side."""
        records = [{"image": each.image.name, "question": each.question} for each in asked]
        file = self.harness.written(f"questions-{len(asked)}.json", records)
        return ("--questions", file, "--images", asked[0].image.parent)
