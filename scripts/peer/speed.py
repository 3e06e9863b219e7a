"""The peer's side of scripts/bench. Each job prints one JSON object, and imports no more than it needs."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", help="a function of this package, such as answer.generate")
    for name in ("--model", "--device", "--dtype", "--question", "--sam"):
        parser.add_argument(name)
    for name in ("--adapter", "--data", "--image", "--images", "--questions", "--replay", "--out"):
        parser.add_argument(name, type=Path)
    for name in ("--rank", "--batch-size", "--micro-batch-size", "--max-tokens", "--workers"):
        parser.add_argument(name, type=int)
    for name in ("--lr", "--projector-lr"):
        parser.add_argument(name, type=float)
    options = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)  # which builds a plan for each new sequence length
    module, function = options.job.split(".")
    with redirect_stdout(sys.stderr):  # where trainers log
        result = getattr(import_module(f"scripts.peer.{module}"), function)(options)
    print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
