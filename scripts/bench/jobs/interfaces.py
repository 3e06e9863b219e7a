"""Whole answers to four questions at once, through the command, the Go API and the server.

All three share one run of the peer, which is a batch in transformers with no server around it.
"""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scripts.bench.checks import same_replies
from scripts.bench.harness import FOVEA, Finished, parse_lines
from scripts.bench.jobs import Bench, Findings
from scripts.bench.report import Comparison, Measurement
from scripts.peer.inputs import Exchange, Row

API = "bin/bench-api"
QUESTIONS, TOKENS = 4, 48


def chat_request(model: str, asked: Exchange) -> Row:
    url = "data:image/png;base64," + base64.b64encode(asked.image.read_bytes()).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": asked.question}]
    messages = [{"role": "user", "content": content}]
    return {"model": model, "messages": messages, "max_tokens": TOKENS, "temperature": 0}


def interfaces(bench: Bench, turn: int, model: str) -> Findings:
    chosen, asked = bench.model(model, rank=0), bench.samples.questions(QUESTIONS, turn)
    request, ours = (
        (*chosen.flags, *bench.samples.flags(asked), "--max-tokens", TOKENS),
        (*bench.precision, *chosen.tiling),
    )
    done = bench.peer("answer.generate", *request)
    peer, theirs = Measurement(done, done.json()["seconds"], QUESTIONS), done.json()["results"]
    floor = sum(map(chosen.read, theirs), chosen.decode(theirs))

    def compare(way: str, done: Finished, seconds: float, answers: list[str]) -> Comparison:
        check = same_replies([answer.strip() for answer in answers], [each["answer"] for each in theirs], "answers")
        job = f"{QUESTIONS} answers of {chosen} at once, by {way}"
        return Comparison(job, "answers/min", "transformers", Measurement(done, seconds, QUESTIONS), peer, check, floor)

    done = bench.run(FOVEA, "infer", *request, *ours)
    results = parse_lines(done.output)
    seconds = max(each["timings"]["prefill_seconds"] + each["timings"]["decode_seconds"] for each in results)
    yield compare("the command", done, seconds, [each["answer"] for each in results])

    done = bench.run(API, *request, *ours)
    yield compare("the Go API", done, done.json()["seconds"], [each["answer"] for each in done.json()["results"]])

    done, serve = Finished(), (FOVEA, "serve", *chosen.flags, *ours, "--addr", "127.0.0.1:0")
    with bench.serving(serve, done) as call, ThreadPoolExecutor(len(asked)) as clients:
        base = call("/v1/models")["data"][0]["id"]
        bodies = [chat_request(base, each) for each in asked]
        started = time.perf_counter()
        replies = list(clients.map(partial(call, "/v1/chat/completions"), bodies))
        seconds = time.perf_counter() - started
    yield compare("the server", done, seconds, [reply["choices"][0]["message"]["content"] for reply in replies])
