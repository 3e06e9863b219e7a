"""Answer VQAv2 questions directly and by CoFFT, and print a Markdown table of accuracy, crop rate and cost.

    python -m scripts.vqa --questions q.json --annotations a.json --images coco --out out/vqa -- "" "--crop=false"

Each last argument holds the flags of one CoFFT run. A run whose answers are in the folder is not repeated.
An answer scores min(1, n / 3), where n of the ten people gave it. That is close to the official rule, and is not it.
"""

import argparse
import json
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

BRIEFLY = "\nGive a very brief answer."
NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
Row = dict[str, Any]


def normalize(answer: str) -> str:
    words = [word for word in re.findall(r"[\w:']+", answer.lower()) if word not in ("a", "an", "the")]
    return " ".join(str(NUMBERS.index(word)) if word in NUMBERS else word for word in words)


def score(answer: str, people: list[str], *, anywhere: bool) -> float:
    """Score an answer. With anywhere, a sentence counts as the best answer that it holds."""
    said, votes = normalize(answer), Counter(map(normalize, people))
    held = [count for given, count in votes.items() if given == said or (anywhere and f" {given} " in f" {said} ")]
    return min(1, max(held, default=0) / 3)


def ask(options: argparse.Namespace, questions: list[Row], flags: str) -> list[Row]:
    name = re.sub(r"\W+", "-", flags).strip("-")
    asked, answers = options.out / f"{name}.questions.json", options.out / f"{name}.jsonl"
    if not answers.exists() or len(answers.read_text().splitlines()) != len(questions):
        asked.write_text(json.dumps(questions))
        command = ["bin/fovea", "infer", "--model", options.model, "--one-tile", "--max-tokens", "16"]
        with answers.open("w") as output:
            files = ["--questions", asked, "--images", options.images]
            subprocess.run([*command, *files, *shlex.split(flags)], stdout=output, check=True)
    return [json.loads(line) for line in answers.read_text().splitlines()]


def describe(name: str, answers: list[Row], direct: list[Row], people: dict[str, list[str]]) -> str:
    def scores(rows: list[Row], *, anywhere: bool) -> list[float]:
        return [100 * score(row["answer"], people[row["id"]], anywhere=anywhere) for row in rows]

    gains = [a - b for a, b in zip(scores(answers, anywhere=True), scores(direct, anywhere=True), strict=True)]
    gates = [
        step | {"whole": row["steps"][0]["view"]} for row in answers for step in row.get("steps", []) if step["gate"]
    ]
    crops = sum(step["focus"] != step["whole"] for step in gates)
    cells = [
        name,
        *(f"{fmean(scores(answers, anywhere=anywhere)):.1f}" for anywhere in (False, True)),
        f"{fmean(gains):+.1f} ± {1.96 * stdev(gains) / len(gains) ** 0.5:.1f}",
        f"{fmean(len(row.get('steps', [])) for row in answers):.1f}",
        f"{crops} of {len(gates)}",
        f"{fmean(row.get('generated_tokens', len(row['token_ids'])) for row in answers):.0f}",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*")
    for name in ("--questions", "--annotations", "--images", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--count", type=int, default=60, help="the first so many questions")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    photos = {int(path.stem[-12:]): str(path.relative_to(options.images)) for path in options.images.glob("*/*.jpg")}
    questions = [
        {"id": row["question_id"], "image": photos[row["image_id"]], "question": row["question"]}
        for row in json.loads(options.questions.read_text())["questions"][: options.count]
    ]
    people = {
        str(row["question_id"]): [answer["answer"] for answer in row["answers"]]
        for row in json.loads(options.annotations.read_text())["annotations"]
    }
    direct = ask(options, [row | {"question": row["question"] + BRIEFLY} for row in questions], "--method direct")
    print("| Method | Exact | Anywhere | Difference (95%) | Steps | Crops | Tokens |\n" + "|---" * 7 + "|")
    print(describe("Direct", direct, direct, people), flush=True)
    for flags in options.runs:
        print(
            describe(f"CoFFT {flags}", ask(options, questions, f"--method cofft {flags}"), direct, people), flush=True
        )


if __name__ == "__main__":
    main()
