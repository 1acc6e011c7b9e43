"""library.py DEVICE: the prelude's math, statistics, moves and packed numbers, against NumPy."""

import numpy as np
from func import agree, check, formulas, refused

rng = np.random.default_rng(9)
np.seterr(all="ignore")


def elementwise(kind, edge):
    """`edge` is where `exp` has overflowed, and `sinh` has not."""
    sizes = [0, 1e-20, 1e-4, 0.3, 1, 7, 30, edge, 1000, np.inf, np.nan]
    given = np.array(sizes + [-each for each in sizes], kind)
    x = given.astype(np.longdouble)
    cases = {
        "sign(x)": np.sign(x),
        "isfinite(x)": np.isfinite(x),
        "sinh(x)": np.sinh(x),
        "cosh(x)": np.cosh(x),
        "atan(x)": np.arctan(x),
        "atan2(x[:, None], x)": np.arctan2(x[:, None], x),
        "log10(x)": np.log10(x),
        "logaddexp(x[:, None], x)": np.logaddexp(x[:, None], x),
        "softplus(x)": np.logaddexp(x, 0),
        "logsigmoid(x)": -np.logaddexp(-x, 0),
        "elu(x)": np.where(x > 0, x, np.expm1(x)),
        "elu(x, 2)": np.where(x > 0, x, 2 * np.expm1(x)),
        "leaky_relu(x)": np.where(x > 0, x, x / 100),
        "leaky_relu(x, slope=3)": np.where(x > 0, x, x * 3),
        "clamp(x, None, 2)": np.minimum(x, 2),
        "clamp(x, -1, None)": np.maximum(x, -1),
        "clamp(x, min=-1)": np.maximum(x, -1),
        "clamp(x, -1, max=2)": np.clip(x, -1, 2),
        "sinh(x[1:3]) / x[1:3]": [1.0, 1.0],
        "softplus(x[17]) * 1e13": np.log1p(np.exp(-30)) * 1e13,
    }
    agree({text: np.asarray(want).astype(kind) for text, want in cases.items()}, x=(given, "N"))


def integers():
    i, u = np.array([-128, -3, 0, 5], np.int8), np.array([0, 3, 200], np.uint8)
    cases = {
        "sign(i)": np.sign(i),
        "sign(u)": np.sign(u),
        "isfinite(i)": np.isfinite(i),
        "softplus(i)": np.logaddexp(i.astype(float), 0),
        "logsigmoid(u32(u))": -np.logaddexp(-u.astype(float), 0),
        "logaddexp(u32(u), 4)": np.logaddexp(u.astype(float), 4),
        "var(i)": np.var(i),
        "int(log10(10 ** arange(16)))": np.arange(16),
        "sign(-2.5) + sinh(1) + atan2(1, 2) + softplus(0)": -1 + np.sinh(1) + np.arctan2(1, 2) + np.log(2),
    }
    agree(cases, i=(i, "N"), u=(u, "M"))


def moves():
    x, labels = rng.integers(-9, 9, (2, 5, 6)).astype(np.int16), np.array([[3, 0], [-1, 5]], np.int8)
    cases = {
        "ones_like(x)": np.ones_like(x),
        "full_like(x, -7)": np.full_like(x, -7),
        "eye(M, i8)": np.eye(5, dtype=np.int8),
        "one_hot(labels, M)": labels[..., None] == np.arange(5),
        "one_hot(2, 3)": [False, False, True],
        "tril(x)": np.tril(x),
        "tril(x > 0, -2)": np.tril(x > 0, -2),
        "triu(x, labels[0, 0])": np.triu(x, 3),
        "split(x, 3)[2] - split(x, 3)[0]": x[..., 4:] - x[..., :2],
        "split(x, 2, 0)[1]": x[1:],
        "roll(x, 2)": np.roll(x, 2, -1),
        "roll(x, -13, 1)": np.roll(x, -13, 1),
        "roll(x, labels[1, 0], axis=[0, 2])": np.roll(x, -1, (0, 2)),
        "roll(x, (1, -2), (1, 2))": np.roll(x, (1, -2), (1, 2)),
        "repeat(x, 3)": np.repeat(x, 3, -1),
        "repeat(x[:1], M, 0)": np.repeat(x[:1], 5, 0),
        "cumsum(x, reverse=true)": np.cumsum(x[..., ::-1], -1)[..., ::-1],
        "cumprod(x, 1, reverse=true)": np.cumprod(x[:, ::-1], 1)[:, ::-1],
    }
    agree(cases, x=(x, "B, M, N"), labels=(labels, "2, 2"))
    refused("func f(x: i16[N]) -> i32[]:\n    return sum(split(x, 4)[0])", "that `parts` divides", x=x[0, 0])
    source = "func f(x: i16[N]) -> i16[N]:\n    y = ones_like(x)\n    y[1:] = x[:-1]\n    return y"
    check(source, [[1, *x[0, 0, :-1]]], x=x[0, 0])


def statistics():
    x, w = (rng.standard_normal(shape).astype(np.float32) for shape in ((3, 5, 37), 37))
    centred = x - x.mean(-1, keepdims=True)
    normal = centred / np.sqrt(x.var(-1, keepdims=True) + 0.1)
    cases = {
        "var(x)": x.var(),
        "var(x, -1, ddof=1)": x.var(-1, ddof=1),
        "std(x, axis=[0, -1], keepdims=true)": x.std((0, 2), keepdims=True),
        "x.std(0, ddof=5)": np.full((5, 37), np.inf),
        "layer_norm(x, None, None, 0.1)": normal,
        "layer_norm(x, None, w, 0.1)": normal + w,
        "layer_norm(x, w, eps=0.1)": normal * w,
        "rms_norm(x, None, 0.1)": x / np.sqrt((x**2).mean(-1, keepdims=True) + 0.1),
    }
    agree(cases, x=(x, "B, M, N"), w=(w, "N"))


def losses():
    x, labels = rng.standard_normal((3, 5, 37)).astype(np.float32), rng.integers(0, 37, (3, 5))
    x[1] += 1e4
    x[2, :, 36], labels[2], labels[0, 1] = -np.inf, 4, -100
    wide = x.astype(float)
    loss = np.logaddexp.reduce(wide, -1) - np.take_along_axis(wide, np.maximum(labels, 0)[..., None], -1)[..., 0]
    cases = {
        "cross_entropy(x, labels)": np.where(labels == -100, 0, loss),
        "cross_entropy(x[1], u8(labels[1]))": loss[1],
        "cross_entropy(x[1:], labels[1:], ignore=4)": np.where(labels == 4, 0, loss)[1:],
        "cross_entropy(x[0, 0], labels[0, 0])": loss[0, 0],
        "cross_entropy(x[0, 1], labels[0, 1])": 0.0,
    }
    agree(cases, x=(x, "B, M, N"), labels=(labels, "B, M"))
    source = "func f(x: f32[M, N], y: int[M]) -> f32[M]:\n    return cross_entropy(x, y)"
    for label in (37, -1):
        refused(source, "is neither a class nor `ignore`", x=x[0], y=np.array([0, 1, label, 3, 4]))


def packed():
    for kind in (np.uint8, np.int8, np.int32, np.uint64):
        x = rng.integers(0, 256, (3, 5 * np.dtype(kind).itemsize), np.uint8)
        cases = {}
        for bits in (1, 2, 4):
            fields = np.unpackbits(x, -1, bitorder="little").reshape(3, -1, bits) @ 2 ** np.arange(bits)
            cases[f"unpack(x, {bits})"] = fields
            cases[f"unpack(x, {bits}, signed=true)"] = fields - (fields >> bits - 1 << bits)
        agree(cases, x=(x.view(kind), "M, N"))
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    rows = [
        ("u16[16]", "bitcast(from_e2m1(arange(16)), u16)", np.r_[sizes, -sizes].view(np.uint32) >> 16),
        ("f32[2]", "from_e2m1(unpack(x, 4, signed=true))", [1.5, -6]),
        ("bool[]", "unpack(x, 4).dtype == u8 and unpack(x, 4, true).dtype == i8", True),
    ]
    formulas("x: u8[1]", rows, x=np.array([0xF3], np.uint8))


elementwise(np.float32, 89)
elementwise(np.float64, 710)
for test in (integers, moves, statistics, losses, packed):
    test()
