"""Steps of a func that move elements: broadcasts, changes of shape, slices and gathers."""

from accesses import along, indices, load, some, whole
from func import Extent, derived, replaced, size
from program import cast, tame

BROADCASTS = ["bias", "unit axis", "outer", "broadcast_to"]
SHAPES = [".T", "permute", "flip", "merge", "split", "refold", "concat", "stack"]
SLICES = ["inner", "half", "stepped", "unclamped", "fixed", "up to an argument", "empty", "scalar"]
GATHERS = ["rows", "groups", "matrix", "at", "take_along"]


def some_axis(k, least=1):
    """A value of at least `least` axes that has room to grow, and one of its axes."""
    value = some(k, lambda value: least <= len(value.shape) < 5 and size(value.shape) <= k.limit, max(least, 2))
    return value, k.random.randrange(len(value.shape))


def subscripted(k, value, axis, text, *extents):
    return k.let(f"{value}[{':, ' * axis}{text}, ...]", value.type, replaced(value.shape, axis, *extents), value.bound)


def broadcast(k):
    how, (value, axis) = k.choose("broadcast", BROADCASTS), some_axis(k)
    shape, kind = value.shape, "f32" if value.is_float else "i32"
    if how in ("outer", "broadcast_to"):
        value = subscripted(k, value, axis, "None, :", 1, shape[axis])
        k.unused.discard(value.text)
        shape = replaced(value.shape, axis, k.extent(shape))
    if how == "broadcast_to":
        return k.let(f"broadcast_to({value}, {list(shape)})", value.type, shape, value.bound)
    ones = replaced([1] * len(shape), axis, shape[axis])
    other = load(k, {"bias": shape[axis:], "unit axis": replaced(shape, axis, 1), "outer": ones}[how], kind)
    value = tame(value, kind, 1024)
    return k.let(f"{value} {k.random.choice('+-*')} {other}", kind, shape, (value.bound + 1) * other.bound)


def rearrange(k):
    name = k.choose("shape", SHAPES)
    value, axis = some_axis(k, 2 if name in (".T", "permute", "merge", "refold") else 1)
    shape, bound = value.shape, value.bound
    if name in (".T", "permute"):
        order = k.random.sample(range(len(shape)), len(shape))
        text = f"permute({value}, {order})"
        if name == ".T":
            text, order = f"{value}.T", [*range(len(shape) - 2), -1, -2]
        shape = [shape[each] for each in order]
    elif name == "flip":
        text = f"flip({value}, axis={axis})"
    elif name in ("concat", "stack"):
        extent = k.extent(replaced(shape, axis)) if name == "concat" else shape[axis]
        other = cast(whole(k, replaced(shape, axis, extent), value.type), value.type)
        text, bound = f"{name}([{value}, {other}], axis={axis})", max(bound, other.bound)
        joined = derived(f"{shape[axis]} + {extent}", shape[axis] + extent)
        shape = replaced(shape, axis, *([joined] if name == "concat" else [2, extent]))
    else:
        shape = k.shape(k.random.choice([2, 3])) if name == "split" else shape
        axis = k.random.randrange(len(shape) - 1)
        outer, inner = shape[axis : axis + 2]
        merged = (*shape[:axis], derived(f"{outer} * {inner}", outer * inner), *shape[axis + 2 :])
        if name == "split":
            k.unused.add(value.text)
            value = whole(k, merged)
        else:
            shape = merged if name == "merge" else replaced(merged, axis, inner, outer)
        text, bound = f"reshape({value}, {list(shape)})", value.bound
    k.let(text, value.type, shape, bound)


def cut(k):
    how, (value, axis) = k.choose("slice", SLICES), some_axis(k)
    extent = value.shape[axis]
    if how == "scalar":
        return subscripted(k, value, axis, k.random.choice(["0", "-1", "n", "n - 1", f"{extent} // 2"]))
    if how == "empty":  # Its length may be negative, which no signature can state.
        text = (
            f"sum(i32({value}[{':, ' * axis}{extent} - n:{k.random.choice([2, f'{extent} - 1'])}, ...]), axis={axis})"
        )
        return k.let(text, "i32", replaced(value.shape, axis))
    if how == "stepped" and extent:  # There is no telling how the compiler spells its length.
        step = k.random.choice([2, 3])
        shape = replaced(value.shape, axis, derived(f"cdiv({extent}, {step})", -(-extent // step)))
        return k.let(f"reshape({value}[{':, ' * axis}::{step}, ...], {list(shape)})", value.type, shape, value.bound)
    if how == "inner" and extent > 1:
        text, length = k.random.choice(["1:", ":-1"]), derived(f"{extent} - 1", extent - 1)
    elif how == "half" and extent > 1:
        text, length = f":{extent} // 2", derived(f"{extent} // 2", extent // 2)
        if k.chance(0.5):
            text, length = f"{length}:", derived(f"{extent} - {length}", extent - length)
    elif how == "fixed":
        start, length = k.random.choice(["0", "n", "5"]), k.random.choice([1, 4, 16])
        text = f"{start}:{start} + {length}"
    elif how == "up to an argument":
        text, length = ":n", Extent(k.n, "n")
    else:
        text, length = f"n - 2:{extent} + n + 1", derived(f"{extent} + 3", extent + 3)
    return subscripted(k, value, axis, text, length)


def gather(k):
    how = k.choose("gather", GATHERS)
    value, axis = some_axis(k, 2 if how == "at" else 1)
    shape, rest = value.shape, replaced(value.shape, axis)
    count = k.extent(rest)
    if how == "rows":
        subscripted(k, value, axis, indices(k, (count,), shape[axis]), count)
    elif how == "groups":
        subscripted(k, value, axis, f"arange({count}) // {k.random.choice(['2', '(n + 1)'])}", count)
    elif how == "matrix":
        added = (count, k.extent((*rest, count)))
        subscripted(k, value, axis, indices(k, added, shape[axis]), *added)
    elif how == "at":
        text = f"{value}.at[arange({shape[0]}), {indices(k, shape[:1], shape[1])}, ...]"
        k.let(text, value.type, replaced(shape, 1), value.bound)
    else:
        shape = replaced(shape, axis, count)
        chosen = indices(k, shape, value.shape[axis]) if k.chance(0.7) else along(f"arange({count})", axis, len(shape))
        k.let(f"take_along({value}, {chosen}, axis={axis})", value.type, shape, value.bound)
