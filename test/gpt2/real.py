#!/usr/bin/env python3
"""Checks examples/gpt2 against `transformers` on real weights in f32: the tokeniser, the logits and greedy tokens.

Needs PyTorch and transformers, and no GPU.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from reference import TEXTS
from transformers import AutoTokenizer, GPT2LMHeadModel

ROOT = Path(__file__).resolve().parents[2]
PROMPT = "Alan Turing theorized that computers would one day become"
NEW_TOKENS, TOLERANCE = 20, 1e-3


def host(prompt, *flags):
    command = [options.build / "bin" / "gpt2", "--model", options.folder, "--device", options.device, "--ids"]
    return [int(word) for word in subprocess.check_output([*command, *flags, "--", prompt]).split()]


def check_tokeniser():
    pick, characters = random.Random(0), [chr(code) for code in range(1, 0x800)] + [*"".join(TEXTS)] * 10
    texts = TEXTS + ["".join(pick.choices(characters, k=300)) for _ in range(40)]
    wrong = [text for text in texts if host(text, "--tokens", "0") != tokeniser(text).input_ids]
    print(f"{len(texts) - len(wrong)} of {len(texts)} texts give the same tokens", *map(ascii, wrong), sep="\n")
    return not wrong


def check_model():
    model = GPT2LMHeadModel.from_pretrained(options.folder, dtype=torch.float32).eval()
    prompt = tokeniser(options.prompt, return_tensors="pt")
    wanted = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=0)[0].tolist()
    with tempfile.NamedTemporaryFile() as file, torch.no_grad():
        tokens = host(options.prompt, "--tokens", str(NEW_TOKENS), "--logits", file.name, "--time")
        theirs = model(torch.tensor([tokens[:-1]])).logits[0].numpy()
        error = np.abs(np.fromfile(file.name, np.float32).reshape(theirs.shape) - theirs).max()
    print(f"Tile:         {tokeniser.decode(tokens)!r}\ntransformers: {tokeniser.decode(wanted)!r}")
    print(f"The logits of {len(theirs)} steps differ by at most {error:.1e}")
    return tokens == wanted and error <= TOLERANCE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the model's, such as ~/.cache/tile-models/gpt2")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--prompt", default=PROMPT)
    options = parser.parse_args()
    tokeniser = AutoTokenizer.from_pretrained(options.folder)
    sys.exit(0 if all([check_tokeniser(), check_model()]) else 1)
