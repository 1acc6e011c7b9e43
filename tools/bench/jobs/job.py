"""A job: a formula as a user would first write it, its meaning in PyTorch, and its peers."""

import importlib
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

Side = Callable[..., Any]  # Takes a job's inputs, and gives a tensor or several.
Inputs = tuple[torch.Tensor, ...]


@dataclass
class Make:
    """Makes inputs, at a model's sizes or, with `small`, at sizes that suit the simulator."""

    device: str
    small: bool

    def size(self, full: int, small: int) -> int:
        return small if self.small else full

    def randn(self, *shape: int, dtype: torch.dtype = torch.bfloat16, scale: float = 1.0) -> torch.Tensor:
        return torch.empty(shape, device=self.device).normal_(std=scale).to(dtype)

    def randint(self, low: int, high: int, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
        return torch.randint(low, high, shape, dtype=dtype, device=self.device)


def outputs(side: Side, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    given = side(*inputs)
    return [y.float() for y in ([given] if torch.is_tensor(given) else given)]


@dataclass
class Job:
    name: str
    source: str
    inputs: Callable[[Make], Inputs]
    reference: Side
    peers: dict[str, Side] = field(default_factory=dict)  # Library calls that do the same work.
    call: Side | None = None  # Takes the module and the inputs, where calling `main` on them is not enough.
    race_reference: bool = True  # Whether the reference is a peer too, both eager and compiled.
    tolerance: float = 2e-2  # For `error`.

    def ours(self) -> Side:
        module = importlib.import_module("tile").compile(textwrap.dedent(self.source), name=f"{self.name}.tile")
        call = self.call
        return module.main if call is None else lambda *inputs: call(module, *inputs)

    def expected(self, inputs: Inputs) -> list[torch.Tensor]:
        """The outputs of the reference, which works in `f32`."""
        exact = [x.float() if x.dtype in (torch.float16, torch.bfloat16) else x.clone() for x in inputs]
        return outputs(self.reference, exact)

    def error(self, function: Side, inputs: Inputs, expected: list[torch.Tensor] | None = None) -> float:
        """The norm of the worst output's error over that of the reference."""
        worst = 0.0
        for got, want in zip(
            outputs(function, [x.clone() for x in inputs]), expected or self.expected(inputs), strict=True
        ):
            if got.shape != want.shape:
                raise ValueError(f"an output has shape {list(got.shape)}, not {list(want.shape)}")
            error = float(torch.dist(got, want) / want.norm())
            worst = math.inf if math.isnan(error) else max(worst, error)
        return worst
