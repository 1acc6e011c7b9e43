#!/usr/bin/env python3
"""Checks the examples' accuracy on what GPT-2 computes as it reads a real paragraph.

    gpt2.py capture FOLDER    needs PyTorch and transformers, and no GPU
    gpt2.py check FOLDER      needs PyTorch and a GPU

`check` fails if an error against float64 is over twice that of PyTorch's own bf16 operator.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

ROOT = Path(__file__).resolve().parents[2]
MODEL = "openai-community/gpt2"
LAYERS, MLP_LAYER = (0, 4, 11), 4

# Abraham Lincoln, at Gettysburg in 1863.
PARAGRAPH = (
    "But, in a larger sense, we can not dedicate, we can not consecrate, we can not hallow this ground. The brave "
    "men, living and dead, who struggled here, have consecrated it, far above our poor power to add or detract. The "
    "world will little note, nor long remember what we say here, but it can never forget what they did here. It is "
    "for us the living, rather, to be dedicated here to the unfinished work which they who fought here have thus far "
    "so nobly advanced. It is rather for us to be here dedicated to the great task remaining before us, that from "
    "these honored dead we take increased devotion to that cause for which they gave the last full measure of "
    "devotion, that we here highly resolve that these dead shall not have died in vain, that this nation, under God, "
    "shall have a new birth of freedom, and that government of the people, by the people, for the people, shall not "
    "perish from the earth."
)


def capture(folder: Path) -> None:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(MODEL).eval()
    tensors = {"mlp.b": model.h[MLP_LAYER].mlp.c_fc.weight}

    def keep_heads(layer: int, _module: object, _inputs: object, output: torch.Tensor) -> None:
        for name, part in zip("qkv", output.chunk(3, dim=-1), strict=True):
            tensors[f"layer{layer}.{name}"] = part.unflatten(-1, (model.config.n_head, -1)).transpose(1, 2)

    for layer in LAYERS:
        model.h[layer].attn.c_attn.register_forward_hook(partial(keep_heads, layer))
    model.h[MLP_LAYER].mlp.register_forward_pre_hook(lambda _, inputs: tensors.update({"mlp.a": inputs[0][0]}))
    with torch.no_grad():
        model(**AutoTokenizer.from_pretrained(MODEL)(PARAGRAPH, return_tensors="pt"))
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({name: each.detach().bfloat16().contiguous() for name, each in tensors.items()}, folder / "gpt2.pt")


def run_example(
    options: argparse.Namespace, example: str, flags: list[str], inputs: dict[str, torch.Tensor], output: str
) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        command = [options.build.resolve() / "bin" / "tilec", "run", ROOT / "examples" / f"{example}.tile", *flags]
        for name, tensor in inputs.items():
            np.save(Path(folder, f"{name}.npy"), tensor.float().cpu().numpy())
            command.append(f"{name}={name}.npy")
        command += ["-D", "T=bf16", "--device", options.device, "--save", f"{output}=result.npy"]
        subprocess.run(command, cwd=folder, check=True)
        return torch.from_numpy(np.load(Path(folder, "result.npy")))


def check(options: argparse.Namespace) -> bool:
    place = options.device if options.device.startswith("cuda") else "cpu"
    tensors = torch.load(options.folder / "gpt2.pt", map_location=place)

    def compare(
        title: str, operator: Callable[..., torch.Tensor], example: str, inputs: dict[str, torch.Tensor], output: str
    ) -> bool:
        flags = ["-D", "CAUSAL=true"] if example == "attn" else []
        exact = operator(*(each.double().cpu() for each in inputs.values()))
        ours = run_example(options, example, flags, inputs, output) - exact
        theirs = operator(*inputs.values()).cpu() - exact
        line, right = f"{title:34}", True
        for name, norm in (("largest", lambda x: x.abs().max()), ("rms", lambda x: x.square().mean().sqrt())):
            ratio = float(norm(ours) / norm(theirs))
            line += f" {name} {norm(ours):.3e} / {norm(theirs):.3e} = {ratio:.2f} "
            right &= ratio <= 2
        print(line.rstrip() + ("" if right else "  TOO LARGE"))
        return right

    print(f"Errors against float64: Tile on {options.device} / PyTorch in bf16 on {place}")
    attention, results = partial(F.scaled_dot_product_attention, is_causal=True), []
    for layer in LAYERS:
        q, k, v = (tensors[f"layer{layer}.{name}"] for name in "qkv")
        results.append(compare(f"layer {layer} attention {list(q.shape)}", attention, "attn", dict(q=q, k=k, v=v), "o"))
        scores = {"x": (q.float() @ k.float().mT / q.shape[-1] ** 0.5).bfloat16().flatten(0, 2)}
        results.append(compare(f"layer {layer} softmax", partial(torch.softmax, dim=1), "softmax", scores, "y"))
    operands = {name: tensors[f"mlp.{name}"] for name in "ab"}
    results.append(compare(f"layer {MLP_LAYER} MLP matmul", torch.matmul, "matmul", operands, "c"))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["capture", "check"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds bin/tilec")
    parser.add_argument("--device", default="cuda", help="with sim or interp, PyTorch runs on the CPU")
    options = parser.parse_args()
    if options.stage == "capture":
        capture(options.folder)
        return 0
    return 0 if check(options) else 1


if __name__ == "__main__":
    sys.exit(main())
