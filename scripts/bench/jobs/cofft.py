"""CoFFT. The peer decodes the same candidates as one batch, and makes no last call for the answer."""

from scripts.bench.checks import same_logprobs, same_replies
from scripts.bench.harness import FOVEA
from scripts.bench.jobs import Bench, Findings
from scripts.bench.report import Comparison, Measurement
from scripts.bench.samples import QUESTIONS

# Fovea's defaults, where the peer's differ.
OPTIONS = {
    "instruction": "Reason step by step, with one short step on each line. "
    'Then write "Answer:" and the answer on a line, and then REASONING_COMPLETE.',
    "description": "Describe the image in detail.",
    "normalization": "sum",
}
ASKED = (
    "What is in the middle of the picture, and what is beside it?",
    "How many objects are there, and where?",
    QUESTIONS[0],
)


def cofft(bench: Bench, turn: int) -> Findings:
    model = bench.model(rank=0)
    request = (*model.flags, "--image", bench.samples.copy(turn), "--question", ASKED[turn % len(ASKED)])
    steps, step_tokens, answer_tokens = bench.options.cofft_limits
    limits = ("--max-steps", steps, "--step-tokens", step_tokens, "--max-tokens", answer_tokens)
    ours = bench.run(FOVEA, "infer", *bench.precision, *request, *limits, *model.tiling, "--method", "cofft", "--json")
    a, depth = ours.json(), model.sizes["layers"]
    options = OPTIONS | {"layers": list(range(depth // 4, depth - depth // 4)), "step_tokens": step_tokens}
    peer = bench.peer(
        "answer.cofft", *request, "--replay", bench.written("replay.json", {"options": options, "steps": a["steps"]})
    )
    b = peer.json()

    choices = [[(step["chosen"], step["focus"]) for step in side["steps"]] for side in (a, b)]
    scores = [[candidate["e_prob"] for candidate in side["steps"][0]["candidates"]] for side in (a, b)]
    check = same_logprobs(scores[0], scores[1], same_replies(choices[0], choices[1], "choices and crops"))
    tile, passes = (
        model.sizes["tokens_per_tile"],
        sum(max(len(c["token_ids"]) for c in step["candidates"]) for step in a["steps"]),
    )
    floor = (model.encode(tile) + model.prefill(tile, tile)) * b["views"] + model.step(tile) * passes
    sides = (Measurement(ours, a["seconds"]), Measurement(peer, b["seconds"]), check)
    yield Comparison(f"CoFFT on {model}", "answers/min", "transformers", *sides, floor, (4, 4))
