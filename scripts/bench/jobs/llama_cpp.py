"""16-bit decoding beside llama.cpp. Both get the same prompts without images, which decoding does not look at again."""

import re

from scripts.bench.checks import same_tokens
from scripts.bench.harness import Finished, kept
from scripts.bench.jobs import Bench, Findings
from scripts.bench.jobs.decode import TOKENS, decoded
from scripts.bench.jobs.interfaces import API
from scripts.bench.models import Model
from scripts.bench.report import Comparison, Measurement, Note
from scripts.peer.inputs import Row

TOPICS = ("how bread is made", "the history of ships", "why the sky is blue", "a walk in the mountains")


def ask_llama(bench: Bench, model: Model, prompts: list[list[int]], flash: str) -> tuple[Measurement, list[Row]]:
    write = ("to_gguf.write", "--model", model.folder, "--out")
    gguf = kept(bench.work / f"models/{model.name}.gguf", lambda out: bench.peer(*write, out))
    threads = bench.machine["threads"]
    settings = (
        "--parallel",
        len(prompts),
        "--ctx-size",
        512 * len(prompts),
        "--flash-attn",
        flash,
        "--threads",
        threads,
    )
    command, done = (
        (
            bench.options.llama_server or bench.tools("llama") / "llama-server",
            "--model",
            gguf,
            "--host",
            "127.0.0.1",
            "--port",
            0,
            *settings,
        ),
        Finished(),
    )
    greedy = {"temperature": 0, "top_k": 1, "samplers": ["top_k"]}
    with bench.serving(command, done) as call:
        replies = call("/completion", {"prompt": prompts, "n_predict": TOKENS, "return_tokens": True, **greedy})
    replies = sorted(replies, key=lambda reply: reply["index"]) if len(prompts) > 1 else [replies]
    results = [
        {"token_ids": r["tokens"], "timings": {"decode_seconds": r["timings"]["predicted_ms"] / 1e3}} for r in replies
    ]
    return decoded(done, results), results


def llama_cpp(bench: Bench, _: int, model: str, batch_size: int) -> Findings:
    """Fovea is asked through the Go API, since a file of questions for the command must have images."""
    chosen = bench.model(model, rank=0)
    asked = [{"question": f"Write a very long essay about {topic}."} for topic in TOPICS[:batch_size]]
    questions = bench.written(f"essays-{batch_size}.json", asked)
    done = bench.run(API, *chosen.flags, *bench.precision, "--questions", questions, "--max-tokens", TOKENS)
    results = done.json()["results"]
    tries = [ask_llama(bench, chosen, [each["prompt_token_ids"] for each in results], flash) for flash in ("on", "off")]
    peer, theirs = max(tries, key=lambda tried: tried[0].figure("tokens/s"))
    sides = ("llama.cpp", decoded(done, results), peer, same_tokens(results, theirs))
    yield Comparison(
        f"Decoding {chosen} in 16 bits, batch {batch_size}", "tokens/s", *sides, chosen.decode(results), (1, 1)
    )
    # conda-forge builds for the oldest x86-64, which makes llama.cpp several times slower than it can be.
    built_for = re.findall(r"\b(SSE3|SSSE3|AVX\w*|F16C|FMA|NEON) = 1", bench.log.read_text(errors="replace"))
    yield Note(f"The vector instructions in this build of llama.cpp: {', '.join(built_for) or 'none'}.")
