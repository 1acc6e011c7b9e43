"""The cross-section's problems from KernelBench, each named for its level and number.

The operations and shapes are those of KernelBench's authors (github.com/ScalingIntelligence/KernelBench). Here data is
bf16, and a batch is halved until the inputs and outputs fit in 1 GB.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make
from torch import Tensor

Shapes = tuple[tuple[int, ...], tuple[int, ...]]  # At full size, and for the simulator.

# A convolution is the product of its filters with the input's patches: `t` counts taps and `o` outputs.
CONV3D = """
    def conv3d(x: T[N, C, D, H, W], w: T[K, C, R, R, R]):
        O, P, Q = D - R + 1, H - R + 1, W - R + 1
        t, o = arange(C * R * R * R)[:, None], arange(O * P * Q)
        patches = x[:, t // (R * R * R), o // (P * Q) + t // (R * R) % R, o // Q % P + t // R % R, o % Q + t % R]
        return reshape(reshape(w, [K, C * R * R * R]) @ patches, [N, K, O, P, Q])

    func main(
        x: bf16[N, C, D, H, W], w: bf16[K, C, 3, 3, 3], bias: bf16[K], scale: bf16[K], gain: bf16[K],
    ) -> bf16[N, K, D - 2, H - 2, W - 2]:
        y = (conv3d(x, w) + bias[:, None, None, None]) * scale[:, None, None, None]
        return sigmoid(tanh(y) * gain[:, None, None, None])
"""

DECONV3D = """
    def source(o, tap, stride, pad, dilation):
        "The input that `tap` carries to output `o`, or -1, which reads 0."
        i = o + pad - tap * dilation
        return where(i % stride == 0, i // stride, -1)

    def deconv3d(x: T[N, C, D, H, W], w: T[C, K, R, R, R], O, P, Q, stride=1, pad=0, dilation=1):
        t, o = arange(C * R * R * R)[:, None], arange(O * P * Q)
        planes = source(o // (P * Q), t // (R * R) % R, stride, pad, dilation)
        rows, cols = source(o // Q % P, t // R % R, stride, pad, dilation), source(o % Q, t % R, stride, pad, dilation)
        filters = reshape(permute(w, [1, 0, 2, 3, 4]), [K, C * R * R * R])
        return reshape(filters @ x[:, t // (R * R * R), planes, rows, cols], [N, K, O, P, Q])

    func main(x: bf16[N, C, D, H, W], w: bf16[C, K, 3, 3, 3]) -> bf16[N, K, 2 * D - 1, 2 * H - 1, 2 * W - 1]:
        return deconv3d(x, w, 2 * D - 1, 2 * H - 1, 2 * W - 1, stride=2, pad=1)
"""


def normal(full: tuple[int, ...], small: tuple[int, ...], count: int = 1) -> Callable[[Make], Inputs]:
    return lambda make: tuple(make.randn(*(small if make.small else full)) for _ in range(count))


def layer(x: Shapes, w: Shapes, transposed: bool = False, vectors: int = 0) -> Callable[[Make], Inputs]:
    """Makes an input, weights that keep its variance, and `vectors` tensors of one value for each output channel."""

    def inputs(make: Make) -> Inputs:
        x_shape, w_shape = (small if make.small else full for full, small in (x, w))
        channels = w_shape[1 if transposed else 0]
        weights = make.randn(*w_shape, scale=(channels / torch.Size(w_shape).numel()) ** 0.5)
        return make.randn(*x_shape), weights, *(make.randn(channels) for _ in range(vectors))

    return inputs


def conv3d_tanh_sigmoid(x: Tensor, w: Tensor, bias: Tensor, scale: Tensor, gain: Tensor) -> Tensor:
    return torch.sigmoid((F.conv3d(x, w, bias) * scale.view(-1, 1, 1, 1)).tanh() * gain.view(-1, 1, 1, 1))


JOBS = [
    Job(
        "l1_1_square_matmul",
        """
        func main(a: bf16[M, K], b: bf16[K, N]) -> bf16[M, N]:
            return a @ b
        """,
        normal((4096, 4096), (72, 72), count=2),
        torch.matmul,
    ),
    Job(
        "l1_25_swish",
        """
        func main(x: bf16[M, N]) -> bf16[M, N]:
            return silu(x)
        """,
        normal((512, 393216), (3, 1000)),
        F.silu,
    ),
    Job(
        "l1_49_max_over_axis",
        """
        func main(x: bf16[B, M, N]) -> bf16[B, N]:
            return max(x, axis=1)
        """,
        normal((16, 4096, 4095), (2, 40, 63)),
        lambda x: x.amax(1),
    ),
    # The problem's title says "grouped", but its group count lands in an unused argument, so it runs with one group.
    Job(
        "l1_73_deconv3d_strided",
        DECONV3D,
        layer(((4, 32, 32, 64, 128), (2, 8, 2, 3, 8)), ((32, 32, 3, 3, 3), (8, 16, 3, 3, 3)), transposed=True),
        lambda x, w: F.conv_transpose3d(x, w, stride=2, padding=1),
    ),
    Job(
        "l1_97_attention",
        """
        func main[D = 1024](q: bf16[B, H, S, D], k: bf16[B, H, L, D], v: bf16[B, H, L, D]) -> bf16[B, H, S, D]:
            return bf16(softmax(q @ k.T / sqrt(D))) @ v
        """,
        normal((4, 32, 512, 1024), (1, 2, 24, 1024), count=3),
        F.scaled_dot_product_attention,
    ),
    Job(
        "l2_48_conv3d_tanh_sigmoid",
        CONV3D,
        layer(((128, 3, 16, 64, 64), (2, 3, 4, 5, 8)), ((16, 3, 3, 3, 3), (16, 3, 3, 3, 3)), vectors=3),
        conv3d_tanh_sigmoid,
    ),
]
