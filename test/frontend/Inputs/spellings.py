"""spellings.py DEVICE: NumPy's spellings of subscripts, methods, axes and signatures."""

import numpy as np
from func import agree, check, formulas, refused

rng = np.random.default_rng(10)


def whole(*shape):
    return rng.integers(-50, 50, shape).astype(np.int32)


def same_in_numpy():
    x, i = whole(3, 4, 7), np.array([2, 0, 0, 1, 2])
    texts = [
        *("x[1]", "x[i]", "x[1, -1]", "x[None, 1:]", "(x + 1)[:, 2]", "x.mT", "len(x) + len(x.shape) + len(x[0])"),
        *("x[::-1]", "x[..., ::-3]", "x[:, 2::-1]", "x[..., :1:-2]", "x[..., -2:0:-1]", "x[..., ::-1] + x"),
        *("arange(1, N, 2)", "arange(N, -3, -4)", "arange(N, N + 7, 3)"),
        *("x.reshape(-1)", "x.reshape(B, -1)", "x.reshape(-1, 2, N)", "x.reshape([N, -1])", "x.reshape(2, -1)"),
        *("x.reshape(-1, N) + x.reshape(B * M, -1)", "x.reshape(x.shape[::-1])", "x.reshape(x.shape[:1] + (-1,))"),
        *("x.sum()", "x.sum(-1)", "sum(x, (0, 2))", "x.max(-1)", "x.min(0, keepdims=True)", "x.max(axis=1)"),
        *("x.mean(1)", "(x > 40).any(1)", "all(x > -40, 0)", "x.argmax(1)", "x.cumsum(1).max()", "max(B, N)"),
    ]
    names = {"x": x, "i": i, "B": 3, "M": 4, "N": 7, "arange": np.arange, "sum": np.sum, "all": np.all}
    cases = {text: eval(text, dict(names)) for text in texts}
    cases |= {
        "x.permute(2, 0, 1)": x.transpose(2, 0, 1),
        "x.scaled(by=3).abs()": abs(x * 3),
        "x.applied(flip)": np.flip(x),
    }
    items = """
        def scaled(x, by):
            return x * by
        def applied(x, f):
            return x.f()
    """
    agree(cases, items, x=(x, "B, M, N"), i=(i, "K"))
    agree({"x[:, ::-1]": x[:, :0, 0], "x.reshape(-1, M)": whole(0, 3)}, in_kernel=False, x=(x[:, :0, 0], "M, N"))


def stores_and_views():
    x = whole(3, 5)
    source = """
        @grid(M)
        kernel count(y: out i32[M, 5]):
            y[len(y) - 1 - program_id(0)] = i32(arange(5))

        func f(x: i32[M, N]) -> (i32[M, N], i32[M, N]):
            y, z = zeros_like(x), zeros_like(x)
            y[::-1] = x
            y[0] += 1
            count(z[:, ::-1])
            return y, z
    """
    check(source, [x[::-1] + [[1], [0], [0]], np.tile([4, 3, 2, 1, 0], (3, 1))], x=x)
    check("func f(x: i32[N], result: out int[N]):\n    result[:] = len(result)", [[5] * 5], x=x[0])
    source = "func f(x: i32[N], n: int) -> i32[]:\n    return sum(x[n::-1])"
    check(source, [x[0].sum()], x=x[0], n=4)
    refused(source, "clamp it with `min(n, N - 1)`", x=x[0], n=5)


def own_names():
    x = whole(3, 5)
    source = """
        const eye = 2
        def roll(x):
            return x + eye
        def last(x: T[len, var]):
            return len * var
        func f(x: i32[std, N]) -> f32[]:
            mean = x.mean(0)
            return mean.mean() + x.roll().max() + last(x) + std
    """
    check(source, [x.mean() + x.max() + 2 + 15 + 3], x=x)


def limits():
    rows = [("f64[3]", "stack([f64(bf16.max), bf16.min, bf16.eps])", [255 * 2.0**120, -255 * 2.0**120, 2.0**-7])]
    rows += [("f32[4]", "stack([f8e4m3.max, f8e4m3.eps, f8e5m2.min, f8e5m2.eps])", [448, 1 / 8, -57344, 1 / 4])]
    for name, info in (("f16", np.finfo(np.float16)), ("f32", np.finfo(np.float32)), ("f64", np.finfo(float))):
        text = f"{name}.max == {float(info.max)} == -{name}.min and {name}.eps == {float(info.eps)}"
        rows.append(("bool[]", text, True))
    for name, info in (("i8", np.iinfo(np.int8)), ("int", np.iinfo(np.int64)), ("u64", np.iinfo(np.uint64))):
        rows.append(("bool[]", f"{name}.max == {info.max} and {name}.min == {info.min}", True))
    formulas("", rows)


def any_rank():
    source = """
        def rows(x: T[..., N], y: T[...]):
            return x.reshape(-1, N) + y.reshape(-1, 1)

        @grid(1)
        kernel last[N = 1](x: i32[..., N], y: out i32[]):
            y[] = x.ndim * 10 + N

        func total(x: i32[..., N]) -> i32[...]:
            return x.sum(-1)

        func f[N = 1](x: i32[..., N], y: i32[...]) -> (i32[..., N], i32[...], i32[]):
            rank = empty([], i32)
            last(x, rank)
            return rows(x, y).reshape(x.shape), total(x), rank + total(x.reshape(-1))
    """
    for leading in ((), (3,), (2, 0), (2, 3, 1, 2, 1, 2, 3)):
        x, y = whole(*leading, 5), np.asarray(whole(*leading))
        check(source, [x + y[..., None], x.sum(-1), x.ndim * 10 + 5 + x.sum()], x=x, y=y)
    refused(source, "argument `y` has 4 on axis 1, where `...[1]` is 3 (from `x`)", x=whole(2, 3, 5), y=whole(2, 4))
    refused(source, "argument `y` has 1 axis, not 2", x=whole(2, 3, 5), y=whole(2))
    refused(source, "argument `x` has 0 axes, not 1", x=np.asarray(whole()), y=whole(2))
    refused(source, "at most 8 axes", x=whole(*[1] * 9), y=whole(*[1] * 8))


def multiples():
    x = whole(3, 10)
    source = """
        def halves(x: T[M, N * 2]):
            return x[:, :N] - x[:, N:]

        func odd(x: i32[M, 2 * N + 1]) -> i32[M, N]:
            return x[:, 1::2]

        func f(x: i32[M, 2 * N]) -> (i32[M, N], i32[M, N], i32[M, N - 1]):
            a, b = split(x, 2)
            return a * b + x[:, ::2], halves(x) + a, odd(x[:, 1:])
    """
    check(source, [x[:, :5] * x[:, 5:] + x[:, ::2], 2 * x[:, :5] - x[:, 5:], x[:, 2::2]], x=x)
    refused(source, "has 9 on axis 1, which is `2 * N`, so `N` would be 9 / 2", x=whole(3, 9))
    source = "func g(x: i32[3 * N]) -> i32[N]:\n    return x[:N]\nfunc f(x: i32[K]) -> i32[]:\n    return sum(g(x))"
    check(source, [x[0, :3].sum()], x=x[0, :9])
    refused(source, "`g` takes `x: i32[3 * N]`, and is given `i32[K]`", x=x[0])


def facts():
    x, y = whole(12), whole(12)
    for fact, formula, want in (
        ("N % 2 == 0", "x[:N // 2] * x[N // 2:]", x[:6] * x[6:]),
        ("0 == N % 4", "x[::2] * x[1::2] + x[N // 2:]", x[::2] * x[1::2] + x[6:]),
        ("N // 2 * 2 == N", "x[::2] * x[1::2]", x[::2] * x[1::2]),
        ("N % 5 == 2", "x[2:][::5] + x[:N // 5]", x[2::5] + x[:2]),
        ("N % n == 0", "x.reshape(n, -1).reshape(-1) + x", 2 * x),
        ("M == N", "x + y", x + y),
        ("M == N == 4 * n and n > 0", "x[:n] + y[3 * n:]", x[:3] + y[9:]),
        ("M == N and M % 3 == 0", "x[::3] + y[2::3]", x[::3] + y[2::3]),
        (
            "M * M == N * N",
            "(x[:, None] * x).reshape(-1) - (y[:, None] * y).reshape(-1)",
            np.outer(x, x) - np.outer(y, y),
        ),
        ("N == 12", "x + arange(12)", x + np.arange(12)),
    ):
        lines = f"func f(x: i32[N], y: i32[M], n: int) -> int[]:\n    assert {fact}\n    return sum({formula})"
        check(lines, [want.sum()], x=x, y=y, n=3)
        refused(lines.replace(fact, "true"), "nothing proves", x=x, y=y, n=3)
    source = "func f(x: i32[N]) -> i32[]:\n    assert N % 2 == 0\n    return sum(x[::2] * x[1::2])"
    refused(source, "line 2 of `f` fails: N % 2 == 0", x=x[:5])
    refused(source.replace("% 2", "% 3"), "nothing proves", x=x)


for test in (same_in_numpy, stores_and_views, own_names, limits, any_rank, multiples, facts):
    test()
