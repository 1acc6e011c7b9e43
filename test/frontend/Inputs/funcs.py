"""funcs.py DEVICE: runs funcs whose extents are known only at launch, and compares with NumPy."""

import numpy as np
from func import check, formulas, refused

rng = np.random.default_rng(5)


def whole(*shape, high=50):
    return rng.integers(-high, high, shape).astype(np.int32)


def shapes():
    for m, n, fixed in ((3, 11, False), (1, 1, False), (0, 4, False), (2, 0, False), (2, 0, True), (3, 1, True)):
        x, y = whole(m, n), whole(m, 2 * n)
        places = rng.integers(0, max(n, 1), (m, n))
        rows = [
            ("i32[M, N]", "flip(x)", x[::-1, ::-1]),
            ("i32[M, 3 * N + 1]", "concat([x, ones([M, 1], i32), y], axis=1)", np.hstack([x, np.ones((m, 1)), y])),
            ("i32[M, N, 2]", "stack([x, -x], axis=-1)", np.stack([x, -x], -1)),
            ("i32[2, N, M]", "permute(reshape(y, [M, N, 2]), [2, 1, 0])", y.reshape(m, n, 2).T),
            ("i32[M, N]", "y[:, ::2] * y[:, 1::2] + x", y[:, ::2] * y[:, 1::2] + x),
            ("i32[M, cdiv(N, 3)]", "(x + 1)[:, ::3]", x[:, ::3] + 1),
            ("i32[M, N]", "take_along(x, places)", np.take_along_axis(x, places, 1)),
            ("int[2, N]", "broadcast_to(arange(3, N + 3), [2, N])", np.tile(np.arange(n) + 3, (2, 1))),
            ("i32[M, M]", "x @ x.T", x @ x.T),
            ("i32[M]", "sum(x[:, 2:][:, 1:] - x[:, 3:] + 1, axis=1)", np.full(m, max(n - 3, 0))),
            ("int[]", "x[:, 2:].shape[1] + x.ndim", max(n - 2, 0) + 2),
            ("i32[]", "sum(concat([x[:, 2:], y], axis=1) * 0 + 1)", m * (max(n - 2, 0) + 2 * n)),
            (
                "i32[M, N + 2]",
                "load((2 * x)[:, arange(N + 2) - 1], other=7)",
                np.pad(2 * x, ((0, 0), (1, 1)), constant_values=7),
            ),
            ("i32[M, N]", "load((2 * x)[...], mask=x > 0)", 2 * np.maximum(x, 0)),
        ]
        flags = ["-D", f"N={n}"] if fixed else []
        formulas("x: i32[M, N], y: i32[M, 2 * N], places: int[M, N]", rows, flags=flags, x=x, y=y, places=places)
    x = whole(9)
    formulas("x: i32[N]", [("i32[N]", "concat([x[1:], x[:1]]) - x", np.roll(x, -1) - x)], x=x)
    rows = [("i32[4]", "x[p:p + 4] + x[arange(p, p + 4)]", 2 * x[2:6]), ("i32[2]", "x[q:q + 2]", x[5:7])]
    formulas("x: i32[N], p: i32[], q: inout i32[]", rows, x=x, p=np.array(2), q=np.array(5))


def division():
    x = np.append(whole(20), np.int32(-(2**31)))
    for d in (7, -3, -1, 0):
        wide, safe = x.astype(np.int64), d or 1
        want = [wide // safe * (d != 0), wide % safe, -(-wide // safe) * (d != 0), wide // 4, wide % 4]
        bodies = ["x // d", "x % d", "cdiv(x, d)", "x // 4", "x % 4"]
        rows = [("i32[N]", body, value.astype(np.int32)) for body, value in zip(bodies, want, strict=True)]
        rows.append(("u32[N]", "u32(x) % u32(abs(d))", x.astype(np.uint32) % abs(safe)))
        formulas("x: i32[N], d: i32", rows, x=x, d=d)


def reductions():
    items = """
        def larger(a, b):
            if a[0] >= b[0]:
                return a
            return b
        def then(a, b):
            return b if b != 0 else a
    """
    for shape in ((3, 5, 37), (1, 1, 1)):
        x = whole(*shape, high=4)
        filled = x.copy()
        for i in range(shape[2] - 2, -1, -1):
            filled[..., i] = np.where(x[..., i] != 0, x[..., i], filled[..., i + 1])
        rows = [
            ("f32[B]", "mean(x, axis=[0, 2])", x.mean((0, 2))),
            ("f32[A, B]", "mean(u64(x + 4), axis=2)", (x + 4).mean(2)),
            ("int[A, C]", "argmax(x, axis=1)", x.argmax(1)),
            ("int[]", "argmin(x)", x.argmin()),
            ("i32[A, B, C]", "cumsum(i8(x * 30), axis=1)", np.cumsum(x * 30, 1)),
            ("i32[A, B, C]", "cumsum(x > 0)", np.cumsum(x > 0, 2)),
            ("i32[A, B, C]", "scan(x, then, reverse=true)", filled),
            ("int[A, B]", "reduce((x, arange(C)), larger, axis=2)[1]", x.argmax(2)),
            ("i32[B]", "reduce(x, max, axis=[0, 2])", x.max((0, 2))),
            ("i32[n]", "histogram(x, n, mask=x != 1)", [np.sum(x == i) * (i != 1) for i in range(3)]),
            ("bool[]", "all(rand(7, arange(C))[:1] == rand(7, 0))", True),
        ]
        formulas("x: i32[A, B, C], n: int", rows, items, x=x, n=3)


def orders():
    # Rows that share a program, and rows that take one and two merges.
    for m, n, fixed in ((70, 19, True), (2, 19, False), (0, 6, False), (2, 2100, False), (1, 4200, True)):
        x = whole(n, m, high=200).astype(np.float32)
        x[rng.random(x.shape) < 0.05] = np.nan
        up, down = np.argsort(x, 0, kind="stable"), np.argsort(-x, 0, kind="stable")
        rows = [
            ("f32[N, M]", "sort(x, axis=0)", np.take_along_axis(x, up, 0)),
            ("int[N, M]", "argsort(x, axis=0, descending=true)", down),
            ("int[5, M]", "topk(x, 5, axis=0)[1]", down[:5]),
            ("f32[M, k]", "topk(x.T, k)[0]", np.take_along_axis(x, down, 0)[:3].T),
        ]
        formulas("x: f32[N, M], k: i32", rows, flags=["-D", f"N={n}"] if fixed else [], x=x, k=3)


def temporaries():
    source = """
        def mark(t, i):
            t[i] = -1

        func f(x: i32[N], n: int) -> (i32[N], i32[N], i32[N], i32[8], i32[]):
            a = zeros_like(x)
            b = a
            for i in range(3):
                mark(a if i != 1 else b, i)
            c = a
            c[1:] += x[:-1]
            counts = zeros([8], i32)
            atomic_add(counts[x & 7], 1)
            step, total = 1, zeros([], i32)
            while step < 100:
                total[] = total + step * (1 if n > 0 and N > 1 else 2)
                step *= 3
                if step == 27:
                    break
            return a, b, c, counts, total
    """
    x, i = whole(11), np.arange(11)
    a = -np.isin(i, [0, 2]).astype(int)
    check(source, [a, -(i == 1).astype(int), a + np.append(0, x[:-1]), np.bincount(x & 7, minlength=8), 13], x=x, n=1)


SCALE = """
        @grid(cdiv(N, 8))
        kernel scale[T = f32](x: T[N], y: out T[N], by: T = 2, bias: T[N] = None):
            i = program_id(0) * 8 + arange(8)
            y[i] = x[i] * by + (0 if bias is None else bias[i])
"""


def calls():
    source = """
        func odd(y: out i32[R, C], x: i32[C]):
            scale(x, y[1, :], by=sum(x))

        func f(x: i32[N], n: i32) -> (i32[4, 2 * N], i32[N], i32[N]):
            grid, plain, biased = zeros([4, 2 * N], i32), empty([N], i32), empty([N], i32)
            odd(grid[1::2, 1::2], x)
            scale(x, plain)
            scale(bias=plain, y=biased, x=x, by=n + 1)
            return grid, plain, biased
    """
    for n in (11, 0):
        x, grid = whole(n), np.zeros((4, 2 * n))
        grid[3, 1::2] = x * x.sum()
        check(SCALE + source, [grid, 2 * x, 7 * x], x=x, n=4)


def launch_checks():
    def func(result, *body):
        lines = "".join(f"            {line}\n" for line in body)
        return f"{SCALE}        func f(x: i32[M, N], y: inout i32[K, N], i: int){result}:\n{lines}"

    for source, message in (
        (func(" -> i32[N, N]", "return x.T @ y"), "pairs `M` columns with `K` rows"),
        (func(" -> i32[M, N]", "return y"), "`f` must return `i32[M, N]`, not `i32[K, N]`"),
        (func("", "concat([x, y], axis=1)"), "differ only along axis 1"),
        (func("", "reshape(x, [K, N])"), "cannot reshape `i32[M, N]` to [K, N]"),
        (func("", "scale(x[:, 0], y[:, 0])"), "`scale` takes `y: T[N]`"),
        (func("", "scale(x[0, :], y[i, :])"), "leaves axis 0 of `y`"),
        (func("", "scale(x[0, :], y[-i + 2, :])"), "leaves axis 0 of `y`"),
        (func("", "topk(x, i + 3)"), "`k` must be from 1 to the extent"),
        (func("", "sort(zeros([i << 30], f32))"), "an axis of fewer than 2 ** 31 elements"),
        (func("", "argmin(zeros([i << 30, 2], i32))"), "fewer than 2 ** 32 elements"),
        (func("", "assert 0 < i < M or N == 0, 'no such row'"), "no such row"),
    ):
        refused(source, message, x=whole(2, 5), y=whole(3, 5), i=3)


for test in (shapes, division, reductions, orders, temporaries, calls, launch_checks):
    test()
