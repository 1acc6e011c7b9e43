"""Steps of a func to differentiate that store into temporaries, or that steer the gradient."""

from func import replaced
from func_views import element
from gradient_func import held

WRITES = ["whole", "slice", "shifted", "row", "masked", "outside", "distinct", "updated", "callee", "atomic_add"]
CALLEE = """func scaled{rank}(z: inout W[{extents}], by: W[]):
    z[...] = sin(z) * by + z
"""
# For each: its helpers, a use, and a formula whose true derivative is the use's gradient, where `c` is `x` held fixed.
RULES = {
    "detach": ("", "sin(detach({x})) * {y} + {x}", "sin({c}) * {y} + {x}"),
    "reversed": (
        """@gradient(reversed_rule)
def reversed(x, factor):
    return x

def reversed_rule(x, factor, y, g):
    return -factor * g, None
""",
        "sin(reversed({x}, 0.5) + 0.25) * {y}",
        "sin(1.5 * {c} - 0.5 * {x} + 0.25) * {y}",
    ),
    "from the result": (
        """@gradient(squashed_rule)
def squashed(a, b):
    return detach(tanh(a * b))

def squashed_rule(a, b, y, g):
    return g * (1 - y * y) * b, g * (1 - y * y) * a
""",
        "squashed({x}, {y})",
        "tanh({x} * {y})",
    ),
    "two results": (
        """@gradient(circle_rule)
def circle(x):
    return detach(cos(x)), detach(sin(x))

def circle_rule(x, y, g):
    return g[1] * y[0] - g[0] * y[1]
""",
        "circle({x})[0] * {y} + circle({y})[1]",
        "cos({x}) * {y} + sin({y})",
    ),
    "kernel": (
        """@grid(cdiv(L, 128))
kernel sines(x: W[L], y: out W[L]):
    i = program_id(0) * 128 + arange(128)
    y[i] = sin(x[i])

@gradient(launched_rule)
def launched(x, count):
    y = empty([count], W)
    sines(reshape(W(x), [count]), y)
    return reshape(y, x.shape)

def launched_rule(x, count, y, g):
    return g * cos(x), None
""",
        "launched({x}, {count}) * {y}",
        "sin({x}) * {y}",
    ),
}


def write(k, z, shape, how):
    axis = k.random.randrange(len(shape))
    extent, rest = shape[axis], replaced(shape, axis)
    if how == "slice":
        part = k.random.choice(["::2", "::-3", f":{extent} // 2"])
        k.say(f"{element(z, axis, part)} = {element(k.like(shape), axis, part)}")
    elif how == "shifted" and extent:
        k.say(f"{element(z, axis, '1:')} {k.random.choice(['=', '+='])} sin({element(z, axis, ':-1')})")
    elif how == "row" and extent:
        k.say(f"{element(z, axis, f'n % {extent}')} = {k.beside(rest)}")
    elif how == "masked":
        k.say(f"store({z}[...], {k.beside(shape)}, mask={k.tensor('bool', shape[axis:])})")
    elif how == "outside":
        k.say(f"{element(z, axis, f'2 * arange({extent}) - n')} = {k.beside(shape)}")
    elif how == "distinct":
        count = k.random.choice([each for each in [*k.extents, extent] if each <= extent])
        places = k.indices([count], extent, distinct=True)
        k.say(f"{element(z, axis, places)} {k.random.choice(['=', '+='])} {k.beside(replaced(shape, axis, count))}")
    elif how == "updated":
        k.say(f"{z}[...] {k.random.choice('*-')}= {k.beside(shape)}")
    elif how == "callee":
        drops = len(shape) > 1 and extent > 0 and k.chance(0.3)
        part = "-1" if drops else k.random.choice([":", "::2", "::-1", f"{extent} // 2:"])
        rank = len(shape) - drops
        k.helpers[rank] = CALLEE.format(rank=rank, extents=", ".join("PQRS"[:rank]))
        k.say(f"scaled{rank}({element(z, axis, part)}, W({k.like(())}))")
    elif how == "atomic_add" and extent:
        count = k.extent(rest)
        places = k.indices([count], extent) if k.chance(0.6) else f"arange({count}) // 2 - 1"
        added = replaced(shape, axis, count)
        mask = f", mask={k.tensor('bool', added)}" if k.chance(0.3) else ""
        k.say(
            f"atomic_add({element(z, axis, places)}, W({k.beside(added)}) * {round(1 / (count / extent + 1), 4)}{mask})"
        )
        k.adds_atomically = True
    else:
        k.say(f"{z}[...] = {k.beside(shape)}")


def stores(k):
    x = k.some(1)
    z = k.named(f"{k.random.choice(['zeros', 'ones'])}({list(x.shape)}, W)")
    starts_as_x = k.chance(0.6)
    if starts_as_x:
        k.say(f"{z}[...] = {x}")
    for _ in range(k.random.randint(1, 3)):
        write(k, z, x.shape, k.choose("write", [*WRITES, "atomic_add"]))
        if k.chance(0.25):  # Later stores must not change this.
            k.value(k.random.choice([z, f"cos({z})"]), x.shape)
    k.value(z if starts_as_x else f"{z} * {x}", x.shape)


def rule(k):
    name, x = k.choose("rule", [*RULES, "detach"]), k.some()
    helpers, use, meaning = RULES[name]
    k.helpers[name] = helpers
    words = dict(x=x, y=k.like(x.shape), c=held(x), count=" * ".join(map(str, x.shape)) or 1)
    k.value(use.format(**words), x.shape, meaning=meaning.format(**words))
