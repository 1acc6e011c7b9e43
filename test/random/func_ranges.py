"""Steps of a func whose results a careless rewrite would spoil: by overflow, or by rounding one value in two ways."""

from accesses import load, some, store, whole
from elements import SMALL
from func import replaced, size
from func_formulas import BATCH, FUNCTIONS, UNIT, named
from program import Value, tame

# `w` is positive and near 10 ** a, and `v` is near 10 ** b. Each gives the powers of its result, then of its terms.
MAGNITUDES = {
    "weighted mean": ("sum({w} / sum({w}, {over}) * {v}, {over})", lambda a, b: [b]),
    "normalised product": ("({w} / sum({w}, {over})) @ {v}.T", lambda a, b: [b]),
    "reciprocal": ("sum((1 / sum({w}, {over})) * {w} * {v}, {over})", lambda a, b: [b, a + 6]),
    "scaled length": ("sum(({v} / max({w}, {over})) ** 2, {over}) / ({count} + 1)", lambda a, b: [2 * (b - a)]),
    "cosine": ("sum({w} * rsqrt(sum({w} * {w}, {over})) * {v}, {over}) / sqrt({count} + 1)", lambda a, b: [b, 2 * a]),
    "centred": ("sum(({w} - mean({w}, {over})) / max({w}, {over}) * {v}, {over}) / ({count} + 1)", lambda a, b: [b]),
    "softmax": ("sum(softmax({w} / max({w}, {over}) * 30, axis={axis}) * {v}, {over})", lambda a, b: [b]),
    "constant factors": ("sum({w} * 1e{minus_a} * {v}, {over}) / ({count} + 1)", lambda a, b: [b]),
    "quotient": ("{v} / max({w}, {over})", lambda a, b: [b - a]),
}
POWERS = [-28, -24, -14, 0, 14, 24, 28]
DIVISORS = ["literal", "scalar", "row", "column", "each"]
QUOTIENTS = ["trunc({})", "floor({})", "ceil({})", "f32(i32({}))", "f32({} == {whole})", "f32(f64({}) - {whole} != 0)"]
ROUNDED = {
    "scaled": "{x} * 0.3",
    "divided": "{x} / 0.7",
    "huge": "({x} - 1e9) / 0.7",
    "by a tensor": "{x} / ({y} + 0.3)",
    "affine": "{x} * 0.3 + {y} * 0.7",
    "squared": "({x} * 0.3) ** 2 - {y}",
    "exponential": "exp({x} * 0.3 - {y})",
    "normalised": "{x} / (sum(abs({x}), axis=-1, keepdims=true) + 0.3)",
}
# However `s` is rounded, these have one value.
AROUND_A_MAXIMUM = {
    "attained": "any({s} == max({s}, {over}), {over})",
    "least gap": "min(max({s}, {over}) - {s}, {over}) == 0",
    "root of the gap": "any(isnan(sqrt(max({s}, {over}) - {s})), {over})",
    "above the least": "all({s} - min({s}, {over}) >= 0, {over})",
    "of all": "any({s} - max({s}) > 0, {over})",
    "log_softmax": "all(log_softmax({s}, axis={axis}) < 1e-3, {over})",
}


def small(k, rank=1):
    """A value of small whole `f32`s with at least `rank` axes."""
    return tame(some(k, lambda value: len(value.shape) >= rank and size(value.shape) <= k.limit, rank=2), "f32")


def magnitude(k):
    name, value = k.choose("magnitude", MAGNITUDES), small(k, 2)
    shape, square = value.shape, (*value.shape[:-1], value.shape[-2])
    if name == "normalised product" and (size(square) > k.limit or size(shape[:-2]) > BATCH):
        name = "weighted mean"
    form, powers = MAGNITUDES[name]
    axis = len(shape) - 1 if "@" in form else k.random.randrange(len(shape))
    a, b = k.random.choice([(a, b) for a in POWERS for b in POWERS if all(abs(each) < 31 for each in powers(a, b))])
    w, v = named(k, f"(abs({value}) + 1) * 1e{a}"), named(k, f"{tame(whole(k, shape, 'f32'), 'f32')} * 1e{b}")
    text = form.format(w=w, v=v, axis=axis, over=f"axis={axis}, keepdims=true", count=shape[axis], minus_a=-a)
    result = square if "@" in form else shape if name == "quotient" else replaced(shape, axis, 1)
    tolerance = FUNCTIONS + (shape[axis] + 256) * UNIT["f32"]
    store(k, Value(text, "f32", result), tolerance, SMALL * SMALL * 10.0 ** powers(a, b)[0])


def quotient(k):
    how, value = k.choose("divisor", DIVISORS), small(k)
    shape = {"scalar": (), "row": replaced(value.shape, len(value.shape) - 1, 1), "column": value.shape[-1:]}
    odd = k.random.choice([7, 41, 49, 61, 97, 1023])
    divisor = odd if how == "literal" else named(k, f"{load(k, shape.get(how, value.shape), 'f32')} * 6 + {odd}")
    text = k.random.choice(QUOTIENTS).format(f"{value} * {divisor} / {divisor}", whole=value)
    k.let(text, "f32", value.shape, SMALL)


def extreme(k):
    form, value = ROUNDED[k.choose("rounded", ROUNDED)], small(k)
    shape, axis = value.shape, k.random.randrange(len(value.shape))
    s = named(k, form.format(x=value, y=load(k, shape[k.random.randrange(len(shape) + 1) :], "f32")))
    if k.chance(0.3):  # Another use, in which it might be rounded otherwise.
        store(k, Value(f"{s} + 1", "f32", shape), FUNCTIONS, SMALL)
    form = AROUND_A_MAXIMUM[k.choose("around a maximum", AROUND_A_MAXIMUM)]
    k.let(form.format(s=s, axis=axis, over=f"axis={axis}, keepdims=true"), "bool", replaced(shape, axis, 1))
