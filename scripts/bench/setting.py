"""The hardware and the versions that a table was measured with."""

import argparse
import os
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

from scripts.bench.harness import FOVEA, Harness
from scripts.peer.inputs import Row

PACKAGES = ("torch", "transformers", "peft", "trl", "ms_swift", "pycocotools", "pyarrow")


def hardware(options: argparse.Namespace, machine: Row) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    device = machine["gpu"] or f"{len(os.sched_getaffinity(0))} cores of {cpu[1] if cpu else 'a CPU'}"
    rates = f"{machine['flops'] / 1e9:,.0f} GFLOP/s in {options.dtype}, and reads {machine['bytes'] / 1e9:,.1f} GB/s"
    return f"On {device} (threads: {machine['threads']}), libtorch at best multiplies matrices at {rates}."


def versions(path: list[str]) -> str:
    found = {each.name: each.version for each in reversed([*distributions(path=path)])}
    return ", ".join(f"{name} {found[name]}" for name in PACKAGES if name in found)


def software(harness: Harness) -> str:
    options, peers = harness.options, [versions(sys.path)]
    if swift := harness.installed.get("swift"):
        peers.append("for ms-swift, " + versions([str(path) for path in swift.glob("../lib/*/site-packages")]))
    if llama := harness.installed.get("llama"):
        peers += [f"llama.cpp {path.name.split('-')[1]}" for path in llama.glob("../conda-meta/llama.cpp-*")]
    ours = harness.run(FOVEA, "doctor", "--json").json()
    data = f"the photos of {options.coco.name}" if options.coco else "drawn scenes"
    return (
        f"Fovea {ours['fovea']}, on libtorch {ours['libtorch']['version']}. Peers: {'; '.join(peers)}.\n"
        f"Rounds: {options.rounds}. The images are {data}. Models other than SmolVLM have random weights, "
        f"and 1/{options.shrink} of the width and depth of their family's 7B or 8B model."
    )
