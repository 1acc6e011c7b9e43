"""Makes a random func with a `parallel` loop from a seed."""

import re

import gradient_math
import gradient_moves
import gradient_products
from func import derived, replaced, size
from func_views import element
from gradient_math import scale
from ragged_func import RaggedFunc

MOST_ELEMENTS = 150_000
MASKS = {
    "all": "true",
    "causal": "arange({keys}) <= arange({queries})[:, None] + {keys} - {queries}",
    "window": "abs(arange({keys}) - arange({queries})[:, None]) < 9",
}


def attention(k):
    """Unlike `softmax`, it takes rounds that have no keys."""
    keys, queries = k.random.choice([*k.spans]), k.random.choice([*k.spans, *k.spans, 1, 4, 16])
    depth, heads = k.random.choice([8, 16, 32, 64]), k.random.choice([[], [], [k.batch]])
    if queries * keys * k.rounds > 40 * k.limit:
        queries = 4
    q, key = k.like((*heads, queries, depth)), k.like((*heads, keys, depth))
    value = key if k.chance(0.2) else k.input(key.shape)
    seen = MASKS[k.choose("mask", MASKS)].format(keys=keys, queries=queries)
    k.value(f"U(softmax(where({seen}, U({q}) @ U({key}).T * {scale(depth)}, -inf))) @ U({value})", q.shape)


def cut(k):
    """A slice that the longest round holds may leave a shorter one."""
    gradient_moves.cut(k)
    k.lines[-1] = re.sub(r"(?<=reshape\()\w+\[[^]]*n:n \+ [^]]*]", r"load(\g<0>)", k.lines[-1])


def index(k):
    """An index that is made from a length is data, so it may leave its axis only under `load`."""
    gradient_moves.index(k)
    k.lines[-1] = k.lines[-1].replace(" = ", " = load(", 1) + ")"


def neighbours(k):
    """Its extent is made from a length."""
    extent = k.random.choice([*k.spans])
    x = k.find(lambda value: extent in value.shape) or k.input([extent, k.extent([extent])])
    axis = x.shape.index(extent)
    shape = replaced(x.shape, axis, derived(f"{extent} - 1", extent - 1))
    k.value(f"{element(x, axis, '1:')} * {element(x, axis, ':-1')}", shape)


def read_back(k):
    x = k.some(1)
    if not k.uneven(x.shape):
        k.reached.add(("write", "read back"))
        k.refusals += ["no deterministic gradient"] * (sum(extent in k.spans for extent in x.shape) != 1)
        k.value("{}[{}]".format(*k.store(x, is_last=False)), x.shape)


# Each step, and how often it is taken.
STEPS = {
    gradient_math.unary: 8,
    gradient_math.binary: 8,
    gradient_math.reduction: 12,
    gradient_math.scan: 3,
    gradient_moves.rearrange: 5,
    cut: 3,
    index: 3,
    gradient_moves.gather: 3,
    gradient_products.product: 12,
    gradient_products.softmax: 6,
    attention: 6,
    neighbours: 4,
    read_back: 4,
}


def ragged(seed):
    k = RaggedFunc(seed)
    steps = k.random.choices(list(STEPS), STEPS.values(), k=k.random.randint(1, 3))
    k.refusals = ["cannot stay inside one kernel"] * (len(steps) > 1)
    for step in steps:
        k.reached.add(("step", step.__name__))
        step(k)
    if not k.unused:
        gradient_math.unary(k)
    k.end_loop()
    if k.chance(0.2):
        k.random.choice([gradient_math.unary, gradient_math.reduction])(k)
    k.finish()
    # A step sees one round's lengths, and a tensor holds those of all rounds.
    shapes = [each.shape for each in k.arguments + k.seeds] + [*k.stored.values()]
    fits = max(map(size, shapes)) * k.rounds**0.5 <= MOST_ELEMENTS
    # No launch can check a ragged extent, and one that may be negative is not provably what it says.
    is_doubtful = re.search(r"reshape\(.*(\(\([RS] - 1\) \*|cdiv\(\([RS]|[RS] \* \(.*\bn\b)", "\n".join(k.lines))
    return k if fits and not is_doubtful else ragged(k.random.getrandbits(60))
