#!/usr/bin/env python3
"""Checks the derived gradients of GPT-2's loss, on its real weights, against those of `transformers`.

Needs PyTorch, transformers and the `tile` package. A parameter's error is the largest difference between two of its
gradients, over the reference's largest element. The check fails if Tile's largest error against float64 is over
twice that of PyTorch's own f32.
"""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import tile
import torch
import torch.nn.functional as F

MODEL = "openai-community/gpt2"

# Abraham Lincoln, at Gettysburg in 1863. The tokens that repeat make the embedding's gradients add up.
SENTENCE = "of the people, by the people, for"

SOURCE = """
const EPS = 1e-5

func embed(tokens: i64[S], wte: f32[V, C], wpe: f32[L, C]) -> f32[S, C]:
    return wte[tokens] + wpe[:S]

func block[H = 12, C = 768](
    x: f32[S, C],
    ln1_w: f32[C], ln1_b: f32[C], qkv_w: f32[C, 3 * C], qkv_b: f32[3 * C], mix_w: f32[C, C], mix_b: f32[C],
    ln2_w: f32[C], ln2_b: f32[C], up_w: f32[C, F], up_b: f32[F], down_w: f32[F, C], down_b: f32[C],
) -> f32[S, C]:
    heads = (layer_norm(x, ln1_w, ln1_b, EPS) @ qkv_w + qkv_b).reshape(S, 3, H, C // H).permute(1, 2, 0, 3)
    q, k, v = heads[0], heads[1], heads[2]
    scores = where(arange(S) <= arange(S)[:, None], q @ k.T / sqrt(C // H), -inf)
    h = x + (softmax(scores) @ v).permute(1, 0, 2).reshape(S, C) @ mix_w + mix_b
    return h + gelu(layer_norm(h, ln2_w, ln2_b, EPS) @ up_w + up_b, approximate=true) @ down_w + down_b

func loss(x: f32[S, C], lnf_w: f32[C], lnf_b: f32[C], wte: f32[V, C], labels: i64[S]) -> f32[]:
    return mean(cross_entropy(layer_norm(x, lnf_w, lnf_b, EPS) @ wte.T, labels))
"""


def loss_in_tile(module: tile.Module, model: Any, tokens: torch.Tensor) -> torch.Tensor:
    x = module.embed(tokens[:-1], model.wte.weight, model.wpe.weight)
    for layer in model.h:
        parts = layer.ln_1, layer.attn.c_attn, layer.attn.c_proj, layer.ln_2, layer.mlp.c_fc, layer.mlp.c_proj
        x = module.block(x, *(each for part in parts for each in (part.weight, part.bias)))
    loss: torch.Tensor = module.loss(x, model.ln_f.weight, model.ln_f.bias, model.wte.weight, tokens[1:])
    return loss


def loss_in_pytorch(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """The model's own loss would round float64 logits to f32."""
    return F.cross_entropy(model(tokens[None]).logits[0, :-1], tokens[1:])


def check(device: str, sentence: str) -> bool:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    place = "cpu" if device == "sim" else device
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval().to(place)
    tokens = AutoTokenizer.from_pretrained(MODEL)(sentence, return_tensors="pt").input_ids[0].to(place)
    names = [name for name, _ in model.named_parameters()]

    def gradients(title: str, loss: torch.Tensor) -> Sequence[torch.Tensor]:
        print(f"{title:34} loss {loss:.6f}", flush=True)
        return torch.autograd.grad(loss, list(model.parameters()))

    def compare(title: str, found: Sequence[torch.Tensor], wanted: Sequence[torch.Tensor]) -> float:
        errors = torch.stack([(a - b).abs().max() / b.abs().max() for a, b in zip(found, wanted, strict=True)])
        worst = int(errors.argmax())  # A NaN wins.
        print(f"{title:34} largest relative error {errors[worst]:.2e}, in {names[worst]}")
        return float(errors[worst])

    print(f"{len(names)} parameters, {len(tokens)} tokens: Tile on {device}, PyTorch on {place}")
    # The round trip through float64 also aligns the weights, which are mapped from a file at any offset.
    exact = gradients("PyTorch in float64", loss_in_pytorch(model.double(), tokens))
    theirs = gradients("PyTorch in f32", loss_in_pytorch(model.float(), tokens))
    ours = gradients("Tile in f32", loss_in_tile(tile.compile(SOURCE), model.transformer, tokens))
    compare("Tile against PyTorch in f32", ours, theirs)
    allowed = 2 * compare("PyTorch in f32 against float64", theirs, exact)
    return compare("Tile against float64", ours, exact) <= allowed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda", help="sim takes about five minutes")
    parser.add_argument("--sentence", default=SENTENCE, help="of at least two tokens")
    options = parser.parse_args()
    return 0 if check(options.device, options.sentence) else 1


if __name__ == "__main__":
    sys.exit(main())
