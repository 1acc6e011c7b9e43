"""Steps of a func whose order matters: stores, atomics, calls and launches."""

from dataclasses import replace

from accesses import along, indices, load, mask, operand, some, whole
from elements import SMALL
from func import derived, replaced, size
from func_views import scalar_index
from program import Value, tame

KINDS = ["f32", "f32", "i32", "i32", "i64", "f64", "bf16", "f16", "i8"]
TARGETS = ["inout", "aliased", "zeros", "empty"]
WRITES = ["whole", "slice", "row", "masked", "scattered", "shifted", "flipped", "atomic", "old values"]
CALLEES = {
    "totals": """func totals[T = f32](x: T[R, C], bias: T[C] = None) -> (T[C, R], T[R]):
    y = x if bias is None else x + bias
    return y.T, sum(y, axis=1)
""",
    "accumulate": """func accumulate[T = f32](x: T[R, C], rows: inout T[R, C]):
    rows[...] = flip(rows, axis=1) + x
    store(rows[0, :], load(rows[0, :]) + load(x[-1, :]))
""",
    "doubled": """@grid(R, cdiv(C, BLOCK))
kernel doubled[T = f32, BLOCK = 64](x: T[R, C], y: out T[R, C]):
    columns = program_id(1) * BLOCK + arange(BLOCK)
    y[program_id(0), columns] = 2 * x[program_id(0), columns]
""",
    "added": """@grid(cdiv(R, 16), cdiv(C, BLOCK))
kernel added[T = f32, BLOCK = 64](x: T[R, C], y: inout T[R, C]):
    rows, columns = program_id(0) * 16 + arange(16), program_id(1) * BLOCK + arange(BLOCK)
    y[rows, columns] += x[rows, columns]
""",
}


def target(k, suits, kinds=KINDS, rank=None):
    """A tensor that may be written, which is taken out of `k.targets` until it has been."""
    if (found := [each for each in k.targets if suits(each) and each.type in kinds]) and k.chance(0.7):
        return k.targets.pop(k.targets.index(k.random.choice(found)))
    how, kind = k.choose("target", TARGETS), k.random.choice(kinds)
    like = [value.shape for value in k.scope if suits(value) and size(value.shape) <= k.limit]
    shape = k.random.choice(like) if like else k.shape(rank or k.random.choice([1, 2, 2, 3]))
    if how in ("inout", "aliased"):
        tensor = k.tensor(kind, shape, "inout")
        if how == "aliased":
            k.admit(Value(k.alias(tensor, "").name, kind, shape, SMALL))
        return Value(tensor.name, kind, shape, SMALL)
    name = k.name("w")
    k.say(f"{name} = {how}({list(shape)}, {kind})")
    if how == "empty":
        k.say(f"{name}[...] = {tame(operand(k, shape, kind), kind)}")
    return Value(name, kind, shape, SMALL)


def read(k, tensor):
    """Its contents at this point, which later writes must leave alone."""
    return k.let(tensor.text, tensor.type, tensor.shape, tensor.bound)


def write(k):
    for how in [k.choose("write", WRITES) for _ in range(k.random.choice([1, 1, 2]))]:
        tensor = target(k, lambda value: value.shape, KINDS[:6] if how in WRITES[-2:] else KINDS)
        if k.chance(0.3):
            read(k, tensor)
        tensor = replace(tensor, bound=2 * tensor.bound + SMALL * write_to(k, how, tensor))
        k.targets.append(tensor)
    read(k, tensor)


def write_to(k, how, tensor):
    """Gives the number of values that one element may have received."""
    shape, axis = tensor.shape, k.random.randrange(len(tensor.shape))
    extent, assign = shape[axis], k.random.choice(["=", "=", "+="])

    def at(text):
        return f"{tensor}[{':, ' * axis}{text}, ...]"

    def value(*extents):
        return tame(operand(k, replaced(shape, axis, *extents), tensor.type), tensor.type)

    def put(place, source, inside):
        old = f"load({place}) + " * (assign == "+=")
        k.say(f"{place} {assign} {source}" if inside else f"store({place}, {old}{source})")

    if how == "atomic":
        count = k.extent(replaced(shape, axis))
        name = k.random.choice(["atomic_add", "atomic_add", "atomic_max", "atomic_min"])
        chosen = indices(k, (count,), extent)
        if extent and k.chance(0.5):
            k.say(f"{name}({at(f'{chosen} % {extent}')}, {value(count)})")
        else:
            inside = along(f"({chosen} >= 0) & ({chosen} < {extent})", axis, len(shape))
            k.say(f"{name}({at(chosen)}, {value(count)}, mask={inside})")
        return count + 1
    if how == "old values":
        name = k.random.choice(["atomic_add", "atomic_xchg"])
        k.let(f"{name}({tensor}[...], {value(extent)})", tensor.type, shape, tensor.bound)
    elif how == "masked":
        k.say(f"store({tensor}[...], {value(extent)}, mask={mask(k, shape)})")
    elif how == "shifted":
        inside = extent > 1 and k.chance(0.5)
        place, source = map(at, k.random.sample(["1:", ":-1"] if inside else [f"1:{extent} + 1", ":"], 2))
        put(place, source if inside else f"load({source})", inside)
    elif how == "flipped":
        turns = len(shape) > 1 and shape[-1] == shape[-2]
        k.say(f"{tensor}[...] {assign} {f'{tensor}.T' if turns else f'flip({tensor}, axis={axis})'}")
    elif how == "row":
        text, inside = scalar_index(k, extent)
        put(at(text), value(), inside)
    elif how == "slice":
        length = derived(f"({extent} + 2) // 2", (extent + 2) // 2)
        put(at(f"n:n + {length}"), value(length), k.n + length <= extent)
    elif how == "scattered":  # No extent is a multiple of this prime, so each element is named once.
        k.say(f"{at(f'(arange({extent}) * 1000003 + n) % {extent}')} {assign} {value(extent)}")
    else:
        k.say(f"{tensor}[...] {assign} {value(extent)}")
    return 1


def call(k):
    name = k.choose("call", CALLEES)
    if name == "totals":
        kind = k.random.choice(["f32", "i32"])
        value = tame(some(k, lambda value: len(value.shape) == 2, rank=2, kind=kind), kind)
        rows, columns = value.shape
        bias = k.random.choice(["", ", None", f", {load(k, (columns,), kind)}"])
        turned, sums = k.name("v"), k.name("v")
        k.say(f"{turned}, {sums} = totals({value}{bias})")
        k.admit(Value(turned, kind, (columns, rows), 2 * SMALL))
        k.admit(Value(sums, kind, (rows,), 2 * SMALL * columns))
        return

    def suits(value):
        return len(value.shape) == 2 or (len(value.shape) == 3 and value.shape[0] > 0)

    tensor = target(k, suits, KINDS[:6], rank=2)
    *batch, rows, columns = tensor.shape
    subscripts = [f"{batch[0]} // 2", ":"] if batch else [":"]
    if rows > 1 and k.chance(0.4):
        subscripts[-1], rows = "1:", derived(f"{rows} - 1", rows - 1)
    view = tensor if subscripts == [":"] else f"{tensor}[{', '.join(subscripts)}, :]"
    value = tame(whole(k, (rows, columns), tensor.type), tensor.type)
    block = "[BLOCK = 100]" * (name != "accumulate" and k.chance(0.3))
    k.say(f"{name}{block}({value}, {view})")
    k.targets.append(replace(tensor, bound=tensor.bound + 2 * SMALL))
    read(k, k.targets[-1])
