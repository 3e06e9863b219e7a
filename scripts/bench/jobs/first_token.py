"""From the start of a process until it prints a first token, with the weights in the page cache."""

from scripts.bench.checks import same_tokens
from scripts.bench.harness import FOVEA, read_into_page_cache
from scripts.bench.jobs import Bench, Findings
from scripts.bench.models import Work
from scripts.bench.report import Comparison, Measurement
from scripts.bench.samples import QUESTIONS


def first_token(bench: Bench, turn: int, model: str = "", large: bool = False) -> Findings:
    chosen = bench.model(model, rank=0)
    size = read_into_page_cache(chosen.folder.glob("*.safetensors"))
    request = (*chosen.flags, "--image", bench.samples.copy(turn, large), "--question", QUESTIONS[0])
    ours = bench.run(FOVEA, "infer", *bench.precision, *request, *chosen.tiling, "--max-tokens", 1, "--json")
    peer = bench.peer("first_token.answer", *request)
    sides = [Measurement(done, done.first_output_seconds) for done in (ours, peer)]
    floor = chosen.read(ours.json()) + Work(bytes=size)
    job = f"Start to first token of {chosen}{', 12-megapixel image' * large}"
    yield Comparison(
        job, "s", "transformers", sides[0], sides[1], same_tokens([ours.json()], [peer.json()]), floor, (5, 2)
    )
