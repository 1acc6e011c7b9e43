"""Operations that are simplest to write with others. Each takes its operation's arguments, and may decline."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .steps import Unknown

aten = torch.ops.aten


def _dropout(x: Tensor, p: float, training: bool) -> Tensor:
    if not training or p == 0:
        return x
    return torch.ops.tile.dropout(x, p, torch.randint(2**62, (), device=x.device))


def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float, causal: bool, scale: float | None, grouped: bool
) -> Tensor:
    if grouped:
        k, v = (
            each.unsqueeze(-3).expand(*each.shape[:-2], q.shape[-3] // each.shape[-3], -1, -1).flatten(-4, -3)
            for each in (k, v)
        )
    scores = q @ k.mT * (1 / math.sqrt(int(q.shape[-1])) if scale is None else scale)
    if causal:
        rows, columns = (torch.arange(size, device=q.device) for size in scores.shape[-2:])
        scores = torch.where(columns <= rows[:, None], scores, -math.inf)
    if mask is not None:
        scores = torch.where(mask, scores, -math.inf) if mask.dtype == torch.bool else scores + mask
    return _dropout(scores.softmax(-1), p, True).to(v.dtype) @ v


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _by_channel(normal: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    shape = [-1] + [1] * (normal.ndim - 2)
    scaled = normal if weight is None else normal * weight.reshape(shape)
    return scaled if bias is None else scaled + bias.reshape(shape)


def _batch_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> Tensor:
    running_mean, running_variance, training, momentum, eps, _ = rest
    wide, axes, shape = _widened(x), [0, *range(2, x.ndim)], [-1] + [1] * (x.ndim - 2)
    if training:
        mean, variance = wide.mean(axes), wide.var(axes, correction=0)
    else:
        mean, variance = _widened(running_mean), _widened(running_variance)
    y = _by_channel((wide - mean.reshape(shape)) * torch.rsqrt(variance + eps).reshape(shape), weight, bias)
    if training and running_mean is not None:
        count = x.numel() // x.shape[1]
        running_mean.lerp_(mean.detach().to(running_mean.dtype), momentum)
        running_variance.lerp_((variance.detach() * count / (count - 1)).to(running_variance.dtype), momentum)
    return y.to(x.dtype)


def _group_norm(x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, _: bool) -> Tensor:
    rows = _widened(x).reshape(x.shape[0], groups, -1)
    normal = torch.layer_norm(rows, rows.shape[-1:], eps=eps).reshape(x.shape)
    return _by_channel(normal, weight, bias).to(x.dtype)


def _adaptive_avg_pool(x: Tensor, size: Sequence[Any]) -> Any:
    return x.mean((-2, -1), keepdim=True) if list(size) == [1, 1] else NotImplemented


def _split_with_sizes(x: Tensor, sizes: Sequence[Any], axis: int) -> list[Tensor]:
    starts = itertools.accumulate(sizes, initial=0)
    return [aten.slice(x, axis, start, start + size) for start, size in zip(starts, sizes, strict=False)]


def _split(x: Tensor, size: Any, axis: int) -> list[Tensor]:
    if size == 0:
        raise Unknown("its tensor is empty")
    count = int((x.shape[axis] + size - 1) // size)
    return _split_with_sizes(x, [size] * (count - 1) + [x.shape[axis] - size * (count - 1)], axis)


def _cat(parts: Sequence[Tensor], axis: int) -> Any:
    """An empty vector may join tensors of any shape, and counts only for its type."""
    kept = [each for each in parts if each.numel()]
    if len(kept) in (0, len(parts)):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (each.dtype for each in parts))
    return torch.cat([each.to(dtype) for each in kept], axis)


def _repeat(x: Tensor, counts: Sequence[Any]) -> Tensor:
    pairs = list(zip(counts, [1] * (len(counts) - x.ndim) + list(x.shape), strict=True))
    spread = x.reshape([each for _, size in pairs for each in (1, size)]).expand([*itertools.chain(*pairs)])
    return spread.clone(memory_format=torch.contiguous_format).view([count * size for count, size in pairs])


COMPOSITES: dict[Any, Callable[..., Any]] = {
    aten.dropout.default: _dropout,
    aten.scaled_dot_product_attention.default: _attention,
    aten.batch_norm.default: _batch_norm,
    aten.group_norm.default: _group_norm,
    aten.adaptive_avg_pool2d.default: _adaptive_avg_pool,
    aten.split.Tensor: _split,
    aten.split_with_sizes.default: _split_with_sizes,
    aten.unbind.int: lambda x, axis: [x.select(axis, index) for index in range(x.shape[axis])],
    aten.stack.default: lambda parts, axis: torch.cat([each.unsqueeze(axis) for each in parts], axis),
    aten.cat.default: _cat,
    aten.repeat.default: _repeat,
}
# What these ask PyTorch for.
KEPT = (aten.randint.default, aten.lerp_.Scalar)
