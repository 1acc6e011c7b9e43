"""A step of a func that chains products, transposes and reductions along either axis, in any order.

Each link keeps its values near 1 and its slope small, so one tolerance serves the whole chain.
"""

from accesses import load, store
from func import size
from func_formulas import UNIT, named
from program import Value

ALONG_AN_AXIS = {
    "softmax": "softmax({x}, axis={axis}) * ({count} / 4)",
    "bare softmax": "softmax({x}, axis={axis})",
    "log_softmax": "log_softmax({x}, axis={axis}) + log({count} + 1)",
    "centred": "{x} - mean({x}, {over})",
    "below the maximum": "({x} - max({x}, {over})) / 2",
    "normalised": "{x} * rsqrt(mean({x} * {x}, {over}) + 0.5)",
    "running mean": "cumsum({x}, axis={axis}) / sqrt({count} + 1)",
}
LINKS = [*ALONG_AN_AXIS, "transposed", "gram", "product", "gated", "symmetric"]
ENDINGS = ["{}", "{}.T", "sum({}, axis=0)", "max({}, axis=0)", "mean({}, axis=1)"]


def chain(k):
    kind, extents = k.random.choice(["bf16", "f16", "f32"]), [each for each in k.extents if each <= 257]
    shape = tuple(k.random.choices(extents, k=2))
    links = [Value(named(k, f"{load(k, shape, kind, plain=True)} / 4"), "f32", shape)]
    for _ in range(k.random.randint(2, 5)):
        name, x = k.choose("link", LINKS + ["transposed", "gram"]), links[-1]
        rows, columns = shape = x.shape
        other = k.random.choice([each for each in links if each.shape in (shape, shape[::-1])])
        other = other if other.shape == shape else f"{other}.T"
        if name in ALONG_AN_AXIS:
            axis = k.random.randrange(2)
            text = ALONG_AN_AXIS[name].format(x=x, axis=axis, over=f"axis={axis}, keepdims=true", count=shape[axis])
        elif name == "transposed":
            text, shape = f"{x}.T", shape[::-1]
        elif name == "gram":
            text, shape = f"{kind}({x}) @ {kind}({other}).T / ({columns} + 1)", (rows, rows)
        elif name == "product":
            shape = (rows, k.random.choice(extents))
            text = f"{kind}({x}) @ {load(k, (columns, shape[1]), kind, plain=True)} / sqrt({columns} * 16 + 1)"
        elif name == "symmetric" and rows == columns:
            text = f"({x} + {x}.T) / 2"
        else:
            text = f"tanh({x}) * {other}"
        links.append(Value(named(k, text), "f32", shape))
    for x in [links[-1], *k.random.sample(links[1:], k.chance(0.3))]:
        ending = k.random.randrange(len(ENDINGS))
        shape = [x.shape, x.shape[::-1], x.shape[1:], x.shape[1:], x.shape[:1]][ending]
        scale = size(x.shape[:1]) if ENDINGS[ending].startswith("sum") else 1
        store(k, Value(ENDINGS[ending].format(x), "f32", shape), 1e-4 + 2 * UNIT[kind], scale)
