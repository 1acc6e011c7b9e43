"""Steps that compute one tile from others."""

import math
from dataclasses import replace

from accesses import along, constant, load, mask, operand, some, store, whole
from elements import FLOATS, INTS, SMALL, TYPES, bits, promoted, widened
from kernel import MAX_ELEMENTS
from program import EXACT, WILD, Value, cast, tame

CONVERSIONS = [f"{source} to {target}" for source in TYPES for target in TYPES if source != target]
ARITHMETIC = ["+", "-", "*", "//", "%", "fma"]
BITWISE = ["&", "|", "^", "<<", ">>", "~", "cdiv", "mulhi", "popcount", "clz", "bitcast", "randint", "rand"]
SELECTIONS = ["<", "<=", ">", ">=", "==", "!=", "where", "minimum", "maximum", "clamp"]
UNARY = ["-", "abs", "floor", "ceil", "round", "trunc", "isnan", "isinf"]
APPROXIMATE = {name: f"{name}({{}})" for name in "exp exp2 expm1 sin cos tan tanh erf sigmoid silu gelu".split()}
APPROXIMATE |= {name: f"{name}(abs({{}}) + 0.25)" for name in ["log", "log2", "log1p", "sqrt", "rsqrt"]}
APPROXIMATE |= {"/": "3 / ({} + 0.125)", "pow": "pow(abs({}) + 0.5, 1.5)", "randn": "randn(n, int({} * 4) + 9)"}
APPROXIMATE_ROWS = ["softmax", "log_softmax", "logsumexp", "mean"]
SHAPES = ["permute", "reshape", "broadcast_to", "concat", "stack", "flip", "arange", "full"]
REDUCTIONS = ["sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "reduce"]
SCANS = ["cumsum", "cumprod", "scan", "sort", "argsort", "topk", "histogram"]
HELPERS = {
    "either": "def either(left, right):\n    return left ^ right\n",
    "compose": "def compose(left, right):\n    return left[0] * right[0], left[1] * right[0] + right[1]\n",
}


def convert(k, pair=None):
    """Converts a tile or, for a given pair of types, a load of the first's whole range."""
    if pair:
        source, kind = pair.split(" to ")
        value = load(k, (k.random.choice([61, 128]),), source, wild=True, plain=True)
    else:
        value, kind = some(k), k.type()
    k.reached.add(("conversion", f"{value.type} to {kind}"))
    result = cast(value, kind)
    return k.let(result, kind, value.shape, result.bound)


def pair(k, kinds=TYPES):
    """Two operands that may be combined, the second broadcasting to the first, and their common type."""
    left = some(k)
    right = constant(k, left.type) if k.chance(0.15) else operand(k, left.shape)
    left, right = (each if each.type in kinds else cast(each, k.random.choice(kinds)) for each in (left, right))
    if not promoted(left.type, right.type):
        right = cast(right, left.type)
    return left, right, promoted(left.type, right.type)


def arithmetic(k):
    name = k.choose("arithmetic", ARITHMETIC + ARITHMETIC[:3])
    left, right, kind = pair(k, FLOATS if name == "fma" else TYPES)
    if kind in FLOATS:
        left, right = (tame(each, each.type if each.is_float else kind, 1024) for each in (left, right))
        if name in ("//", "%"):
            right = replace(right, text=f"({right} * 2 + 1)", bound=2 * right.bound + 1)
    text = f"fma({left}, {right}, {left})" if name == "fma" else f"{left} {name} {right}"
    bound = left.bound * (right.bound + 1) if name in ("*", "fma") else left.bound + right.bound
    k.let(text, kind, left.shape, bound)


def bitwise(k):
    name = k.choose("bitwise", BITWISE)
    left, right, kind = pair(k, INTS)
    if name in "&|^":
        k.let(f"{left} {name} {right}", left.type if left.type == right.type else kind, left.shape)
    elif name in ("<<", ">>"):
        k.let(f"{cast(left, kind)} {name} ({cast(right, kind)} & 71)", kind, left.shape)
    elif name in ("cdiv", "mulhi"):
        k.let(f"{name}({cast(left, kind)}, {cast(right, kind)})", kind, left.shape)
    elif name == "bitcast":
        # As floats, these bits could be a subnormal, which a comparison may flush.
        kind = k.random.choice([each for each in INTS + FLOATS if bits(each) == bits(left.type)])
        k.let(f"bitcast({left}, {kind})", kind, left.shape)
        if kind in FLOATS:
            store(k, k.scope.pop())
    elif name.startswith("rand"):
        seed = k.random.choice([k.counter(), right, f"{k.counter()} - 2 ** 40"])
        k.let(f"{name}({seed}, {left})", "f32" if name == "rand" else "u32", left.shape)
    else:
        k.let(f"{kind}({name}({left}))", kind, left.shape)


def selection(k):
    name = k.choose("selection", SELECTIONS + ["where"] * 3)
    left, right, _ = pair(k)
    if not name.isalpha():
        return k.let(f"{left} {name} {right}", "bool", left.shape)
    right = cast(right, left.type)
    text = f"{name}({left}, {right})"
    if name == "where":
        text = f"where({mask(k, left.shape)}, {left}, {right})"
    elif name == "clamp":
        text = f"clamp({left}, minimum({right}, {left.type}(2)), {left.type}(3))"
    return k.let(text, left.type, left.shape, max(left.bound, right.bound, SMALL))


def unary(k):
    name = k.choose("unary", UNARY)
    kinds = INTS + FLOATS if name in ("-", "abs") else FLOATS
    value = some(k, lambda value: value.type in kinds, kind=k.random.choice(kinds))
    kind = "bool" if name.startswith("is") else value.type if name in ("-", "abs") else widened(value.type)
    k.let(f"{kind}({name}({value}))", kind, value.shape, value.bound)


def approximate(k):
    name = k.choose("approximate", [*APPROXIMATE, *APPROXIMATE_ROWS])
    kind = "f64" if k.chance(0.1) and name != "randn" else "f32"
    value = tame(some(k, lambda value: value.shape, rank=2), kind, 8)
    text, shape = f"({value} * 0.25)", value.shape
    if name in APPROXIMATE:
        text = APPROXIMATE[name].format(text)
    else:
        axis = k.random.randrange(len(shape))
        text = f"{name}({text}, axis={axis})"
        shape = shape if "softmax" in name else shape[:axis] + shape[axis + 1 :]
    store(k, Value(text, kind, shape), tolerance=1e-4 if kind == "f32" else 1e-11)


def reshape(k):
    name = k.choose("shape", SHAPES + SHAPES[:2])
    if name in ("arange", "full"):
        shape = k.shape(k.random.choice([1, 2, 3]))
        terms = [along(f"arange({count}) * {axis + 1}", axis, len(shape)) for axis, count in enumerate(shape)]
        text = " + ".join([*terms, k.counter()]) if name == "arange" else f"full({list(shape)}, {k.counter()}, i64)"
        return k.let(text, "i64", shape)
    limit = MAX_ELEMENTS if name in ("broadcast_to", "concat", "stack") else math.inf
    value = some(k, lambda value: value.shape and len(value.shape) < 5 and math.prod(value.shape) <= limit, rank=2)
    shape, bound, axis = list(value.shape), value.bound, k.random.randrange(len(value.shape))
    if name == "permute":
        order = k.random.sample(range(len(shape)), len(shape))
        text, shape = f"permute({value}, {order})", [shape[each] for each in order]
    elif name == "reshape":
        rest, shape = math.prod(shape), []
        for _ in range(k.random.randrange(3)):
            shape.append(k.random.choice([each for each in range(1, rest + 1) if rest % each == 0]))
            rest //= shape[-1]
        shape.append(rest)
        text = f"reshape({value}, {shape})"
    elif name == "broadcast_to":
        shape.insert(axis, k.random.choice([2, 3]))
        text = f"broadcast_to({value}[{':, ' * axis}None, ...], {shape})"
    elif name == "flip":
        text = f"flip({value}, axis={axis})"
    else:
        other = list(shape)
        if name == "concat":
            other[axis] = k.random.randint(1, shape[axis])
            shape[axis] += other[axis]
        else:
            shape.insert(axis, 2)
        second = cast(whole(k, tuple(other), value.type), value.type)
        text, bound = f"{name}([{value}, {second}], axis={axis})", max(bound, second.bound)
    return k.let(text, value.type, shape, bound)


def summable(value, name):
    """An operand for a sum or a product that is exact in any order, and the result's bound."""
    count = max(math.prod(value.shape), 1)
    if not value.is_float:
        return (replace(value, text=f"({value} | 1)") if "prod" in name and value.type != "bool" else value), 0
    if "prod" in name:
        return replace(value, text=f"{value.type}(where({value} < 1, -1, 1))"), 1
    value = tame(value, value.type, EXACT // count)
    return value, value.bound * count


def reduction(k):
    name = k.choose("reduction", REDUCTIONS + ["sum", "sum", "max"])
    value = some(k, lambda value: value.shape, rank=k.random.choice([1, 2, 2, 3]))
    rank, keep = len(value.shape), k.chance(0.3)
    count = k.random.randint(1, rank) if k.chance(0.25) and name in REDUCTIONS[:6] else 1
    axes = k.random.sample(range(rank), count)
    shape = [1 if axis in axes else extent for axis, extent in enumerate(value.shape) if keep or axis not in axes]
    kind, bound, combine = value.type, value.bound if all(value.shape) else WILD, ""
    if name in ("sum", "prod"):
        (value, bound), kind = summable(value, name), widened(kind)
    elif name in ("any", "all"):
        value, kind = f"i32({value}) % 5 {'==' if name == 'any' else '!='} 3", "bool"
    elif name == "reduce":
        value, kind, combine = cast(value, "i32"), "i32", ", either"
    elif name.startswith("arg"):
        kind = "i64"
    k.let(f"{name}({value}{combine}, axis={axes if count > 1 else axes[0]}, keepdims={keep})", kind, shape, bound)


def scan(k):
    name = k.choose("scan", SCANS + ["cumsum"])
    value = k.find(lambda value: value.shape and math.prod(value.shape) <= 300)
    value = value or load(k, k.random.choice([(33,), (200,), (5, 12), (16, 16), (3, 2, 7)]), k.type(), k.chance(0.5))
    scan_of(k, name, value, k.random.randrange(len(value.shape)))


def scan_of(k, name, value, axis):
    backwards = k.chance(0.5)
    if name in ("cumsum", "cumprod"):
        value, bound = summable(value, name)
        k.let(f"{name}({value}, axis={axis})", widened(value.type), value.shape, bound)
    elif name == "scan":
        pairs = f"(i32({value}) | 1, i32({value}))"
        k.let(f"scan({pairs}, compose, axis={axis}, reverse={backwards})[1]", "i32", value.shape)
    elif name == "histogram":
        bins = k.random.choice([1, 7, 16, 40])
        k.let(f"histogram(i32({value}) % {bins}, {bins}, mask={mask(k, value.shape)})", "i32", [bins])
    elif name == "topk":
        shape, part = list(value.shape), k.random.randrange(2)
        shape[axis] = k.random.randint(1, min(shape[axis], 5))
        k.let(f"topk({value}, {shape[axis]}, axis={axis})[{part}]", [value.type, "i64"][part], shape, value.bound)
    else:
        kind = value.type if name == "sort" else "i64"
        k.let(f"{name}({value}, axis={axis}, descending={backwards})", kind, value.shape, value.bound)
