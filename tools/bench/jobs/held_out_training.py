"""Held-out jobs from training: backward passes, losses and optimisers. They are model-written."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from job import Job, Make
from torch import Tensor

Inputs = tuple[Tensor, ...]

BATCH_NORM_BACKWARD = """
    func main[T = bf16](dy: T[N, H, W, C], x: T[N, H, W, C], gain: f32[C], centre: f32[C], rstd: f32[C]) -> (
        T[N, H, W, C], f32[C], f32[C],
    ):
        "In ResNet-50, with channels last."
        normal = (x - centre) * rstd
        dgain, dbias = sum(dy * normal, axis=[0, 1, 2]), sum(dy, axis=[0, 1, 2])
        return gain * rstd * (dy - (dbias + normal * dgain) / (N * H * W)), dgain, dbias
"""


def batch_norm_inputs(make: Make) -> Inputs:
    side, channels = make.size(28, 5), make.size(512, 24)
    dy, x = (make.randn(make.size(128, 2), side, side, channels) for _ in range(2))
    variance, centre = torch.var_mean(x.float(), (0, 1, 2), correction=0)
    return dy, x, make.randn(channels, dtype=torch.float32), centre, (variance + 1e-5).rsqrt()


def batch_norm_backward(dy: Tensor, x: Tensor, gain: Tensor, centre: Tensor, rstd: Tensor) -> Inputs:
    normal = (x - centre) * rstd
    dgain, dbias = (dy * normal).sum((0, 1, 2)), dy.float().sum((0, 1, 2))
    return (gain * rstd * (dy - (dbias + normal * dgain) / x[..., 0].numel())).to(x.dtype), dgain, dbias


def library_batch_norm_backward(dy: Tensor, x: Tensor, gain: Tensor, centre: Tensor, rstd: Tensor) -> Inputs:
    dx, dgain, dbias = torch.ops.aten.native_batch_norm_backward(
        dy.permute(0, 3, 1, 2), x.permute(0, 3, 1, 2), gain, None, None, centre, rstd, True, 1e-5, [True] * 3
    )
    return dx.permute(0, 2, 3, 1), dgain, dbias


MODULATION_BACKWARD = """
    func main[T = bf16](dy: T[B, S, C], x: T[B, S, C], scale: T[B, C]) -> (T[B, S, C], T[B, C], T[B, C]):
        "The gradients of DiT-XL's `layer_norm(x) * (1 + scale) + shift`."
        centred = x - mean(x, axis=-1, keepdims=true)
        rstd = rsqrt(mean(centred ** 2, axis=-1, keepdims=true) + 1e-6)
        normal, g = centred * rstd, dy * (1 + scale[:, None, :])
        dx = rstd * (g - mean(g, axis=-1, keepdims=true) - normal * mean(g * normal, axis=-1, keepdims=true))
        return dx, sum(dy * normal, axis=1), sum(dy, axis=1)
"""


def modulation_inputs(make: Make) -> Inputs:
    batch, tokens, width = make.size(64, 2), make.size(256, 6), make.size(1152, 72)
    return *(make.randn(batch, tokens, width) for _ in range(2)), make.randn(batch, width, scale=0.2)


def modulation_backward(dy: Tensor, x: Tensor, scale: Tensor) -> Inputs:
    variance, centre = torch.var_mean(x.float(), -1, correction=0, keepdim=True)
    rstd = (variance + 1e-6).rsqrt()
    normal, g = (x - centre) * rstd, dy * (1 + scale[:, None].float())
    dx = rstd * (g - g.mean(-1, keepdim=True) - normal * (g * normal).mean(-1, keepdim=True))
    return dx.to(x.dtype), (dy * normal).sum(1).to(x.dtype), dy.sum(1)


FOCAL_LOSS = """
    func main[T = f16](logits: T[B, A, C], labels: i64[B, A]) -> f32[]:
        "RetinaNet's loss over its anchors. The label `C` is the background."
        x, hit = f32(logits), labels[:, :, None] == arange(C)
        entropy = maximum(x, 0) - where(hit, x, 0) + log1p(exp(-abs(x)))
        miss = where(hit, 1 - sigmoid(x), sigmoid(x))
        return sum(where(hit, 0.25, 0.75) * miss ** 2 * entropy) / maximum(sum(labels < C), 1)
"""


def focal_loss_inputs(make: Make) -> Inputs:
    anchors = make.size(8, 2), make.size(120_087, 90)
    labels = make.randint(0, make.size(8000, 400), *anchors, dtype=torch.int64).clamp(max=80)
    return make.randn(*anchors, 80, dtype=torch.float16) - 3, labels


def focal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    x, classes = logits.float(), logits.shape[-1]
    hit = labels[:, :, None] == torch.arange(classes, device=x.device)
    entropy = F.binary_cross_entropy_with_logits(x, hit.float(), reduction="none")
    miss = torch.where(hit, 1 - x.sigmoid(), x.sigmoid())
    return (torch.where(hit, 0.25, 0.75) * miss**2 * entropy).sum() / (labels < classes).sum().clamp(min=1)


PIXEL_LOSS = """
    func main[T = bf16](logits: T[N, C, H, W], labels: i64[N, H, W]) -> (f32[], T[N, C, H, W]):
        "Cross-entropy for each pixel of Cityscapes, and its gradient. The label 255 is ignored."
        logs, counted = log_softmax(logits, axis=1), (labels != 255)[:, None, :, :]
        hit, count = labels[:, None, :, :] == arange(C)[:, None, None], sum(counted)
        return -sum(where(hit, logs, 0)) / count, where(counted, (exp(logs) - hit) / count, 0)
"""


def pixel_loss_inputs(make: Make) -> Inputs:
    batch, pixels = make.size(8, 2), (make.size(512, 5), make.size(1024, 12))
    labels = make.randint(0, 21, batch, *pixels, dtype=torch.int64)
    return make.randn(batch, 19, *pixels, scale=2.0), labels.masked_fill(labels >= 19, 255)


def pixel_loss(logits: Tensor, labels: Tensor) -> Inputs:
    logs, counted = logits.float().log_softmax(1), (labels != 255)[:, None]
    hit = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    gradient = torch.where(counted, (logs.exp() - hit.float()) / counted.sum(), 0)
    return F.nll_loss(logs, labels, ignore_index=255), gradient.to(logits.dtype)


POLICY_LOSS = """
    func main[T = bf16](
        logits: T[B, S, V], tokens: i64[B, S], old: f32[B, S], advantages: f32[B], answer: bool[B, S],
    ) -> (f32[B], f32[B, S]):
        "GRPO's clipped loss for each completion, and the policy's entropy at each token."
        logs = log_softmax(logits / 0.7)
        ratio = exp(take_along(logs, tokens[:, :, None])[:, :, 0] - old)
        gain = minimum(ratio * advantages[:, None], clamp(ratio, 0.8, 1.2) * advantages[:, None])
        return -sum(where(answer, gain, 0), axis=1) / sum(answer, axis=1), -sum(exp(logs) * logs, axis=-1)
"""


def policy_loss_inputs(make: Make) -> Inputs:
    batch, length, words = make.size(4, 2), make.size(512, 4), make.size(151_936, 300)
    logits, tokens = make.randn(batch, length, words), make.randint(0, words, batch, length, dtype=torch.int64)
    old = (logits.float() / 0.7).log_softmax(-1).gather(-1, tokens[:, :, None])[:, :, 0]
    answer = torch.arange(length, device=make.device) >= make.randint(0, length // 2, batch, 1)
    drift = make.randn(batch, length, dtype=torch.float32, scale=0.2)
    return logits, tokens, old + drift, make.randn(batch, dtype=torch.float32), answer


def policy_loss(logits: Tensor, tokens: Tensor, old: Tensor, advantages: Tensor, answer: Tensor) -> Inputs:
    logs = (logits.float() / 0.7).log_softmax(-1)
    ratio = (logs.gather(-1, tokens[:, :, None])[:, :, 0] - old).exp()
    gain = torch.minimum(ratio * advantages[:, None], ratio.clamp(0.8, 1.2) * advantages[:, None])
    return -(gain * answer).sum(1) / answer.sum(1), -(logs.exp() * logs).sum(-1)


ADAFACTOR = """
    func main(p: inout f32[M, N], g: f32[M, N], rows: inout f32[M], cols: inout f32[N], rate: f32 = 0.1):
        square = g * g + 1e-30
        rows[...] = 0.8 * rows + 0.2 * mean(square, axis=1)
        cols[...] = 0.8 * cols + 0.2 * mean(square, axis=0)
        update = g * rsqrt(rows / mean(rows))[:, None] * rsqrt(cols)
        p[...] -= rate * update / maximum(sqrt(mean(update ** 2)), 1)
"""


def adafactor_inputs(make: Make) -> Inputs:
    m, n = make.size(10240, 20), make.size(4096, 48)
    p, g = (make.randn(m, n, dtype=torch.float32, scale=0.1) for _ in "pg")
    return p, g, *(make.randn(length, dtype=torch.float32, scale=0.1) ** 2 for length in (m, n))


def adafactor(p: Tensor, g: Tensor, rows: Tensor, cols: Tensor) -> Inputs:
    square = g * g + 1e-30
    rows.lerp_(square.mean(1), 0.2)
    cols.lerp_(square.mean(0), 0.2)
    update = g * (rows / rows.mean()).rsqrt()[:, None] * cols.rsqrt()
    return p.sub_(0.1 * update / update.square().mean().sqrt().clamp(min=1)), rows, cols


LAMB = """
    func main[T = bf16](p: inout f32[N], g: T[N], m: inout f32[N], v: inout f32[N], rate: f32 = 0.1):
        m[...] = 0.9 * m + 0.1 * g
        v[...] = 0.999 * v + 0.001 * g * g
        update = m / (sqrt(v) + 1e-6) + 0.01 * p
        p[...] -= rate * sqrt(sum(p * p) / sum(update * update)) * update
"""


def lamb_inputs(make: Make) -> Inputs:
    count = make.size(30522 * 1024, 3000)
    p, m, v = (make.randn(count, dtype=torch.float32) for _ in "pmv")
    return p, make.randn(count), m, v * v + 0.1


def lamb(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> Inputs:
    m.lerp_(g.float(), 0.1)
    v.lerp_(g.float().square(), 0.001)
    update = m / (v.sqrt() + 1e-6) + 0.01 * p
    return p.sub_(0.1 * p.norm() / update.norm() * update), m, v


WEIGHT_GRADIENT = """
    func main[T = bf16](dy: T[B, S, N], x: T[B, S, K], dw: inout f32[N, K], db: inout f32[N]):
        "Adds a micro-batch to the gradients of a linear layer."
        dw[...] += reshape(dy, [B * S, N]).T @ reshape(x, [B * S, K])
        db[...] += sum(dy, axis=[0, 1])
"""


def weight_gradient_inputs(make: Make) -> Inputs:
    tokens, n, k = (make.size(8, 2), make.size(1024, 20)), make.size(4800, 48), make.size(1600, 32)
    dw, db = make.randn(n, k, dtype=torch.float32), make.randn(n, dtype=torch.float32)
    return make.randn(*tokens, n), make.randn(*tokens, k), dw, db


def weight_gradient(dy: Tensor, x: Tensor, dw: Tensor, db: Tensor) -> Inputs:
    return dw.add_(dy.flatten(0, 1).T @ x.flatten(0, 1)), db.add_(dy.sum((0, 1), dtype=torch.float32))


CAST_TRANSPOSE = """
    func main[T = bf16](x: T[M, N], scale: f32[]) -> (f8e4m3[M, N], f8e4m3[N, M], f32[]):
        "Training in 8 bits keeps an activation both ways round, and its largest size for the next step's scale."
        scaled = f8e4m3(x * scale)
        return scaled, scaled.T, max(abs(x))
"""


def cast_transpose_inputs(make: Make) -> Inputs:
    return make.randn(make.size(16384, 40), make.size(5120, 48)), torch.tensor(64.0, device=make.device)


def cast_transpose(x: Tensor, scale: Tensor) -> Inputs:
    scaled = (x.float() * scale).clamp(-448, 448).to(torch.float8_e4m3fn)
    return scaled, scaled.T.contiguous(), x.abs().max().float()


def updated(*places: int) -> Callable[..., Inputs]:
    """Calls `main`, and gives the arguments that it changes."""

    def call(module: Any, *inputs: Tensor) -> Inputs:
        module.main(*inputs)
        return tuple(inputs[place] for place in places)

    return call


JOBS = [
    Job(
        "batch_norm_backward",
        BATCH_NORM_BACKWARD,
        batch_norm_inputs,
        batch_norm_backward,
        {"library": library_batch_norm_backward},
    ),
    Job("modulation_backward", MODULATION_BACKWARD, modulation_inputs, modulation_backward),
    Job("focal_loss", FOCAL_LOSS, focal_loss_inputs, focal_loss),
    Job("pixel_cross_entropy", PIXEL_LOSS, pixel_loss_inputs, pixel_loss),
    Job("policy_loss", POLICY_LOSS, policy_loss_inputs, policy_loss),
    Job("adafactor", ADAFACTOR, adafactor_inputs, adafactor, call=updated(0, 2, 3)),
    Job("lamb", LAMB, lamb_inputs, lamb, call=updated(0, 2, 3)),
    Job("weight_gradient", WEIGHT_GRADIENT, weight_gradient_inputs, weight_gradient, call=updated(2, 3)),
    Job("cast_transpose_fp8", CAST_TRANSPOSE, cast_transpose_inputs, cast_transpose),
]
