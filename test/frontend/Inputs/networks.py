"""networks.py DEVICE: what is built on gathers, against NumPy, at extents that are no power of two."""

from itertools import accumulate

import numpy as np
from kernel import run

rng = np.random.default_rng(4)
HELPERS = """
def then(left, right):
    return left[0] * right[0], left[1] * right[0] + right[1]
def larger(a, b):
    return a if a > b else b
def smaller(a, b):
    return min(a, b)
def either(a, b):
    return a or b
def both(a, b):
    return not (not a or not b) and b
def last_digit(a, b):
    kept = 0
    if 0 <= b < 10:
        kept = b
    elif 0 <= a < 10:
        kept = a
    else:
        kept = -1
    return kept
def first_best(a, b):
    if a[0] >= b[0]:
        if a[0] > b[0]:
            return a
        if a[1] < b[1]:
            return a
    return b
"""


def check(cases, declared, element="f64", **arguments):
    """Stores every case's value in one row, so that one kernel tests them all."""
    body = [f"{name} = {name}_[...]" for name in arguments]
    ends = np.cumsum([np.size(want) for want in cases.values()])
    for (text, want), end in zip(cases.items(), ends, strict=True):
        body += [f"value = {text}", f'assert value.ndim == {np.ndim(want)}, "{text}"']
        body += [f'assert value.shape[{axis}] == {n}, "{text}"' for axis, n in enumerate(np.shape(want))]
        body.append(f"y[{end - np.size(want)}:{end}] = reshape(value, [{np.size(want)}])")
    got = run(declared, f"{element}[{ends[-1]}]", body, HELPERS, **{f"{k}_": v for k, v in arguments.items()})
    for (text, want), part in zip(cases.items(), np.split(got, ends[:-1]), strict=True):
        np.testing.assert_array_equal(part, np.ravel(want), text)


def shapes():
    t, i = rng.permutation(105).reshape(3, 5, 7).astype(np.int16), rng.integers(0, 5, (3, 2, 7)).astype(np.uint8)
    cases = {
        "t[1, -1, 2]": t[1, -1, 2],
        "t[:, 1:4, None, ::3]": t[:, 1:4, None, ::3],
        "t[2, 0, 5:9]": np.r_[t[2, 0, 5:], 0, 0],
        "t[0, i[0, 0, :], i[1, 1, :3]]": t[0][np.ix_(i[0, 0], i[1, 1, :3])],
        "t.at[:, i[0, 0, :], i[1, 1, :]]": t[:, i[0, 0], i[1, 1]],
        "(t > 50)[i[0, 0, 0] // 2, ...]": (t > 50)[i[0, 0, 0] // 2],
        "flip(t)": np.flip(t),
        "flip(t, axis=[0, -1])": np.flip(t, (0, 2)),
        "take_along(t, i, axis=1)": np.take_along_axis(t, i, 1),
        "take_along(t[:1, ...], i, axis=1)": np.take_along_axis(t[:1], i, 1),
        "take_along(t[0, 0, :], arange(-1, 2))": [0, *t[0, 0, :2]],
        "concat([t, i, t[:, :1, :]], axis=1)": np.concatenate([t, i, t[:, :1]], 1),
        "concat([t, t])": np.concatenate([t, t]),
        "stack([t, -t, 2 * t], axis=-2)": np.stack([t, -t, 2 * t], -2),
        "stack([t[0, 0, 0], 7])": [t[0, 0, 0], 7],
    }
    check(cases, "t_: i16[3, 5, 7], i_: u8[3, 2, 7]", t=t, i=i)


def recurrence(gain, term):
    states = [0]
    for a, b in zip(gain.ravel().tolist(), term.ravel().tolist(), strict=True):
        states.append(states[-1] * a + b)
    return states[1:]


def last_digit(a, b):
    return next((each for each in (b, a) if 0 <= each < 10), -1)


def scans(n):
    g, x = rng.choice([-1, 1], (3, n)).astype(np.int8), rng.integers(-99, 99, (3, n)).astype(np.int8)
    rows = np.array([recurrence(*pair) for pair in zip(g, x, strict=True)])
    cases = {
        "cumsum(x)": np.cumsum(x, 1),
        "cumsum(x > 0, axis=0)": np.cumsum(x > 0, 0),
        "cumprod(x, axis=0)": np.cumprod(x, 0),
        "scan(x, maximum)": np.maximum.accumulate(x, 1),
        "scan(x, larger)": np.maximum.accumulate(x, 1),
        "reduce(x, smaller, axis=0)": x.min(0),
        "scan(x > 50, either)": np.logical_or.accumulate(x > 50, 1),
        "scan(x < 50, both)": np.logical_and.accumulate(x < 50, 1),
        "scan(x[0, :] // 4, last_digit)": list(accumulate(x[0] // 4, last_digit)),
        f"reduce((x // 40, arange({n})), first_best, axis=1)[1]": (x // 40).argmax(1),
        "scan((g, x), then)[1]": rows,
        "scan((g[0, :], x[0, :]), then, reverse=true)[1]": recurrence(g[0, ::-1], x[0, ::-1])[::-1],
        "reduce((g, x), then, axis=1, keepdims=true)[1]": rows[:, -1:],
        "reduce((g, x), then)[1]": recurrence(g, x)[-1],
    }
    check(cases, f"g_: i8[3, {n}], x_: i8[3, {n}]", g=g, x=x)


def orders(n, element):
    x = rng.choice([np.nan, -np.inf, np.inf, -2, 0, 0.5, 3, 7], (n, 3))
    up, down, k = np.argsort(x, 0, kind="stable"), np.argsort(-x, 0, kind="stable"), (n + 1) // 2
    cases = {
        "sort(x, axis=0)": np.sort(x, 0),
        "sort(x, descending=true)": -np.sort(-x),
        "argsort(x, axis=0)": up,
        "argsort(x, axis=-2, descending=true)": down,
        f"topk(x, {k}, axis=0)[0]": np.take_along_axis(x, down[:k], 0),
        f"topk(x, {k}, axis=0)[1]": down[:k],
        "argmax(x)": x.argmax(),
        "argmin(x, axis=1, keepdims=true)": x.argmin(1, keepdims=True),
        "max(-x, axis=1)": (-x).max(1),
        "minimum(abs(x), x)": x,
    }
    check(cases, f"x_: {element}[{n}, 3]", x=x)


def histograms():
    x = rng.integers(-5, 110, (3, 43))
    x[0, 0] = 2**32 + 1

    def counts(values, bins):
        return np.bincount(values[(values >= 0) & (values < bins)], minlength=bins)

    cases = {f"histogram(x, {bins})": counts(x, bins) for bins in (1, 64, 65, 100)}
    cases |= {f"histogram(x, {bins}, mask=arange(43) < 9)": counts(x[:, :9], bins) for bins in (50, 100)}
    check(cases, "x_: int[3, 43]", x=x)


shapes()
for extent, element in ((1, "f32"), (2, "f16"), (13, "bf16"), (37, "f64")):
    scans(extent)
    orders(extent, element)
histograms()
