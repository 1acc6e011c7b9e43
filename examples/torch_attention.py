#!/usr/bin/env python3
"""Trains a small transformer through a formula for attention and its derived gradient, eagerly and compiled.

It checks the first gradients, and every loss, against the same model with PyTorch's own attention. Without a GPU it
runs a tiny model on the simulator. Needs PyTorch and the `tile` package (docs/python.md).
"""

import sys
from collections.abc import Callable

import tile
import torch
from torch import Tensor, nn
from torch.nn import functional

SOURCE = """
func attention[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D]) -> T[B, H, S, D]:
    visible = arange(S) <= arange(S)[:, None]
    return T(softmax(where(visible, q @ k.T / sqrt(D), -inf))) @ v
"""
tile_attention = tile.torch_op(tile.compile(SOURCE).attention)


def torch_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, HEADS, LENGTH, STEPS = (8, 4, 300, 40) if DEVICE == "cuda" else (2, 2, 21, 5)
WIDTH, TOKENS = 64 * HEADS, 32


class Model(nn.Module):
    def __init__(self, attention: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.attention = attention
        self.tokens, self.places = nn.Embedding(TOKENS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.qkv, self.logits = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, TOKENS)

    def forward(self, text: Tensor) -> Tensor:
        """The loss in recalling each place's previous token, which only attention can see."""
        x = self.tokens(text) + self.places.weight
        q, k, v = self.qkv(x).bfloat16().view(BATCH, LENGTH, 3, HEADS, 64).permute(2, 0, 3, 1, 4)
        x = self.attention(q, k, v).transpose(1, 2).flatten(2).float()
        return functional.cross_entropy(self.logits(x)[:, 1:].flatten(0, 1), text[:, :-1].flatten())


def train(name: str, attention: Callable[..., Tensor], compiled: bool = False) -> tuple[Tensor, list[Tensor]]:
    """Gives the losses, and the first step's gradients."""
    torch.manual_seed(0)
    model, text = Model(attention).to(DEVICE), torch.randint(TOKENS, (BATCH, LENGTH)).to(DEVICE)
    loss_of = torch.compile(model, fullgraph=True) if compiled else model
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    losses, gradients = [], []
    for step in range(STEPS):
        optimizer.zero_grad()
        loss = loss_of(text)
        loss.backward()
        if step == 0:
            gradients = [each.grad.clone() for each in model.parameters()]
        optimizer.step()
        losses.append(loss.item())
    print(f"{name:15} loss {losses[0]:.3f} -> {losses[-1]:.3f} in {STEPS} steps on {DEVICE}", flush=True)
    return torch.tensor(losses), gradients


def main() -> None:
    wanted_losses, wanted_gradients = train("PyTorch", torch_attention)
    for name, compiled in [("Tile, eager", False), ("Tile, compiled", True)]:
        losses, gradients = train(name, tile_attention, compiled)
        error = torch.stack([(a - b).norm() / b.norm() for a, b in zip(gradients, wanted_gradients, strict=True)]).max()
        drift = (losses - wanted_losses).abs().max()
        print(f"{'':15} gradients within {error:.2%} of PyTorch's, and losses within {drift:.4f}")
        if not (error < 0.02 and drift < 0.1 and losses[-1] < losses[0]):
            sys.exit("That is too far from PyTorch.")


if __name__ == "__main__":
    main()
