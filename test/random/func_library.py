"""Steps of a func in NumPy's and PyTorch's spellings, and with their built-ins."""

import math

from accesses import along, load, store, whole
from elements import INTS, SMALL, bits, widened
from func import derived, replaced, size
from func_formulas import FUNCTIONS, UNIT, matrices
from func_views import some_axis
from products import factor
from program import WILD, Value, tame

SIGNATURES = ["any rank", "multiple", "even"]
MOVES = ["row", "reversed", "open extent", "split", "roll", "repeat", "tril", "triu", "one_hot", "eye", "sign"]
PACKED = ["unpack", "signed", "from_e2m1"]
# Each product's formula, its operands' axes and its result's. With no formula, it is an `einsum`.
CONTRACTIONS = {
    "matrix by vector": ("{} @ {}", "bik", "k", "bi"),
    "vector by matrix": ("{} @ {}", "k", "kj", "j"),
    "vectors": ("{} @ {}", "k", "k", ""),
    "chained": ("{} @ {}.mT @ {}", "ik", "jk", "jk", "ik"),
    "heads": (None, "ibk", "jbk", "bij"),
    "two summed": (None, "ibk", "bkj", "ij"),
    "row by row": (None, "ik", "ik", "i"),
    "outer": (None, "bi", "j", "jib"),
    "diagonal": (None, "kk", "ik", "i"),
    "three": (None, "ik", "kj", "j", "i"),
}
WINDOWS = ["conv", "grouped", "conv_transpose", "max_pool", "avg_pool"]
SMOOTH = {name: f"{name}({{x}})" for name in "sinh cosh atan softplus logsigmoid elu leaky_relu".split()} | {
    "atan2": "atan2({x} + 0.125, {x}.max() - 1.125)",
    "log10": "log10(abs({x}) + 0.25)",
    "logaddexp": "logaddexp({x}, {x}[::-1])",
    "var": "{x} - {x}.var({axis}, keepdims=true)",
    "std": "{x} / ({x}.std({axis}, keepdims=true, ddof=-1) + 1)",
    "dropout": "dropout({x}, 0.25, n)",
    "cross_entropy": "{x} + cross_entropy({x}, where({labels} % 5 == 0, -100, {labels} % {classes}))[..., None]",
}


def signature(k):
    """An argument whose extents meet the others only through an assert."""
    how, kind, half = k.choose("signature", SIGNATURES), k.random.choice(["f32", "f16", "i32"]), k.dimensions[1]
    if how == "any rank":
        shape = (k.batch, k.extent([k.batch]))
        tensor = k.argument(kind, shape, ["...", str(shape[1])], "")
        k.say(f"assert len({tensor}) == {k.batch}")
        return k.let(tensor, kind, shape, SMALL)
    rows = k.extent([2, half])
    tensor = k.argument(kind, (rows, 2 * half), [str(rows), "2 * H" if how == "multiple" else "E"], "")
    k.say(f"assert H == {half}" if how == "multiple" else f"assert E % 2 == 0 and E // 2 == {half}")
    text = f"{tensor}[:, :H] * {tensor}[:, H:]" if how == "multiple" else f"{tensor}[:, ::2] * {tensor}[:, 1::2]"
    return k.let(text, widened(kind), (rows, half), SMALL * SMALL)


def move(k):
    name = k.choose("move", MOVES)
    value, axis = some_axis(k, 2 if name in ("open extent", "tril", "triu", "eye") else 1)
    kind, shape, bound, extent = value.type, value.shape, value.bound, value.shape[axis]
    if name == "row":
        count = k.extent(shape[1:])
        text, shape = f"{value}[arange({count}, 0, -1) - 2]", (count, *shape[1:])
    elif name == "reversed":
        text = f"{value}[{':, ' * axis}::-1]"
    elif name == "open extent":
        shape = (shape[0], derived(" * ".join(map(str, shape[1:])), math.prod(shape[1:])))
        text = f"{value}.reshape({shape[0]}, -1)"
    elif name == "split":
        k.unused.add(value.text)
        value = whole(k, replaced(shape, axis, derived(f"3 * {extent}", 3 * extent)))
        text, kind, bound = f"{value}.split(3, {axis})[{k.random.randrange(3)}]", value.type, value.bound
    elif name == "roll":
        text = f"{value}.roll({k.random.choice(['1', '-20', 'n'])}, {axis})"
    elif name == "repeat":
        text, shape = f"{value}.repeat(2, {axis})", replaced(shape, axis, derived(f"2 * {extent}", 2 * extent))
    elif name in ("tril", "triu"):
        text = f"{value}.{name}({k.random.choice(['', '-1', 'n'])})"
    elif name == "one_hot":
        count = k.extent(shape)
        text, kind, shape, bound = f"one_hot(i32({value}) % 7, {count})", "bool", (*shape, count), 1
    elif name == "eye":
        count = k.extent([k.limit // 300])
        k.unused.add(value.text)
        text, kind, shape, bound = f"eye({count}) + {along(f'arange({count}) % 5', 0, 2)}", "f32", (count, count), 5
    else:
        text = f"{value}.sign()"
    k.let(text, kind, shape, bound)


def unpack(k):
    name, kind = k.choose("packed", PACKED), k.random.choice(INTS)
    width = 4 if name == "from_e2m1" else k.random.choice([1, 2, 4])
    count = bits(kind) // width
    shape = k.shrunk(k.shape(k.random.choice([1, 2])), k.limit // count)
    text = f"unpack({load(k, shape, kind, wild=True)}, {width}, signed={name == 'signed'})"
    shape = (*shape[:-1], derived(f"{count} * {shape[-1]}", count * shape[-1]))
    if name == "from_e2m1":
        return k.let(f"from_e2m1({text})", "bf16", shape, WILD)
    return k.let(text, "i8" if name == "signed" else "u8", shape, 16)


def contraction(k):
    formula, *terms, output = CONTRACTIONS[k.choose("contraction", CONTRACTIONS)]
    # A partial result is rounded to this type. With `k` up to 128, an `f16` holds it.
    kind = k.random.choice(["f16", "bf16", "f32", "i8"] if len(terms) == 2 else ["f32", "f16"])
    batch, rows, depth = matrices(k, 3)
    extents = {"b": batch, "i": rows, "k": depth if size([depth]) <= 128 else 24}
    extents["j"] = k.extent((batch, rows), (batch, extents["k"]), [size((batch, rows, extents["k"])) // 20])
    if len(terms) == 3:
        extents["j"] = min(extents["j"], 129)
    shapes = [tuple(extents[letter] for letter in term) for term in terms]
    operands = [factor(k, s[:-2], *s[-2:], kind) if s[1:] else load(k, s, kind) for s in shapes]
    spelled = f'einsum("{",".join(terms)}->{output}", {", ".join(["{}"] * len(terms))})'
    count = size([extent for letter, extent in extents.items() if letter in "".join(terms) and letter not in output])
    bound = SMALL ** len(terms) * count * (extents["k"] if len(terms) == 3 else 1)
    k.let((formula or spelled).format(*operands), widened(kind), [extents[letter] for letter in output], bound)


def window(k):
    name, axes = k.choose("window", WINDOWS), k.random.choice([1, 2, 2, 3])
    kind, groups = k.random.choice(["f16", "bf16", "f32", "i8"]), k.random.choice([2, 3]) if name == "grouped" else 1
    inner, outer = (k.random.choice([1, 3, 16]) for _ in "io")
    spatial = [extent or 1 for extent in k.shrunk(k.random.choices(k.extents, k=axes), k.limit // (60 * groups * axes))]
    taps, stride = ([k.random.randint(1, 3) for _ in spatial] for _ in "ts")
    dilation = k.random.choice([1, 2]) if name in WINDOWS[:3] else 1
    spans = [dilation * (each - 1) + 1 for each in taps]
    x, options = tame(whole(k, (k.batch, inner * groups, *spatial), kind), kind), f"stride={stride}"
    if name == "conv_transpose":
        w, added = load(k, (inner, outer, *taps), kind), [span - s for span, s in zip(spans, stride, strict=True)]
        outputs = [derived(f"{e} * {s} + {a}", e * s + a) for e, s, a in zip(spatial, stride, added, strict=True)]
        text = f"conv_transpose({x}, {w}, {options}, dilation={dilation})"
    else:
        options += f", padding={[span // 2 for span in spans]}"
        starts = [(e, 1 - span % 2) for e, span in zip(spatial, spans, strict=True)]
        outputs = [derived(f"cdiv({e} + {a}, {s})", -((e + a) // -s)) for (e, a), s in zip(starts, stride, strict=True)]
        text = f"{name}({x}, {taps}, {options})"
    if name in WINDOWS[:2]:
        w = load(k, (outer * groups, inner, *taps), kind)
        text = f"conv({x}, {w}, {options}, dilation={dilation}, groups={groups})"
    shape = (k.batch, (inner if name.endswith("pool") else outer) * groups, *outputs)
    if name == "avg_pool":
        return store(k, Value(text, "f32", shape), FUNCTIONS)
    return k.let(text, kind if name == "max_pool" else widened(kind), shape, SMALL * SMALL * inner * math.prod(taps))


def smooth(k):
    name = k.choose("smooth", SMOOTH)
    value = k.find(lambda value: value.shape and all(value.shape) and size(value.shape) <= k.limit)
    value = tame(value or load(k, (k.batch, k.extent([k.batch]) or 5), k.type()), "f32", 8)
    shape = value.shape
    labels = name == "cross_entropy" and f"i32({load(k, shape[:-1], 'i16')})"
    words = {"x": f"({value} * 0.25)", "axis": k.random.randrange(len(shape)), "labels": labels, "classes": shape[-1]}
    store(k, Value(SMOOTH[name].format(**words), "f32", shape), 1e-4 + size(shape) * UNIT["f32"])
