"""Print what run.sh's stages left in its work folder, save it as JSON, and fail if any stage did."""

import json
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

from scripts.bench.report import HEADER
from scripts.peer.inputs import Row

PEER_PACKAGES = ("torch", "transformers", "peft")
ROUTINE = re.compile(r"\s*(=== |--- (PASS|SKIP)|$)")  # lines of a verbose test's log


def read_lines(file: Path) -> list[str]:
    return file.read_text(errors="replace").splitlines() if file.exists() else []


def read_stage(work: Path, line: str) -> Row:
    name, outcome, seconds = line.split("\t")
    log = read_lines(work / f"{name}.log")
    stage = {"name": name, "outcome": outcome, "seconds": int(seconds)}
    if "PASS" in log and not any(each.startswith("--- PASS") for each in log):  # which a test binary calls a success
        stage["outcome"] = "ran no test"
    if stage["outcome"] != "passed":
        stage["last_lines"] = [each[:200] for each in log if not ROUTINE.match(each)][-8:]
        stage["failed_tests"] = [each.split()[2] for each in log if each.startswith("--- FAIL")]
    return stage


def main() -> None:
    work, results = map(Path, sys.argv[1:])
    stages = [read_stage(work, line) for line in read_lines(work / "stages.tsv")]
    figures = [json.loads(line) for line in read_lines(work / "figures.jsonl")]
    lines = sorted((each.pop("line") for each in figures), key=lambda line: not line.startswith("|"))
    failed = [stage for stage in stages if stage["outcome"] != "passed"]
    doctor = next(map(json.loads, read_lines(work / "doctor.json")), None)
    peer = {each.name: each.version for each in reversed([*distributions()]) if each.name in PEER_PACKAGES}
    whole = {"passed": not failed, "doctor": doctor, "peer": peer, "stages": stages, "figures": figures}
    results.write_text(json.dumps(whole, indent=1) + "\n")

    for stage in failed:
        print(f"\n{stage['name']}: {stage['outcome']}", *stage["last_lines"], *stage["failed_tests"], sep="\n  ")
    if lines:
        print("\nThe peer is " + ", ".join(map(" ".join, sorted(peer.items()))) + ".\n", HEADER, *lines, sep="\n")
    print("\n| Stage | Outcome | Seconds |\n|---|---|---|")
    for stage in stages:
        print("| {name} | {outcome} | {seconds} |".format(**stage))
    sys.exit(f"\n{len(failed)} of {len(stages)} stages did not pass." if failed else None)


if __name__ == "__main__":
    main()
