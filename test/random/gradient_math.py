"""Steps of a func to differentiate that compute: elementwise math, reductions, scans and sorts."""

import math

from func import replaced

UNARY = {name: f"{name}({{x}})" for name in "sin cos atan tanh erf sigmoid silu gelu softplus logsigmoid".split()}
UNARY |= {name: f"{name}(sin({{x}}))" for name in "exp exp2 expm1 tan sinh cosh".split()}
UNARY |= {name: f"{name}({{x}} * {{x}} + 0.5)" for name in "log log2 log10 log1p sqrt rsqrt".split()}
UNARY |= {
    "negative": "-{x}",
    "cube": "tanh({x}) ** 3",
    "approximate gelu": "gelu({x}, true)",
    "dropout": "dropout({x}, 0.25, n + 5)",
    "cast": "U({x} * 0.7)",
    "by a scalar": "{x} * (n - 1.5)",
}
UNARY_KINKS = {name: f"{name}({{x}})" for name in "abs relu leaky_relu elu".split()} | {
    "clamp": "clamp({x}, -0.625, 0.875)",
    "floor": "{x} * cos(floor({x} + 0.3125))",
    "guarded root": "where({x} > 0.3125, sqrt({x}), {x})",
}
BINARY = {
    "+": "{x} + {y}",
    "-": "{y} - {x}",
    "*": "{x} * {y}",
    "/": "{x} / ({y} * {y} + 0.5)",
    "**": "(sin({x}) + 1.5) ** tanh({y})",
    "fma": "fma({x}, {y}, {x})",
    "atan2": "atan2({x}, {y} * {y} + 0.5)",
    "logaddexp": "logaddexp({x}, {y})",
    "where": "where({mask}, {x}, {y})",
}
BINARY_KINKS = {
    "maximum": "maximum({x}, {y})",
    "minimum": "minimum({y}, {x})",
    "clamp": "clamp({x}, {y}, 0.875)",
    "where by value": "where({x} > 0.3125, {y}, {x})",
}
REDUCTIONS = {
    "sum": "sum({x}, {over}) * {scale}",
    "mean": "mean({x}, {over})",
    "prod": "prod(1 + sin({x}) * {small}, {over})",
    "var": "var({x}, {over})",
    "logsumexp": "logsumexp({x}, {axis})",
    "reduce": "reduce((sin(W({x})), cos(W({x}))), linear, {over})[1]",
    "reduce by logaddexp": "reduce(W({x}), logaddexp, {over})",
    "layer_norm": "layer_norm({x}, {weight}, {weight}, 0.25)",
    "rms_norm": "rms_norm({x}, {weight}, 0.25)",
    "standardised": "({x} - mean({x}, {kept})) * rsqrt(var({x}, {kept}) + 0.25)",
    "unit length": "{x} / sqrt(sum({x} * {x}, {kept}) + 1)",
}
REDUCTION_KINKS = {
    "max": "max({x}, {over})",
    "min": "min({x}, {over})",
    "ranged": "({x} - min({x}, {kept})) / (max({x}, {kept}) - min({x}, {kept}) + 1)",
    "unnormalised": "exp({x} - max({x}, {kept}))",
}
SCANS = {
    "cumsum": "cumsum({x}, {along}) * {scale}",
    "cumprod": "cumprod(1 + sin({x}) * {scale}, {along})",
    "logaddexp": "scan(W({x}), logaddexp, {along})",
    "linear": "scan((sigmoid(W({y})), W({x})), linear, {along})[1]",
    "turn": "scan((cos(W({x})), sin(W({x}))), turn, {along})[1]",
    "maximum": "scan(W({x}), maximum, {along})",
}
ORDERS = ["sort", "topk", "argsort", "argmax"]
COMBINES = {
    "linear": "def linear(a, b):\n    return a[0] * b[0], a[1] * b[0] + b[1]\n",
    "turn": "def turn(a, b):\n    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]\n",
}


def scale(*extents):
    """What keeps a sum over these extents near 1."""
    return round((math.prod(map(int, extents)) + 1) ** -0.5, 4)


def with_combines(k, text):
    k.helpers |= {name: helper for name, helper in COMBINES.items() if f" {name}," in text}
    return text


def unary(k):
    name = k.choose("unary", [*UNARY, *UNARY_KINKS, *UNARY_KINKS, "dropout", "cast", "cast"])
    x = k.some(kinked=name in UNARY_KINKS)
    k.value((UNARY | UNARY_KINKS)[name].format(x=x), x.shape)


def binary(k):
    name = k.choose("binary", [*BINARY, *BINARY_KINKS, "+", "*", "*"])
    x = k.some(kinked=name in BINARY_KINKS)
    y = k.like(x.shape, kinked=True) if name in BINARY_KINKS else k.beside(x.shape)
    mask = name == "where" and k.tensor("bool", x.shape[k.random.randint(0, len(x.shape)) :])
    k.value((BINARY | BINARY_KINKS)[name].format(x=x, y=y, mask=mask), x.shape)


def reduction(k):
    name = k.choose("reduction", [*REDUCTIONS, *REDUCTION_KINKS, "sum", "sum", "max"])
    form = (REDUCTIONS | REDUCTION_KINKS)[name]
    x, axis = k.some_axis(kinked=name in REDUCTION_KINKS, filled=name not in ("sum", "prod"))
    axes, keeps = [axis], k.chance(0.4) and "{over}" in form
    if name != "logsumexp" and not name.startswith("reduce") and k.chance(0.3):
        axes = sorted({axis, k.random.randrange(len(x.shape))})
    shape, over = x.shape, f"axis={axes if axes[1:] else axis}"
    if "{over}" in form or "{axis}" in form:
        shape = [1 if a in axes else extent for a, extent in enumerate(shape) if keeps or a not in axes]
    factor = scale(*(x.shape[each] for each in axes))
    words = dict(x=x, axis=axis, scale=factor, small=factor / 2, weight="{weight}" in form and k.like(x.shape[-1:]))
    text = form.format(**words, over=over + ", keepdims=true" * keeps, kept=f"{over}, keepdims=true")
    k.value(with_combines(k, text), shape)


def scan(k):
    name = k.choose("scan", SCANS)
    x, axis = k.some_axis(kinked=name == "maximum")
    along = f"axis={axis}{', reverse=true' * k.chance(0.4)}"
    y = name == "linear" and k.like(x.shape)
    k.value(with_combines(k, SCANS[name].format(x=x, y=y, along=along, scale=scale(x.shape[axis]))), x.shape)


def order(k):
    name = k.choose("order", ORDERS)
    x, axis = k.some_axis(kinked=True, filled=name in ("topk", "argmax"))
    if x.shape[axis] > 300:  # Sorting is slow to simulate, and so many elements would lie too close together.
        x, axis = k.input((k.batch, 19)), 1
    count = min(k.random.randint(1, 3), int(x.shape[axis]))
    text, extent = {
        "sort": (f"sort({x}, {axis}, {k.chance(0.5)})", x.shape[axis]),
        "topk": (f"topk({x}, {count}, {axis})[0]", count),
        "argsort": (f"take_along({x}, argsort({x}, {axis}), {axis})", x.shape[axis]),
        "argmax": (f"take_along({x}, argmax({x}, {axis}, keepdims=true), {axis})", 1),
    }[name]
    k.value(text, replaced(x.shape, axis, extent), [x])
