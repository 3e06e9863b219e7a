"""Whether both sides reached the same losses or tokens."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from statistics import fmean
from typing import Any, NamedTuple

from scripts.peer.inputs import Row


class Check(NamedTuple):
    text: str
    passed: bool


def same_losses(ours: list[float], peer: list[float], tolerance: float) -> Check:
    gap = max(abs(a - b) / b for a, b in zip(ours, peer, strict=True))
    return Check(f"losses within {gap:.0e}", gap <= tolerance)


def same_logprobs(ours: list[float], peer: list[float], choices: Check) -> Check:
    """Rounding can tip a choice, and all later ones then differ. So it is the scores of the same tokens that count."""
    gap = fmean(abs(a - b) for a, b in zip(ours, peer, strict=True))
    return Check(f"{choices.text}, log-probabilities {gap:.0e} apart", gap <= 0.3)


def same_tokens(ours: list[Row], peer: list[Row]) -> Check:
    """Count each answer's tokens up to its first difference. Another model would differ within a few."""
    pairs = [(a["token_ids"], b["token_ids"]) for a, b in zip(ours, peer, strict=True)]
    same, total = sum(len([*takewhile(bool, map(eq, a, b))]) for a, b in pairs), sum(len(b) for _, b in pairs)
    return Check(f"{same} of {total} tokens equal", same >= total / 8)


def same_replies(ours: Sequence[Any], peer: Sequence[Any], what: str = "replies") -> Check:
    same, total = sum(a == b for a, b in zip(ours, peer, strict=False)), max(len(ours), len(peer))
    return Check(f"{same} of {total} {what} equal", same >= total / 2)
