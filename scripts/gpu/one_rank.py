"""Check that a job of one rank, which reduces its gradients through NCCL or Gloo, has the losses of a plain run."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from scripts.bench.harness import FOVEA, read_metrics

PARITY = "testdata/parity"
STEPS = 4
TOLERANCE = 1e-5  # a GPU adds some gradients in no fixed order


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def train(data: Path, out: Path, variables: dict[str, str]) -> list[float]:
    settings = ["--model", "testdata/models/llava", "--dtype", "float32", "--lr", "3e-3", "--batch-size", "4"]
    command = [FOVEA, "train", "sft", *settings, "--steps", str(STEPS), "--data", str(data), "--out", str(out)]
    subprocess.run(command, env=os.environ | variables, check=True)
    return [step["loss"] for step in read_metrics(out)]


def main() -> None:
    work = Path(sys.argv[1])
    data = work / "data"
    source = ["--source", f"llava={PARITY}/chat.jsonl", "--images", PARITY]
    subprocess.run([FOVEA, "dataset", "import", *source, "--out", str(data)], check=True)
    plain = train(data, work / "plain", {})
    job = {"RANK": "0", "WORLD_SIZE": "1", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1"}
    ranked = train(data, work / "ranked", job | {"MASTER_PORT": str(free_port())})
    print(f"A plain run: {plain}\nOne rank:    {ranked}")
    if len(plain) != STEPS or any(abs(a - b) > TOLERANCE for a, b in zip(plain, ranked, strict=True)):
        sys.exit("the losses differ")


if __name__ == "__main__":
    main()
