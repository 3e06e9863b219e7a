"""Running either side in a process of its own, with its time and peak memory."""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from scripts.peer.inputs import Row

FOVEA = "bin/fovea"
LISTENING = re.compile(r"[Ll]istening on (http://127\.0\.0\.1:\d+)\s")


class JobError(Exception):
    pass


@dataclass
class Finished:
    output: str = ""
    peak_gb: float = 0
    seconds: float = 0
    first_output_seconds: float = 0

    def json(self) -> Any:
        return json.loads(self.output)


def gpu_gb() -> float:
    """Return the memory in use on all GPUs. libtorch keeps what it frees, so a late look sees a process's peak."""
    query = ("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
    return sum(int(word) for word in subprocess.check_output(query).split() if word.isdigit()) * 2**20 / 1e9


def parse_lines(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines()]


def read_metrics(run: Path) -> list[Row]:
    return parse_lines((run / "metrics.jsonl").read_text())


def read_into_page_cache(files: Iterable[Path]) -> int:
    """Read files, so that neither side pays for the disk, and return their size."""
    size = 0
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                size += len(chunk)
    return size


def kept(path: Path, make: Callable[[Path], Any]) -> Path:
    """Return a file or folder, which is made first if need be. One that was left half made does not count."""
    if not path.exists():
        unfinished = path.with_name("unfinished-" + path.name)
        shutil.rmtree(unfinished, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make(unfinished)
        unfinished.rename(path)
    return path


class Harness:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.work = options, options.work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        self.cache = self.work / "cache"  # Fovea's
        self.log = self.work / "log.txt"  # the last command's standard error
        self.installed: dict[str, Path] = {}
        self.precision = ("--device", options.device, "--dtype", options.dtype)

    def tools(self, name: str) -> Path:
        """Return the folder of a set of programs, which the first call installs."""
        if name not in self.installed:
            self.installed[name] = Path(subprocess.check_output(("scripts/tools.sh", name), text=True).strip())
        return self.installed[name]

    def emptied(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def written(self, name: str, value: Any) -> Path:
        (self.work / name).write_text(json.dumps(value))
        return self.work / name

    @contextmanager
    def started(self, command: tuple[Any, ...], done: Finished, stop: bool = False) -> Iterator[subprocess.Popen[str]]:
        """Start a command. On leaving, stop it or wait for it, and fill in done."""
        words = [str(word) for word in command]
        with (self.work / "commands.txt").open("a") as commands:
            print(shlex.join(words), file=commands)
        environment = os.environ | {
            "XDG_CACHE_HOME": str(self.cache),
            "TOKENIZERS_PARALLELISM": "false",
            "HF_HUB_OFFLINE": "1",
        }
        with self.log.open("w") as errors:
            began = time.perf_counter()
            process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, env=environment, text=True)
        try:
            yield process
        finally:
            if stop:
                os.kill(process.pid, signal.SIGTERM)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        done.seconds, done.peak_gb = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9
        if process.returncode and not stop:
            raise JobError(f"{shlex.join(words)} failed:\n{self.log.read_text()[-4000:]}")

    def run(self, *command: Any, watch: Callable[[int], None] | None = None) -> Finished:
        """Run a command, and call watch with its process id as it goes."""
        done, used = Finished(), [gpu_gb()] if self.options.device == "cuda" else []

        def read(output: Any) -> None:
            done.output = output.read(1)
            done.first_output_seconds = time.perf_counter() - began
            done.output += output.read()

        began = time.perf_counter()
        with ThreadPoolExecutor() as pool, self.started(command, done) as process:
            reading = pool.submit(read, process.stdout)
            while wait([reading], timeout=0.25).not_done:
                if watch:
                    watch(process.pid)
                if used:
                    used.append(gpu_gb())
        if used:
            done.peak_gb = max(used) - used[0]
        return done

    def peer(self, job: str, *arguments: Any, python: Any = sys.executable) -> Finished:
        return self.run(python, "-m", "scripts.peer.speed", job, *self.precision, *arguments)

    @contextmanager
    def serving(self, command: tuple[Any, ...], done: Finished) -> Iterator[Callable[..., Any]]:
        """Start a server on a port of its own choice, and yield a function that calls it."""
        with self.started(command, done, stop=True) as process:
            while not (found := LISTENING.search(self.log.read_text(errors="replace"))):
                if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    raise JobError(f"{command[0]} did not start:\n{self.log.read_text()[-4000:]}")
                time.sleep(0.1)
            yield partial(call, found[1])


def call(server: str, path: str, body: Row | None = None) -> Any:
    request = Request(server + path, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=600) as reply:
        return json.load(reply)
