"""Questions in the shape of one of POPE's files: yes or no, and six about each image."""

import random

from scripts.bench.checks import same_replies
from scripts.bench.harness import FOVEA, parse_lines
from scripts.bench.jobs import Bench, Findings
from scripts.bench.models import Model, Work
from scripts.bench.report import Comparison, Measurement
from scripts.peer.inputs import Row

OBJECTS = ("a tree", "a car", "a person", "a house", "a dining table", "an umbrella", "a traffic light")
EACH = 6


def least_work(model: Model, results: list[Row]) -> Work:
    """Count each image, and the prompt up to its end, once. Then count the questions, and all answers as one batch."""
    work = model.step(0) * (max(len(result["token_ids"]) for result in results) - 1)
    for i, result in enumerate(results):
        prompt = result["prompt_token_ids"]
        work += model.prefill(prompt[::-1].index(model.image_token), len(prompt)) if i % EACH else model.read(result)
    return work


def evaluate(
    bench: Bench, turn: int, count: int, model: str = "", rank: int | None = None, large: bool = False
) -> Findings:
    chosen, out = bench.model(model, rank), bench.emptied("answers")
    images = [bench.samples.copy(turn * count + i, large) for i in range(count)]
    rows = [
        {"question_id": EACH * i + k, "text": f"Is there {name} in the image?", "label": "no", "image": image.name}
        for i, image in enumerate(images)
        for k, name in enumerate(random.Random(i).sample(OBJECTS, EACH))
    ]
    questions = bench.written(f"pope-{count}{'-large' * large}.json", rows)
    request = (*chosen.flags, "--images", images[0].parent, "--max-tokens", 8)
    ours = bench.run(
        FOVEA,
        "eval",
        "run",
        "pope",
        *bench.precision,
        *request,
        *chosen.tiling,
        "--references",
        questions,
        "--out",
        out,
    )
    loading = ("--workers", bench.options.peer_workers, "--batch-size", bench.options.peer_eval_batch)
    peer = bench.peer("answer.evaluate", *request, "--questions", questions, *loading)

    # The record is written once the model is loaded, and each answer as it comes.
    seconds = (out / "predictions.jsonl").stat().st_mtime - (out / "run.json").stat().st_mtime
    predictions = sorted(parse_lines((out / "predictions.jsonl").read_text()), key=lambda each: int(each["id"]))
    theirs = peer.json()["results"]
    check = same_replies(
        [each["answer"].strip() for each in predictions], [each["answer"] for each in theirs], "answers"
    )
    sides = (Measurement(ours, seconds, len(rows)), Measurement(peer, peer.json()["seconds"], len(rows)), check)
    job = f"Evaluating {chosen}, {EACH} questions {'a 12-megapixel' if large else 'an'} image"
    yield Comparison(job, "answers/min", "transformers", *sides, least_work(chosen, theirs), (4, 4))
