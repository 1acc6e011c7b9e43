"""The cross-section's pieces of training. A backward pass is given what the forward pass would have saved."""

import importlib
import math
from functools import partial

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

IGNORED = -100
DROPOUT_RATE, DROPOUT_SEED = 0.1, 1234
WORD, LONG_WORD = 2**32 - 1, 2**64 - 1

# The backward pass of a norm

RMS_NORM_BACKWARD = """
    func main(dy: bf16[M, N], x: bf16[M, N], w: bf16[N], rstd: f32[M]) -> (bf16[M, N], bf16[N]):
        unit, scaled = x * rstd[:, None], dy * w
        dx = (scaled - unit * mean(scaled * unit, axis=-1, keepdims=true)) * rstd[:, None]
        return dx, sum(dy * unit, axis=0)
"""


def rms_norm_backward_inputs(make: Make) -> Inputs:
    rows, width = make.size(16384, 37), make.size(4096, 96)
    x = make.randn(rows, width)
    return make.randn(rows, width), x, make.randn(width), torch.rsqrt(x.float().square().mean(-1) + 1e-5)


def rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor) -> tuple[Tensor, ...]:
    unit, scaled = x * rstd[:, None], dy.float() * w
    dx = (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) * rstd[:, None]
    return dx.to(x.dtype), (dy * unit).sum(0).to(w.dtype)


def aten_rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor) -> tuple[Tensor, ...]:
    return torch.ops.aten._fused_rms_norm_backward(dy, x, [x.shape[1]], rstd[:, None], w, [True, True])


def liger_rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor) -> tuple[Tensor, ...]:
    liger = importlib.import_module("liger_kernel.ops.rms_norm")
    block, warps = importlib.import_module("liger_kernel.ops.utils").calculate_settings(x.shape[1])
    in_f32 = liger._str_to_casting_mode["gemma"]
    return liger.rms_norm_backward(dy, x, w, rstd, 0.0, in_f32, block, warps, in_place=False, row_mode=None)


# A loss and its gradients

LINEAR_CROSS_ENTROPY = """
    func main(x: bf16[M, K], w: bf16[V, K], labels: i64[M]) -> (f32[], bf16[M, K], bf16[V, K]):
        "The mean loss of a language model's head, and the gradients of its input and its weight."
        weight = f32(labels >= 0) / sum(labels >= 0)
        logits, chosen = x @ w.T, arange(V) == labels[:, None]
        lse = logsumexp(logits)
        loss = sum((lse - sum(where(chosen, logits, 0), axis=1)) * weight)
        dlogits = bf16((exp(logits - lse[:, None]) - f32(chosen)) * weight[:, None])
        return loss, dlogits @ w, dlogits.T @ x
"""


def linear_cross_entropy_inputs(make: Make) -> Inputs:
    """Every eighth label is ignored."""
    rows, width, vocabulary = make.size(2048, 24), make.size(1024, 32), make.size(128256, 328)
    labels = make.randint(0, vocabulary, rows, dtype=torch.int64)
    labels[::8] = IGNORED
    return make.randn(rows, width), make.randn(vocabulary, width, scale=2 * width**-0.5), labels


def linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    counted = labels != IGNORED
    weight = counted / counted.sum()
    logs = (x @ w.T).float().log_softmax(-1)
    chosen = torch.arange(len(w), device=x.device) == labels[:, None]
    loss, dlogits = F.nll_loss(logs, labels), ((logs.exp() - chosen.float()) * weight[:, None]).to(x.dtype)
    return loss, dlogits @ w, dlogits.T @ x


def liger_linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    """The kernel overwrites the logits with their gradient. Its wrapper counts labels on the host, so this skips it."""
    liger = importlib.import_module("liger_kernel.ops.cross_entropy")
    logits = x @ w.T
    rows, vocabulary = logits.shape
    counted, losses = rows - math.ceil(rows / 8), torch.zeros(rows, device=logits.device)
    liger.liger_cross_entropy_kernel[(rows,)](
        X_ptr=logits, X_stride=logits.stride(0), Y_ptr=labels, Y_stride=1, weight_ptr=None,
        loss_ptr=losses, z_loss_ptr=None, loss_stride=1,
        token_accuracy_ptr=None, token_accuracy_stride=0, predicted_tokens_ptr=None, predicted_tokens_stride=0,
        n_cols=vocabulary, n_non_ignore=counted, sum_non_ignore_weight=counted, weight_sum=0.0,
        ignore_index=IGNORED, lse_square_scale=0.0, label_smoothing=0.0, reduction="mean", softcap=None,
        RETURN_Z_LOSS=False, RETURN_TOKEN_ACCURACY=False, RETURN_PREDICTED_TOKENS=False,
        BLOCK_SIZE=liger.MAX_FUSED_SIZE, HAS_WEIGHT=False, HAS_SOFTCAPPING=False, HAS_GRADIENTS=True, num_warps=32,
    )  # fmt: skip
    return losses.sum(), logits @ w, logits.T @ x


def fla_linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    fla = importlib.import_module("fla.modules.fused_linear_cross_entropy.ops")
    return fla.fused_linear_cross_entropy_fwd(x, labels, w, num_chunks=2, accumulate_grad_in_fp32=False)[:3]


# Attention with dropout

DROPOUT_ATTENTION = """
    func main[T = bf16, D = 64](
        q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D], rate: f32, seed: int,
    ) -> T[B, H, S, D]:
        return T(dropout(softmax(q @ k.T / sqrt(D)), rate, seed)) @ v
"""


def dropout_attention_inputs(make: Make) -> Inputs:
    """Peers draw other masks. At full size the values share a large mean, so that any fair mask gives one answer."""
    shape = make.size(8, 1), make.size(16, 2), make.size(1024, 80), 64
    return make.randn(*shape), make.randn(*shape), make.randn(*shape) + make.size(4, 0)


def dropout(x: Tensor, rate: float, seed: int) -> Tensor:
    """Tile's `dropout`, with the same mask. Products wrap, which keeps the bits that matter."""

    def odd_keys(count: int, step: int, start: int) -> Tensor:
        key = (torch.arange(count, device=x.device) * step + start) & WORD
        key = ((key ^ key >> 15) * 0x735A_2D97) & WORD
        return (key ^ key >> 15) | 1

    z = (seed + 0x9E37_79B9_7F4A_7C15) & LONG_WORD
    z = ((z ^ z >> 30) * 0xBF58_476D_1CE4_E5B9) & LONG_WORD
    z = ((z ^ z >> 27) * 0x94D0_49BB_1331_11EB) & LONG_WORD
    z ^= z >> 31
    rows, columns = odd_keys(x[..., 0].numel(), 0x9E37_79B1, z & WORD), odd_keys(x.shape[-1], 0x85EB_CA6B, z >> 32)
    kept = ((rows[:, None] * columns) & WORD) > int(rate * 2**32)
    return x * kept.view(x.shape) / (1 - rate)


def dropout_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return dropout((q @ k.mT * q.shape[-1] ** -0.5).softmax(-1), DROPOUT_RATE, DROPOUT_SEED) @ v


def sdpa_with_dropout(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=DROPOUT_RATE)


# A recurrent layer

GATED_LINEAR_ATTENTION = """
    def chunks(x: T[B, S, H, D], C):
        return permute(reshape(x, [B, S // C, C, H, D]), [0, 3, 1, 2, 4])

    def then(earlier, later):
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    func main[T = bf16, D = 128, C = 64](
        q: T[B, S, H, D], k: T[B, S, H, D], v: T[B, S, H, D], g: f32[B, S, H, D],
    ) -> T[B, S, H, D]:
        queries, keys, values = chunks(q, C), chunks(k, C), chunks(v, C)
        decay = cumsum(chunks(g, C), axis=3)
        whole = decay[:, :, :, C - 1:C, :]
        updates = T(keys * exp(whole - decay)).T @ values
        _, states = scan((broadcast_to(exp(whole).T, updates.shape), updates), then, axis=2)
        before = T(states)[:, :, arange(S // C) - 1, :, :]
        reach = T(queries * exp(decay) / sqrt(D))
        weights = T(where(arange(C) <= arange(C)[:, None], reach @ T(keys * exp(-decay)).T, 0))
        return reshape(permute(weights @ values + reach @ before, [0, 2, 3, 1, 4]), [B, S, H, D])
"""


def gated_linear_attention_inputs(make: Make) -> Inputs:
    shape = make.size(8, 1), make.size(2048, 128), make.size(16, 2), make.size(128, 64)
    return *(make.randn(*shape) for _ in "qkv"), F.logsigmoid(make.randn(*shape, dtype=torch.float32)) / 16


def gated_linear_attention(q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Tensor:
    state, outputs = q.new_zeros(q.shape[0], q.shape[2], q.shape[3], v.shape[3]), []
    for t in range(q.shape[1]):
        state = state * g[:, t, :, :, None].exp() + k[:, t, :, :, None] * v[:, t, :, None, :]
        outputs.append((q[:, t, :, :, None] * state).sum(2))
    return torch.stack(outputs, 1) * q.shape[3] ** -0.5


# An optimiser's step

NEWTON_SCHULZ = """
    func main(g: bf16[M, N]) -> bf16[M, N]:
        "Muon's five steps towards the nearest matrix with orthonormal rows."
        x = bf16(g / (sqrt(sum(g * g)) + 1e-7))
        for _ in range(5):
            gram = bf16(x @ x.T)
            x = bf16(3.4445 * x + bf16(-4.775 * gram + 2.0315 * (gram @ gram)) @ x)
        return x
"""


def newton_schulz(g: Tensor) -> Tensor:
    x = g / (g.float().norm() + 1e-7).to(g.dtype)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


JOBS = [
    Job(
        "rms_norm_backward",
        RMS_NORM_BACKWARD,
        rms_norm_backward_inputs,
        rms_norm_backward,
        {"aten": aten_rms_norm_backward, "liger": liger_rms_norm_backward},
    ),
    Job(
        "linear_cross_entropy",
        LINEAR_CROSS_ENTROPY,
        linear_cross_entropy_inputs,
        linear_cross_entropy,
        {"cublas + liger": liger_linear_cross_entropy, "fla": fla_linear_cross_entropy},
    ),
    Job(
        "dropout_attention",
        DROPOUT_ATTENTION,
        dropout_attention_inputs,
        dropout_attention,
        {
            "flash2": partial(sdpa_with_dropout, SDPBackend.FLASH_ATTENTION),
            "cudnn": partial(sdpa_with_dropout, SDPBackend.CUDNN_ATTENTION),
        },
        call=lambda module, *inputs: module.main(*inputs, DROPOUT_RATE, DROPOUT_SEED),
        race_reference=False,
        tolerance=5e-2,
    ),
    Job(
        "gated_linear_attention",
        GATED_LINEAR_ATTENTION,
        gated_linear_attention_inputs,
        gated_linear_attention,
        {"fla": lambda *inputs: importlib.import_module("fla.ops.gla").chunk_gla(*inputs)[0]},
        race_reference=False,
    ),
    Job(
        "newton_schulz",
        NEWTON_SCHULZ,
        lambda make: (make.randn(make.size(2048, 24), make.size(8192, 72)),),
        newton_schulz,
        tolerance=6e-2,
    ),
]
