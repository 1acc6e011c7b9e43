"""Steps that read and write tensors. No result depends on the order in which programs run."""

import functools
import math
from dataclasses import replace

from elements import FLOATS, SMALL
from program import ALIASES, WILD, Value, cast, tame

SUBSCRIPTS = ["window", "slice", "whole", "stepped", "reversed", "gathered", "wrapping", "far"]
TILE_SUBSCRIPTS = ["scalar", "slice", "tile", "take_along"]
LOADS = ["block", "masked", "other", "at"]
STORES = ["own", "tiled", "masked", "scattered", "update"]
ATOMICS = ["atomic_add", "atomic_max", "atomic_min", "atomic_and", "atomic_or", "atomic_xor"]
EXCHANGES = ["atomic_xchg", "atomic_cas"]
ORDERS = ["relaxed", "acquire", "release", "acq_rel"]
MASKS = ["bound", "triangle", "data"]


def along(text, axis, rank):
    """A 1-D tile, laid along `axis` of `rank`."""
    return f"({text})[{', '.join(':' if each == axis else 'None' for each in range(rank))}]"


def operand(k, shape, kind=None):
    """Something that broadcasts to `shape`: a value in scope, or a new load."""
    return (k.chance(0.7) and k.find_like(shape)) or load(k, shape, kind or k.type(), wild=k.chance(0.3))


def whole(k, shape, kind=None):
    value = operand(k, shape, kind)
    return value if value.shape == shape else replace(value, text=f"broadcast_to({value}, {list(shape)})", shape=shape)


def indices(k, shape, extent):
    """Computed indices for an axis, of which some are outside it."""
    kind = k.random.choice(["i32", "i32", "i64", "i16"])
    return f"{kind}(i32({whole(k, shape, 'i32')}) * 5 % {extent + 2} - 1)"


def mask(k, shape):
    how = k.choose("mask", MASKS if len(shape) > 1 else ["bound", "data"] if shape else ["data"])
    if how == "data":
        return f"i32({operand(k, shape)}) % 3 != 1"
    axes = k.random.sample(range(len(shape)), 1 + (how == "triangle"))
    sides = [along(f"{k.counter()} * {k.random.choice([1, 3, 16])} + arange({shape[a]})", a, len(shape)) for a in axes]
    dimensions = [extent for argument in k.arguments for extent in argument.extents]
    limit = sides[1] if how == "triangle" else f"{k.counter()} + {k.random.randrange(shape[axes[0]] + 1)}"
    if dimensions and how == "bound" and k.chance(0.3):
        limit = k.random.choice(dimensions)
    elif k.chance(0.1):
        limit = f"{limit} + (n - 1) * 2 ** {k.random.choice([31, 32, 40])}"
    return f"{sides[0]} {k.random.choice(['<', '<=', '>', '>='])} {limit}"


def subscript(k, count, last):
    """The text of a subscript that takes `count` elements, and an extent for its axis."""
    how = k.choose("subscript", ["window"] * 8 + (["slice", "far"] if k.tidy and last else SUBSCRIPTS))
    stride = k.random.choice([0, 16] if k.tidy and last else [0, 1, 3, count])
    start = f"{k.counter()} * {stride} + {0 if k.tidy else k.random.choice([0, 0, 0, 1, -2])}"
    extent = max(1, count + min(stride, 16) * k.random.randrange(4) + k.random.choice([0, 0, 0, 3, -1]))
    if how == "whole":
        return ":", count
    if how == "gathered":
        return indices(k, (count,), extent), extent
    return {
        "window": (f"{start} + arange({count})", extent),
        "slice": (f"{start}:{start} + {count}", extent),
        "stepped": (f"{start} + 2 * arange({count})", extent + count),
        "wrapping": (f"{k.random.choice(['u8', 'i8', 'u32'])}({start} - 3 + arange({count}))", extent),
        "far": (f"{k.counter()} * 2 ** {k.random.choice([30, 32, 60])} + arange({count})", extent),
        "reversed": (f"{start} + {count - 1} - arange({count})", extent),
    }[how]


@functools.singledispatch
def load(k, shape, kind, wild=False, plain=False):
    how = "block" if plain or not shape else k.choose("load", ["block"] * 5 + LOADS)
    if how == "at":
        extents = k.random.choice([[37], [5, 11]])
        tensor = k.tensor(kind, extents, wild=wild)
        text = f"{tensor}.at[{', '.join(indices(k, shape, extent) for extent in extents)}]"
    else:
        axes = [subscript(k, count, axis == len(shape) - 1) for axis, count in enumerate(shape)]
        if len(shape) < 3 and k.chance(0.3):
            axes.insert(0 if k.tidy else k.random.randrange(len(axes) + 1), (k.counter(), 3))
        fixed = [axis for axis, (text, _) in enumerate(axes) if text == ":"]
        tensor = k.tensor(kind, [extent for _, extent in axes], wild=wild, fixed=fixed)
        text = f"{tensor}[{', '.join(text for text, _ in axes)}]"
    if how in ("masked", "other"):
        text = f"load({text}, mask={mask(k, shape)}{f', other={kind}(3)' * (how == 'other')})"
    value = k.let(text, kind, shape, WILD if wild else SMALL)
    k.unused.discard(value.text)
    return value


def some(k, suits=lambda value: True, rank=None, kind=None):
    """A value in scope that `suits`, or else a load of that `rank` and `kind`."""
    return (k.chance(0.9) and k.find(suits)) or load(k, k.shape(rank), kind or k.type(), wild=k.chance(0.3))


def own(k, kind, shape, mode, scattered=False, **more):
    """A new tensor, and subscripts for elements of it that are this program's alone, each named once."""
    axes = [f"arange({count})" for count in shape]
    if scattered:
        axis = k.random.randrange(len(shape))
        axes[axis] = f"({axes[axis]} * 1009 + {k.counter()}) % {shape[axis]}"
    extents = [max(1, count + k.random.choice([0, 0, 0, 2, -1])) for count in shape]
    return f"{k.tensor(kind, [k.programs, *extents], mode, **more)}[{', '.join(['p', *axes])}]"


@functools.singledispatch
def store(k, value, tolerance=0.0):
    k.unused.discard(value.text)
    kind = k.random.choice(FLOATS) if k.chance(0.15) and not tolerance else value.type
    how = k.choose("store", ["own", "tiled"] * 3 + STORES) if value.shape and not tolerance else "own"
    if how == "tiled":
        first, *rest = value.shape
        axes = [f"p * {first} + arange({first})", *(f"arange({count})" for count in rest)]
        tensor = k.tensor(kind, [k.programs * first - k.random.randrange(min(first, 3)), *rest], "out")
        k.say(f"{tensor}[{', '.join(axes)}] = {value}")
    elif how == "masked":
        k.say(f"store({own(k, kind, value.shape, 'out')}, {value}, mask={mask(k, value.shape)})")
    elif how == "update":
        kind = k.random.choice(["f32", "i32", "i8", "f64"])
        k.say(f"{own(k, kind, value.shape, 'inout')} += {tame(value, kind)}")
    else:
        k.say(f"{own(k, kind, value.shape, 'out', how == 'scattered', tolerance=tolerance)} = {value}")


def round_trip(k):
    """Writes a tile and reads it back, with other threads holding each element, and perhaps by another name."""
    value = some(k, lambda value: value.shape, rank=2)
    tensor = k.tensor(value.type, [k.programs, *value.shape], "inout")
    other = tensor
    if k.chance(0.6):
        other = k.alias(tensor, k.random.choice(["", "inout"]), ALIASES[not k.tidy and k.chance(0.3)])
    forwards, backwards = (
        f"[p, {', '.join(form.format(count) for count in value.shape)}]"
        for form in ("arange({})", "{0} - 1 - arange({0})")
    )
    if k.chance(0.7):
        k.say(f"{tensor}{forwards} = {value}")
    else:
        k.let(f"{other}{k.random.choice([forwards, backwards])}", value.type, value.shape, max(value.bound, SMALL))
        k.say(f"{tensor}{backwards if k.chance(0.7) else forwards} = {value}")
    k.let(f"{other}{backwards}", value.type, value.shape, max(value.bound, SMALL))


def atomic(k):
    """Programs and elements collide only where the order cannot matter, and the old values are then unused."""
    name = k.choose("atomic", ATOMICS + EXCHANGES)
    floats = ["f32", "f32", "f64"] if name in (*ATOMICS[:3], "atomic_xchg") else []
    alone = name in EXCHANGES or k.chance(0.35)
    narrow = ["i16", "u16"] + ["f16", "bf16"] * (bool(floats) and (alone or name != "atomic_add"))
    kind = k.random.choice(["i32", "i32", "u32", "i64", "u64", *floats, *narrow])
    value = some(k, kind=kind)
    value = tame(value, kind) if name in ("atomic_add", "atomic_cas") else cast(value, kind)
    if alone:
        target = own(k, kind, value.shape, "inout", scattered=bool(value.shape) and k.chance(0.3))
    else:
        target = f"{k.tensor(kind, [11], 'inout')}[{indices(k, value.shape, 11)}]"
    operands = [target, *[f"{kind}(1)"] * (name == "atomic_cas"), str(value)]
    if name != "atomic_cas" and k.chance(0.3):
        operands.append(f"mask={mask(k, value.shape)}")
    if k.chance(0.5):
        operands.append(f'order="{k.choose("order", ORDERS)}"')
    call = f"{name}({', '.join(operands)})"
    if alone:
        k.let(call, kind, value.shape)
    else:
        k.say(call)


def gather(k):
    """Subscripts a tile."""
    value = some(k, lambda value: value.shape, rank=k.random.choice([1, 2]))
    axis = k.random.randrange(len(value.shape))
    extent, how = value.shape[axis], k.choose("tile subscript", TILE_SUBSCRIPTS)
    if how == "take_along":
        chosen = f"i32({whole(k, value.shape)}) % {extent}"
        return k.let(f"take_along({value}, {chosen}, axis={axis})", value.type, value.shape, value.bound)
    if how == "scalar":
        text, added = k.counter(), ()
    elif how == "slice":
        start, step = k.random.randrange(extent), k.random.choice([1, 1, 2, 3])
        text, added = f"{start}:{extent}:{step}", (len(range(start, extent, step)),)
    else:
        added = k.shape(k.random.choice([1, 2]) if len(value.shape) == 1 else 1)
        added = added if math.prod(added) <= 2 * extent or len(value.shape) == 1 else (extent + 1,)
        text = indices(k, added, extent)
    shape = (*value.shape[:axis], *added, *value.shape[axis + 1 :])
    return k.let(f"{value}[{':, ' * axis}{text}, ...]", value.type, shape, value.bound)


def constant(k, kind):
    return Value(f"{kind}({k.random.randrange(SMALL + 1)})", kind, (), SMALL)
