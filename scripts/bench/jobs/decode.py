"""Greedy decoding after the first token, beside transformers."""

from typing import Any

from scripts.bench.checks import Check, same_logprobs, same_tokens
from scripts.bench.harness import FOVEA, Finished, parse_lines
from scripts.bench.jobs import Bench, Findings
from scripts.bench.report import Comparison, Measurement
from scripts.peer.inputs import Row

TOKENS = 96


def decoded(done: Finished, results: list[Row], seconds: float | None = None) -> Measurement:
    """By default take Fovea's time: that of the last of the longest answers to start, which waited for no prefill."""
    counts = [len(result["token_ids"]) - 1 for result in results]
    longest = [result for result, count in zip(results, counts, strict=True) if count == max(counts)]
    return Measurement(done, seconds or min(result["timings"]["decode_seconds"] for result in longest), sum(counts))


def answer(bench: Bench, *flags: Any) -> tuple[Measurement, list[Row]]:
    done = bench.run(FOVEA, "infer", *bench.precision, *flags)
    results = parse_lines(done.output)
    return decoded(done, results), results


def decode(bench: Bench, turn: int, batch_size: int = 1, model: str = "", rank: int | None = None) -> Findings:
    chosen = bench.model(model, rank)
    request = (*chosen.flags, *bench.samples.flags(bench.samples.questions(batch_size, turn)), "--max-tokens", TOKENS)
    ours, results = answer(bench, *request, *chosen.tiling)
    done = bench.peer("answer.generate", *request, "--replay", bench.written("replay.json", results[0]["token_ids"]))
    theirs = done.json()["results"]
    check = same_logprobs(results[0]["logprobs"], theirs[0]["logprobs"], same_tokens(results, theirs))
    if any(a["prompt_token_ids"] != b["prompt_token_ids"] for a, b in zip(results, theirs, strict=True)):
        check = Check("the prompts differ", False)
    peer, job = decoded(done, theirs, done.json()["decode_seconds"]), f"Decoding {chosen}, batch {batch_size}"
    yield Comparison(job, "tokens/s", "transformers", ours, peer, check, chosen.decode(results), (3, 3))


def int8(bench: Bench, turn: int) -> Findings:
    """Set 8-bit weights beside Fovea's own exact ones. They are other maths, so other tokens are no failure."""
    model = bench.model()
    request = (
        *model.flags,
        *bench.samples.flags(bench.samples.questions(1, turn)),
        "--max-tokens",
        TOKENS,
        *model.tiling,
    )
    (ours, results), (exact, exact_results) = answer(bench, *request, "--weights", "int8"), answer(bench, *request)
    check, floor = Check(same_tokens(results, exact_results).text, True), model.decode(results, layer_bytes=1)
    job = f"Decoding {model}, batch 1, int8 weights"
    yield Comparison(job, "tokens/s", "Fovea without int8", ours, exact, check, floor, comparable=False)
