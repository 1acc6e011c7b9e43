#!/usr/bin/env python3
"""Races examples/gpt2 against `transformers`: greedy decoding at batch 1 in bf16, on random weights of GPT-2's shape.

  tile      times our host
  check     fails if our logits' error against f32 is over twice that of `transformers` in bf16
  eager     times `transformers`, with its default cache
  compiled  times it with a static cache, under torch.compile(mode="reduce-overhead")

Each side reads every new token back to the host. `transformers` runs in a bare loop, which is quicker than `generate`.
Needs NumPy and, for all but the first part, PyTorch and transformers 4.56 or later.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
GPT2 = {"n_layer": 12, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}
PARTS = ["tile", "check", "eager", "compiled"]
PROMPT = "Thirty-two bytes, a token apiece"
# How vocab.json writes each byte: as itself if that is visible, or else as the next character from U+0100 on.
HIDDEN = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
BYTES = [chr(256 + HIDDEN.index(byte) if byte in HIDDEN else byte) for byte in range(256)]


def random_weights(config: dict[str, Any]) -> dict[str, np.ndarray]:
    width, hidden = config["n_embd"], config.get("n_inner") or 4 * config["n_embd"]
    layer = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
    layer |= {"ln_2": [width], "mlp.c_fc": [width, hidden], "mlp.c_proj": [hidden, width]}
    parts = {f"h.{i}.{name}": shape for i in range(config["n_layer"]) for name, shape in layer.items()}
    random = np.random.default_rng(0)

    def uniform(shape: list[int], bound: float) -> np.ndarray:
        return (random.random(shape, np.float32) - 0.5) * (2 * bound)

    weights = {
        "wte.weight": uniform([config["vocab_size"], width], 2 / width**0.5),
        "wpe.weight": uniform([config["n_positions"], width], 1),
    }
    for name, shape in (parts | {"ln_f": [width]}).items():
        weights[f"{name}.weight"] = 1 + uniform(shape, 0.3) if len(shape) == 1 else uniform(shape, 2 / shape[0] ** 0.5)
        weights[f"{name}.bias"] = uniform(shape[-1:], 0.1)
    return weights


def write_model(folder: Path, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """In Hugging Face's format, with a token for each byte and no merges. `uint16` stands for bf16."""
    defaults = {"model_type": "gpt2", "layer_norm_epsilon": 1e-5, "bos_token_id": None, "eos_token_id": None}
    (folder / "config.json").write_text(json.dumps(defaults | config))
    (folder / "vocab.json").write_text(json.dumps({name: byte for byte, name in enumerate(BYTES)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, array in weights.items():
        dtype = {"float32": "F32", "float16": "F16", "uint16": "BF16"}[array.dtype.name]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in weights.values():
            array.tofile(file)


def upper_halves(array: np.ndarray) -> np.ndarray:
    """Truncates f32 to bf16."""
    return np.ascontiguousarray(array.view(np.uint16)[..., 1::2])


class Race:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.place = options.device if options.device.startswith("cuda") else "cpu"
        self.ours: float | None = None
        config = GPT2 | {"n_layer": options.layers}
        write_model(folder, config, {name: upper_halves(each) for name, each in random_weights(config).items()})

    def run_host(self, *flags: str | Path) -> tuple[list[int], str]:
        command = [self.options.build / "bin" / "gpt2", PROMPT, "--model", self.folder, "--type", "bf16", "--ids"]
        command += ["--device", self.options.device, "--tokens", str(self.options.tokens), *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [int(word) for word in done.stdout.split()], done.stderr

    def load(self, dtype: str) -> Any:
        import torch
        from transformers import GPT2LMHeadModel

        torch.set_grad_enabled(False)
        return GPT2LMHeadModel.from_pretrained(self.folder, dtype=getattr(torch, dtype)).to(self.place).eval()

    def tile(self) -> str:
        report = self.run_host("--time")[1]
        self.ours = float(re.findall(r"(\S+) ms a token", report)[0])
        return f"{self.ours:.3f} ms a token. {report.splitlines()[0]}"

    def check(self) -> str:
        import torch

        tokens = self.run_host("--logits", self.folder / "logits")[0]
        ours = torch.from_numpy(np.fromfile(self.folder / "logits", np.float32)).view(len(tokens) - 1, -1)
        text, model = torch.tensor([tokens[:-1]], device=self.place), self.load("float32")
        exact = model(text).logits[0].cpu()
        theirs = model.bfloat16()(text).logits[0].cpu()
        our_error, their_error = (float((each - exact).abs().max()) for each in (ours, theirs))
        greedy = ours.argmax(1).tolist()[len(PROMPT) - 1 :] == tokens[len(PROMPT) :]
        report = f"largest error {our_error:.2e}, and theirs {their_error:.2e}; every token is the likeliest: {greedy}"
        if not (our_error <= 2 * their_error and greedy):
            raise RuntimeError(report)
        return report

    def time_peer(self, cache: Callable[[Any], Any], wrap: Callable[[Callable[[], None]], Callable[[], None]]) -> str:
        import torch

        model, count = self.load("bfloat16"), self.options.tokens
        prompt = torch.tensor([list(PROMPT.encode())], device=self.place)
        token, position, past = prompt[:, :1].clone(), prompt.new_zeros(1), cache(model.config)
        for each in (token, position):
            torch._dynamo.mark_static_address(each)  # So that a CUDA graph may update it in place.

        def step() -> None:
            token.copy_(model(token, past_key_values=past, cache_position=position).logits.argmax(-1))
            position.add_(1)

        # As in our host, the steps over the prompt are the warm-up. The first allocates the cache.
        step()
        wrapped = wrap(step)
        for index in range(1, len(PROMPT) - 1):
            token.copy_(prompt[:, index : index + 1])
            wrapped()
        token.copy_(prompt[:, -1:]).item()
        start = time.perf_counter()
        for _ in range(count):
            wrapped()
            token.item()
        milliseconds = 1e3 * (time.perf_counter() - start) / count
        ratio = f"; Tile is {milliseconds / self.ours:.2f} times as fast" if self.ours else ""
        return f"{milliseconds:.3f} ms a token{ratio}"

    def eager(self) -> str:
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from transformers import DynamicCache

        # Not cuDNN, which would make a plan for each new length.
        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            return self.time_peer(lambda config: DynamicCache(config=config), lambda step: step)

    def compiled(self) -> str:
        import torch
        from transformers import StaticCache

        length = len(PROMPT) + self.options.tokens
        report = self.time_peer(
            lambda config: StaticCache(config=config, max_cache_len=length),
            lambda step: torch.compile(step, mode="reduce-overhead", fullgraph=True),
        )
        skipped = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
        return report + ("; but PyTorch made no CUDA graph" if skipped else "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to run, in this order")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds bin/gpt2")
    parser.add_argument("--device", default="cuda", help="with sim or interp, PyTorch runs on the CPU")
    parser.add_argument("--tokens", type=int, default=256, help=f"to time, after a prompt of {len(PROMPT)}")
    parser.add_argument("--layers", type=int, default=GPT2["n_layer"])
    options = parser.parse_args()
    if not 1 <= options.tokens <= (most := GPT2["n_positions"] - len(PROMPT)):
        parser.error(f"--tokens must be from 1 to {most}")
    start, status = time.perf_counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        race = Race(options, Path(folder))
        for part in options.parts:
            try:
                report = getattr(race, part)()
            except Exception as error:  # The other parts are still worth having.
                report, status = f"FAILED: {type(error).__name__}: {error}", 1
            print(f"[{time.perf_counter() - start:3.0f} s] {part:8} {report}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
