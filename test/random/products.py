"""Steps that multiply matrices: alone, or in a loop as matmul and attention do."""

from accesses import load, mask, own, store, whole
from elements import FLOATS, SMALL, widened
from kernel import Value, tame

PRODUCTS = ["f16", "bf16", "f8e4m3", "f8e5m2", "f32", "tf32", "tf32x3", "f64", "i8", "u8", "i32"]
OPERANDS = ["loaded", "transposed", "computed", "batched"]
LOOPS = ["matmul", "attention"]
SIDES = [1, 3, 8, 15, 16, 16, 17, 24, 32, 32, 40, 64, 65]


def factor(k, batch, rows, columns, kind):
    how = k.choose("operand", OPERANDS[:3])
    if how == "computed":
        return tame(whole(k, (*batch, rows, columns), kind), kind)
    if how == "loaded":
        return load(k, (*batch, rows, columns), kind, plain=k.chance(0.8))
    return f"{load(k, (*batch, columns, rows), kind, plain=True)}.T"


def product(k):
    name = k.choose("product", PRODUCTS + PRODUCTS[:2] * 5)
    kind = "f32" if name.startswith("tf32") else name
    batch = k.random.choice([(2,), (3,), (2, 2)]) if k.chance(0.25) else ()
    sides = SIDES if name in PRODUCTS[:2] and not batch else SIDES[:8]
    rows, columns, depth = (k.random.choice(sides) for _ in range(3))
    if not batch and (earlier := k.find(lambda value: len(value.shape) == 2 and max(value.shape) <= 65)):
        left, (rows, depth) = tame(earlier, kind), earlier.shape
    else:
        left = factor(k, batch, rows, depth, kind)
    right = factor(k, k.random.choice([batch, batch[1:]]), depth, columns, kind)
    if batch:
        k.choose("operand", ["batched"])
    text = f'dot({left}, {right}, precision="{name}")' if name != kind else f"{left} @ {right}"
    shape, kind, bound = (*batch, rows, columns), widened(kind), SMALL * SMALL * depth
    if k.chance(0.3):
        text, bound = f"{tame(whole(k, shape, kind), kind, 1024)} + {text}", bound + 1024
    k.let(text, kind, shape, bound if kind in FLOATS else 0)


def streamed(k, kind, length, steps, across, count, depth_first):
    """A block of a new tensor: `steps` along an axis of `length`, by `count` elements of the other axis."""
    swap = k.chance(0.3)
    axes = [(steps, length), (across, count)][:: 1 if depth_first != swap else -1]
    tensor = k.tensor(kind, [extent for _, extent in axes])
    return f"{tensor}[{axes[0][0]}, {axes[1][0]}]{'.T' * swap}"


def product_loop(k):
    how, kind = k.choose("product loop", LOOPS), k.random.choice(["f16", "bf16"] * 4 + ["f32"])
    sides = SIDES[:8] if kind == "f32" else [16, 32, 64, 64] if k.tidy else SIDES[3:]
    rows, columns, depth = (k.random.choice(sides) for _ in range(3))
    length = k.random.randint(1, 4 * depth)
    acc, start, steps = k.name("acc"), k.name("i"), k.name("ks")
    mine, everyone = f"p * {rows} + arange({rows})", k.programs * rows
    queries = load(k, (rows, 16), kind, plain=True) if how == "attention" else None
    k.say(f"{acc} = zeros([{rows}, {columns}], f32)")
    stop = k.random.choice([f"{length} + n", f"min({length}, ({k.counter()} + 1) * {depth})"])
    with k.block(f"for {start} in range(0, {stop}, {depth}):", loop=True):
        k.say(f"{steps} = {start} + arange({depth})")
        if how == "matmul":
            left = streamed(k, kind, length, steps, mine, everyone, depth_first=False)
        else:
            keys = streamed(k, kind, length, steps, "arange(16)", 16, depth_first=False)
            visible = f"{steps}[None, :] <= ({mine})[:, None] + n" if k.chance(0.6) else mask(k, (rows, depth))
            left = f"{kind}(where({visible}, {queries} @ {keys}, 1))"
        if k.chance(0.15):
            with k.block(f"if {start} == {k.counter()} * {depth}:"):
                k.say(k.random.choice(["break", "continue"]))
        right = streamed(k, kind, length, steps, f"arange({columns})", columns, depth_first=True)
        k.say(f"{acc} = {acc}{' * -1' * k.chance(0.3)} + {left} @ {right}")
    result = k.admit(Value(acc, "f32", (rows, columns), 2**21))
    if k.chance(0.4):
        k.unused.discard(acc)
        k.say(f"{own(k, kind, result.shape, 'out')} = {acc}")
    if k.chance(0.25):
        k.say(f"{steps}_s = clamp({acc}, -64, 64) * 0.125")
        weights = f"exp({steps}_s - max({steps}_s, axis=1)[:, None])"
        store(k, Value(weights, "f32", result.shape), tolerance=1e-4)
