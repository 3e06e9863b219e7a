"""A job is a function of the bench and the round's number, which yields each row or note as it is done."""

from collections.abc import Iterator
from functools import cached_property

from scripts.bench.harness import Harness
from scripts.bench.models import Model
from scripts.bench.report import Comparison, Note
from scripts.bench.samples import Samples
from scripts.peer.inputs import Row

Findings = Iterator[Comparison | Note]


class Bench(Harness):
    @cached_property
    def samples(self) -> Samples:
        return Samples(self, self.options.coco, self.options.images)

    @cached_property
    def machine(self) -> Row:
        """Its matrix rate, bandwidth, threads and GPU."""
        return dict(self.peer("machine.rates").json())

    def model(self, name: str = "", rank: int | None = None) -> Model:
        """Return a model with an adapter of some rank. The flags give what a job leaves open."""
        return Model(self, name or self.options.model, self.options.rank if rank is None else rank)
