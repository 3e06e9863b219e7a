"""Time Fovea beside its peers, and print a Markdown table.

The sides run in turn, each in a new process, on the same model, rows, order, first weights, precision and threads.
Their losses or tokens are compared in the same run. Rates leave out start-up and include data loading.
The work folder keeps what is generated, and its commands.txt lists every command that was run.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scripts.bench import setting
from scripts.bench.harness import JobError
from scripts.bench.jobs import Bench, Findings, decode, memory, train
from scripts.bench.jobs.cofft import cofft
from scripts.bench.jobs.dataset import dataset
from scripts.bench.jobs.evaluate import evaluate
from scripts.bench.jobs.fast import fast
from scripts.bench.jobs.first_token import first_token
from scripts.bench.jobs.interfaces import interfaces
from scripts.bench.jobs.llama_cpp import llama_cpp
from scripts.bench.jobs.seg import seg
from scripts.bench.report import HEADER, Comparison, Note, Report

Job = Callable[[Bench, int], Findings]
# Models with tiles take thousands of tokens a row, so their batches are small.
USUAL: dict[str, Job] = {
    "one-question": train.one_question,
    "switch-set": train.switch_set,
    "train-smolvlm": partial(train.shape, model="SmolVLM-500M", rank=128, batch_size=2, long=True),
    "train-llava": partial(train.shape, model="LLaVA-1.5", rank=16, batch_size=4, large=True),
    "train-llava-switch": partial(train.switch_set, model="LLaVA-1.5", rank=128, steps=2),
    "train-llava-next": partial(train.shape, model="LLaVA-NeXT", rank=16, batch_size=1),
    "train-qwen": partial(train.shape, model="Qwen2.5-VL", rank=128, batch_size=2, long=True),
    "train-internvl": partial(train.shape, model="InternVL2.5", rank=16, batch_size=1),
    "seg": seg,
    "decode": decode.decode,
    "decode-4": partial(decode.decode, batch_size=4),
    "decode-llava": partial(decode.decode, model="LLaVA-1.5", rank=128),
    "decode-llava-next": partial(decode.decode, model="LLaVA-NeXT", rank=16),
    "decode-qwen": partial(decode.decode, model="Qwen2.5-VL", rank=128, batch_size=4),
    "decode-internvl": partial(decode.decode, model="InternVL2.5", rank=16),
    "llama-cpp": partial(llama_cpp, model="SmolVLM-256M", batch_size=1),
    "llama-cpp-4": partial(llama_cpp, model="SmolVLM-500M", batch_size=4),
    "int8": decode.int8,
    "system-1": partial(fast, system=1),
    "system-2": partial(fast, system=2),
    "cofft": cofft,
    "eval": partial(evaluate, count=4),
    "eval-large": partial(evaluate, count=2, model="LLaVA-1.5", rank=16, large=True),
    "interfaces": partial(interfaces, model="SmolVLM-500M"),
    "first-token": first_token,
    "first-token-large": partial(first_token, model="LLaVA-NeXT", large=True),
    "dataset": dataset,
}
JOBS: dict[str, Job] = USUAL | {
    "dataset-plain": partial(dataset, plain=True),
    "budgets": memory.budgets,
    "memory": memory.long_run,
    "cofft-memory": memory.cofft_peak,
}


def parse_options() -> argparse.Namespace:
    has_bfloat16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=JOBS, default=list(USUAL), metavar="JOB", help=f"of {', '.join(JOBS)}")
    add("--rounds", type=int, default=1, help="runs of each side")
    add("--work", type=Path, default="out/bench", help="the folder that keeps checkpoints and data between calls")
    add("--results", type=Path, help="a JSON Lines file to add the figures to")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="for both sides")
    add("--dtype", default="bfloat16" if has_bfloat16 else "float32", help="for both sides")
    add("--coco", type=Path, help="a COCO instances file to use instead of drawn scenes, except in FAST")
    add("--images", type=Path, help="its images")
    add(
        "--model",
        default="SmolVLM-256M",
        help="of the jobs that name none: a name in the table or on the Hub, or a folder",
    )
    add("--rank", type=int, default=16, help="of those jobs' LoRA")
    add("--shrink", type=int, default=4, help="what the random checkpoints' widths and depths are divided by")
    add("--batch-size", type=int, default=8, help="samples in a step on one question an image, and on a switch set")
    add("--steps", type=int, nargs=2, default=(2, 3), help="of those two jobs")
    add("--lr", type=float, default=4e-4, help="LoRA's learning rate")
    add("--sam", default="facebook/sam-vit-base", help="for the seg job")
    add("--adapters", type=Path, default="out/demo/adapters", help="FAST's, as the demo trains them")
    add("--cofft-limits", type=int, nargs=3, default=(10, 64, 256), help="steps, and tokens in a step and an answer")
    add("--dataset-scale", type=float, default=1, help="times COCO's images and instances, and 100,000 rows")
    add("--dataset-photos", type=Path, help="a folder of real JPEGs to make that job's images from")
    add("--budgets", type=float, nargs="+", default=(3,), help="gigabytes for the budgets job to train within")
    add("--trainer", choices=train.TRAINERS, help="the peer, in place of the fastest in the one-question job")
    add("--peer-micro-batch", type=int, help="samples in one of its passes, in place of the faster in that job")
    add("--peer-eval-batch", type=int, default=12, help="questions that the peer answers together")
    add("--llama-server", type=Path, help="one built for this CPU, in place of conda-forge's")
    add("--peer-workers", type=int, default=1, help="the peer's data loading processes")
    options = parser.parse_args()
    if bool(options.coco) != bool(options.images):
        parser.error("--coco and --images go together")
    return options


def run_job(bench: Bench, report: Report, name: str) -> None:
    """Run a job's rounds, and keep what it found even if it then fails."""
    findings, started = list[Comparison | Note](), time.perf_counter()
    try:
        for turn in range(bench.options.rounds):
            for finding in JOBS[name](bench, turn):
                findings.append(finding)
                report.show(finding)
    except Exception as error:
        print(error if isinstance(error, JobError) else traceback.format_exc(), file=sys.stderr)
        findings.append(Note(f"FAILED: the {name} job did not finish.", passed=False))
    report.add(findings)
    print(f"The {name} job took {time.perf_counter() - started:.0f} s.", file=sys.stderr, flush=True)


def main() -> None:
    options = parse_options()
    bench = Bench(options)
    bench.measure_machine()
    report = Report(bench.machine, options.results)
    print(setting.hardware(options, report.machine), "", HEADER, sep="\n", flush=True)
    for name in options.jobs:
        run_job(bench, report, name)
        bench.measure_machine()
    print("", setting.hardware(options, report.machine), setting.software(bench), "", report, sep="\n")
    if not report.passed:
        sys.exit("a job or a check failed")


if __name__ == "__main__":
    main()
