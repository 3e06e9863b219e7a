"""A job is a function of the bench and the round's number, which yields each row or note as it is done."""

import argparse
import math
import time
from collections.abc import Iterator

from scripts.bench.harness import Harness
from scripts.bench.models import Model
from scripts.bench.report import Comparison, Note
from scripts.bench.samples import Samples
from scripts.peer.inputs import Row

Findings = Iterator[Comparison | Note]


class Bench(Harness):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self.samples = Samples(self, options.coco, options.images)
        self.machine: Row = {}  # its matrix rate, bandwidth, threads and GPU
        self.measured_at = -math.inf

    def measure_machine(self) -> None:
        """Keep the best rates seen every few minutes, since a shared machine's change with its neighbours' load."""
        if time.monotonic() - self.measured_at > 180:
            now = self.peer("machine.rates").json()
            self.machine |= now | {rate: max(now[rate], self.machine.get(rate, 0)) for rate in ("flops", "bytes")}
            self.measured_at = time.monotonic()

    def model(self, name: str = "", rank: int | None = None) -> Model:
        """Return a model with an adapter of some rank. The flags give what a job leaves open."""
        return Model(self, name or self.options.model, self.options.rank if rank is None else rank)
