"""Held-out jobs from vision and speech models. They are model-written."""

import torch
import torch.nn.functional as F
from job import Job, Make
from torch import Tensor

Inputs = tuple[Tensor, ...]

PATCH_EMBEDDING = """
    func main[T = bf16, P = 14](image: T[N, C, H, W], w: T[K, C, P, P], bias: T[K], places: T[S, K]) -> T[N, S, K]:
        "The first layer of ViT-L/14."
        patches = permute(reshape(image, [N, C, H // P, P, W // P, P]), [0, 2, 4, 1, 3, 5])
        return reshape(patches, [N, S, C * P * P]) @ reshape(w, [K, C * P * P]).T + bias + places
"""


def patch_embedding_inputs(make: Make) -> Inputs:
    patches, width = make.size(24, 2), make.size(1024, 16)
    image, w = make.randn(make.size(32, 2), 3, 14 * patches, 14 * patches), make.randn(width, 3, 14, 14, scale=0.04)
    return image, w, make.randn(width), make.randn(patches**2, width)


def patch_embedding(image: Tensor, w: Tensor, bias: Tensor, places: Tensor) -> Tensor:
    return F.conv2d(image, w, bias, stride=14).flatten(2).mT + places


def patches_as_rows(image: Tensor, w: Tensor, bias: Tensor, places: Tensor) -> Tensor:
    patches = image.unfold(2, 14, 14).unfold(3, 14, 14).permute(0, 2, 3, 1, 4, 5)
    return F.linear(patches.flatten(3).flatten(1, 2), w.flatten(1), bias) + places


AUDIO_STEM = """
    func main[T = f16](x: T[N, C, L], w: T[K, C, 3], bias: T[K], places: T[S, K]) -> T[N, S, K]:
        "The second convolution of Whisper's encoder, which halves the frames."
        total = bias
        for tap in range(3):
            total = total + x[:, :, 2 * arange(S) + tap - 1].T @ w[:, :, tap].T
        return gelu(total) + places
"""


def audio_stem_inputs(make: Make) -> Inputs:
    width, frames = make.size(1280, 32), make.size(1500, 11)
    x = make.randn(make.size(8, 2), width, 2 * frames, dtype=torch.float16)
    w = make.randn(width, width, 3, dtype=torch.float16, scale=(3 * width) ** -0.5)
    return x, w, make.randn(width, dtype=torch.float16), make.randn(frames, width, dtype=torch.float16)


DEPTHWISE_NORM = """
    func main[T = bf16, R = 7](x: T[N, H, W, C], w: T[C, R, R], bias: T[C], gain: T[C], shift: T[C]) -> T[N, H, W, C]:
        "The start of a ConvNeXt block."
        total = bias
        for r in range(R):
            for s in range(R):
                total = total + x[:, arange(H)[:, None] + r - R // 2, arange(W) + s - R // 2, :] * w[:, r, s]
        return layer_norm(total, gain, shift, 1e-6)
"""


def depthwise_norm_inputs(make: Make) -> Inputs:
    side, channels = make.size(28, 6), make.size(256, 16)
    x, w = make.randn(make.size(64, 1), side, side, channels), make.randn(channels, 7, 7, scale=1 / 7)
    return x, w, *(make.randn(channels) for _ in range(3))


def depthwise_norm(x: Tensor, w: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    mixed = F.conv2d(x.permute(0, 3, 1, 2), w[:, None], bias, padding=3, groups=len(w))
    return F.layer_norm(mixed.permute(0, 2, 3, 1), gain.shape, gain, shift, 1e-6)


STEM_POOL = """
    func main[T = f16](x: T[N, C, H, W], scale: T[C], shift: T[C]) -> T[N, C, H // 2, W // 2]:
        "A folded batch norm, a ReLU and a 3 by 3 pool end ResNet's stem."
        active = pad(relu(x * scale[:, None, None] + shift[:, None, None]), [(0, 0), (0, 0), (1, 1), (1, 1)])
        rows, cols = 2 * arange(H // 2)[:, None] + arange(3), 2 * arange(W // 2)[:, None] + arange(3)
        return max(active[:, :, rows[:, None, :, None], cols[:, None, :]], axis=[-2, -1])
"""


def stem_pool_inputs(make: Make) -> Inputs:
    channels, side = make.size(64, 3), make.size(112, 10)
    shapes = (make.size(128, 2), channels, side, side), (channels,), (channels,)
    return tuple(make.randn(*shape, dtype=torch.float16) for shape in shapes)


def stem_pool(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.max_pool2d((x * scale[:, None, None] + shift[:, None, None]).relu(), 3, 2, 1)


SQUEEZE_EXCITE = """
    func main[T = f16](x: T[N, C, H, W], down: T[R, C], b1: T[R], up: T[C, R], b2: T[C]) -> T[N, C, H, W]:
        "EfficientNet weighs each channel by a small network over all channels' means."
        hidden = silu(T(mean(x, axis=[2, 3])) @ down.T + b1)
        return x * sigmoid(T(hidden) @ up.T + b2)[:, :, None, None]
"""


def squeeze_excite_inputs(make: Make) -> Inputs:
    channels, rank, side = make.size(672, 24), make.size(28, 6), make.size(24, 5)
    shapes = (make.size(64, 2), channels, side, side), (rank, channels), (rank,), (channels, rank), (channels,)
    return tuple(make.randn(*shape, dtype=torch.float16, scale=0.5) for shape in shapes)


def squeeze_excite(x: Tensor, down: Tensor, b1: Tensor, up: Tensor, b2: Tensor) -> Tensor:
    return x * F.linear(F.silu(F.linear(x.mean((2, 3)), down, b1)), up, b2).sigmoid()[:, :, None, None]


PYRAMID_LEVEL = """
    func main[T = f16](
        fine: T[N, H, W, C], coarse: T[N, H // 2, W // 2, K], lateral: T[K, C], w: T[K, 3, 3, K], bias: T[K],
    ) -> T[N, H, W, K]:
        "A level of a feature pyramid: it adds the level above, doubled in size, and smooths the sum."
        rows, cols = arange(H)[:, None], arange(W)
        merged = T(fine @ lateral.T + coarse[:, rows // 2, cols // 2, :])
        total = bias
        for r in range(3):
            for s in range(3):
                total = total + merged[:, rows + r - 1, cols + s - 1, :] @ w[:, r, s, :].T
        return total
"""


def pyramid_level_inputs(make: Make) -> Inputs:
    batch, high, wide = make.size(8, 1), make.size(50, 3), make.size(84, 4)
    c, k = make.size(512, 32), make.size(256, 16)
    maps = (batch, 2 * high, 2 * wide, c), (batch, high, wide, k)
    weights = (make.randn(*shape, dtype=torch.float16, scale=0.04) for shape in ((k, c), (k, 3, 3, k), (k,)))
    return *(make.randn(*shape, dtype=torch.float16) for shape in maps), *weights


def pyramid_level(fine: Tensor, coarse: Tensor, lateral: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    merged = F.linear(fine, lateral).permute(0, 3, 1, 2) + F.interpolate(coarse.permute(0, 3, 1, 2), scale_factor=2)
    return F.conv2d(merged, w.permute(0, 3, 1, 2), bias, padding=1).permute(0, 2, 3, 1)


LOG_MEL = """
    func main(spectrum: f32[B, F, S, 2], filters: f32[M, F]) -> f32[B, M, S]:
        "Whisper's features, from the real and imaginary parts of a short-time Fourier transform."
        logs = log(maximum(filters @ sum(spectrum ** 2, axis=-1), 1e-10)) / log(10)
        return (maximum(logs, max(logs, axis=[1, 2], keepdims=true) - 8) + 4) / 4
"""


def log_mel_inputs(make: Make) -> Inputs:
    bins = make.size(201, 21)
    spectrum = make.randn(make.size(32, 2), bins, make.size(3000, 30), 2, dtype=torch.float32)
    return spectrum, make.randn(make.size(128, 8), bins, dtype=torch.float32, scale=0.02).abs()


def log_mel(spectrum: Tensor, filters: Tensor) -> Tensor:
    logs = (filters @ spectrum.square().sum(-1)).clamp(min=1e-10).log10()
    return (torch.maximum(logs, logs.amax((1, 2), keepdim=True) - 8) + 4) / 4


LINEAR_ATTENTION = """
    func main[T = bf16, D = 32](q: T[B, S, H, D], k: T[B, S, H, D], v: T[B, S, H, D]) -> T[B, S, H, D]:
        "Sana's attention has a ReLU in place of the softmax, so keys and values are multiplied first."
        queries, keys = permute(relu(q), [0, 2, 1, 3]), permute(relu(k), [0, 2, 1, 3])
        mixed = queries @ T(keys.T @ permute(v, [0, 2, 1, 3]))
        total = sum(queries * sum(keys, axis=2, keepdims=true), axis=-1, keepdims=true)
        return permute(mixed / (total + 1e-6), [0, 2, 1, 3])
"""


def linear_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    queries, keys = q.relu().transpose(1, 2), k.relu().transpose(1, 2)
    total = (queries * keys.sum(2, keepdim=True)).sum(-1, keepdim=True)
    return (queries @ (keys.mT @ v.transpose(1, 2)) / (total + 1e-6)).transpose(1, 2)


JOBS = [
    Job(
        "patch_embedding",
        PATCH_EMBEDDING,
        patch_embedding_inputs,
        patch_embedding,
        {"linear": patches_as_rows, "linear compiled": torch.compile(patches_as_rows, dynamic=False)},
    ),
    Job(
        "audio_stem",
        AUDIO_STEM,
        audio_stem_inputs,
        lambda x, w, bias, places: F.gelu(F.conv1d(x, w, bias, stride=2, padding=1)).mT + places,
    ),
    Job("depthwise_norm", DEPTHWISE_NORM, depthwise_norm_inputs, depthwise_norm),
    Job("stem_pool", STEM_POOL, stem_pool_inputs, stem_pool),
    Job("squeeze_excite", SQUEEZE_EXCITE, squeeze_excite_inputs, squeeze_excite),
    Job("pyramid_level", PYRAMID_LEVEL, pyramid_level_inputs, pyramid_level),
    Job("log_mel", LOG_MEL, log_mel_inputs, log_mel),
    Job(
        "linear_attention",
        LINEAR_ATTENTION,
        lambda make: tuple(make.randn(make.size(8, 2), make.size(1024, 24), make.size(70, 3), 32) for _ in "qkv"),
        linear_attention,
    ),
]
