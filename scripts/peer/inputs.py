"""What the peer is run on. Importing this loads no large library."""

import json
from pathlib import Path
from typing import Any, NamedTuple

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
IGNORED = -100  # the label of a token that is not learned

Row = dict[str, Any]


class Exchange(NamedTuple):
    image: Path
    question: str
    answer: str = ""


def read_rows(dataset: Path, split: str) -> list[Row]:
    import pyarrow.parquet as pq  # which only the jobs on Parquet need

    return [row for file in sorted((dataset / split).glob("*.parquet")) for row in pq.read_table(file).to_pylist()]


def read_exchanges(dataset: Path, images: Path) -> list[Exchange]:
    """Read the copy in LLaVA's JSON beside a dataset, in which each record has one image and one question."""
    return [
        Exchange(images / record["image"], *(t["value"].removeprefix("<image>\n") for t in record["conversations"]))
        for record in json.loads(dataset.with_suffix(".json").read_text())
    ]
