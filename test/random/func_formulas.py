"""Steps of a func that fusion rewrites most: products, reductions that depend on others, and scans.

The tolerances are bounds on rounding: each term of a sum, and each operation on an exponent, may add one unit.
"""

import math

import operations
from accesses import along, load, some, store, whole
from elements import SMALL, widened
from func import replaced, size
from func_views import picked
from products import factor
from program import Value, tame

UNIT = {"f32": 2.0**-24, "f16": 2.0**-11, "bf16": 2.0**-8}  # The largest relative error of one rounding.
FUNCTIONS = 2e-5  # For a few approximate exponentials, logarithms, roots and divisions.
BATCH = 20
PRODUCTS = ["f16", "bf16", "f32", "f8e4m3", "f64", "i8", "i32"]
SURROUNDINGS = ["nothing", "bias", "residual", "dequantised", "gated", "chained", "activation"]
# Each form of the scores `s`, and its largest size, given theirs.
SCORES = {
    "plain": ("{s}", lambda most: most),
    "rising": ("{s} + {columns} * (20.0 / ({count} + 1))", lambda most: most + 20),
    "huge": ("{s} * 1000", lambda most: most * 1000),
    "any sign": ("{s} * (n - 2)", lambda most: most * 2),
    "capped": ("2 * tanh({s} / 2)", lambda most: most),
    "sloped": ("{s} - abs({rows} - {columns}) * (8.0 / ({count} + {height} + 1))", lambda most: most + 8),
}
VISIBLE = ["all", "causal", "window", "length", "left padding", "documents", "data"]
HIDING = {
    "-inf": "where({visible}, {s}, -inf)",
    "inverted": "where(~({visible}), -inf, {s})",
    "added": "{s} + where({visible}, 0.0, -inf)",
    "finite": "where({visible}, {s}, -1e30)",
    "lowest": "where({visible}, {s}, -3.4028235e38)",
    "added lowest": "{s} + where({visible}, 0.0, -3.4028235e38)",
}
LARGEST = {"f16": 6e4, "bf16": 3e38, "f32": 3e38}
# The terms of a softmax, or of something that must not be taken for one; and how their sum divides them.
WEIGHTS = {
    "softmax": ("softmax({s}, axis={axis})", None),
    "log_softmax": ("exp(log_softmax({s}, axis={axis}))", None),
    "logsumexp": ("exp({s} - logsumexp({s}, axis={axis}){restore})", None),
    "keepdims": ("exp({s} - max({s}, {over}))", "{terms} / {total}"),
    "None": ("exp({s} - max({s}, axis={axis}){restore})", "{terms} / {total}"),
    "reciprocal": ("exp(-max({s}, {over}) + {s})", "(1 / {total}) * {terms}"),
    "exp2": ("exp2(({s} - max({s}, {over})) * 1.442695)", "{terms} / {total}"),
    "minimum": ("exp(min(-{s}, {over}) + {s})", "{terms} / {total}"),
    "floored": ("exp({s} - maximum(max({s}, {over}), -1e20))", "{terms} / maximum({total}, 0.5)"),
    "squared": ("exp({s} - max({s}, {over})) ** 2", "{terms} / {total}"),
    "smoothed": ("exp({s} - max({s}, {over})) + 0.125", "{terms} / {total}"),
    "sigmoid": ("sigmoid({s})", "{terms} / ({total} + 1)"),
}
USES = ["stored", "product", "divided last", "weighted sum", "mean score", "largest", "cross-entropy"]
APPROXIMATE = {
    "layer_norm": "layer_norm({x}, {weight}, {weight}, 0.25)",
    "rms_norm": "rms_norm({x}, {weight}, 0.25)",
    "standardised": "({x} - mean({x}, {over})) / sqrt(mean(({x} - mean({x}, {over})) ** 2, {over}) + 0.25)",
    "moments": "{x} * (mean({x} * {x}, {over}) - mean({x}, {over}) ** 2)",
    "unit length": "{x} * rsqrt(sum({x} * {x}, {over}) + 1)",
    "ranged": "({x} - min({x}, {over})) / (max({x}, {over}) - min({x}, {over}) + 1)",
}
EXACT = {
    "ties": "sum({x} == max({x}, {over}), {over})",
    "spread": "sum(abs({x} - min({x}, {over})), {over})",
    "above the mean": "sum({x} * {count} > sum({x}, {over}), {over})",
    "rows, then columns": "sum({x} - max({x}, axis=0, keepdims=true), {over})",
}


def matrices(k, rank):
    """A shape with a small batch, since each matrix takes a program of its own."""
    return k.shrunk((*k.shrunk(k.shape(rank - 2), BATCH), *k.shape(2)), k.limit)


def is_matrices(k, value):
    return len(value.shape) > 1 and size(value.shape[:-2]) <= BATCH and size(value.shape) <= k.limit


def factors(k, kind):
    """Two operands, the first perhaps a value in scope, and the shape and depth of their product."""
    left = k.chance(0.6) and k.find(lambda value: is_matrices(k, value))
    *batch, rows, depth = left.shape if left else matrices(k, k.random.choice([2, 2, 2, 3, 4]))
    left = tame(left, kind) if left else factor(k, batch, rows, depth, kind)
    if size((*batch, rows, rows)) <= k.limit and k.chance(0.15):
        k.choose("operand", ["itself"])
        return left, f"{left}.T", (*batch, rows, rows), depth
    columns = k.extent((*batch, rows), (*batch, depth), [size((*batch, rows, depth)) // 20])
    if batch:
        k.choose("operand", ["batched"])
    return left, factor(k, k.random.choice([batch, batch[1:]]), depth, columns, kind), (*batch, rows, columns), depth


def product(k):
    kind, how = k.choose("product", PRODUCTS + PRODUCTS[:2] * 3), k.choose("around a product", SURROUNDINGS)
    left, right, shape, depth = factors(k, kind)
    wide, bound = widened(kind), SMALL * SMALL * depth
    if how == "dequantised":
        right = f"{kind}(clamp({load(k, (depth, shape[-1]), 'i8')}, -2, 2) * ({load(k, shape[-1:], 'f32')} // 2))"
    result = Value(f"{left} @ {right}", wide, shape, bound)
    if how in ("bias", "residual"):
        other = load(k, shape[-1:] if how == "bias" else shape, kind)
        result = Value(f"relu({result} + {other})" if k.chance(0.5) else f"{other} + {result}", wide, shape, bound + 4)
    elif how == "gated":
        result = Value(
            f"where({left} @ {factor(k, (), depth, shape[-1], kind)} > 0, {result}, 1)", wide, shape, bound + 1
        )
    elif how == "chained":
        columns = k.extent(shape[:-1], shape[-1:], [size(shape) // 20])
        text = f"{kind}(clamp({result}, -4, 4)) @ {factor(k, (), shape[-1], columns, kind)}"
        result = Value(text, wide, (*shape[:-1], columns), SMALL * SMALL * shape[-1])
    elif how == "activation":
        text = f"{k.random.choice(['gelu', 'silu', 'tanh'])}(f32({result}) * 0.125)"
        return store(k, Value(text, "f32", shape), tolerance=1e-4)
    return k.let(result, wide, result.shape, result.bound)


def named(k, text):
    name = k.name("s")
    k.say(f"{name} = {text}")
    return name


def scores(k, kind, from_product):
    """A name for scores of at least two axes, their shape, the axis to weigh along, and their largest size."""
    if from_product:
        *batch, rows, count = shape = matrices(k, k.random.choice([2, 2, 3, 4]))
        depth = k.random.choice([16, 24, 64, k.extent((*batch, rows), (*batch, count), [size(shape) // 40])])
        depth = depth if size((*batch, max(rows, count), depth)) <= 8 * k.limit else 8
        queries, keys = factor(k, batch, rows, depth, kind), load(k, (*batch, count, depth), kind)
        queries = keys if rows == count and k.chance(0.5) else queries
        text, most = f"{queries} @ {keys}.T / sqrt({depth} * 16.0 + 1)", SMALL * math.sqrt(depth)
        axis = len(shape) - 1 - k.chance(0.15)
    else:
        value = tame(some(k, lambda value: len(value.shape) > 1, rank=2), "f32", 8)
        shape, text, most = value.shape, f"{value} * 0.25", 2
        axis = k.random.choice([len(shape) - 1, k.random.randrange(len(shape))])
    across = axis - 1 if axis else 1
    rows, columns = (along(f"arange({shape[each]})", each, len(shape)) for each in (across, axis))
    form, largest = SCORES[k.choose("scores", [*SCORES, "plain", "plain"])]
    words = {"rows": rows, "columns": columns, "count": shape[axis], "height": shape[across]}
    name = named(k, form.format(s=named(k, text), **words))
    how = k.choose("visible", [*VISIBLE, *VISIBLE[:2], "left padding"])
    return name, shape, axis, largest(most), how, visible(k, how, shape, across, axis, rows, columns)


def visible(k, how, shape, across, axis, rows, columns):
    if how == "all":
        return None
    if how == "left padding":
        return f"{columns} >= {shape[axis]} // 2"
    if how == "documents":
        ids = [along(f"{load(k, [shape[each]], 'i32')} // 3", each, len(shape)) for each in (across, axis)]
        return f"{ids[0]} == {ids[1]}"
    if how == "data":
        return f"i32({whole(k, shape[k.random.randrange(len(shape)) :])}) % 3 != 1"
    if how == "length":
        return f"{columns} < n * {k.random.choice([1, 20, 700])}"
    last = f"{rows} + {k.random.choice(['0', '(n - 2)', f'({shape[axis]} - {shape[across]})'])}"
    causal = k.random.choice(
        [f"{columns} <= {last}", f"{last} >= {columns}", f"{columns} > {last}"][: 2 + (how == "causal")]
    )
    return causal if how == "causal" else f"({causal}) & ({last} - {columns} < {k.random.choice([1, 5, 40, 'n * 30'])})"


def softmax(k):
    use, spelling = k.choose("use of weights", USES + USES[1:3]), k.choose("weights", [*WEIGHTS, "softmax"])
    kind, multiplies = k.random.choice(["bf16", "f16", "f16", "f32"]), use in ("product", "divided last")
    s, shape, axis, most, how, shown = scores(k, kind, k.chance(0.75 if multiplies else 0.25))
    hiding = None
    if shown:  # Beside a huge number, the logarithm of a sum is lost.
        hiding = k.choose("hidden as", [each for each in HIDING if spelling != "logsumexp" or "inf" in HIDING[each]])
        s = named(k, HIDING[hiding].format(s=s, visible=shown))
    # If so, what the mask hides has no weight in any row, and may be of any size.
    weightless = how == "left padding" and spelling != "smoothed"
    count, rest, over = shape[axis], replaced(shape, axis), f"axis={axis}, keepdims=true"
    tolerance = FUNCTIONS + (16 * most + count) * UNIT["f32"]
    if use == "cross-entropy":
        label = picked(k, f"take_along({s}, {{}}, axis={axis})", "f32", replaced(shape, axis, 1), count)
        text = f"logsumexp({s}, axis={axis}) - sum({label}, axis={axis})"
        return store(k, Value(text, "f32", rest), tolerance)

    terms, division = WEIGHTS[spelling]
    terms = named(k, terms.format(s=s, axis=axis, over=over, restore=f"[{':, ' * axis}None, ...]"))

    def divided(text):
        return f"({division.format(terms=text, total=f'sum({terms}, {over})')})" if division else text

    if multiplies and axis == len(shape) - 1 and size(shape[:-2]) <= BATCH:
        width = k.random.choice([16, 24, 64, k.extent(rest, (*shape[:-2], count), [size(shape) // 40])])
        width = width if size((*shape[:-2], max(shape[-2:]), width)) <= 8 * k.limit else 8
        values = factor(k, shape[:-2], count, width, kind)
        if weightless:
            k.choose("hidden values", ["huge"])
            values = f"where(arange({count})[:, None] >= {count} // 2, {values}, {kind}({LARGEST[kind]}))"
        text = f"{kind}({divided(terms)}) @ {values}" if use == "product" else divided(f"({kind}({terms}) @ {values})")
        # Each side rounds its own weights, and an f16 loses up to half its least subnormal.
        tolerance += 2 * UNIT[kind] + (kind == "f16") * count * 2.0**-25
        store(k, Value(text, "f32", (*rest, width)), tolerance, SMALL)
    elif use == "stored":
        store(k, Value(divided(terms), "f32", shape), tolerance, 1e-25)
    elif use == "mean score" and (not hiding or weightless and "inf" not in HIDING[hiding]):  # 0 * inf may be skipped.
        store(k, Value(f"sum({divided(terms)} * {s}, axis={axis})", "f32", rest), tolerance, most)
    elif use == "largest":
        store(k, Value(f"max({divided(terms)}, axis={axis})", "f32", rest), tolerance, 1e-25)
    else:
        text = f"sum({divided(terms)} * {tame(whole(k, shape, 'f32'), 'f32')}, axis={axis})"
        store(k, Value(text, "f32", rest), tolerance, SMALL)
    if k.chance(0.2):  # Another reader of what may have become a running value.
        store(k, Value(f"{k.random.choice(['max', 'logsumexp'])}({s}, axis={axis})", "f32", rest), tolerance)
    return None


def statistic(k):
    name = k.choose("statistic", [*APPROXIMATE, *EXACT])
    value = tame(some(k, lambda value: value.shape and size(value.shape) <= k.limit, rank=2), "f32")
    shape = value.shape
    axis = len(shape) - 1 if name.endswith("_norm") or k.chance(0.5) else k.random.randrange(len(shape))
    words = {"x": named(k, value), "over": f"axis={axis}, keepdims=true", "count": shape[axis]}
    if name in EXACT:
        k.let(f"f32({EXACT[name].format(**words)})", "f32", replaced(shape, axis, 1), 2 * SMALL * shape[axis])
    else:
        text = APPROXIMATE[name].format(**words, weight=name.endswith("_norm") and load(k, shape[-1:], "f32"))
        store(k, Value(text, "f32", shape), FUNCTIONS + shape[axis] * UNIT["f32"], SMALL * SMALL)


def scan(k):
    name = k.choose("scan", operations.SCANS + operations.SCANS[:3] + ["cumsum"] * 2)
    if name in operations.SCANS[:3]:
        value = some(k, lambda value: value.shape, rank=k.random.choice([1, 1, 2, 3]))
        axis = k.random.randrange(len(value.shape))
    else:  # Only a few rows, since sorting is slow to simulate.
        shape, axis = k.random.choice([((), 0), ((k.batch,), 0), ((k.batch,), 1)])
        value = whole(k, (*shape[:axis], k.extent([30]) or 5, *shape[axis:]))
    operations.scan_of(k, name, value, axis)
