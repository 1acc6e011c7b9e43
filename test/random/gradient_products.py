"""Steps of a func to differentiate that are built on products: those themselves, softmaxes and windows."""

from func import derived, replaced, size
from func_formulas import is_matrices, matrices
from gradient_math import scale

PRODUCTS = ["@", "transposed", "itself", "vector", "chained", "einsum", "outer", "trace"]
VISIBLE = {
    "all": None,
    "causal": "{columns} <= {rows} + (n - 1)",
    "window": "({columns} <= {rows}) & ({rows} - {columns} < 5)",
    "length": "{columns} < n * 7",
    "data": "{mask}",
}
# The weights of the scores `s`. Those that take their own maximum hide with a finite number, lest a row be NaN.
WEIGHTS = {
    "softmax": "softmax({s}, {axis})",
    "log_softmax": "exp(log_softmax({s}, {axis}))",
    "logsumexp": "exp({s} - logsumexp({s}, {axis})[{before}None, ...])",
    "spelled": "{terms} / sum({terms}, {over})",
    "reciprocal": "(1 / sum({terms}, {over})) * {terms}",
    "sink": "{terms} / (sum({terms}, {over}) + exp(-{top}))",
    "smoothed": "{terms} / (sum({terms}, {over}) + 1)",
}
USES = ["weights", "product", "product", "dropped", "divided last", "weighted sum", "cross_entropy"]
WINDOWS = ["conv", "grouped", "conv_transpose", "max_pool", "avg_pool"]


def some_matrices(k, filled=False):
    found = k.find(lambda value: is_matrices(k, value) and (not filled or all(value.shape)))
    return found or k.input([e or (3 if filled else e) for e in matrices(k, k.random.choice([2, 2, 3, 4]))])


def width_for(k, x):
    return k.extent(x.shape[:-1], replaced(x.shape, len(x.shape) - 2), [size(x.shape) // 40])


def product(k):
    how, x = k.choose("product", [*PRODUCTS, "@"]), some_matrices(k)
    *batch, rows, depth = x.shape
    columns, shared = width_for(k, x), k.random.choice([batch, batch[1:], []])
    shape = (*batch, rows, columns)
    if how == "itself" and size((*batch, rows, rows)) <= k.limit:
        text, shape = f"U({x}) @ U({x}).T", (*batch, rows, rows)
    elif how == "vector":
        text, shape = f"U({x}) @ U({k.like([depth])})", (*batch, rows)
    elif how == "transposed":
        text = f"U({x}) @ U({k.like((*shared, columns, depth))}).T"
    elif how == "einsum":
        text = f'einsum("...ik,jk->...ji", U({x}), U({k.like((columns, depth))}))'
        shape = (*batch, columns, rows)
    elif how == "outer":
        text = f'einsum("...ik,j,k->...ij", U({x}), U({k.like([columns])}), U({k.like([depth])}))'
    elif how == "trace":
        text, shape = f'einsum("...ik,...ki->...i", U({x}), U({k.like((*batch, depth, rows))}))', (*batch, rows)
    else:
        right = k.like((*shared, depth, columns))
        text = f"U({x}) @ U({right})"
        if how == "chained":
            text, shape = f"U(gelu({text} * {scale(depth)}) * {scale(columns)}) @ U({right}).T", x.shape
    k.value(f"{text} * {scale(depth) if how != 'chained' else 1}", shape)


def per_head(k, batch, *matrix):
    """A matrix for each of the `batch`, of which neighbours may share one."""
    if batch and k.chance(0.3):
        heads = derived(f"cdiv({batch[-1]}, 2)", -(-batch[-1] // 2))
        return f"{k.like((*batch[:-1], heads, *matrix))}[..., arange({batch[-1]}) // 2, :, :]"
    return k.like((*batch, *matrix))


def softmax(k):
    spelling, use = k.choose("weights", [*WEIGHTS, "softmax", "softmax"]), k.random.choice(USES)
    if spelling == "smoothed" and k.types != "f64":  # Its maximum does not cancel, and so is a kink.
        spelling = "spelled"
    x = some_matrices(k, filled=True)
    shape, s = x.shape, f"W({x})"
    if k.chance(0.6):
        *batch, rows, depth = shape
        count = width_for(k, x) or 3
        shape, s = (*batch, rows, count), f"U({x}) @ U({per_head(k, batch, count, depth)}).T * {scale(depth)}"
    axis = len(shape) - 1 - (use in ("weights", "weighted sum") and k.chance(0.3))
    if use == "cross_entropy":
        labels = k.indices(shape[:-1], shape[-1])
        return k.value(f"cross_entropy({s}, {labels}, ignore=1)", shape[:-1])
    how = k.choose("visible", VISIBLE)
    if VISIBLE[how]:
        mask = how == "data" and k.tensor("bool", shape[k.random.randrange(len(shape)) :])
        seen = VISIBLE[how].format(rows=f"arange({shape[-2]})[:, None]", columns=f"arange({shape[-1]})", mask=mask)
        if spelling in ("softmax", "log_softmax"):
            s = k.random.choice([f"where({seen}, {s}, -inf)", f"{s} + where({seen}, 0.0, -inf)"])
        else:
            s = f"where({seen}, {s}, {-30 if spelling in ('sink', 'logsumexp') else -1e30})"
    words = dict(s=k.named(s), axis=axis, before=":, " * axis, over=f"axis={axis}, keepdims=true")
    if "{terms}" in WEIGHTS[spelling]:
        words["top"] = k.named("max({s}, {over})".format(**words))
        words["terms"] = k.named("exp({s} - {top})".format(**words))
    weights = k.named(WEIGHTS[spelling].format(**words))
    if use == "weights":
        return k.value(f"{weights} * 3", shape)
    if use == "weighted sum":
        return k.value(f"sum({weights} * {k.beside(shape)}, {axis})", replaced(shape, axis))
    width = k.extent(shape[:-1], (*shape[:-2], shape[-1]), [size(shape) // 40])
    weights = f"dropout({weights}, 0.25, n)" if use == "dropped" else weights
    values = f"U({per_head(k, shape[:-2], shape[-1], width)})"
    if use == "divided last" and "terms" in words:
        return k.value("U({terms}) @ {} / sum({terms}, {over})".format(values, **words), (*shape[:-1], width))
    return k.value(f"U({weights}) @ {values}", (*shape[:-1], width))


def window(k):
    how, axes = k.choose("window", WINDOWS), k.random.choice([1, 2, 2])

    def suits(value):
        fits = 1 <= len(value.shape) - axes <= 2 and size(value.shape) <= k.limit and all(value.shape[-axes - 1 :])
        return fits and value.shape[-axes - 1] <= 33 and (how != "max_pool" or k.may_kink(value))

    x = how != "grouped" and k.find(suits)
    if not x:
        spatial = [extent or 5 for extent in k.shrunk(k.shape(axes), k.limit // 12)]
        x = k.input((k.batch, 4 if how == "grouped" else k.random.choice([1, 3, 4]), *spatial))
    *batch, channels = x.shape[:-axes]
    taps, strides, paddings, dilations, outputs = [], [], [], [], []
    for extent in x.shape[-axes:]:
        count, stride = k.random.randint(1, 3), k.random.choice([1, 1, 2, 3])
        dilation = 1 if "pool" in how else k.random.choice([1, 1, 2])
        padding = k.random.randint(0, count // 2)
        if extent + 2 * padding < dilation * (count - 1) + 1:
            count, padding = 1, 0
        span = dilation * (count - 1) + 1 - 2 * padding
        if how == "conv_transpose":
            outputs.append(derived(f"({extent} - 1) * {stride} + {span}", (extent - 1) * stride + span))
            if outputs[-1] <= 0:
                count, padding, outputs[-1] = 1, 0, derived(f"({extent} - 1) * {stride} + 1", (extent - 1) * stride + 1)
        else:
            outputs.append(derived(f"({extent} - {span}) // {stride} + 1", (extent - span) // stride + 1))
        for items, item in zip((taps, strides, paddings, dilations), (count, stride, padding, dilation), strict=True):
            items.append(item)
    if "pool" in how:
        text, filters = f"{how}({x}, {taps}, {strides}, {paddings})", channels
    else:
        filters = k.random.choice([2, 4, 6])
        pair = {"conv": (filters, channels), "grouped": (filters, 2), "conv_transpose": (channels, filters)}[how]
        options = f"{strides}, {paddings}, dilation={dilations}{', groups=2' * (how == 'grouped')}"
        text = f"{how.replace('grouped', 'conv')}(U({x}), U({k.like((*pair, *taps))}), {options})"
        text += f" * {scale(channels, *taps)}"
    shape = (*batch, filters, *outputs)
    k.value(f"reshape({text}, {list(shape)})", shape)
