"""Formulas, with their meaning in PyTorch. Each names its arguments, whose values are in `VALUES`."""

import math

from torch_common import torch

F = torch.nn.functional
inf = math.inf


def normal(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def whole(*shape, seed, high):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(seed))


# A name's declared shape, and its value. `t` and `u` have ties and zeros, and `m` has a row that is wholly masked.
VALUES = {
    "x": ("M, N", normal(5, 19, seed=0)),
    "y": ("M, N", normal(5, 19, seed=1)),
    "p": ("M, N", normal(5, 19, seed=2).abs() + 0.5),
    "t": ("M, N", whole(5, 19, seed=3, high=5) - 2.0),
    "u": ("M, N", whole(5, 19, seed=4, high=5) - 2.0),
    "m": ("M, N", normal(5, 19, seed=5).index_fill(0, torch.tensor(1), -inf).index_fill(1, torch.tensor(3), -inf)),
    "r": ("N", normal(19, seed=6)),
    "s": ("", normal(seed=7)),
    "w": ("N, K", normal(19, 3, seed=8)),
    "i": ("J", whole(41, seed=9, high=19)),
    "labels": ("M", torch.tensor([3, -100, 18, 0, 3])),
    "image": ("B, 4, H, W", normal(2, 4, 7, 6, seed=10)),
    "steps": ("B, 4, H, W", whole(2, 4, 7, 6, seed=11, high=3) * 1.0),
    "filters": ("6, 4, 3, 2", normal(6, 4, 3, 2, seed=12)),
    "q": ("A, S, 8", normal(6, 21, 8, seed=13)),
    "k": ("G, L, 8", normal(2, 23, 8, seed=14)),
    "v": ("G, L, 8", normal(2, 23, 8, seed=15)),
}

HELPERS = """
def linear(a, b):
    return a[0] * b[0], a[1] * b[0] + b[1]

def larger(a, b):
    return relu(a - b) + b

def turn(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]

def overwritten(x, y):
    z = zeros(x.shape, f64)
    z[...] = x * y
    z[1:, ::2] = sin(z[:-1, ::2])
    store(z[0, :], y[2, :], mask=x[0, :] > 0)
    return z * z

func twice(z: inout f64[R, C], by: f64[C]):
    z[...] *= z * by

def passed_on(x, r):
    z = zeros(x.shape, f64)
    z[...] = x
    twice(z[1:4, ::-2], r[::2])
    return z

def added(x, i):
    z = ones(x.shape, f64)
    atomic_add(z[:, i], x[:, i] * arange(len(i)))
    return z * z

def attend(q, k, v, rate=0):
    group = arange(len(q)) // (len(q) // len(k))
    scores = q @ k[group, :, :].T
    weights = softmax(where(arange(k.shape[1]) < arange(q.shape[1])[:, None], scores, -inf))
    return where(scores > rate, weights * 2, 0) @ v[group, :, :]

def with_sink(q, s):
    top = max(q @ q.T, axis=-1, keepdims=true)
    terms = exp(q @ q.T - top)
    return terms @ q / (sum(terms, axis=-1, keepdims=true) + exp(s - top))
"""


def overwritten(x, y):
    z = x * y
    z[1:, ::2] = z[:-1, ::2].clone().sin()
    z[0] = torch.where(x[0] > 0, y[2], z[0].clone())
    return z * z


def passed_on(x, r):
    z = x.clone()
    z[1:4, ::2] = x[1:4, ::2] ** 2 * r[::2].flip(0)
    return z


def recurrence(a, b):
    states = [b[:, 0]]
    for step in range(1, a.shape[1]):
        states.append(states[-1] * a[:, step] + b[:, step])
    return torch.stack(states, 1)


def unless_masked(function, m, fill=0.0):
    """PyTorch gives NaN for a row that is wholly masked."""
    masked = (m == -inf).all(-1, keepdim=True)
    return function(m.masked_fill(masked, 0)).masked_fill(masked, fill)


def attend(q, k, v):
    scores = q @ k.repeat_interleave(3, 0).mT
    seen = torch.arange(23, device=q.device) < torch.arange(21, device=q.device)[:, None]
    weights = unless_masked(lambda each: each.softmax(-1), scores.masked_fill(~seen, -inf))
    return (weights * 2 * (scores > 0)) @ v.repeat_interleave(3, 0)


UNARY = "exp exp2 expm1 sin cos tan atan tanh erf sinh cosh sigmoid floor ceil round trunc sign".split()
ELEMENTWISE = [
    *((f"{name}(x) + x", lambda x, name=name: getattr(torch, name)(x) + x) for name in UNARY),
    *(
        (f"{name}(p)", lambda p, name=name: getattr(torch, name)(p))
        for name in "log log2 log10 log1p sqrt rsqrt".split()
    ),
    *((f"{name}(t)", lambda t, name=name: getattr(F, name)(t)) for name in "silu gelu softplus logsigmoid".split()),
    ("gelu(x, true)", lambda x: F.gelu(x, approximate="tanh")),
    ("sigmoid(x * 800)", lambda x: torch.sigmoid(x * 800)),
    ("-x * y / p - r + s", lambda x, y, p, r, s: -x * y / p - r + s),
    ("fma(x, y, r) % p + x // p", lambda x, y, r, p: (x * y + r) % p + (x // p).detach()),
    ("p ** x + x ** 3 + x ** 2", lambda p, x: p**x + x**3 + x**2),
    ("(t + 3) ** u + log2(u + 3)", lambda t, u: (t + 3) ** u + torch.log2(u + 3)),
    ("atan2(x, y)", lambda x, y: torch.atan2(x, y)),
    ("logaddexp(t, u)", lambda t, u: torch.logaddexp(t, u)),
    ("f64(f32(t)) * f16(u)", lambda t, u: t * u),
    ("detach(x) * x + (x > 0) + int(x)", lambda x: x.detach() * x + (x > 0) + x.long()),
    ("where(x > 0, sqrt(x), y)", lambda x, y: torch.where(x > 0, x.abs().sqrt(), y)),
]
KINKS = [
    ("abs(t) * u", lambda t, u: t.abs() * u),
    ("relu(t) * u", lambda t, u: t.relu() * u),
    ("leaky_relu(t) + elu(u, 0.5)", lambda t, u: F.leaky_relu(t) + F.elu(u, 0.5)),
    ("clamp(t, -1, 1) + clamp(u, 0)", lambda t, u: t.clamp(-1, 1) + u.clamp(0)),
    ("clamp(t, u, s)", lambda t, u, s: t.clamp(u, s)),
    ("maximum(t, u) * minimum(t, 1)", lambda t, u: torch.maximum(t, u) * torch.minimum(t, torch.ones_like(t))),
    ("abs(t) ** abs(u)", lambda t, u: t.abs() ** u.abs()),
    ("max(t, axis=1)", lambda t: t.amax(1)),
    ("min(t * u, axis=0) + max(t)", lambda t, u: (t * u).amin(0) + t.amax()),
    ("max(t @ u.T, axis=1)", lambda t, u: (t @ u.T).amax(1)),
    ("prod(t[:, :4], axis=1)", lambda t: t[:, :4].prod(1)),
    ("cumprod(t)", lambda t: t.cumprod(-1)),
    ("std(t[:, :1] * ones([3], f64), 1)", lambda t: (t[:, :1].expand(-1, 3)).std(1, correction=0)),
    ("max_pool(steps, 3, 2, 1)", lambda steps: F.max_pool2d(steps, 3, 2, 1)),
    ("softmax(m)", lambda m: unless_masked(lambda each: each.softmax(-1), m)),
    ("log_softmax(m)", lambda m: unless_masked(lambda each: each.log_softmax(-1), m, -inf)),
    ("logsumexp(m)", lambda m: unless_masked(lambda each: each.logsumexp(-1, True), m, -inf)[:, 0]),
]
MOVES = [
    ("x.T.reshape(M, N) * broadcast_to(r, [M, N])", lambda x, r: x.T.reshape(5, 19) * r),
    (
        "permute(image, [2, 0, 3, 1])[1:, 1, ::-2] ** 2",
        lambda image: image.permute(2, 0, 3, 1)[1:, 1].flip(1)[:, ::2] ** 2,
    ),
    ("x[:, i] ** 2", lambda x, i: x[:, i] ** 2),
    ("exp(x)[2, i] + x[0, 0]", lambda x, i: x.exp()[2, i] + x[0, 0]),
    ("x.at[arange(M), arange(M)]", lambda x: x.diagonal()),
    ("load(x[:, arange(N) + 4], x > 0, y)", lambda x, y: torch.where(F.pad(x[:, :15] > 0, (0, 4)), x.roll(-4, 1), y)),
    ("concat([x, y * x], 1) * stack([r, r]).reshape(2 * N)", lambda x, y, r: torch.cat([x, y * x], 1) * r.repeat(2)),
    ("pad(x, [(1, 0), (2, 3)], s) ** 2", lambda x, s: (F.pad(x - s, (2, 3, 1, 0)) + s) ** 2),
    ("roll(x, 3) * flip(tril(y))", lambda x, y: x.roll(3, -1) * y.tril().flip(0, 1)),
    ("repeat(x, 3) + repeat(r, 3)", lambda x, r: (x + r).repeat_interleave(3, -1)),
    ("repeat(x, M, 0)", lambda x: x.repeat_interleave(5, 0)),
    ("q[arange(G) // (G // A)] * sum(k)", lambda q, k: q[[0, 0]] * k.sum()),
    ("q[arange(L) // 4] * sum(k)", lambda q, k: q[torch.arange(23) // 4] * k.sum()),
    ("sort(x) * y", lambda x, y: x.sort().values * y),
    ("sort(t, 0, true)", lambda t: t.sort(dim=0, descending=True, stable=True).values),
    ("topk(x, 3)[0] ** 2", lambda x: x.topk(3).values ** 2),
    ("overwritten(x, y)", overwritten),
    ("passed_on(x, r)", passed_on),
    ("added(x, i)", lambda x, i: torch.ones_like(x).index_add(1, i, x[:, i] * torch.arange(41, device=x.device)) ** 2),
]
SUMS = [
    ("sum(x * y, 0) + mean(x) + prod(p, 0)", lambda x, y, p: (x * y).sum(0) + x.mean() + p.prod(0)),
    ("var(x, 1) + std(y, 1, ddof=1)", lambda x, y: x.var(1, correction=0) + y.std(1)),
    (
        "layer_norm(x, r, s, 0.1) + rms_norm(y, r, 0.1)",
        lambda x, r, s, y: F.layer_norm(x, [19], r, eps=0.1) + s + F.rms_norm(y, [19], r, 0.1),
    ),
    ("softmax(x, 0) + log_softmax(y)", lambda x, y: x.softmax(0) + y.log_softmax(-1)),
    ("cross_entropy(x, labels)", lambda x, labels: F.cross_entropy(x, labels, reduction="none")),
    ("x - max(x, axis=1, keepdims=true)", lambda x: x - x.amax(1, keepdim=True)),
    ("exp(x - max(x, axis=0)) / sum(exp(x - max(x, axis=0)), 1, keepdims=true)", lambda x: (x - x.amax(0)).softmax(1)),
    ("cumsum(x, 0) * cumsum(y, reverse=true)", lambda x, y: x.cumsum(0) * y.flip(1).cumsum(1).flip(1)),
    ("scan(x, logaddexp)", lambda x: x.logcumsumexp(-1)),
    ("scan(x, larger, reverse=true)", lambda x: x.flip(1).cummax(1).values.flip(1)),
    ("scan((x, y), linear)[1]", lambda x, y: recurrence(x, y)),
    ("scan((x, x), linear)[1]", lambda x: recurrence(x, x)),
    ("reduce((x, y), turn, axis=0)[1]", lambda x, y: torch.complex(x, y).prod(0).imag),
]
PRODUCTS = [
    ("tanh(x @ w) @ w.T @ r", lambda x, w, r: (x @ w).tanh() @ w.T @ r),
    ("q @ k[0].T", lambda q, k: q @ k[0].T),
    ('einsum("asd,gld,gle->ase", q, k, v)', lambda q, k, v: torch.einsum("asd,gld,gle->ase", q, k, v)),
    ("attend(q, k, v)", attend),
    ("with_sink(q, s)", lambda q, s: F.pad(q @ q.mT - s, (0, 1)).softmax(-1)[..., :-1] @ q),
    ("conv(image, filters, padding=1) ** 2", lambda image, filters: F.conv2d(image, filters, padding=1) ** 2),
    ("conv(image, filters, 2, dilation=[1, 2])", lambda image, filters: F.conv2d(image, filters, None, 2, 0, (1, 2))),
    ("conv(image, filters[:, :2], groups=2)", lambda image, filters: F.conv2d(image, filters[:, :2], groups=2)),
    (
        "conv_transpose(image, filters[:4], 2, 1)",
        lambda image, filters: F.conv_transpose2d(image, filters[:4], None, 2, 1),
    ),
    ("avg_pool(image, 2) ** 2", lambda image: F.avg_pool2d(image, 2) ** 2),
    ("avg_pool(image, 3, 2, 1) ** 2", lambda image: F.avg_pool2d(image, 3, 2, 1) ** 2),
]
