"""FAST on the demo's adapters, which know only drawn scenes. It needs SmolVLM-256M and the CPU."""

from scripts.bench.checks import same_replies
from scripts.bench.harness import FOVEA, JobError
from scripts.bench.jobs import Bench, Findings
from scripts.bench.report import Comparison, Measurement
from scripts.bench.samples import Samples
from scripts.peer.inputs import read_rows


def fast(bench: Bench, turn: int, system: int) -> Findings:
    """Time a question of the switch set: an easy one for System 1, and one about a tiny object for 2."""
    adapters = bench.options.adapters
    if not adapters.is_dir():
        raise JobError(f"FAST is timed on trained adapters, and {adapters} has none: run make demo first")
    model, kind = bench.model("SmolVLM-256M", 16), "positive" if system == 1 else "tiny"
    rows = [row for row in read_rows(Samples(bench).wide_set, "train") if row["kind"] == kind]
    row = rows[turn * 7 % len(rows)]
    asked = ("--image", row["images"][0]["path"], "--question", row["messages"][0]["content"][1]["text"])
    request = ("--model", model.folder, "--adapter", adapters, *asked)
    ours = bench.run(FOVEA, "infer", *bench.precision, *request, "--method", "fast", "--system", system, "--json")
    peer = bench.peer(f"answer.system_{system}", *request)
    a, b = ours.json(), peer.json()

    # Fixed text needs no step of its own, so the floor counts each token as read, and only one step for each reply.
    tokens, replies = a["prompt_tokens"] + a["generated_tokens"], [step["reply"] for step in a["trace"]]
    floor = model.encode(b["views"] * model.sizes["tokens_per_tile"]) + model.prefill(tokens, tokens / len(replies))
    sides = (Measurement(ours, a["seconds"]), Measurement(peer, b["seconds"]), same_replies(replies, b["replies"]))
    targets = (3, 3) if system == 2 else None
    yield Comparison(
        f"FAST, System {system}",
        "answers/min",
        "transformers + PEFT",
        *sides,
        floor + model.step(0) * len(replies),
        targets,
    )
