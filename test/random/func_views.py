"""Steps of a func that move elements: broadcasts, changes of shape, slices and gathers."""

from accesses import along, indices, load, some, whole
from func import Extent, derived, replaced, size
from program import cast, tame

BROADCASTS = ["bias", "unit axis", "outer", "broadcast_to"]
SHAPES = [".T", "permute", "flip", "merge", "split", "refold", "concat", "stack", "pad"]
SLICES = ["inner", "half", "stepped", "unclamped", "fixed", "up to an argument", "empty", "scalar"]
GATHERS = ["rows", "groups", "matrix", "at", "take_along"]
GUARDS = ["inside", "load", "where", "doubtful"]


def some_axis(k, least=1):
    """A value of at least `least` axes that has room to grow, and one of its axes."""
    value = some(k, lambda value: least <= len(value.shape) < 5 and size(value.shape) <= k.limit, max(least, 2))
    return value, k.random.randrange(len(value.shape))


def element(value, axis, text, inside=True):
    text = f"{value}[{':, ' * axis}{text}, ...]"
    return text if inside else f"load({text})"


def subscripted(k, value, axis, text, *extents, inside=True):
    return k.let(element(value, axis, text, inside), value.type, replaced(value.shape, axis, *extents), value.bound)


def scalar_index(k, extent):
    """Its text, and whether it is inside the axis."""
    places = {"0": 0, "-1": extent - 1, "n": k.n, "n - 1": k.n - 1, f"{extent} // 2": extent // 2}
    text = k.random.choice(list(places))
    return text, 0 <= places[text] < extent


def picked(k, form, kind, shape, extent, trailing=0):
    """`form`, given indices of `shape` from data. Only a doubtful one may fail for those outside the axis."""
    guards = ["inside"] * 4 * bool(extent) + ["where"] * 3 + ["load"] * 3 * form.endswith("]") + ["doubtful"]
    how, chosen = k.choose("guard", guards), k.name("i")
    k.say(f"{chosen} = {f'i32({whole(k, shape)}) * 5 % {extent}' if how == 'inside' else indices(k, shape, extent)}")
    text, inside = form.format(chosen), f"(({chosen} >= 0) & ({chosen} < {extent}))[...{', None' * trailing}]"
    return {"load": f"load({text})", "where": f"where({inside}, {text}, {kind}(1))"}.get(how, text)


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
    elif name == "pad":
        (before, count), after = k.random.choice([("0", 0), ("2", 2), ("n", k.n)]), k.random.randrange(3)
        widths = ", ".join(replaced(["(0, 0)"] * len(shape), axis, f"({before}, {after})"))
        text, bound = f"pad({value}, [{widths}]{f', {value.type}(1)' * k.chance(0.5)})", max(bound, 1)
        shape = replaced(shape, axis, derived(f"{shape[axis]} + {before} + {after}", shape[axis] + count + after))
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
        text, inside = scalar_index(k, extent)
        return subscripted(k, value, axis, text, inside=inside)
    if how == "empty":  # Its length may be negative, which no signature can state.
        text = element(value, axis, f"{extent} - n:{k.random.choice([2, f'{extent} - 1'])}", extent >= max(k.n, 2))
        return k.let(f"sum(i32({text}), axis={axis})", "i32", replaced(value.shape, axis))
    if how == "stepped" and extent:  # There is no telling how the compiler spells its length.
        step = k.random.choice([2, 3])
        shape = replaced(value.shape, axis, derived(f"cdiv({extent}, {step})", -(-extent // step)))
        return k.let(f"reshape({value}[{':, ' * axis}::{step}, ...], {list(shape)})", value.type, shape, value.bound)
    inside = True
    if how == "inner" and extent > 1:
        text, length = k.random.choice(["1:", ":-1"]), derived(f"{extent} - 1", extent - 1)
    elif how == "half" and extent > 1:
        text, length = f":{extent} // 2", derived(f"{extent} // 2", extent // 2)
        if k.chance(0.5):
            text, length = f"{length}:", derived(f"{extent} - {length}", extent - length)
    elif how == "fixed":
        (start, first), length = k.random.choice([("0", 0), ("n", k.n), ("5", 5)]), k.random.choice([1, 4, 16])
        text, inside = f"{start}:{start} + {length}", first + length <= extent
    elif how == "up to an argument":
        text, length, inside = ":n", Extent(k.n, "n"), k.n <= extent
    else:
        text, length, inside = f"n - 2:{extent} + n + 1", derived(f"{extent} + 3", extent + 3), False
    return subscripted(k, value, axis, text, length, inside=inside)


def gather(k):
    how = k.choose("gather", GATHERS)
    value, axis = some_axis(k, 2 if how == "at" else 1)
    shape, rest = value.shape, replaced(value.shape, axis)
    count = k.extent(rest)
    if how == "groups":
        return subscripted(k, value, axis, f"arange({count}) // {k.random.choice(['2', '(n + 1)'])}", count)
    if how == "at":
        form = f"{value}.at[arange({shape[0]}), {{}}, ...]"
        text, result = picked(k, form, value.type, shape[:1], shape[1], len(shape) - 2), replaced(shape, 1)
    elif how == "take_along":
        form, result = f"take_along({value}, {{}}, axis={axis})", replaced(shape, axis, count)
        positions = form.format(along(f"arange({count})", axis, len(shape)))
        text = picked(k, form, value.type, result, shape[axis]) if k.chance(0.7) else positions
    else:
        added = (count,) if how == "rows" else (count, k.extent((*rest, count)))
        text = picked(k, element(value, axis, "{}"), value.type, added, shape[axis], len(shape) - axis - 1)
        result = replaced(shape, axis, *added)
    return k.let(text, value.type, result, max(value.bound, 1))
