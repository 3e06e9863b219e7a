"""The shortest way from a new process to a first token in transformers."""

import argparse

import torch

from scripts.peer.families import Prompter, load
from scripts.peer.inputs import Exchange, Row


def answer(options: argparse.Namespace) -> Row:
    model = load(options.model, options.dtype, options.device)
    inputs = Prompter(options.model).ask([Exchange(options.image, options.question)]).to(options.device)
    with torch.inference_mode():
        return {"token_ids": [int(model(**inputs, logits_to_keep=1).logits.argmax())]}
