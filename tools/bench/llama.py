#!/usr/bin/env python3
"""Checks examples/llama against `transformers`, on each prompt alone and on all of them in a batch, and times it.

    llama.py --model FOLDER    a real model, such as ~/.cache/tile-models/SmolLM2-135M-Instruct
    llama.py                   random weights of SmolLM2-135M's shapes, which need no network

In f32, the logits must be within 0.001 of those of `transformers`, and the greedy tokens the same. In a narrower
type, their error against f32 must be at most twice that of `transformers` in that type. With `--int4`, the reference
has the same rounded weights. Needs PyTorch and transformers.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Tokenizer, LlamaConfig, LlamaForCausalLM
from transformers.convert_slow_tokenizer import bytes_to_unicode

ROOT = Path(__file__).resolve().parents[2]
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
SMOL = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
SMOL |= {"vocab_size": 49152, "max_position_embeddings": 8192, "rope_theta": 100_000, "tie_word_embeddings": True}
PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that adds 12 to a number.",
    "Explain, in two sentences, why the sky is blue at noon and red at dusk. Réponds en anglais, s'il te plaît.",
]

Answer = tuple[list[int], list[int]]


def write_random_model(folder: Path, layers: int) -> None:
    """In several files, with a token for each byte."""
    torch.manual_seed(0)
    config = LlamaConfig(**SMOL, num_hidden_layers=layers, initializer_range=1 / 24, eos_token_id=None)
    model = LlamaForCausalLM(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.normal_(1, 0.1)
    model.bfloat16().save_pretrained(folder, max_shard_size="100MB")
    GPT2Tokenizer(vocab={name: byte for byte, name in bytes_to_unicode().items()}, merges=[]).save_pretrained(folder)


def round_to_four_bits(model: Any, dtype: torch.dtype) -> None:
    for name, weight in model.named_parameters():
        if "_proj" in name:
            groups = weight.to(dtype).float().view(-1, 32)
            low, high = groups.aminmax(dim=1, keepdim=True)
            step = (torch.where(high > -low, high, low) / -8).to(dtype).float()
            weight.copy_(((groups / step).nan_to_num().round().clamp(-8, 7) * step).to(dtype).view_as(weight))


class Check:
    def __init__(self, options: argparse.Namespace, folder: Path, scratch: Path, kind: str) -> None:
        self.options, self.folder, self.logits, self.kind = options, folder, scratch / "logits", kind
        self.place = options.device if options.device.startswith("cuda") else "cpu"
        self.tokeniser = AutoTokenizer.from_pretrained(folder)
        self.exact = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(self.place).eval()
        if options.int4:
            round_to_four_bits(self.exact, TYPES[kind])
        self.narrow = copy.deepcopy(self.exact)
        for weight in self.narrow.parameters():  # The rotation's rates stay in f32, as they do when it is loaded.
            weight.data = weight.data.to(TYPES[kind])

    def host(self, prompts: list[str]) -> tuple[list[Answer], np.ndarray]:
        command = [self.options.build / "bin" / "llama", "--model", self.folder, "--device", self.options.device]
        command += ["--type", self.kind, "--tokens", str(self.options.tokens), "--ids", "--logits", self.logits]
        # With one place too few, the last prompt joins a batch that is under way.
        command += ["--batch", str(len(PROMPTS) - 1), "--chunk", "64", "--time", *["--int4"] * self.options.int4]
        done = subprocess.run([*command, "--", *prompts], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        print("   ", "; ".join(line for line in done.stderr.splitlines() if "ms a step" in line))
        halves = (line.split("|") for line in done.stdout.splitlines())
        answers = [([*map(int, prompt.split())], [*map(int, answer.split())]) for prompt, answer in halves]
        return answers, np.fromfile(self.logits, np.float32).reshape(-1, self.exact.config.vocab_size)

    def greedy(self, prompt: str) -> Answer:
        if self.tokeniser.chat_template:
            chat = [{"role": "user", "content": prompt}]
            given = self.tokeniser.apply_chat_template(chat, add_generation_prompt=True, return_dict=True).input_ids
        else:
            given = self.tokeniser(prompt).input_ids
        tokens = torch.tensor([given], device=self.place)
        settings = {"max_new_tokens": self.options.tokens, "do_sample": False, "pad_token_id": 0}
        made = self.exact.generate(tokens, attention_mask=torch.ones_like(tokens), **settings)
        return given, made[0, len(given) :].tolist()

    def scores(self, model: Any, answers: list[Answer]) -> np.ndarray:
        rows = [model(torch.tensor([p + a[:-1]], device=self.place)).logits[0, len(p) - 1 :] for p, a in answers]
        return torch.cat(rows).float().cpu().numpy()

    def compare(self, title: str, prompts: list[str]) -> bool:
        print(f"{self.kind}{', 4-bit weights' * self.options.int4}, {title}:", flush=True)
        (answers, ours), wanted = self.host(prompts), [self.greedy(prompt) for prompt in prompts]
        exact = self.scores(self.exact, answers)
        error, same = np.abs(ours - exact).max(), sum(a == b for a, b in zip(answers, wanted, strict=True))
        right = [prompt for prompt, _ in answers] == [prompt for prompt, _ in wanted]
        right &= [token for _, answer in answers for token in answer] == ours.argmax(1).tolist()
        line = f"{len(ours)} rows of logits differ by at most {error:.1e}"
        if self.kind == "f32":
            right &= bool(error <= 1e-3) and same == len(prompts)
        else:
            theirs = np.abs(self.scores(self.narrow, answers) - exact).max()
            right &= bool(error <= 2 * theirs)
            line += f", and those of transformers by {theirs:.1e}"
        print(f"    {line}; {same} of {len(prompts)} answers are the same{'' if right else '  WRONG'}")
        if self.options.model:
            print(*(f"    {self.tokeniser.decode(answer)!r}" for _, answer in answers), sep="\n")
        return right

    def run(self) -> bool:
        alone = [self.compare(f"prompt {i + 1} alone", [prompt]) for i, prompt in enumerate(PROMPTS)]
        return self.compare("in a batch", PROMPTS) and all(alone)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds bin/llama")
    parser.add_argument("--device", default="cuda", help="with sim or interp, PyTorch runs on the CPU")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=["f32", "bf16"])
    parser.add_argument("--int4", action="store_true")
    parser.add_argument("--tokens", type=int, default=24)
    parser.add_argument("--layers", type=int, default=30, help="of the random model")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.model or Path(scratch, "model")
        if not options.model:
            write_random_model(folder, options.layers)
        results = [Check(options, folder, Path(scratch), kind).run() for kind in options.types]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
