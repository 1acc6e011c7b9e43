"""Each rule of the backend's table gives PyTorch's values and gradients."""

import unittest

from backend_common import check
from torch_common import DEVICE, tensor, torch

F = torch.nn.functional

# Each takes `x` and `y`, which are [3, 5, 7], and integers `i` of that shape, from 0 to 4.
MOVES = [
    lambda x, y, i: (x.view(15, 7) + 1, x.permute(2, -3, 1).reshape(7, -1), x[0].t() * 2, x.mT.contiguous()),
    lambda x, y, i: (x[1, -2] + 1, x[:, 1:-1, ::3] + 1, x[..., -9:99] + 1, x[None, :, :1].squeeze().clone()),
    lambda x, y, i: (x[:, :1].expand(2, 3, 4, 7) + 1, x.flip(0, -1), x.tril(1), x.triu(-1), x.detach() * y),
    lambda x, y, i: ([each * 2 for each in (*x.split(3, -1), *x.split([1, 4], 1), *y.chunk(2), *y.unbind(1))]),
    lambda x, y, i: (torch.cat([x, x.new_zeros(0), i], 1), torch.stack([x, y], -1), x.repeat(2, 1, 2, 1)),
    lambda x, y, i: (F.pad(x, (1, 2, 0, 3), value=-1.5), F.pad(i, (0, 1), value=-100), x.roll((2, -1), (1, -1))),
    lambda x, y, i: (
        x[:, i[0, 0] - 3],
        x[i[0] % 3, i[1, :, :1]],
        x.index_select(2, i[0, 0]),
        x.gather(1, i[:2, :, :4]),
    ),
    lambda x, y, i: (F.embedding(i, x[0]), F.embedding(i, y[0], padding_idx=2), F.embedding(i[0, 0, 0], y[1])),
    lambda x, y, i: (x + torch.zeros_like(y), x * x.new_ones(7), x + torch.full((5, 1), -2, device=x.device)),
    lambda x, y, i: (x + torch.arange(0.5, 4, 0.5, device=x.device), i + torch.arange(9, 2, -1, device=x.device)),
    lambda x, y, i: (x * torch.tensor(0.1, device=x.device), (3 * x).to(torch.int32), x.bool(), i.to(x.dtype) * y),
]
ELEMENTS = [
    lambda x, y, i: (torch.add(x, y, alpha=-2), torch.sub(x, i, alpha=3), 2 - x, -x, x * -3, x / (i + 1), i / 4),
    lambda x, y, i: (x**2, x**3, (i + 1) ** x, 2**x, (x * x + 1) ** -0.5, 1 / (y * y + 1), i * 0.5),
    lambda x, y, i: (
        (i - 2) // 2,
        (i - 2) % 3,
        torch.div(i, -3, rounding_mode="floor"),
        i.byte() * 99,
        -i.to(torch.int8),
    ),
    lambda x, y, i: (x > y, x <= 0.5, i == 2, i != x, i >= 1.5, ~(i < 2) & (x > 0) | (y > 0) ^ True, ~i & 6),
    lambda x, y, i: (torch.logical_and(i, x > 0), torch.logical_not(i), (i > 1) + (x > 0), (i > 1) * x),
    lambda x, y, i: (torch.where(i > 1, x, -1.0), torch.where(x > 0, i, y), x.masked_fill(i == 0, -7)),
    lambda x, y, i: (torch.maximum(x, y), torch.minimum(x, i), x.clamp(-0.5, 0.5), x.clamp(max=0), i.clamp_min(2)),
    lambda x, y, i: [f(x) for f in (torch.exp, torch.exp2, torch.expm1, torch.sin, torch.cos, torch.atan, torch.erf)],
    lambda x, y, i: [
        f(x) for f in (torch.sinh, torch.cosh, torch.tanh, torch.sigmoid, torch.abs, F.silu, F.logsigmoid)
    ],
    lambda x, y, i: [f(x * x + 1) for f in (torch.log, torch.log2, torch.log10, torch.log1p, torch.sqrt, torch.rsqrt)],
    lambda x, y, i: [y * f(4 * x) for f in (torch.floor, torch.ceil, torch.round, torch.trunc)] + [(x / 4).tan()],
    lambda x, y, i: (F.gelu(x), F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.2), (1 / i).isinf(), (i / i).isnan()),
    lambda x, y, i: [f(x - x.detach() + (i * 3 - 6)) for f in (F.relu, F.relu6, torch.abs, F.leaky_relu)],
    lambda x, y, i: (F.softplus(20 * x), F.softplus(x, 2, 1), F.elu(x, 0.5)),
]
REDUCTIONS = [
    lambda x, y, i: (x.logsumexp(1), x.logsumexp(-1, keepdim=True)),
    lambda x, y, i: (x.sum(), x.sum((0, -1), True), x.mean(), x.mean(1), (i > 1).sum(0), i.int().sum(), i.cumsum(1)),
    lambda x, y, i: (x.amax(1), x.amin((0, 2)), x.max(), x.argmax(), x.argmin(1, True), i.any(1), i.all(), x.cumsum(0)),
    lambda x, y, i: (x.var(1), x.std((0, 2), correction=0, keepdim=True), x.var()),
    lambda x, y, i: (x.softmax(1), x.log_softmax(-1), x.softmax(-1, dtype=torch.float32)),
    lambda x, y, i: (F.layer_norm(x, [7], y[0, 0], y[0, 1]), F.layer_norm(x, [7]), F.rms_norm(x, [7], y[0, 0], 1e-3)),
    lambda x, y, i: (F.group_norm(x[:, :4], 2, y[0, 0, :4], y[0, 1, :4]), F.batch_norm(x, None, None, training=True)),
    lambda x, y, i: F.batch_norm(x, y[0, :, 0].detach(), y[0, :, 1].detach().exp(), y[1, :, 0], y[1, :, 1]),
    lambda x, y, i: [F.cross_entropy(x[0], i[0, :, 0], ignore_index=1, reduction=r) for r in ("none", "mean", "sum")],
]
PRODUCTS = [
    lambda x, y, i: (x @ y.mT, x @ y[0, 0], x[0, 0] @ y.mT, x[0].mm(y[0].T), torch.einsum("bik,bjk->bij", x, y)),
    lambda x, y, i: (F.linear(x, y[0], y[1, :, 0]), F.linear(x, y[0]), torch.addmm(y[0, :, 0], x[0], y[0].T, beta=2)),
    lambda x, y, i: (F.conv1d(x, y[:, :, :3], y[0, 0, :3], 2, 1), F.conv2d(x[None], y[:, None, :2, :3], groups=3)),
    lambda x, y, i: (F.conv_transpose1d(x, y.transpose(0, 1)[..., :3], None, 2, 1, 1), F.adaptive_avg_pool2d(x, 1)),
    lambda x, y, i: (F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x[None], (2, 3)), F.conv1d(x, y[..., :2], dilation=2)),
    lambda x, y, i: F.max_pool2d(F.max_pool2d(x, 1, 2), 1, 2) + y[:, ::4, ::4],
    lambda x, y, i: (F.scaled_dot_product_attention(x[:, :3], y, y, is_causal=True, scale=0.3),),
    lambda x, y, i: [F.scaled_dot_product_attention(x, y, y, mask) for mask in (i[..., :5] > 1, x[..., :5])],
    lambda x, y, i: F.scaled_dot_product_attention(torch.cat([x, y])[None], y[None], x[None], enable_gqa=True),
]


class Rules(unittest.TestCase):
    def run_all(self, functions, dtype, tolerance, **options):
        x, y = (tensor(3, 5, 7, seed=seed).to(dtype) for seed in range(2))
        i = (tensor(3, 5, 7, seed=2).abs() * 99).long() % 5
        for function in functions:
            with self.subTest(line=function.__code__.co_firstlineno, dtype=dtype):
                backend = check(function, x, y, i, tolerance=tolerance, host="interp", fullgraph=True, **options)
                self.assertEqual(backend.left, [])
                self.assertIn("func ", backend.source)

    def test_in_f64(self):
        self.run_all(MOVES + ELEMENTS + REDUCTIONS + PRODUCTS, torch.float64, 1e-5)

    def test_in_f16(self):
        self.run_all(MOVES + ELEMENTS + REDUCTIONS + PRODUCTS, torch.float16, 4e-2)

    def test_with_symbolic_sizes(self):
        self.run_all(MOVES + REDUCTIONS + PRODUCTS, torch.float32, 1e-4, dynamic=True)

    def test_what_a_rule_cannot_spell_is_left(self):
        def function(x, i):
            return (
                F.layer_norm(x, [5, 7]),
                F.pad(x, (-1, 2)),
                F.max_pool2d(x, 2, ceil_mode=True),
                F.cross_entropy(x, i[:, 0], label_smoothing=0.1),
                x[i[0, 0] % 3, :, i[0, 1]],
                x.to(torch.complex64).abs(),
                x[0, 0, 0].softmax(0),
                i @ i.mT if DEVICE == "cpu" else i**2,
            )

        left = check(function, tensor(3, 5, 7), (tensor(3, 5, 7).abs() * 99).long() % 5, host="interp").left
        for words in ("several axes", "crops", "`ceil_mode`", "smoothing", "neighbouring", "complex", "no axes"):
            self.assertTrue(any(words in line for line in left), words)
