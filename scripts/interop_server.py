"""Check `fovea serve` with OpenAI's own Python client, on the tiny LLaVA and its adapter.

python -m scripts.interop_server
"""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openai

BASE, ADAPTER = "testdata/models/llava", "testdata/parity/llava/adapter"
IMAGE, QUESTION = Path("testdata/parity/wide.png"), "Is there a cat?"
SETTINGS = ("--model", BASE, "--dtype", "float32", "--max-tokens", "12")
KEY, TOLERANCE = "interop", 1e-4


def expect(what: str, got: Any, want: Any) -> None:
    if got != want:
        sys.exit(f"{what}: the server gives {got!r}, and not {want!r}")


@contextmanager
def serving() -> Iterator[Any]:
    """Yield a client that also holds every reply to the types that OpenAI publishes."""
    brief = ("--max-steps", "2", "--foresight", "2", "--step-tokens", "3")
    command = ["bin/fovea", "serve", *SETTINGS, *brief, "--adapter", ADAPTER, "--addr", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"FOVEA_API_KEY": KEY}) as run:
        try:
            line = ""
            for line in run.stderr or ():
                if line.startswith("Listening on "):
                    break
            else:
                sys.exit(f"the server never listened: {line}")
            url = line.split()[-1] + "/v1"
            yield openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, _strict_response_validation=True)
        finally:
            run.terminate()
    expect("the exit status", run.returncode, 0)


def question(*images: bytes) -> dict[str, Any]:
    urls = ("data:image/png;base64," + base64.b64encode(image).decode() for image in images)
    parts = [{"type": "image_url", "image_url": {"url": url, "detail": "auto"}} for url in urls]
    return {"role": "user", "content": [*parts, {"type": "text", "text": QUESTION}]}


def request(**fields: Any) -> dict[str, Any]:
    return {"model": "llava", "messages": [question(IMAGE.read_bytes())]} | fields


def ask(client: Any, **fields: Any) -> Any:
    return client.chat.completions.create(**request(**fields))


def texts(reply: Any) -> list[str]:
    return [choice.message.content for choice in reply.choices]


def check_models(client: Any) -> None:
    """Compare each model's answer, log-probabilities and usage with those of `fovea infer`."""
    base, adapter, method = (model.id for model in client.models.list())
    expect("the models", (base, client.models.retrieve(adapter).id, method), ("llava", adapter, "cofft"))
    for model, more in (base, ()), (adapter, ("--adapter", ADAPTER)):
        command = ["bin/fovea", "infer", *SETTINGS, *more, "--image", str(IMAGE), "--question", QUESTION, "--json"]
        alone = json.loads(subprocess.check_output(command))
        reply = ask(client, model=model, logprobs=True, top_logprobs=3)
        expect("the answer", (texts(reply), reply.choices[0].finish_reason), ([alone["answer"]], "length"))
        read, written = len(alone["prompt_token_ids"]), len(alone["token_ids"])
        usage = reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens
        expect("the usage", usage, (read, written, read + written))
        for token, logprob in zip(reply.choices[0].logprobs.content, alone["logprobs"], strict=True):
            expect(f"a log-probability near {logprob}", abs(token.logprob - logprob) < TOLERANCE, True)
            expect("the likeliest tokens", (len(token.top_logprobs), token.top_logprobs[0].bytes), (3, token.bytes))
    expect("CoFFT's evidence", "candidates" in ask(client, model=method).choices[0].evidence["steps"][0], True)


def check_turns(client: Any) -> None:
    """Send a reply back as the client returns it. Each turn and each image must lengthen the prompt."""
    image = IMAGE.read_bytes()
    turns = [question(image), ask(client).choices[0].message]
    conversations = [question()], turns[:1], [*turns, question()], [*turns, question(image)]
    lengths = [ask(client, messages=messages).usage.prompt_tokens for messages in conversations]
    expect("the prompts' lengths", lengths, sorted(set(lengths)))


def check_sampling(client: Any) -> None:
    first, again, other = (texts(ask(client, n=3, temperature=1.5, seed=seed)) for seed in (1, 1, 2))
    expect("the same seed", again, first)
    expect("distinct samples", len({*first, *other}), 6)
    expect("top_p", texts(ask(client, temperature=1.5, top_p=0)), texts(ask(client)))


def check_stop(client: Any) -> None:
    (whole,) = texts(ask(client))
    for stop in whole[len(whole) // 2 :][:3], whole[0]:
        reply = ask(client, stop=[stop, "never written"])
        expect("stop", (texts(reply), reply.choices[0].finish_reason), ([whole[: whole.index(stop)]], "stop"))


def check_streaming(client: Any) -> None:
    def summary(reply: Any) -> Any:
        choices = [(c.finish_reason, [token.bytes for token in c.logprobs.content]) for c in reply.choices]
        return texts(reply), choices, reply.usage.total_tokens

    fields = request(n=2, temperature=1, seed=3, logprobs=True)
    with client.chat.completions.stream(**fields, stream_options={"include_usage": True}) as stream:
        streamed = stream.until_done().current_completion_snapshot
    expect("a stream", summary(streamed), summary(ask(client, **fields)))


def check_errors(client: Any) -> None:
    def refusal(client: Any, **fields: Any) -> Any:
        try:
            return ask(client, **fields)
        except openai.APIStatusError as error:
            return error.status_code, error.code, error.param

    expect("a wrong key", refusal(client.with_options(api_key="wrong")), (401, "invalid_api_key", None))
    cases: list[tuple[dict[str, Any], Any]] = [
        ({"model": "gpt"}, (404, "model_not_found", "model")),
        ({"temperature": 3}, (400, "invalid_value", "temperature")),
        ({"presence_penalty": 1}, (400, "unsupported_parameter", "presence_penalty")),
        ({"messages": [question(b"text")]}, (400, "invalid_image", "messages[0].content[0].image_url")),
        ({"messages": [question()] * 500}, (400, "context_length_exceeded", "messages")),
        ({"messages": [question(bytes(32 << 20))]}, (413, "request_too_large", None)),
    ]
    for fields, want in cases:
        for stream in False, True:
            expect("an error", refusal(client, **fields, stream=stream), want)


def main() -> None:
    with serving() as client:
        for check in check_models, check_turns, check_sampling, check_stop, check_streaming, check_errors:
            check(client)
    print(f"openai {openai.__version__} reads the server's models, answers, streams and errors")


if __name__ == "__main__":
    main()
