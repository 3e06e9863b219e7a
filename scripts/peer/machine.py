"""The rates that bound any program on this machine, through the same libtorch as both sides use."""

import argparse
import time
from collections.abc import Callable

import torch

from scripts.peer.inputs import Row


def fastest(work: Callable[[], torch.Tensor]) -> float:
    """Return the seconds of the best try within a second, since neighbours only ever slow one down."""
    tries, end = list[float](), time.perf_counter() + 1
    while len(tries) < 3 or time.perf_counter() < end:
        started = time.perf_counter()
        work().view(-1)[0].item()
        tries.append(time.perf_counter() - started)
    return min(tries)


def rates(options: argparse.Namespace) -> Row:
    on_cpu = options.device == "cpu"
    side = 2048 if on_cpu else 8192
    square = torch.randn(side, side, dtype=getattr(torch, options.dtype), device=options.device)
    tall = torch.ones(32 * side, 2048, device=options.device)  # far larger than any cache
    return {
        "flops": 2 * side**3 / fastest(lambda: square @ square.T),
        "bytes": tall.nbytes / min(fastest(tall.sum), fastest(lambda: tall @ tall[0])),
        "gpu": None if on_cpu else torch.cuda.get_device_name(),
        "threads": torch.get_num_threads(),
    }
