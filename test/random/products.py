"""Steps that multiply matrices: alone, or in a loop as matmul and attention do."""

import contextlib

from accesses import load, mask, own, store, whole
from elements import FLOATS, SMALL, widened
from program import Value, tame

PRODUCTS = ["f16", "bf16", "f8e4m3", "f8e5m2", "f32", "tf32", "tf32x3", "f64", "i8", "u8", "i32"]
OPERANDS = ["loaded", "transposed", "computed", "batched"]
LOOPS = ["matmul", "attention"]
EXTRAS = ["nothing", "exit", "branch", "store", "steps"]
SIDES = [1, 3, 8, 15, 16, 16, 17, 24, 32, 32, 40, 64, 65]


def factor(k, batch, rows, columns, kind):
    how = k.choose("operand", OPERANDS[:3])
    if how == "computed":
        return tame(whole(k, (*batch, rows, columns), kind), kind)
    if how == "loaded":
        return load(k, (*batch, rows, columns), kind, plain=k.chance(0.8))
    return f"{load(k, (*batch, columns, rows), kind, plain=True)}.T"


def product(k):
    name = k.choose("product", PRODUCTS + PRODUCTS[:2] * 3)
    kind = "f32" if name.startswith("tf32") else name
    batch = k.random.choice([(2,), (3,), (2, 2)]) if k.chance(0.25) else ()
    sides = SIDES if name not in ("f64", "u8", "i32") and not batch else SIDES[:8]
    rows, columns, depth = (k.random.choice(sides) for _ in range(3))
    if not batch and (earlier := k.find(lambda value: len(value.shape) == 2 and max(value.shape) <= 65)):
        left, (rows, depth) = tame(earlier, kind), earlier.shape
    else:
        left = factor(k, batch, rows, depth, kind)
    other = k.random.choice(PRODUCTS[2:4]) if kind.startswith("f8") else kind
    right = factor(k, k.random.choice([batch, batch[1:]]), depth, columns, other)
    if batch:
        k.choose("operand", ["batched"])
    text = f'dot({left}, {right}, precision="{name}")' if name != kind else f"{left} @ {right}"
    shape, kind, bound = (*batch, rows, columns), widened(kind), SMALL * SMALL * depth
    if k.chance(0.3):
        text, bound = f"{tame(whole(k, shape, kind), kind, 1024)} + {text}", bound + 1024
    k.let(text, kind, shape, bound if kind in FLOATS else 0)


def streamed(k, kind, length, steps, across, count, depth_first, mode=""):
    """A block of a new tensor: `steps` along an axis of `length`, by `count` elements of the other axis."""
    swap = k.chance(0.3)
    axes = [("p", k.programs)] * bool(mode) + [(steps, length), (across, count)][:: 1 if depth_first != swap else -1]
    tensor = k.tensor(kind, [extent for _, extent in axes], mode)
    return f"{tensor}[{', '.join(text for text, _ in axes)}]", ".T" * swap


def product_loop(k, inside):
    """`inside` adds other steps to the loop's body."""
    how, kind = k.choose("product loop", LOOPS), k.random.choice(["f16", "bf16"] * 3 + ["f32", "f32"])
    precision = ', precision="tf32"' * (kind == "f32" and k.chance(0.5))
    sides = [16, 32, 64, 64] if k.tidy and k.chance(0.7) else SIDES[3:]
    rows, columns, depth = (k.random.choice(sides) for _ in range(3))
    extra = k.choose("in a product loop", EXTRAS + ["nothing"] * 3)
    if extra == "nothing" and k.chance(0.3):
        rows = k.random.choice([100, 128, 192])
    length = k.random.randint(1, 5 * depth)
    acc, start, steps = k.name("acc"), k.name("i"), k.name("ks")
    mine, everyone = f"p * {rows} + arange({rows})", k.programs * rows
    queries = load(k, (rows, 16), kind, plain=True) if how == "attention" else None
    k.say(f"{acc} = zeros([{rows}, {columns}], f32)")
    result = Value(acc, "f32", (rows, columns), 2**21)
    stop = k.random.choice([f"{length} + n", f"min({length}, {k.counter()} * {depth})"])
    bounds = f"0, {stop}, {depth}" if k.chance(0.85) else f"{length // depth * depth}, -1, -{depth}"
    with k.block(f"for {start} in range({bounds}):", loop=True):
        k.say(f"{steps} = {start} + arange({depth})")
        if how == "matmul":
            left = "".join(streamed(k, kind, length, steps, mine, everyone, False))
        else:
            keys = "".join(streamed(k, kind, length, steps, "arange(16)", 16, False))
            visible = f"{steps}[None, :] <= ({mine})[:, None] + n" if k.chance(0.6) else mask(k, (rows, depth))
            left = f"{kind}(where({visible}, {queries} @ {keys}, 1))"
        block, turn = streamed(
            k, kind, length, steps, f"arange({columns})", columns, True, "inout" * (extra == "store")
        )
        right = Value(k.name("b"), kind, (depth, columns), SMALL)
        k.say(f"{right} = {block}{turn}")
        if extra == "exit":
            with k.block(f"if {start} == {k.counter()} * {depth}:"):
                k.say(k.random.choice(["break", "continue"]))
        with k.block(f"if {start} != {k.counter()} * {depth}:") if extra == "branch" else contextlib.nullcontext():
            k.say(f"{acc} = {acc}{' * -1' * k.chance(0.3)} + dot({left}, {right}{precision})")
        if extra == "store":  # Loading ahead would miss this.
            ahead, tensor = block.replace(steps, f"{steps} + {depth}"), k.arguments[-1]
            if k.chance(0.5):
                ahead, tensor.mode = ahead.replace(tensor.name, k.alias(tensor, "out").name), ""
            k.say(f"{ahead} = -{right}{turn}")
        elif extra == "steps":
            shown = k.admit(k.random.choice([result, right]))
            inside()
            k.unused.discard(shown.text)
    k.admit(result)
    if k.chance(0.4):
        k.unused.discard(acc)
        k.say(f"{own(k, kind, result.shape, 'out')} = {acc}")
    if k.chance(0.35):
        k.say(f"{acc}_s = clamp({acc}, -64, 64) * 0.125")
        store(k, Value(f"exp({acc}_s - max({acc}_s, axis=1)[:, None])", "f32", result.shape), tolerance=1e-4)
