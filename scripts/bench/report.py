"""The table: a row for each comparison, with the medians of its rounds."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from scripts.bench.checks import Check
from scripts.bench.harness import Finished
from scripts.bench.models import Work
from scripts.peer.inputs import Row

COLUMNS = ("Job", "Peer", "Fovea / peer", "Ratio (range)", "Target", "Floor", "Peak GB", "Whole command, s", "Check")
HEADER = f"| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|"
LEGEND = (
    "A ratio above 1 is in Fovea's favour. The floor is the figure that the machine's two rates would allow for the "
    "work that Fovea has to do, and the percentage is how much of that speed it reaches."
)


@dataclass
class Measurement:
    process: Finished
    seconds: float  # that were timed
    count: float = 1  # of samples, tokens or answers in that time

    def figure(self, unit: str) -> float:
        rate = self.count / self.seconds
        return {"s": self.seconds, "GB": self.process.peak_gb, "answers/min": 60 * rate}.get(unit, rate)


@dataclass
class Comparison:
    """One round of one row."""

    job: str
    unit: str
    peer_name: str
    ours: Measurement
    peer: Measurement
    check: Check
    floor: Work | None = None  # of Fovea's timed part
    targets: tuple[float, float] | None = None  # the ratios to reach on a CPU and on a GPU
    comparable: bool = True  # in precision

    def ratio(self) -> float:
        ratio = self.ours.figure(self.unit) / self.peer.figure(self.unit)
        return 1 / ratio if self.unit in ("s", "GB") else ratio


@dataclass
class Note:
    """A finding that is no row."""

    text: str
    passed: bool = True
    figures: Row | None = None


def digits(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 100 else f"{figure:#.3g}"


class Report:
    def __init__(self, machine: Row, results: Path | None) -> None:
        self.machine, self.results = machine, results
        self.rows: list[list[Comparison]] = []
        self.notes: list[str] = []
        self.passed = True

    def record(self, line: str, figures: Row) -> None:
        self.passed &= figures["passed"]
        if self.results:
            with self.results.open("a") as results:
                print(json.dumps(figures | {"line": line}), file=results)

    def floor(self, rounds: list[Comparison]) -> tuple[str, Row]:
        timed = [(each.floor, each.ours) for each in rounds if each.floor]
        if not timed:
            return "", {}
        unit, least = (
            rounds[0].unit,
            [w.flops / self.machine["flops"] + w.bytes / self.machine["bytes"] for w, _ in timed],
        )
        best = median(replace(ours, seconds=s).figure(unit) for s, (_, ours) in zip(least, timed, strict=True))
        share = median(s / ours.seconds for s, (_, ours) in zip(least, timed, strict=True))
        cell, figures = f"{digits(best)} ({share:.0%})", {"floor": best, "share_of_floor": share}
        if not any(work.bytes for work, _ in timed):
            figures["tflops"] = share * self.machine["flops"] / 1e12
        return cell, figures

    def row(self, rounds: list[Comparison]) -> tuple[str, Row]:
        first, ratios = rounds[0], [each.ratio() for each in rounds]
        sides = [each.ours for each in rounds], [each.peer for each in rounds]
        figure = [median(each.figure(first.unit) for each in side) for side in sides]
        peak_gb = [median(each.process.peak_gb for each in side) for side in sides]
        seconds = [median(each.process.seconds for each in side) for side in sides]
        ratio, (floor, figures) = median(ratios), self.floor(rounds)
        target = first.targets[bool(self.machine["gpu"])] if first.targets else None
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" * (len(rounds) > 1)
        checks = {each.check for each in rounds}
        cells = (
            f"{first.job}, {first.unit}",
            first.peer_name,
            " / ".join(map(digits, figure)),
            f"**{ratio:.2f}x**{spread}" if first.comparable else "Not the same precision",
            f"{target:g}x, {'met' if ratio >= target else 'missed'}" if target else "",
            floor,
            "{:.1f} / {:.1f}".format(*peak_gb),
            "{:.0f} / {:.0f}".format(*seconds),
            "; ".join(sorted(check.text if check.passed else f"FAILED: {check.text}" for check in checks)),
        )
        figures |= {
            "job": first.job,
            "unit": first.unit,
            "ratio": ratio if first.comparable else None,
            "target": target,
        }
        figures |= {name: {"figure": figure[i], "peak_gb": peak_gb[i]} for i, name in enumerate(("fovea", "peer"))}
        return f"| {' | '.join(cells)} |", figures | {"passed": all(check.passed for check in checks)}

    def show(self, finding: Comparison | Note) -> None:
        print(finding.text if isinstance(finding, Note) else self.row([finding])[0], flush=True)

    def add(self, findings: list[Comparison | Note]) -> None:
        """Add all that a job found in its rounds."""
        rows: dict[str, list[Comparison]] = {}
        for finding in findings:
            if isinstance(finding, Comparison):
                rows.setdefault(finding.job, []).append(finding)
            elif finding.text not in self.notes:
                self.notes.append(finding.text)
                self.record(finding.text, (finding.figures or {}) | {"passed": finding.passed})
        for rounds in rows.values():
            self.rows.append(rounds)
            self.record(*self.row(rounds))

    def __str__(self) -> str:
        return "\n".join(
            (
                HEADER,
                *(self.row(rounds)[0] for rounds in self.rows),
                "",
                LEGEND,
                "",
                *(f"- {note}" for note in self.notes),
            )
        )
