"""Steps of a func to differentiate that move elements: changes of shape, slices and gathers."""

from func import derived, replaced
from func_views import element

SHAPES = "permute flip merge refold split broadcast_to concat stack pad roll repeat tril halves".split()
SLICES = ["inner", "half", "stepped", "backwards", "fixed", "scalar", "outside", "differences"]
INDICES = ["quotient", "remainder", "taps", "stepped", "mirrored", "clamped", "digits", "shuffled", "diagonal", "skew"]
GATHERS = ["rows", "matrix", "pairs", "take_along", "masked", "one_hot"]


def product_of(a, b):
    return derived(f"{a} * {b}", a * b)


def rearrange(k):
    name = k.choose("shape", [*SHAPES, "permute"])
    x, axis = k.some_axis(2 if name in ("permute", "merge", "refold", "tril") else 1)
    shape, extent, parts = x.shape, x.shape[axis], [x]
    amount, count = k.random.choice([("2", 2), ("3", 3), ("n", k.n), ("(n + 1)", k.n + 1)])
    if name == "permute":
        order = k.random.sample(range(len(shape)), len(shape))
        text, shape = f"permute({x}, {order})", [shape[each] for each in order]
    elif name in ("flip", "roll", "tril"):
        text = {
            "flip": f"flip({x}, axis={axis})",
            "roll": f"roll({x}, {k.random.choice(['', '-'])}{amount}, {axis})",
            "tril": f"{k.random.choice(['tril', 'triu'])}({x}, {amount} - 2)",
        }[name]
    elif name in ("merge", "refold"):
        axis = k.random.randrange(len(shape) - 1)
        a, b = shape[axis : axis + 2]
        shape = (*shape[:axis], *([product_of(a, b)] if name == "merge" else [b, a]), *shape[axis + 2 :])
        text = f"reshape({x}, {list(shape)})"
    elif name == "split":
        a, b, *rest = shape = k.shape(k.random.choice([2, 3]))
        flat = k.like((product_of(a, b), *rest))
        text, parts = f"reshape({flat}, {list(shape)}) * {k.beside(shape)} + sin(sum({x}) * 0.01)", []
    elif name == "broadcast_to":
        shape = replaced(shape, axis, k.extent(shape), extent)
        text = f"broadcast_to({element(x, axis, 'None, :')}, {list(shape)})"
    elif name in ("concat", "stack"):
        other = k.random.choice([extent, k.extent(replaced(shape, axis))]) if name == "concat" else extent
        parts.append(k.like(replaced(shape, axis, other)))
        text = f"{name}([W({x}), W({parts[1]})], {axis})"
        joined = [derived(f"{extent} + {other}", extent + other)] if name == "concat" else [2, extent]
        shape = replaced(shape, axis, *joined)
    elif name == "pad":
        widths, after = ["(0, 0)"] * len(shape), k.random.randrange(3)
        widths[axis] = f"({amount}, {after})"
        parts += [k.like(())] * k.chance(0.3)
        text = f"pad(W({x}), [{', '.join(widths)}]{f', W({parts[-1]})' * (len(parts) - 1)})"
        shape = replaced(shape, axis, derived(f"{extent} + {amount} + {after}", extent + count + after))
    elif name == "repeat":
        shape = replaced(shape, axis, derived(f"{extent} * {amount}", extent * count))
        text = f"repeat({x}, {amount}, {axis})"
    else:
        halves = k.named(f"split({k.like(replaced(shape, axis, product_of(2, extent)))}, 2, {axis})")
        text, parts = f"silu({halves}[0]) * reshape({halves}[1], {list(shape)}) + {x}", []
    k.value(text, shape, parts)


def cut(k):
    how = k.choose("slice", SLICES)
    x, axis = k.some_axis(filled=how not in ("stepped", "backwards", "outside"))
    extent, inside = x.shape[axis], True
    if how == "scalar":
        text = element(x, axis, k.random.choice(["0", "-1", f"{extent} // 2", f"n % {extent}"]))
        return k.value(text, replaced(x.shape, axis), [x])
    if how in ("inner", "differences") and extent > 1:
        shape = replaced(x.shape, axis, derived(f"{extent} - 1", extent - 1))
        texts = k.random.sample([element(x, axis, "1:"), element(x, axis, ":-1")], 1 + (how == "differences"))
        return k.value(" - ".join(texts), shape, [x] * (how == "inner"))
    if how in ("stepped", "backwards"):
        step = k.random.choice([2, 3] if how == "stepped" else [1, 2, 3])
        length = derived(f"cdiv({extent}, {step})", -(-extent // step)) if step > 1 else extent
        text = f"::{'-' * (how == 'backwards')}{step}"
    elif how == "half" and extent > 1:
        text, length = f"{extent} // 2:", derived(f"{extent} - {extent} // 2", extent - extent // 2)
    elif how == "fixed":
        length = k.random.choice([1, 4, 16])
        text, inside = f"n:n + {length}", k.n + length <= extent
    else:
        text, length, inside = f"n - 2:{extent} + n + 1", derived(f"{extent} + 3", extent + 3), False
    shape = replaced(x.shape, axis, length)
    return k.value(f"reshape({element(x, axis, text, inside)}, {list(shape)})", shape, [x])


def index(k):
    """A subscript that is computed from positions, and so may leave its axis."""
    how = k.choose("index", [*INDICES, "quotient", "taps"])
    x, axis = k.some_axis(2 if how in ("diagonal", "skew", "digits") else 1)
    extent, rest = x.shape[axis], replaced(x.shape, axis)
    count = k.random.choice([extent, k.extent(rest)])
    i, by = f"arange({count})", k.random.choice(["2", "3", "n", "(n + 1)", "B", "(n - 2)", "-2"])
    start = k.random.choice(["", "", " + 1", " - n", f" + {extent} // 2"])
    if how in ("diagonal", "skew", "digits"):
        axis = k.random.randrange(len(x.shape) - 1)
        count = k.random.choice([x.shape[axis], k.extent(x.shape[:axis] + x.shape[axis + 2 :])])
        i, width = f"arange({count})", k.random.choice([by, x.shape[axis + 1]])
        text, added = {
            "diagonal": (f"{i}, {i}{start}", [count]),
            "digits": (f"{i} // {width}, {i} % {width}", [count]),
            "skew": (f"{i}[:, None], {i}[:, None] {k.random.choice('+-')} arange(3){start}", [count, 3]),
        }[how]
        return k.value(element(f"{x}.at", axis, text), (*x.shape[:axis], *added, *x.shape[axis + 2 :]), [x])
    if how == "taps":
        taps, gap = k.random.choice([2, 3, k.batch]), k.random.choice([1, 1, 2, -1])
        text = f"{k.random.choice([1, 2, by])} * {i}[:, None] + {gap} * arange({taps}){start}"
        return k.value(element(x, axis, text), replaced(x.shape, axis, count, taps), [x])
    text = {
        "quotient": k.random.choice([f"{i} // {by}{start}", f"({i}{start}) // {by}", f"{i} // {by} // 2"]),
        "remainder": f"({i}{start}) % {k.random.choice([by, extent])}",
        "stepped": f"{by} * {i}{start}",
        "mirrored": k.random.choice([f"{extent} - 1 - {i}{start}", f"abs({i} - 2)", f"{i} ^ 1"]),
        "clamped": f"clamp({i} - 2, 0, {extent} - 2)",
        "shuffled": f"{i} % {by} * {k.random.choice([2, 5, by])} + {i} // {by}",
    }[how]
    return k.value(element(x, axis, text), replaced(x.shape, axis, count), [x])


def gather(k):
    how = k.choose("gather", GATHERS)
    x, axis = k.some_axis(2 if how == "pairs" else 1, filled=how != "masked")
    shape, extent = x.shape, x.shape[axis]
    count = k.extent(replaced(shape, axis))
    result, parts = replaced(shape, axis, count), [x]
    if how == "pairs":
        text, result = f"{x}.at[arange({shape[0]}), {k.indices(shape[:1], shape[1])}, ...]", replaced(shape, 1)
    elif how == "take_along":
        text = f"take_along({x}, {k.indices(result, extent)}, {axis})"
    elif how == "one_hot":
        text, result, parts = f"sum({x} * one_hot({k.indices(shape[:-1], shape[-1])}, {shape[-1]}), -1)", shape[:-1], []
    elif how == "masked":
        parts.append(k.like(result))
        read = element(f"W({x})", axis, f"{k.indices([count], extent + 2)} - 1")
        text = f"load({read}, mask={k.tensor('bool', result)}, other=W({parts[1]}))"
    else:
        added = [count] if how == "rows" else [count, k.extent(result)]
        text, result = element(x, axis, k.indices(added, extent)), replaced(shape, axis, *added)
    k.value(text, result, parts)
