"""One step of the whole of Llama-3.2-1B, on random weights, which take 2.47 GB."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make
from torch import Tensor

DEPTH, EPS = 64, 1e-5
SOURCE = Path(__file__).with_suffix(".tile").read_text()


def inputs(make: Make, tokens: int) -> Inputs:
    layers, c, f = make.size(16, 2), make.size(2048, 128), make.size(8192, 72)
    groups, vocabulary, room = make.size(8, 1), make.size(128256, 50), make.size(2048, 136)
    shapes = (c + 2 * groups * DEPTH, c), (c, c), (f, c), (f, c), (c, f)
    matrices = [make.randn(layers, *shape, scale=0.5 * shape[1] ** -0.5) for shape in shapes]
    norm1, norm2, norm = (make.randn(*shape, scale=0.1) + 1 for shape in ((layers, c), (layers, c), (c,)))
    rates = 500_000.0 ** -(torch.arange(0, DEPTH, 2, device=make.device) / DEPTH)
    angles = torch.arange(room, device=make.device)[:, None] * rates
    table = torch.cat([angles.cos(), angles.sin()], -1)
    caches = [make.randn(layers, groups, room, DEPTH) for _ in "kv"]
    ids = make.randint(0, vocabulary, make.size(tokens, min(tokens, 5)), dtype=torch.int64)
    return ids, make.randn(vocabulary, c), norm1, norm2, *matrices, norm, table, *caches


def job(name: str, tokens: int, past: int) -> Job:
    def step(*given: Tensor) -> Tensor:
        ids, embed, norm1, norm2, w_qkv, w_out, w_gate, w_up, w_down, norm, table, keys, values = given
        x, end, groups = embed[ids], past + len(ids), keys.shape[1]
        cosines, sines = table[past:end, None].chunk(2, -1)
        for i in range(len(norm1)):
            qkv = (F.rms_norm(x, norm.shape, norm1[i], EPS) @ w_qkv[i].T).unflatten(1, (-1, DEPTH))
            a, b = qkv[:, :-groups].chunk(2, -1)
            turned = torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1).to(x.dtype).transpose(0, 1)
            keys[i, :, past:end], values[i, :, past:end] = turned[-groups:], qkv[:, -groups:].transpose(0, 1)
            seen = turned[None, :-groups], keys[None, i, :, :end], values[None, i, :, :end]
            mixed = F.scaled_dot_product_attention(*seen, is_causal=past == 0, enable_gqa=True)
            x = x + mixed[0].transpose(0, 1).flatten(1) @ w_out[i].T
            h = F.rms_norm(x, norm.shape, norm2[i], EPS)
            x = x + (F.silu(h @ w_gate[i].T) * (h @ w_up[i].T)) @ w_down[i].T
        return F.rms_norm(x[-1:], norm.shape, norm, EPS) @ embed.T

    def call(module: Any, ids: Tensor, *rest: Tensor) -> Any:
        return module.step(ids, past, *rest)

    return Job(name, SOURCE, lambda make: inputs(make, tokens), step, call=call, tolerance=4e-2)


JOBS = [job("llama_1b_decode", 1, 127), job("llama_1b_prefill", 2048, 0)]
